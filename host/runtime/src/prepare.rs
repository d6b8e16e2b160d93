//! Turns loaded policies into the rules for one target.

use std::sync::Arc;

use rayon::prelude::*;
use sartor_manifest::selector::TargetSelector;
use sartor_manifest::workload::group_of;
use sartor_manifest::{Invalid, Json, pointer};

use crate::bounds::Bounds;
use crate::load::spec::{Mode, OnError, Spec};
use crate::load::variables::Typed;
use crate::load::{Entry, Foreign, Native};
use crate::matching::{Index, Selector, parse_all};
use crate::sandbox::wit;
use crate::set::Rule;
use crate::{Kind, LoadError, Module, Policies, Policy, PolicySet, Problem, Scope, Stage, Target, Trial};

/// Prepared policies, to be joined with others by [`PolicySet::of`].
#[derive(Clone)]
pub struct Prepared(Vec<Batch>);

/// The policies and rules from one call of a module's `prepare`, numbered from 0.
#[derive(Clone)]
struct Batch {
    /// A Policy's `order`. Foreign documents have none, and run first.
    order: Option<i64>,
    policies: Vec<Policy>,
    rules: Vec<Rule>,
}

impl Prepared {
    /// Its policies. Their positions mean nothing yet.
    pub fn policies(&self) -> impl Iterator<Item = &Policy> {
        self.0.iter().flat_map(|batch| &batch.policies)
    }
}

impl Policies {
    /// Checks every policy that selects `target`, and makes it ready to run in `scope`.
    pub fn prepare(&self, target: Option<&Target>, scope: &Scope) -> Result<PolicySet, LoadError> {
        Ok(PolicySet::of([self.prepare_part(target, scope)?]))
    }

    /// As [`Policies::prepare`], for a set whose other policies are loaded separately.
    pub fn prepare_part(&self, target: Option<&Target>, scope: &Scope) -> Result<Prepared, LoadError> {
        let preparer = Preparer { target, scope };
        let foreign = self.foreign.par_iter().map(|group| preparer.foreign(group));
        let native = self.native.par_iter().with_min_len(8);
        let native =
            native.map(|policy| preparer.with_trial(policy).map_err(|invalid| policy.entry.problem(invalid)));
        LoadError::gather(foreign.chain(native).collect::<Vec<_>>()).map(Prepared)
    }
}

impl PolicySet {
    /// One set of all these policies, in their order of running.
    pub fn of(parts: impl IntoIterator<Item = Prepared>) -> Self {
        let mut batches: Vec<Batch> = parts.into_iter().flat_map(|part| part.0).collect();
        batches.sort_by_cached_key(|batch| batch.order.map(|order| (order, batch.policies[0].name.clone())));
        let mut set = Self { policies: Vec::new(), rules: Vec::new(), index: Index::default() };
        for mut batch in batches {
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
        set
    }
}

struct Preparer<'a> {
    target: Option<&'a Target>,
    scope: &'a Scope,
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
        trial: None,
        is_slow: Arc::default(),
    }
}

impl Preparer<'_> {
    fn with_trial(&self, native: &Native) -> Result<Batch, Invalid> {
        let mut batch = self.native(native, &native.module, native.origin.is_bundled())?;
        if let Some((name, candidate)) = native.spec.candidate.clone().zip(native.candidate.clone()) {
            // Alone and enforcing, so that an audit's findings are compared too.
            let alone = |mut batch: Batch| {
                (batch.policies[0].is_audit, batch.policies[0].skips_errors, batch.policies[0].is_slow) =
                    Default::default();
                PolicySet::of([Prepared(vec![batch])])
            };
            let prepared = candidate.and_then(|(module, origin)| {
                self.native(native, &module, origin.is_bundled()).map_err(|invalid| invalid.to_string())
            });
            let sets = prepared.map(|candidate| [batch.clone(), candidate].map(alone));
            batch.policies[0].trial = Some(Trial { module: name, sets }.into());
        }
        Ok(batch)
    }

    fn native(&self, native: &Native, module: &Arc<Module>, is_bundled: bool) -> Result<Batch, Invalid> {
        let entry = &native.entry;
        let mut policy = Policy {
            is_audit: native.spec.mode == Mode::Audit,
            skips_errors: native.spec.on_error == OnError::Skip,
            is_foreign: false,
            ..policy(entry.name().into(), module, Some(entry))
        };
        let order = Some(native.spec.order);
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
            return Ok(Batch { order, policies: vec![policy], rules: Vec::new() });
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
        if spec.matches.is_emptied_from(&native.spec.matches) {
            policy.why_idle = Some("a list in `match` is empty for this target".into());
            return Ok(Batch { order, policies: vec![policy], rules: Vec::new() });
        }
        for (kind, paths) in &spec.pod_spec_paths {
            let at = pointer::join("/spec/podSpecPaths", kind);
            let paths = parse_all(&at, paths, |path| pointer::check(path).map(|()| path.to_owned()))?;
            policy.pod_spec_paths.push((Kind::parse(kind).map_err(|why| Invalid::new(at, why))?, paths));
        }
        let exclude = Selector::of_policy(&spec.exclude).map_err(|invalid| invalid.under("/spec/exclude"))?;
        let is_excluding = !exclude.0.is_empty()
            && !spec.exclude.is_emptied_from(&native.spec.exclude)
            && self.selects(&spec.exclude.targets, "/spec/exclude/targets")?;
        let granted = parse_all("/spec/lookups", &spec.lookups, Kind::parse)?;
        let bounds = Bounds {
            matches: Selector::of_policy(&spec.matches).map_err(|invalid| invalid.under("/spec/match"))?,
            exclude: is_excluding.then_some(exclude),
            stages,
            custom_workloads: policy.pod_spec_paths.iter().map(|(kind, _)| kind.clone()).collect(),
            own_namespace: self.scope.own_namespace.as_deref(),
            granted: (!is_bundled).then_some(granted),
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
        Ok(Batch { rules: rules.collect::<Result<_, _>>()?, order, policies: vec![policy] })
    }

    fn foreign(&self, Foreign { entries, module, is_bundled }: &Foreign) -> Result<Batch, Problem> {
        let texts: Vec<_> = entries.iter().map(|entry| entry.value.to_string()).collect();
        let texts: Vec<&String> = texts.iter().collect();
        let bounds = Bounds {
            matches: Selector::default(),
            exclude: None,
            stages: self.scope.stages.iter().copied().filter(|stage| *stage != Stage::Read).collect(),
            custom_workloads: Vec::new(),
            own_namespace: self.scope.own_namespace.as_deref(),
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
            order: None,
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
