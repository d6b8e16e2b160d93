//! The policies in files. They load as a whole, or not at all.

use std::path::PathBuf;

use crate::{LoadError, Policies, Problem, Runtime, Source, Stamp, Watch};

/// Policy files and folders, and the modules that they name.
pub struct Files {
    paths: Vec<PathBuf>,
    /// The components that the policies named when they were last read.
    modules: Vec<PathBuf>,
    watch: Watch,
}

impl Files {
    /// None is read yet.
    pub fn new(paths: Vec<PathBuf>) -> Self {
        Self { paths, modules: Vec::new(), watch: Watch::new(Stamp::default()) }
    }

    fn policy_stamp(&self) -> Stamp {
        Stamp::of(Source::policy_files(&self.paths).into_iter().flatten())
    }

    fn stamp(&self) -> Stamp {
        self.policy_stamp().and(Stamp::of(self.modules.clone()))
    }

    /// Whether they have changed since they were loaded, and have been still since the last call.
    pub fn is_due(&mut self) -> bool {
        let now = self.stamp();
        self.watch.is_due(now)
    }

    /// Loads them with `texts`, and again if they change meanwhile.
    pub fn load_when_still(&mut self, runtime: &Runtime, texts: &[Source]) -> Result<Policies, LoadError> {
        let restless = || Problem::new("the policy files", 0, "they keep changing");
        (0..10).find_map(|_| self.load(runtime, texts)).ok_or_else(restless)?
    }

    /// Gives `None` if a file changed meanwhile, since the result could then mix two versions.
    pub fn load(&mut self, runtime: &Runtime, texts: &[Source]) -> Option<Result<Policies, LoadError>> {
        let before = self.policy_stamp();
        let sources = Source::read(&self.paths);
        self.modules = sources.iter().flatten().flat_map(Source::module_files).collect();
        let before = before.and(Stamp::of(self.modules.clone()));
        let policies =
            sources.and_then(|sources| match sources.iter().find(|source| source.text.is_empty()) {
                // A failed export or a write under way leaves this, and it would switch policies off.
                Some(empty) => Err(Problem::new(
                    &empty.name,
                    0,
                    "the file is empty; delete it, or leave a comment in it",
                )
                .into()),
                None => Policies::load(runtime, &[&sources, texts].concat()),
            });
        (self.stamp() == before).then(|| {
            self.watch.read = before;
            policies
        })
    }
}
