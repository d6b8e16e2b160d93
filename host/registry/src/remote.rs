//! One repository of a registry, through blocking calls that each end in bounded time.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError as Error, OciErrorCode};
use oci_client::manifest::{OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use serde_json::json;

use crate::reference::Name;

use crate::{MODULE_TYPE, RegistryArgs};

const MAX_MODULE_BYTES: i64 = 128 << 20;
/// For a small request, and for each part of a module.
const ANSWER_TIME: Duration = Duration::from_secs(15);
/// A module gets that time, and a second more for each so many bytes.
const SLOWEST_RATE: u64 = 32 << 10;
const TAG_PAGE: usize = 1000;

pub(crate) struct Remote {
    name: Name,
    client: Client,
    login: RegistryAuth,
    executor: tokio::runtime::Runtime,
}

impl Remote {
    pub fn new(name: &Name, arguments: &RegistryArgs) -> Result<Self> {
        #[allow(deprecated, reason = "the servers use ring")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let authority = arguments
            .registry_ca
            .as_ref()
            .map(|path| std::fs::read(path).with_context(|| format!("--registry-ca {}", path.display())));
        let is_plain =
            arguments.plain_http.contains(&name.host) || (authority.is_none() && is_loopback(&name.host));
        let config = ClientConfig {
            protocol: if is_plain { ClientProtocol::Http } else { ClientProtocol::Https },
            extra_root_certificates: authority
                .transpose()?
                .map(|data| Certificate { encoding: CertificateEncoding::Pem, data })
                .into_iter()
                .collect(),
            ..ClientConfig::default()
        };
        let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let remote =
            Self { name: name.clone(), client: config.try_into()?, login: login(&name.host)?, executor };
        remote.authorise(RegistryOperation::Pull).map(|()| remote)
    }

    fn authorise(&self, operation: RegistryOperation) -> Result<()> {
        self.call(ANSWER_TIME, async {
            self.client.store_auth_if_needed(self.at("latest").resolve_registry(), &self.login).await;
            self.client.auth(&self.at("latest"), &self.login, operation).await.map(drop)
        })
    }

    /// A tag or digest of this repository.
    fn at(&self, version: &str) -> Reference {
        let with = if version.contains(':') { Reference::with_digest } else { Reference::with_tag };
        with(self.name.host.clone(), self.name.repository.clone(), version.into())
    }

    fn call<T>(&self, time: Duration, request: impl Future<Output = Result<T, Error>>) -> Result<T> {
        let host = &self.name.host;
        let result = self.executor.block_on(async { tokio::time::timeout(time, request).await });
        result.map_err(|_| anyhow!("{host} did not finish answering within {} s", time.as_secs()))?.map_err(|error| match error {
            Error::AuthenticationFailure(_) | Error::UnauthorizedError { .. } | Error::ServerError { code: 401 | 403, .. } => {
                anyhow!("{host} refused the login; check its entry in Docker's config.json, or run `docker login {host}`")
            }
            // The URL may be a signed one.
            Error::RequestError(error) => anyhow!("the transfer with {host} failed: {:#}", anyhow::Error::new(error.without_url())),
            other => anyhow!("{host}: {}", self.scrubbed(&other.to_string())),
        })
    }

    /// A registry's own words may repeat what it was sent.
    fn scrubbed(&self, message: &str) -> String {
        let secrets = match &self.login {
            RegistryAuth::Basic(user, password) => {
                vec![base64::prelude::BASE64_STANDARD.encode(format!("{user}:{password}")), password.clone()]
            }
            _ => Vec::new(),
        };
        let hidden = secrets
            .iter()
            .filter(|secret| !secret.is_empty())
            .fold(message.to_owned(), |text, secret| text.replace(secret, sartor::engine::secrets::REDACTED));
        hidden.chars().take(400).collect()
    }

    pub fn manifest(&self, version: &str) -> Result<Option<Vec<u8>>> {
        self.call(ANSWER_TIME, async {
            let pulled = self
                .client
                .pull_manifest_raw(
                    &self.at(version),
                    &self.login,
                    &[OCI_IMAGE_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE],
                )
                .await;
            unless_absent(pulled.map(|(bytes, _)| bytes.to_vec()))
        })
    }

    /// The digests of the manifests that refer to one, from the referrers API or else its stand-in tag.
    pub fn referrers(&self, digest: &str) -> Result<Vec<String>> {
        let index = self.call(ANSWER_TIME, async {
            unless_absent(self.client.pull_referrers(&self.at(digest), None).await)
        })?;
        let index = match index {
            Some(index) => Some(index),
            None => self
                .manifest(&digest.replace(':', "-"))?
                .and_then(|bytes| serde_json::from_slice(&bytes).ok()),
        };
        Ok(index.into_iter().flat_map(|index| index.manifests).map(|entry| entry.digest).collect())
    }

    pub fn tags(&self) -> Result<Vec<String>> {
        self.call(ANSWER_TIME, async {
            let mut tags = Vec::<String>::new();
            loop {
                let page = self
                    .client
                    .list_tags(
                        &self.at("latest"),
                        &self.login,
                        Some(TAG_PAGE),
                        tags.last().map(String::as_str),
                    )
                    .await?
                    .tags;
                // Some registries give shorter pages than asked, and some give all tags each time.
                if page.last().is_none_or(|last| tags.contains(last)) {
                    return Ok(tags);
                }
                tags.extend(page);
            }
        })
    }

    /// The caller checks the digest.
    pub fn blob(&self, layer: &OciDescriptor) -> Result<Vec<u8>> {
        ensure!(
            (0..=MAX_MODULE_BYTES).contains(&layer.size),
            "it has {} bytes, and the limit is 128 MiB",
            layer.size
        );
        let (size, mut bytes) = (layer.size as usize, Vec::new());
        let bar = self.progress(size);
        self.call(transfer_time(size), async {
            // By its digest alone, since a descriptor can list other hosts to try.
            let mut parts = self.client.pull_blob_stream(&self.at("latest"), &*layer.digest).await?.stream;
            while bytes.len() <= size
                && let Some(part) =
                    tokio::time::timeout(ANSWER_TIME, parts.next()).await.map_err(std::io::Error::from)?
            {
                bytes.extend_from_slice(&part?);
                bar.set_position(bytes.len() as u64);
            }
            Ok(())
        })
        .with_context(|| format!("the download stopped after {} of {size} bytes", bytes.len()))?;
        ensure!(
            bytes.len() == size,
            "the registry sent another size than the {size} bytes that its manifest gives"
        );
        Ok(bytes)
    }

    pub fn push(&self, tag: &str, bytes: &[u8], module: &sartor::engine::Module) -> Result<String> {
        ensure!(bytes.len() as i64 <= MAX_MODULE_BYTES, "it is over the limit of 128 MiB");
        // With a fixed time, the same component always gets the same digest.
        let outline = json!({"imports": module.imports, "exports": [format!("sartor:policy/policy@{}", module.contract)]});
        let config = json!({"created": "1970-01-01T00:00:00Z", "architecture": "wasm", "os": "wasip2", "layerDigests": [module.digest], "component": outline}).to_string();
        let descriptor = |media_type, bytes: &[u8]| json!({"mediaType": media_type, "digest": sartor::engine::stored::digest(bytes), "size": bytes.len()});
        let mut layer = descriptor(MODULE_TYPE, bytes);
        let title: String =
            module.name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
        layer["annotations"] = json!(BTreeMap::from([("org.opencontainers.image.title", title + ".wasm")]));
        let config_descriptor = descriptor("application/vnd.wasm.config.v0+json", config.as_bytes());
        let manifest = json!({"schemaVersion": 2, "mediaType": OCI_IMAGE_MEDIA_TYPE, "config": config_descriptor, "layers": [layer]}).to_string();

        self.authorise(RegistryOperation::Push)?;
        let (image, bar) = (self.at(tag), self.progress(bytes.len()));
        for blob in [config.as_bytes(), bytes] {
            let (parts, bar): (Vec<_>, _) =
                (blob.chunks(64 << 10).map(<[u8]>::to_vec).collect(), bar.clone());
            let parts = stream::iter(parts)
                .inspect(move |part| bar.inc(part.len() as u64))
                .map(|part| Ok(part.into()));
            self.call(
                transfer_time(blob.len()),
                self.client.push_blob_stream(
                    &image,
                    parts,
                    &sartor::engine::stored::digest(blob),
                    Some(blob.len() as u64),
                ),
            )?;
        }
        self.call(
            ANSWER_TIME,
            self.client.push_manifest_raw(&image, manifest.clone(), OCI_IMAGE_MEDIA_TYPE.parse()?),
        )?;
        Ok(sartor::engine::stored::digest(manifest.as_bytes()))
    }

    /// It shows only on a terminal.
    fn progress(&self, size: usize) -> ProgressBar {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")
            .expect("the template is valid");
        ProgressBar::new(size as u64)
            .with_style(style)
            .with_message(self.name.repository.clone())
            .with_finish(ProgressFinish::AndClear)
    }
}

fn transfer_time(bytes: usize) -> Duration {
    ANSWER_TIME + Duration::from_secs(bytes as u64 / SLOWEST_RATE)
}

fn unless_absent<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    let is_absence = |code: &OciErrorCode| {
        matches!(code, OciErrorCode::ManifestUnknown | OciErrorCode::NameUnknown | OciErrorCode::NotFound)
    };
    match result {
        Err(Error::RegistryError { envelope, .. })
            if envelope.errors.iter().any(|error| is_absence(&error.code)) =>
        {
            Ok(None)
        }
        Err(Error::ServerError { code: 404, .. } | Error::ImageManifestNotFoundError(_)) => Ok(None),
        other => other.map(Some),
    }
}

fn is_loopback(host: &str) -> bool {
    let name =
        host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    name == "localhost"
        || name
            .trim_matches(['[', ']'])
            .parse::<std::net::IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

fn login(host: &str) -> Result<RegistryAuth> {
    let key = if host == sartor::manifest::image::HUB { "https://index.docker.io/v1/" } else { host };
    Ok(match docker_credential::get_credential(key) {
        Ok(DockerCredential::UsernamePassword(user, password)) => RegistryAuth::Basic(user, password),
        Ok(DockerCredential::IdentityToken(token)) => RegistryAuth::Basic("<token>".into(), token),
        Err(CredentialRetrievalError::CredentialDecodingError) => {
            bail!("the entry for {host} in Docker's config.json is damaged; log in again")
        }
        // A helper also fails when it has nothing for this host.
        Err(_) => RegistryAuth::Anonymous,
    })
}
