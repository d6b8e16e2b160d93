//! Translates between a [`Module`] and the contract.

use std::marker::PhantomData;

use sartor_manifest::decode::decode;
use sartor_manifest::diff;
use sartor_manifest::selector::{Operator, Requirement};
use schemars::generate::SchemaSettings;

use crate::bindings::exports::sartor::policy::policy as wit;
use crate::bindings::sartor::policy::{log, types};
use crate::{Context, Json, Module, Rule, Selector, Setup, Stop, Target};

/// The contract's functions for module `M`.
pub struct Exported<M>(PhantomData<M>);

impl<M: Module> wit::Guest for Exported<M> {
    fn describe() -> wit::Description {
        let generator =
            SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
        wit::Description {
            name: M::NAME.into(),
            version: M::VERSION.into(),
            settings_schema: generator.into_root_schema_for::<M::Settings>().as_value().to_string(),
            foreign_kinds: M::FOREIGN_KINDS.iter().map(|kind| (*kind).into()).collect(),
        }
    }

    fn prepare(setup: wit::Setup) -> Result<Vec<wit::Rule>, wit::Invalid> {
        log_panics();
        let wit::Setup { settings, target, stages, default_namespace } = setup;
        let target = target.map(|wit::Target { name, labels, vars }| {
            let mut target = Target { name, vars: Json::from_valid(&vars), ..Target::default() };
            target.labels.extend(labels);
            target
        });
        let setup = Setup { target, stages, default_namespace };
        let rules = match settings {
            wit::Settings::Policy(json) => decode(&json)
                .and_then(|settings| M::prepare(settings, &setup))
                .map_err(|invalid| (0, invalid)),
            wit::Settings::Documents(texts) => M::prepare_documents(
                &texts.iter().map(|text| Json::from_valid(text)).collect::<Vec<_>>(),
                &setup,
            ),
        };
        match rules {
            Ok(rules) => Ok(rules.into_iter().map(rule).collect()),
            Err((at, error)) => {
                Err(wit::Invalid { document: at as u32, path: error.path, message: error.message })
            }
        }
    }

    fn evaluate(plan: Vec<u8>, request: wit::Request) -> Result<wit::Response, String> {
        log_panics();
        let plan = String::from_utf8(plan).map_err(|error| error.to_string())?;
        let plan =
            serde_json::from_str(&plan).map_err(|error| format!("its plan does not read back: {error}"))?;
        let context = Context {
            stage: request.stage,
            old_object: request.old_object.as_deref().map(Json::from_valid),
            namespace: request.namespace,
            subresource: request.subresource,
            user: request.user,
            client: request.client,
            pod_specs: request.pod_specs,
            warnings: Default::default(),
            others: Vec::new(),
        };
        let before = Json::from_valid(&request.object);
        let mut object = before.clone();
        let decision = match M::evaluate(&plan, &mut object, &context) {
            Ok(()) => diff::patch(&before, &object).map_or(wit::Decision::Unchanged, wit::Decision::Patch),
            Err(Stop::Deny { field, message, code }) => {
                wit::Decision::Deny(wit::Denial { message, field, code })
            }
            Err(Stop::Hide) => wit::Decision::Hide,
            Err(Stop::NotApplicable(why)) => wit::Decision::NotApplicable(why),
            Err(Stop::Error(message)) => return Err(message),
        };
        // The instance ends with this call, so freeing would be wasted work.
        std::mem::forget((plan, before, object));
        Ok(wit::Response { decision, warnings: context.warnings.into_inner() })
    }
}

fn log_panics() {
    std::panic::set_hook(Box::new(|panic| panic.to_string().chars().for_each(log::put)));
}

fn rule<Plan: serde::Serialize>(rule: Rule<Plan>) -> wit::Rule {
    wit::Rule {
        any_of: rule.any_of.into_iter().map(selector).collect(),
        unless: rule.unless.into_iter().map(selector).collect(),
        stages: rule.stages,
        phase: rule.phase,
        document: rule.document.map(|at| at as u32),
        path: rule.path,
        lookups: rule.lookups,
        plan: serde_json::to_vec(&rule.plan).expect("a plan has a JSON form"),
    }
}

fn selector(selector: Selector) -> wit::Selector {
    let Selector { kinds, api_version, namespace, name, labels, namespaced, pod_level } = selector;
    wit::Selector {
        kinds,
        api_version,
        namespace,
        name,
        labels: requirements(&labels),
        namespaced,
        pod_level,
    }
}

pub(crate) fn requirements(labels: &[Requirement]) -> Vec<types::Requirement> {
    let convert = |requirement: &Requirement| types::Requirement {
        key: requirement.key.clone(),
        operator: match requirement.operator {
            Operator::In => types::Operator::In,
            Operator::NotIn => types::Operator::NotIn,
            Operator::Exists => types::Operator::Exists,
            Operator::DoesNotExist => types::Operator::DoesNotExist,
            Operator::Gt | Operator::Lt => panic!("objects cannot be selected by Gt or Lt"),
        },
        values: requirement.values.clone(),
    };
    labels.iter().map(convert).collect()
}
