//! Writes a lock file into each folder whose policies name OCI modules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sartor::engine::{LOCK_FILE, Problem, Source};
use sartor::manifest::text;
use sartor_registry::{Lock, Modules};

use crate::files::write::{Content, NewFile, write_all};

/// Gives a line for each pin.
pub fn write(paths: &[PathBuf], update: bool, modules: &Modules) -> Result<Vec<String>> {
    let mut wanted = BTreeMap::<PathBuf, BTreeSet<String>>::new();
    for source in Source::read(paths)? {
        // A policy that cannot be read would go unpinned.
        for piece in text::split(&source.text) {
            piece.parse().map_err(|note| Problem::new(&source.name, note.line, note.message))?;
        }
        for reference in source.oci_references() {
            wanted
                .entry(source.directory.as_deref().unwrap_or(Path::new("")).join(LOCK_FILE))
                .or_default()
                .insert(reference);
        }
    }
    anyhow::ensure!(!wanted.is_empty(), "no policy names an oci:// module, so there is nothing to lock");

    let (mut files, mut lines) = (Vec::new(), Vec::new());
    for (path, references) in wanted {
        // Other pins stay: files that were not named may need them, and a reverted policy will.
        let mut lock = if path.exists() { Lock::read(&path)? } else { Lock::default() };
        for reference in references {
            let kept = lock.modules.get(&reference).filter(|_| !update && !reference.contains('@'));
            let (_, digest) = modules
                .pull(&kept.map_or(reference.clone(), |digest| format!("{reference}@{digest}")))
                .context(reference.clone())?;
            lines.push(format!("{reference} {digest}\n"));
            lock.modules.insert(reference, digest);
        }
        files.push(NewFile {
            path,
            content: Content::Text(vec![lock.text().into()], encoding_rs::UTF_8),
            like: None,
        });
    }
    write_all(&files).map(|()| lines)
}
