//! Turns loaded policies into the rules for one target.

use std::sync::Arc;

use rayon::prelude::*;
use sartor_manifest::selector::TargetSelector;
use sartor_manifest::workload::{WORKLOADS, group_of};
use sartor_manifest::{Invalid, Json, pointer};

use crate::load::spec::{Mode, OnError, Spec};
use crate::load::variables::Typed;
use crate::load::{API_VERSION, Entry, Foreign, Native};
use crate::matching::{Condition, Index, Selector, parse_all};
use crate::sandbox::wit;
use crate::set::Rule;
use crate::{
    Kind, LoadError, Module, Policies, Policy, PolicySet, Problem, SYSTEMD_UNIT, Scope, Stage, Target,
};

/// The policies and rules from one call of a module's `prepare`, numbered from 0.
struct Batch {
    policies: Vec<Policy>,
    rules: Vec<Rule>,
}

impl Policies {
    /// Checks every policy that selects `target`, and makes it ready to run in `scope`.
    pub fn prepare(&self, target: Option<&Target>, scope: &Scope) -> Result<PolicySet, LoadError> {
        let preparer = Preparer { target, scope };
        let foreign = self.foreign.par_iter().map(|group| preparer.foreign(group));
        let native = self.native.par_iter().with_min_len(8);
        let native =
            native.map(|policy| preparer.native(policy).map_err(|invalid| policy.entry.problem(invalid)));

        let mut set = PolicySet { policies: Vec::new(), rules: Vec::new(), index: Index::default() };
        for mut batch in LoadError::gather(foreign.chain(native).collect::<Vec<_>>())? {
            let (first_policy, mut previous) = (set.policies.len(), None);
            for mut rule in batch.rules {
                let position = set.rules.len();
                let is_same_phase = previous.replace(rule.phase) == Some(rule.phase);
                rule.phase = if is_same_phase { set.rules[position - 1].phase } else { position };
                batch.policies[rule.policy].rules.push(position);
                rule.policy += first_policy;
                rule.any_of.iter().for_each(|selector| set.index.insert(position, false, selector.clone()));
                rule.unless.iter().for_each(|selector| set.index.insert(position, true, selector.clone()));
                set.rules.push(rule);
            }
            let numbered = batch.policies.into_iter().zip(first_policy..);
            set.policies.extend(numbered.map(|(policy, position)| Policy { position, ..policy }));
        }
        Ok(set)
    }
}

struct Preparer<'a> {
    target: Option<&'a Target>,
    scope: &'a Scope,
}

/// What a policy allows its module's rules.
struct Bounds {
    matches: Selector,
    exclude: Option<Selector>,
    stages: Vec<Stage>,
    workloads: Vec<Kind>,
    /// The kinds that may be looked up; any for a bundled module.
    granted: Option<Vec<Kind>>,
}

fn policy(name: String, module: &Arc<Module>, entry: Option<&Entry>) -> Policy {
    Policy {
        name,
        position: 0,
        module: module.clone(),
        is_audit: false,
        skips_errors: false,
        is_foreign: true,
        entry: entry.cloned(),
        rules: Vec::new(),
        pod_spec_paths: Vec::new(),
        why_idle: None,
    }
}

impl Preparer<'_> {
    fn native(&self, native: &Native) -> Result<Batch, Invalid> {
        let Native { entry, module, origin, .. } = native;
        let mut policy = Policy {
            is_audit: native.spec.mode == Mode::Audit,
            skips_errors: native.spec.on_error == OnError::Skip,
            is_foreign: false,
            ..policy(entry.name().into(), module, Some(entry))
        };
        let listed = &native.spec.matches.stages.0;
        let runs =
            |stage: &Stage| if listed.is_empty() { *stage != Stage::Read } else { listed.contains(stage) };
        let stages: Vec<Stage> = self.scope.stages.iter().copied().filter(runs).collect();
        policy.why_idle = if stages.is_empty() {
            Some("match.stages lists no stage of this run".into())
        } else {
            self.why_not_for_target(&native.spec)?
        };
        if policy.why_idle.is_some() {
            return Ok(Batch { policies: vec![policy], rules: Vec::new() });
        }

        let mut document = Typed { value: entry.value.clone(), spelled: entry.spelled.clone() };
        let mut spec = std::borrow::Cow::Borrowed(&native.spec);
        if document.child("spec").has_references() {
            let replaced =
                document.child("spec").substituted(self.target).map_err(|invalid| invalid.under("/spec"))?;
            document.value.set("spec", replaced.value);
            document.spelled.set("spec", replaced.spelled);
            spec = std::borrow::Cow::Owned(Spec::of(&document.value, &document.spelled)?);
        }
        for (kind, paths) in &spec.pod_spec_paths {
            let at = pointer::join("/spec/podSpecPaths", kind);
            let paths = parse_all(&at, paths, |path| pointer::check(path).map(|()| path.to_owned()))?;
            policy.pod_spec_paths.push((Kind::parse(kind).map_err(|why| Invalid::new(at, why))?, paths));
        }
        let exclude = Selector::of_policy(&spec.exclude).map_err(|invalid| invalid.under("/spec/exclude"))?;
        let is_excluding =
            !exclude.0.is_empty() && self.selects(&spec.exclude.targets, "/spec/exclude/targets")?;
        let granted = parse_all("/spec/lookups", &spec.lookups, Kind::parse)?;
        let bounds = Bounds {
            matches: Selector::of_policy(&spec.matches).map_err(|invalid| invalid.under("/spec/match"))?,
            exclude: is_excluding.then_some(exclude),
            stages,
            workloads: workloads()
                .chain(policy.pod_spec_paths.iter().map(|(kind, _)| kind.clone()))
                .collect(),
            granted: (!origin.is_bundled()).then_some(granted),
        };

        let in_settings = |invalid: Invalid| invalid.under("/spec/settings");
        let settings = document
            .child("spec")
            .child("settings")
            .conformed(&module.settings_schema)
            .map_err(in_settings)?;
        let settings = if spec.settings.is_null() { Json::empty_object() } else { settings };
        let rules = self.call(module, wit::Settings::Policy(&settings.to_string()), &bounds.stages);
        let rules =
            rules.map_err(|(_, invalid)| in_settings(invalid))?.into_iter().map(|rule| bounds.rule(rule, 0));
        Ok(Batch { rules: rules.collect::<Result<_, _>>()?, policies: vec![policy] })
    }

    fn foreign(&self, Foreign { entries, module, is_bundled }: &Foreign) -> Result<Batch, Problem> {
        let texts: Vec<_> = entries.iter().map(|entry| entry.value.to_string()).collect();
        let texts: Vec<&String> = texts.iter().collect();
        let bounds = Bounds {
            matches: Selector::default(),
            exclude: None,
            stages: self.scope.stages.iter().copied().filter(|stage| *stage != Stage::Read).collect(),
            workloads: workloads().collect(),
            granted: (!is_bundled).then(Vec::new),
        };
        let problem = |at: usize, invalid| entries.get(at).unwrap_or(&entries[0]).problem(invalid);
        let rules = self.call(module, wit::Settings::Documents(&texts), &bounds.stages);
        let rules = rules.map_err(|(at, invalid)| problem(at, invalid))?.into_iter().map(|rule| {
            let at = rule.document.map_or(entries.len(), |at| (at as usize).min(entries.len()));
            bounds.rule(rule, at).map_err(|invalid| problem(at, invalid))
        });

        let named = |entry: &Entry| {
            let namespace = entry.spelled["metadata"]["namespace"]
                .as_str()
                .map_or(String::new(), |name| format!("{name}/"));
            policy(
                format!("{} {namespace}{}", entry.value["kind"].str_or_empty(), entry.name()),
                module,
                Some(entry),
            )
        };
        let group = policy(group_of(entries[0].value["apiVersion"].str_or_empty()).into(), module, None);
        Ok(Batch {
            rules: rules.collect::<Result<_, _>>()?,
            policies: entries.iter().map(named).chain([group]).collect(),
        })
    }

    fn why_not_for_target(&self, spec: &Spec) -> Result<Option<String>, Invalid> {
        let name = self.target.map_or("", |target| &target.name);
        let who = if name.is_empty() { "the target".into() } else { format!("target {name}") };
        let excludes_by_target_alone = !spec.exclude.targets.is_empty()
            && Selector::of_policy(&spec.exclude).is_ok_and(|others| others.0.is_empty());
        Ok(if !self.selects(&spec.matches.targets, "/spec/match/targets")? {
            Some(format!("match.targets does not select {who}"))
        } else if excludes_by_target_alone && self.selects(&spec.exclude.targets, "/spec/exclude/targets")? {
            Some(format!("exclude.targets selects {who}"))
        } else {
            None
        })
    }

    fn selects(&self, selector: &TargetSelector, path: &str) -> Result<bool, Invalid> {
        match self.target {
            _ if selector.is_empty() => Ok(true),
            Some(target) => {
                selector.matches(&target.name, &target.labels).map_err(|invalid| invalid.under(path))
            }
            None => Err(Invalid::new(
                path,
                "it selects targets, and none is given; pass --target or --target-label",
            )),
        }
    }

    /// Calls the module's `prepare`. An error has the position of its document.
    fn call(
        &self,
        module: &Module,
        settings: wit::Settings,
        stages: &[Stage],
    ) -> Result<Vec<wit::Rule>, (usize, Invalid)> {
        let labels: Vec<(&str, &str)> = self
            .target
            .iter()
            .flat_map(|target| &target.labels)
            .map(|(key, value)| (&**key, &**value))
            .collect();
        let vars = self.target.map(|target| target.vars.to_string()).unwrap_or_default();
        let setup = wit::Setup {
            settings,
            target: self.target.map(|target| wit::Target {
                name: &target.name,
                labels: &labels,
                vars: &vars,
            }),
            stages: &stages.iter().map(|stage| (*stage).into()).collect::<Vec<_>>(),
            default_namespace: &self.scope.default_namespace,
        };
        match module.prepare(setup) {
            Ok(Ok(rules)) => Ok(rules),
            Ok(Err(invalid)) => Err((invalid.document as usize, Invalid::new(invalid.path, invalid.message))),
            Err(fault) => Err((0, Invalid::new("", fault.message))),
        }
    }
}

fn workloads() -> impl Iterator<Item = Kind> {
    let groups = |group| if group == "apps" { vec![group, "extensions"] } else { vec![group] };
    WORKLOADS.iter().flat_map(move |known| {
        groups(known.group)
            .into_iter()
            .map(|group| Kind { name: known.kind.into(), group: Some(group.into()) })
    })
}

impl Bounds {
    fn rule(&self, given: wit::Rule, policy: usize) -> Result<Rule, Invalid> {
        let unusable = |why: String| Invalid::new("/spec", why);
        let selectors = |given: Vec<wit::Selector>| -> Result<Vec<Selector>, Invalid> {
            given
                .into_iter()
                .map(|selector| Selector::of_module(selector, &self.workloads).map_err(unusable))
                .collect()
        };
        let lookups = given
            .lookups
            .iter()
            .map(|kind| Kind::parse(kind).map_err(unusable))
            .collect::<Result<Arc<[_]>, _>>()?;
        let is_granted = |kind: &&Kind| {
            let covers = |grant: &Kind| {
                grant.name == kind.name && (grant.group.is_none() || grant.group == kind.group)
            };
            self.granted.as_ref().is_none_or(|granted| granted.iter().any(covers))
        };
        if let Some(kind) = lookups.iter().find(|kind| !is_granted(kind)) {
            return Err(Invalid::new(
                "/spec/module",
                format!("the module looks up {kind}; to allow that, list it in spec.lookups"),
            ));
        }
        let stages =
            self.stages.iter().copied().filter(|stage| given.stages.contains(&(*stage).into())).collect();
        let mut common = self.matches.clone();
        common.0.push(Condition::Stages(stages));
        if self.granted.is_some() && !self.matches.names_kind("Secret") {
            let reason = "a module that is not bundled gets Secrets only if match.kinds names them";
            common.0.push(Condition::NotKind(Kind { name: "Secret".into(), group: None }, reason));
        }
        let bounded = |selector: &Selector| {
            let mut selector = common.clone().and(selector);
            if !selector.names_kind(SYSTEMD_UNIT) {
                let unit = Kind { name: SYSTEMD_UNIT.into(), group: Some(group_of(API_VERSION).into()) };
                selector.0.push(Condition::NotKind(unit, "it is a systemd unit, not a manifest"));
            }
            selector
        };
        Ok(Rule {
            policy,
            phase: given.phase as usize,
            any_of: selectors(given.any_of)?.iter().map(bounded).collect(),
            unless: selectors(given.unless)?.into_iter().chain(self.exclude.clone()).collect(),
            path: if given.document.is_some() || given.path.is_empty() {
                given.path
            } else {
                format!("/spec/settings{}", given.path)
            },
            lookups,
            plan: given.plan,
        })
    }
}
