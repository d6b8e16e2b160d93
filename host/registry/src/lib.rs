//! Fetches, verifies, caches and publishes modules, in the CNCF's OCI layout for WebAssembly.

mod cosign;
mod lock;
mod reference;
mod remote;
mod store;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use oci_client::manifest::OciImageManifest;
use parking_lot::Mutex;

pub use lock::Lock;
use reference::{Name, Prefix, Version};
use remote::Remote;
use store::Store;
pub use watch::WatchArgs;

const MODULE_TYPE: &str = "application/wasm";

/// How to reach and trust registries.
#[derive(Args, Clone, Debug, Default)]
pub struct RegistryArgs {
    /// Uses cached modules alone
    #[arg(help_heading = "Registries", long, env = "SARTOR_OFFLINE", value_parser = clap::builder::FalseyValueParser::new())]
    offline: bool,
    /// Requires a cosign signature by this public key for modules under the prefix; may be repeated
    #[arg(help_heading = "Registries", long, value_name = "PREFIX=KEY", env = "SARTOR_TRUST", value_delimiter = ',', value_parser = prefix_and_key)]
    trust: Vec<(Prefix, PathBuf)>,
    /// A further CA for registries, in PEM; with it, those on loopback speak TLS too
    #[arg(help_heading = "Registries", long, value_name = "FILE", env = "SARTOR_REGISTRY_CA")]
    registry_ca: Option<PathBuf>,
    /// Speaks plain HTTP to this registry; may be repeated
    #[arg(help_heading = "Registries", long, value_name = "HOST[:PORT]")]
    plain_http: Vec<String>,
}

fn prefix_and_key(text: &str) -> Result<(Prefix, PathBuf)> {
    let (prefix, key) = text
        .split_once('=')
        .context("write it as PREFIX=KEY, such as registry.example.com/team=cosign.pub")?;
    Ok((prefix.parse()?, key.into()))
}

/// Modules in registries, behind a cache.
#[derive(Debug)]
pub struct Modules {
    arguments: RegistryArgs,
    store: Store,
    /// What a server remembers between loads.
    watched: Mutex<Option<watch::Watched>>,
}

impl RegistryArgs {
    /// Touches neither disk nor network.
    pub fn modules(&self) -> Arc<Modules> {
        Arc::new(Modules {
            arguments: self.clone(),
            store: Store::in_user_cache(),
            watched: Mutex::default(),
        })
    }
}

impl sartor::engine::Registry for Modules {
    fn fetch(&self, reference: &str, lock: Option<&Path>) -> Result<(Vec<u8>, String), String> {
        let fetch = || {
            let mut name = Name::parse(reference)?;
            match lock {
                _ if lock.is_none() && !self.is_allowed_in_resources(&name) => Err(anyhow!(
                    "a resource may name only registries that the server allows; see --allow-registry"
                )),
                Some(path) if !matches!(name.version, Version::Digest(_)) && path.exists() => {
                    name.version = Version::Digest(Lock::read(path)?.pin_of(reference, path)?);
                    self.remembered(name)
                }
                _ => self.remembered(name),
            }
        };
        fetch().map_err(|error| format!("{error:#}"))
    }
}

impl Modules {
    /// The component that `reference` names now, checked and cached, and its manifest's digest.
    pub fn pull(&self, reference: &str) -> Result<(Vec<u8>, String)> {
        let name = Name::parse(reference)?;
        let digest = self.resolve(&name)?;
        Ok((self.module(&name, &digest)?.0, digest))
    }

    /// Publishes a component under a tag, and gives its manifest's digest.
    pub fn push(&self, reference: &str, bytes: &[u8], module: &sartor::engine::Module) -> Result<String> {
        let name = Name::parse(reference)?;
        let Version::Tag(tag) = &name.version else {
            anyhow::bail!("push needs a tag, as in oci://host/repo:1.0.0")
        };
        self.remote(&name)?.push(tag, bytes, module)
    }

    fn remote(&self, name: &Name) -> Result<Remote> {
        ensure!(!self.arguments.offline, "it is not in the cache, and --offline is set");
        Remote::new(name, &self.arguments)
    }

    fn resolve(&self, name: &Name) -> Result<String> {
        let tag = match &name.version {
            Version::Digest(digest) => return Ok(digest.clone()),
            _ if let Some(last) =
                self.store.note("tags", &name.to_string()).filter(|_| self.arguments.offline) =>
            {
                return Ok(String::from_utf8(last)?);
            }
            Version::Tag(tag) => tag.clone(),
            Version::Range(range) => reference::highest(range, self.remote(name)?.tags()?)?,
        };
        let digest = self.store.put(
            &self.remote(name)?.manifest(&tag)?.with_context(|| format!("the registry has no tag {tag}"))?,
        );
        self.store.put_note("tags", &name.to_string(), digest.as_bytes());
        Ok(digest)
    }

    /// The component of the manifest with this digest, and the component's own digest.
    fn module(&self, name: &Name, digest: &str) -> Result<(Vec<u8>, String)> {
        let manifest = self.store.get_or(digest, || {
            self.remote(name)?.manifest(digest)?.with_context(|| format!("the registry has no {digest}"))
        })?;
        let manifest: OciImageManifest =
            serde_json::from_slice(&manifest).context("it is no Wasm artifact")?;
        let [layer] = &manifest.layers[..] else {
            anyhow::bail!("it has {} layers, and a Wasm artifact has one", manifest.layers.len())
        };
        ensure!(layer.media_type == MODULE_TYPE, "its layer is {}, and not {MODULE_TYPE}", layer.media_type);
        self.verify(name, digest)?;
        Ok((self.store.get_or(&layer.digest, || self.remote(name)?.blob(layer))?, layer.digest.clone()))
    }

    /// Cached signatures are checked again each time, so a new key holds for old modules too.
    fn verify(&self, name: &Name, digest: &str) -> Result<()> {
        let covering = || self.arguments.trust.iter().filter(|(prefix, _)| prefix.covers(name));
        let Some(longest) = covering().map(|(prefix, _)| prefix).max_by_key(|prefix| prefix.len()) else {
            return Ok(());
        };
        let keys = covering()
            .filter(|(prefix, _)| prefix == longest)
            .map(|(_, path)| cosign::Key::read(path))
            .collect::<Result<Vec<_>>>()?;
        let is_good =
            |signature: &cosign::Signature| keys.iter().any(|key| signature.vouches_for(digest, key));
        let cached = self
            .store
            .note("signatures", digest)
            .and_then(|json| serde_json::from_slice::<Vec<_>>(&json).ok());
        if cached.iter().flatten().any(is_good) {
            return Ok(());
        }
        ensure!(
            !self.arguments.offline,
            "the cache has no signature of it by the key for {longest}, and --offline is set"
        );
        let signatures = cosign::fetch(&self.remote(name)?, digest).context("cannot get its signatures")?;
        ensure!(
            !signatures.is_empty(),
            "it has no signature, and {longest} needs one; sign {digest} with cosign"
        );
        ensure!(
            signatures.iter().any(is_good),
            "no signature of it is by the key for {longest}; sign {digest} with that key"
        );
        self.store.put_note("signatures", digest, &serde_json::to_vec(&signatures)?);
        Ok(())
    }
}
