//! What caches share: naming content by its digest, and replacing a file whole.

use std::io::{self, Write};
use std::path::Path;

use sha2::{Digest, Sha256};

/// As `sha256:HEX`.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

/// Writes a private file by renaming, so that neither a kill nor another run can leave half of it.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    Ok(file.persist(path).map(drop)?)
}
