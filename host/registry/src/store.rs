//! The cache of manifests and components, by digest. Failing to write it costs only a later download.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use sartor::engine::stored::{self, digest as digest_of};

#[derive(Debug)]
pub(crate) struct Store(Option<PathBuf>);

impl Store {
    pub fn in_user_cache() -> Self {
        Self(dirs::cache_dir().map(|cache| cache.join("sartor/oci")))
    }

    /// The content with this digest: cached if that is intact, and otherwise fetched and checked.
    pub fn get_or(&self, digest: &str, fetch: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        if let Some(cached) = self.note("blobs", digest).filter(|bytes| digest_of(bytes) == digest) {
            return Ok(cached);
        }
        let bytes = fetch()?;
        let found = self.put(&bytes);
        ensure!(found == digest, "the registry sent content with the digest {found} for {digest}");
        Ok(bytes)
    }

    pub fn put(&self, bytes: &[u8]) -> String {
        let digest = digest_of(bytes);
        self.put_note("blobs", &digest, bytes);
        digest
    }

    pub fn note(&self, folder: &str, key: &str) -> Option<Vec<u8>> {
        std::fs::read(self.path(folder, key)?).ok()
    }

    pub fn put_note(&self, folder: &str, key: &str, bytes: &[u8]) -> Option<()> {
        let path = self.path(folder, key)?;
        std::fs::create_dir_all(path.parent()?).ok()?;
        stored::replace(&path, bytes).ok()
    }

    /// Keys come from registries, so they are hashed and never used as paths.
    fn path(&self, folder: &str, key: &str) -> Option<PathBuf> {
        Some(self.0.as_ref()?.join(folder).join(digest_of(key.as_bytes()).trim_start_matches("sha256:")))
    }
}
