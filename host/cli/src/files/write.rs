//! Replaces files so that each is whole, old or new, whatever happens.

use std::borrow::Cow;
use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use rayon::prelude::*;
use tempfile::TempPath;

pub struct NewFile<'a> {
    pub path: PathBuf,
    pub content: Content<'a>,
    /// The file whose mode it takes if it is new, so that a private manifest stays private.
    pub like: Option<&'a Path>,
}

pub enum Content<'a> {
    Text(Vec<Cow<'a, str>>, &'static Encoding),
    Bytes(&'a [u8]),
}

pub fn write_one(path: &Path, bytes: &[u8]) -> Result<()> {
    write_all(&[NewFile { path: path.into(), content: Content::Bytes(bytes), like: None }])
}

/// Writes every file aside, and only then puts them in place.
pub fn write_all(files: &[NewFile]) -> Result<()> {
    let failed = |file: &NewFile| format!("cannot write {}", file.path.display());
    let staged = files.par_iter().map(|file| stage(file).with_context(|| failed(file)));
    for ((temporary, destination), file) in staged.collect::<Result<Vec<_>>>()?.into_iter().zip(files) {
        temporary.persist(destination).map_err(|error| error.error).with_context(|| failed(file))?;
    }
    Ok(())
}

fn stage(file: &NewFile) -> io::Result<(TempPath, PathBuf)> {
    let existing = match fs::metadata(&file.path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        found => Some(found?),
    };
    // Through any link, even one to a file that is still to be made, so that the link stays one.
    let mut destination = std::path::absolute(&file.path)?;
    while let Ok(target) = fs::read_link(&destination) {
        destination.pop();
        destination.push(target);
    }
    if existing.as_ref().is_some_and(|existing| !existing.is_file() || existing.permissions().readonly()) {
        return Err(io::Error::other("it is read-only, or not a regular file"));
    }
    let folder = destination.parent().unwrap_or(Path::new("/"));
    fs::create_dir_all(folder)?;
    let like = existing.clone().or_else(|| fs::metadata(file.like?).ok());
    let mode = Permissions::from_mode(like.map_or(0o666, |like| like.mode() & 0o666 | 0o200));
    // A kubelet runs any file in its folder whose name does not start with a dot.
    let temporary = tempfile::Builder::new().prefix(".sartor-").permissions(mode).tempfile_in(folder)?;

    let mut out = BufWriter::with_capacity(64 << 10, temporary.as_file());
    match &file.content {
        Content::Bytes(bytes) => out.write_all(bytes)?,
        Content::Text(parts, encoding) if *encoding == UTF_8 => {
            parts.iter().try_for_each(|part| out.write_all(part.as_bytes()))?
        }
        Content::Text(parts, encoding) => {
            let bytes = if *encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            parts
                .iter()
                .flat_map(|part| part.encode_utf16())
                .try_for_each(|unit| out.write_all(&bytes(unit)))?;
        }
    }
    let written = out.into_inner()?;
    if let Some(existing) = existing {
        // Only root may give a file away, and others' edits become theirs, as with any editor.
        let _ = fchown(written, Some(existing.uid()), Some(existing.gid()));
        written.set_permissions(existing.permissions())?;
        // An original has no other copy, so its replacement must be on disk first.
        if file.like == Some(&file.path) {
            written.sync_data()?;
        }
    }
    Ok((temporary.into_temp_path(), destination))
}
