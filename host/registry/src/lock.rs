//! `sartor.lock`: the manifest digest of each OCI module that the policies in one folder name.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sartor::Json;
use sartor::manifest::decode::{decode, without_nulls};
use sartor::manifest::image::is_digest;
use sartor::manifest::text::{Document, to_yaml};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

/// A lock file.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    version: u32,
    /// Digests, by the reference as policies write it.
    #[serde(default)]
    pub modules: BTreeMap<String, String>,
}

impl Default for Lock {
    fn default() -> Self {
        Self { version: FORMAT, modules: BTreeMap::new() }
    }
}

impl Lock {
    /// Reads one.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let (text, _) = sartor::engine::read_text(std::fs::read(path)?)?;
            let value = without_nulls(Document::parse_yaml(&text)?.value(), "");
            ensure!(
                value["version"].as_i64() == Some(FORMAT.into()),
                "its version is {}, and this sartor reads {FORMAT}",
                value["version"]
            );
            let lock: Self = decode(&value.text())?;
            let bad = lock.modules.values().find(|digest| !is_digest(digest));
            bad.map_or(Ok(()), |digest| Err(anyhow::anyhow!("{digest:?} is no digest"))).map(|()| lock)
        };
        read().with_context(|| path.display().to_string())
    }

    pub(crate) fn pin_of(mut self, reference: &str, path: &Path) -> Result<String> {
        self.modules
            .remove(reference)
            .with_context(|| format!("{} does not pin it; run `sartor module lock`", path.display()))
    }

    /// The file's text.
    pub fn text(&self) -> String {
        format!(
            "# Written by `sartor module lock`. Revert this file to roll back.\n{}",
            to_yaml(&Json::encode(self))
        )
    }
}
