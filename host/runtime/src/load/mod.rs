//! Reads policies and targets, and loads the modules that they name.

mod origin;
mod source;
pub(crate) mod spec;
mod target;
pub(crate) mod variables;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rayon::prelude::*;
use sartor_manifest::Invalid;
use sartor_manifest::decode::suggestion;
use sartor_manifest::workload::group_of;

use crate::{BUNDLED, LoadError, Module, Problem, Runtime};
use origin::Origin;
pub use origin::{LOCK_FILE, Registry};
pub(crate) use source::Entry;
use source::MAX_ENTRIES;
pub use source::{Source, read_bounded, read_text};
use spec::Spec;
pub use spec::policy_schema;
pub use target::Target;

/// The `apiVersion` of sartor's own kinds.
pub const API_VERSION: &str = "sartor.dev/v1alpha1";

/// Policies with their modules, and targets. [`Policies::prepare`] makes them ready for one target.
pub struct Policies {
    pub(crate) native: Vec<Native>,
    pub(crate) foreign: Vec<Foreign>,
    targets: Vec<Target>,
    warnings: Vec<Problem>,
}

pub(crate) struct Native {
    pub entry: Entry,
    /// As written, before variables are replaced.
    pub spec: Spec,
    pub module: Arc<Module>,
    pub origin: Origin,
    /// The module that is to run in its shadow, or why that does not load.
    pub candidate: Option<Result<(Arc<Module>, Origin), String>>,
}

/// All documents of one other project's API group.
pub(crate) struct Foreign {
    pub entries: Vec<Entry>,
    pub module: Arc<Module>,
    pub is_bundled: bool,
}

impl Policies {
    /// Reads every document, and reports every bad one.
    pub fn load(runtime: &Runtime, sources: &[Source]) -> Result<Self, LoadError> {
        let (mut warnings, mut problems) = (Vec::new(), Vec::new());
        let (mut specs, mut targets, mut others) = (Vec::new(), Vec::<(Target, Entry)>::new(), Vec::new());
        let mut entries = Vec::new();
        for source in sources {
            entries.extend(Entry::all_of(source, &mut warnings));
            if entries.len() > MAX_ENTRIES {
                let why = format!("the policies and targets are more than the limit of {MAX_ENTRIES}");
                return Err(Problem::new(&source.name, 0, why).into());
            }
        }
        for entry in entries {
            let sorted = entry.and_then(|entry| {
                let placed = |invalid| entry.problem(invalid);
                if Target::is_described_by(&entry.value) {
                    targets.push((Target::read(&entry).map_err(placed)?, entry));
                } else if entry.value["kind"] == "Policy" && entry.value["apiVersion"] == API_VERSION {
                    let spec = Spec::read(&entry).map_err(placed)?;
                    let origin = Origin::of(&spec.module, entry.directory.as_deref());
                    specs.push((
                        origin.map_err(|why| placed(Invalid::new("/spec/module", why)))?,
                        spec,
                        entry,
                    ));
                } else {
                    others.push(entry);
                }
                Ok(())
            });
            problems.extend(sorted.err());
        }
        problems.extend(namesakes(specs.iter().map(|(.., entry)| entry)));
        problems.extend(namesakes(targets.iter().map(|(_, entry)| entry)));

        let mut origins: Vec<&Origin> = specs.iter().map(|(origin, ..)| origin).collect();
        let mut seen = std::collections::HashSet::new();
        origins.retain(|origin| seen.insert(*origin));
        let modules: HashMap<Origin, _> =
            origins.into_par_iter().map(|origin| (origin.clone(), origin.load(runtime))).collect();
        let mut native = Vec::new();
        for (origin, spec, entry) in specs {
            match &modules[&origin] {
                Ok(module) => {
                    let candidate = spec.candidate.as_ref().map(|name| {
                        Origin::of(name, entry.directory.as_deref())
                            .and_then(|origin| Ok((origin.load(runtime)?, origin)))
                    });
                    native.push(Native { module: module.clone(), entry, spec, origin, candidate });
                }
                Err(why) => problems
                    .push(entry.problem(Invalid::new("/spec/module", format!("{}: {why}", spec.module)))),
            }
        }
        let foreign = foreign_groups(runtime, others, &native, &mut problems);
        problems.sort();
        let targets = targets.into_iter().map(|(target, _)| target).collect();
        if problems.is_empty() {
            Ok(Self { native, foreign, targets, warnings })
        } else {
            Err(LoadError(problems))
        }
    }

    /// The targets that were loaded, in order.
    pub fn targets(&self) -> &[Target] {
        &self.targets
    }

    /// Repeated keys in the documents.
    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }

    /// Whether there is no policy at all.
    pub fn is_empty(&self) -> bool {
        self.native.is_empty() && self.foreign.is_empty()
    }
}

fn namesakes<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<Problem> {
    let mut firsts = HashMap::new();
    let repeats = entries.filter_map(|entry| {
        let first: &Entry = firsts.entry(entry.name()).or_insert(entry);
        let message = || format!("{} has the same name; rename one", first.place("/metadata/name"));
        (!std::ptr::eq(first, entry)).then(|| entry.problem(Invalid::new("/metadata/name", message())))
    });
    repeats.collect()
}

/// Finds the module that takes each document: a bundled one, or else one that a policy names.
fn foreign_groups(
    runtime: &Runtime,
    entries: Vec<Entry>,
    native: &[Native],
    problems: &mut Vec<Problem>,
) -> Vec<Foreign> {
    let mut groups: BTreeMap<String, Foreign> = BTreeMap::new();
    for entry in entries {
        let group = group_of(entry.value["apiVersion"].str_or_empty()).to_owned();
        let kind = format!("{group}/{}", entry.value["kind"].str_or_empty());
        let in_use = groups.get(&group).map(|foreign| (foreign.module.clone(), foreign.is_bundled));
        let named = native.iter().map(|policy| (policy.module.clone(), policy.origin.is_bundled()));
        // Compiling every module is slow, so what is plainly no foreign policy is spared the search.
        let bundled = BUNDLED.iter().filter(|_| group.contains('.') && group != group_of(API_VERSION));
        let bundled = bundled.filter_map(|bundled| Some((runtime.bundled(bundled).ok()?, true)));
        match in_use
            .into_iter()
            .chain(bundled)
            .chain(named)
            .find(|(module, _)| module.foreign_kinds.contains(&kind))
        {
            Some((module, is_bundled)) => {
                groups
                    .entry(group)
                    .or_insert(Foreign { entries: Vec::new(), module, is_bundled })
                    .entries
                    .push(entry);
            }
            None => {
                let hint = suggestion(entry.value["kind"].str_or_empty(), ["Policy", "Target"]);
                let hint = if group == group_of(API_VERSION) { hint } else { String::new() };
                let message = format!(
                    "this is no policy or target, which have apiVersion {API_VERSION} and kind Policy or Target{hint}"
                );
                problems.push(Problem {
                    place: entry.place("/kind"),
                    ..entry.problem(Invalid::new("", message))
                });
            }
        }
    }
    groups.into_values().collect()
}
