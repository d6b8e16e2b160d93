//! The serving certificate and the clients' CA, reloaded as their files change.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arc_swap::ArcSwap;
use clap::Args;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use sartor::engine::{Stamp, Watch};

use crate::Metrics;

pub(crate) type Current = Arc<ArcSwap<ServerConfig>>;

/// The options for serving TLS.
#[derive(Args, Clone)]
pub struct TlsArgs {
    /// The serving certificate and its chain, in PEM
    #[arg(long, value_name = "FILE")]
    tls_cert: PathBuf,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE")]
    tls_key: PathBuf,
    /// Admits only clients with a certificate from a CA in this file
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,
}

pub(crate) struct Certificates {
    files: TlsArgs,
    watch: Watch,
    current: Current,
}

impl Certificates {
    pub fn load(files: &TlsArgs, metrics: &Metrics) -> Result<Self> {
        let watch = Watch::new(files.stamp());
        Ok(Self {
            current: Arc::new(ArcSwap::from_pointee(files.config(metrics)?)),
            files: files.clone(),
            watch,
        })
    }

    pub fn current(&self) -> Current {
        self.current.clone()
    }

    /// Takes up changed files. If they are bad, the last good ones stay.
    pub fn poll(&mut self, metrics: &Metrics) {
        let stamp = self.files.stamp();
        if !self.watch.is_due(stamp.clone()) {
            return;
        }
        self.watch.read = stamp;
        match self.files.config(metrics) {
            Ok(config) => {
                self.current.store(config.into());
                tracing::info!("reloaded the certificate");
            }
            Err(error) => {
                metrics.failed_loads.inc();
                tracing::error!(error = format!("{error:#}"), "kept the last good certificate");
            }
        }
    }
}

impl TlsArgs {
    fn stamp(&self) -> Stamp {
        Stamp::of([&self.tls_cert, &self.tls_key].into_iter().chain(&self.client_ca).cloned())
    }

    fn config(&self, metrics: &Metrics) -> Result<ServerConfig> {
        let chain = certificates(&self.tls_cert)
            .with_context(|| format!("--tls-cert {}", self.tls_cert.display()))?;
        let key = PrivateKeyDer::from_pem_file(&self.tls_key)
            .with_context(|| format!("--tls-key {}", self.tls_key.display()))?;
        let expiry = x509_parser::parse_x509_certificate(&chain[0])
            .context("--tls-cert")?
            .1
            .validity()
            .not_after
            .timestamp();
        let provider = provider();
        let builder =
            ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
        let builder = match &self.client_ca {
            Some(path) => {
                let roots = authorities(path).with_context(|| format!("--client-ca {}", path.display()))?;
                builder.with_client_cert_verifier(
                    WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build()?,
                )
            }
            None => builder.with_no_client_auth(),
        };
        let mut config = builder.with_single_cert(chain, key).context("--tls-key does not fit --tls-cert")?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        metrics.certificate_expiry.set(expiry);
        Ok(config)
    }
}

/// The settings of a client that trusts just the CAs in a PEM file, and has no certificate of its own.
pub fn client_config(authority: &Path) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    Ok(builder.with_root_certificates(authorities(authority)?).with_no_client_auth())
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, and builds and starts far sooner")]
fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

fn authorities(path: &Path) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    certificates(path)?.into_iter().try_for_each(|authority| roots.add(authority))?;
    Ok(roots)
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_file_iter(path)?.collect::<Result<Vec<_>, _>>()?;
    ensure!(!all.is_empty(), "it holds no certificate in PEM");
    Ok(all)
}
