//! What `prepare` takes and gives.

use sartor_manifest::selector::{Requirement, StringMap};

use crate::{Json, Stage};

/// The cluster or site for which objects are tailored.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// Its name.
    pub name: String,
    /// Its labels.
    pub labels: StringMap,
    /// Its `spec.vars`.
    pub vars: Json,
}

/// The circumstances in which rules will run.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The target, if the user gave one.
    pub target: Option<Target>,
    /// The stages at which the rules may run.
    pub stages: Vec<Stage>,
    /// The namespace of foreign documents that name none.
    pub default_namespace: String,
}

/// Conditions on an object, all of which must hold. The default selects everything.
#[derive(Clone, Debug, Default)]
pub struct Selector {
    /// Any of these, each as `Kind`, `group/Kind` or, in the core group, `/Kind`.
    pub kinds: Vec<String>,
    /// This `apiVersion`.
    pub api_version: Option<String>,
    /// This namespace.
    pub namespace: Option<String>,
    /// This name.
    pub name: Option<String>,
    /// Conditions on labels, other than `Gt` and `Lt`.
    pub labels: Vec<Requirement>,
    /// Objects that have a namespace.
    pub namespaced: bool,
    /// Kinds that hold a pod spec.
    pub pod_level: bool,
}

impl Selector {
    /// Selects objects that hold a pod spec.
    pub fn pods() -> Self {
        Self { pod_level: true, ..Self::default() }
    }

    /// Selects objects of these kinds.
    pub fn kinds(kinds: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { kinds: kinds.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

/// A plan, and the objects that get it.
#[derive(Clone, Debug)]
pub struct Rule<Plan> {
    /// What `evaluate` is given.
    pub plan: Plan,
    /// The rule matches what any of these selects.
    pub any_of: Vec<Selector>,
    /// It does not match what any of these selects.
    pub unless: Vec<Selector>,
    /// When it runs. By default at every stage but `delete`; the policy narrows that.
    pub stages: Vec<Stage>,
    /// Neighbouring rules with the same number are all matched against the object as the first found it.
    pub phase: u32,
    /// The position of the foreign document that it comes from.
    pub document: Option<usize>,
    /// Where it is written in that document or in the settings, as a JSON Pointer.
    pub path: String,
    /// The kinds that it looks up.
    pub lookups: Vec<String>,
}

impl<Plan> Rule<Plan> {
    /// A rule for what any of the selectors selects.
    pub fn new(plan: Plan, any_of: impl IntoIterator<Item = Selector>) -> Self {
        Self {
            plan,
            any_of: any_of.into_iter().collect(),
            unless: Vec::new(),
            stages: vec![Stage::Render, Stage::Create, Stage::Update, Stage::Read, Stage::Reconcile],
            phase: 0,
            document: None,
            path: String::new(),
            lookups: Vec::new(),
        }
    }

    /// A rule for objects that hold a pod spec.
    pub fn for_pods(plan: Plan) -> Self {
        Self::new(plan, [Selector::pods()])
    }
}
