//! Policies that are ready to run for one target.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::evaluate::pod_specs;
use crate::load::Entry;
use crate::matching::{Condition, Index, Selector};
use crate::{Json, Kind, Module, Place, Request, Subject, Trial};

/// Policies that are ready to run for one target. Any number of threads may share it.
pub struct PolicySet {
    pub(crate) policies: Vec<Policy>,
    /// In the order of running.
    pub(crate) rules: Vec<Rule>,
    pub(crate) index: Index,
}

/// One policy of a [`PolicySet`].
#[derive(Clone)]
pub struct Policy {
    /// A Policy's name, or a foreign document's kind and name.
    pub name: String,
    /// Its position in [`PolicySet::policies`], which is the same for every target.
    pub position: usize,
    /// The module that runs it.
    pub module: Arc<Module>,
    /// Whether it only reports what it would do.
    pub is_audit: bool,
    /// Whether it is left out for an object on which it fails.
    pub skips_errors: bool,
    /// Whether it is another project's document.
    pub is_foreign: bool,
    /// Its candidate module, if it names one.
    pub trial: Option<Arc<Trial>>,
    /// Absent for the rules that stand for a foreign API group as a whole.
    pub(crate) entry: Option<Entry>,
    /// Its positions in the set's rules.
    pub(crate) rules: Vec<usize>,
    /// Whether it has run past a time budget, and has not been quick since.
    pub(crate) is_slow: Arc<AtomicBool>,
    pub(crate) pod_spec_paths: Vec<(Kind, Vec<String>)>,
    /// Why it is not for this target or these stages at all, if so.
    pub why_idle: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Rule {
    pub policy: usize,
    /// Rules of one phase are matched against the object as the first of them found it.
    pub phase: usize,
    pub any_of: Vec<Selector>,
    pub unless: Vec<Selector>,
    pub path: String,
    pub lookups: Arc<[Kind]>,
    pub plan: Vec<u8>,
}

impl Policy {
    /// Where the part at `path` is written, if the policy is one document. An empty path gives its name's line.
    pub fn place_of(&self, path: &str) -> Option<Place> {
        self.entry.as_ref().map(|entry| entry.place(if path.is_empty() { "/metadata/name" } else { path }))
    }

    /// Whether it is one document, and not the rules of a foreign API group as a whole.
    pub fn is_document(&self) -> bool {
        self.entry.is_some()
    }
}

impl std::fmt::Debug for Policy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

impl PolicySet {
    /// Every policy that was loaded, even those that are not for this target.
    pub fn policies(&self) -> &[Policy] {
        &self.policies
    }

    /// The kinds that any rule looks up.
    pub fn lookups(&self) -> Vec<Kind> {
        let kinds: BTreeSet<&Kind> = self.rules.iter().flat_map(|rule| rule.lookups.iter()).collect();
        kinds.into_iter().cloned().collect()
    }

    /// The JSON Pointers of the pod templates in `object`. Editing one starts a rollout.
    pub fn templates(&self, object: &Json) -> BTreeSet<String> {
        let subject = Subject::of(object, &Request::default());
        let specs = self.policies.iter().flat_map(|policy| pod_specs(policy, object, &subject));
        let templates = specs.map(|spec| spec.strip_suffix("/spec").unwrap_or(&spec).to_owned());
        templates.filter(|template| !template.is_empty()).collect()
    }

    /// Of `subjects`, the one that `policy` comes nearest to matching, and why it does not. If it matches that
    /// one, there is no reason.
    pub fn nearest<'a>(
        &self,
        policy: &Policy,
        subjects: impl IntoIterator<Item = &'a Subject>,
        request: &Request,
    ) -> Option<(&'a Subject, Option<String>)> {
        let rules: Vec<&Rule> = policy.rules.iter().map(|at| &self.rules[*at]).collect();
        let mut nearest: Option<(_, &Subject, Option<&Condition>, bool)> = None;
        for subject in subjects {
            for rule in &rules {
                let is_excluded = rule.unless.iter().any(|selector| selector.holds(subject, request));
                for selector in &rule.any_of {
                    let mut unmet = selector
                        .0
                        .iter()
                        .enumerate()
                        .filter(|(_, condition)| !condition.holds(subject, request));
                    let first = unmet.next();
                    let distance = (
                        usize::from(first.is_some()) + unmet.count(),
                        std::cmp::Reverse(first.map(|(at, _)| at)),
                        is_excluded,
                    );
                    if nearest.as_ref().is_none_or(|(least, ..)| distance < *least) {
                        nearest =
                            Some((distance, subject, first.map(|(_, condition)| condition), is_excluded));
                    }
                }
            }
        }
        let (_, subject, unmet, is_excluded) = nearest?;
        let excluded = || is_excluded.then(|| "`exclude` selects it".to_owned());
        Some((subject, unmet.map(|condition| condition.why_not(subject, request)).or_else(excluded)))
    }
}
