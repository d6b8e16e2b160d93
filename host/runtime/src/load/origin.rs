//! Where a policy's module comes from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sartor_manifest::decode::suggestion;

use super::Entry;
use crate::{BUNDLED, Module, Runtime, Source};

/// The file, in a policy's own folder, that pins its OCI modules.
pub const LOCK_FILE: &str = "sartor.lock";

/// A way to the modules that policies name as `oci://...`.
pub trait Registry: Send + Sync + std::fmt::Debug {
    /// A component and its digest, which has been checked. `lock` is where its policy's lock file would be, and is
    /// absent for a policy that is in no file.
    fn fetch(&self, reference: &str, lock: Option<&Path>) -> Result<(Vec<u8>, String), String>;
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Bundled(usize),
    File(PathBuf),
    /// A reference, and its lock file.
    Oci(String, Option<PathBuf>),
}

impl Origin {
    pub fn of(name: &str, directory: Option<&Path>) -> Result<Self, String> {
        if let Some(at) = BUNDLED.iter().position(|bundled| bundled.name == name) {
            Ok(Self::Bundled(at))
        } else if name.starts_with("oci://") {
            Ok(Self::Oci(name.into(), directory.map(|directory| directory.join(LOCK_FILE))))
        } else if name.contains("://") || !(name.contains('/') || name.ends_with(".wasm")) {
            let names = || BUNDLED.iter().map(|bundled| bundled.name);
            let known = names().collect::<Vec<_>>().join(", ");
            Err(format!(
                "unknown module `{name}`, expected {known}, ./file.wasm or oci://host/repo:tag{}",
                suggestion(name, names())
            ))
        } else {
            let file = directory.map(|directory| Self::File(directory.join(name)));
            file.ok_or_else(|| {
                "only a policy in a file may name a local file; use a bundled or OCI module".into()
            })
        }
    }

    pub fn load(&self, runtime: &Runtime) -> Result<Arc<Module>, String> {
        match self {
            Self::Bundled(at) => runtime.bundled(&BUNDLED[*at]),
            Self::File(path) => {
                let unreadable = |error| {
                    format!("cannot read {}: {error}; paths start at the policy's folder", path.display())
                };
                runtime.module(&std::fs::File::open(path).and_then(super::read_bounded).map_err(unreadable)?)
            }
            Self::Oci(reference, lock) => runtime.fetched(reference, lock.as_deref()),
        }
    }

    pub fn is_bundled(&self) -> bool {
        matches!(self, Self::Bundled(_))
    }
}

impl Source {
    fn origins(&self) -> Vec<Origin> {
        let entries = Entry::all_of(self, &mut Vec::new()).into_iter().flatten();
        let origin = |entry: &Entry, key: &str| {
            Origin::of(entry.value["spec"][key].as_str()?, self.directory.as_deref()).ok()
        };
        entries.flat_map(|entry| ["module", "candidate"].map(|key| origin(&entry, key))).flatten().collect()
    }

    /// The components and lock files that its policies depend on, whether or not those exist.
    pub fn module_files(&self) -> Vec<PathBuf> {
        let file = |origin| match origin {
            Origin::Bundled(_) => None,
            Origin::File(path) => Some(path),
            Origin::Oci(_, lock) => lock,
        };
        self.origins().into_iter().filter_map(file).collect()
    }

    /// The OCI modules that its policies name.
    pub fn oci_references(&self) -> Vec<String> {
        self.origins()
            .into_iter()
            .filter_map(|origin| if let Origin::Oci(reference, _) = origin { Some(reference) } else { None })
            .collect()
    }
}
