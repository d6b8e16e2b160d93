//! Load over HTTP/2, which wrk does not speak.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

const STREAMS: usize = 16;
const TIME: Duration = Duration::from_secs(3);

/// Requests a second that a loopback `url` answers.
pub fn rate(url: &str, authority: &Path, body: String) -> Result<f64> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(authority)?)?;
    #[allow(deprecated, reason = "the server uses ring")]
    let mut config =
        rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into()];
    let (url, body): (hyper::Uri, Bytes) = (url.parse()?, body.into());

    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let socket = tokio::net::TcpStream::connect(url.authority().context("no address")?.as_str()).await?;
        socket.set_nodelay(true)?;
        let stream = tokio_rustls::TlsConnector::from(Arc::new(config))
            .connect("127.0.0.1".try_into()?, socket)
            .await?;
        let (sender, connection) =
            hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let started = Instant::now();
        let mut streams = tokio::task::JoinSet::new();
        for _ in 0..STREAMS {
            let (mut sender, url, body) = (sender.clone(), url.clone(), body.clone());
            streams.spawn(async move {
                let mut count = 0.0;
                while started.elapsed() < TIME {
                    let request = hyper::Request::post(&url)
                        .header("content-type", "application/json")
                        .body(Full::new(body.clone()))?;
                    let response = sender.send_request(request).await?;
                    ensure!(response.status().is_success(), "a request failed");
                    response.into_body().collect().await?;
                    count += 1.0;
                }
                Ok(count)
            });
        }
        Ok(streams.join_all().await.into_iter().sum::<Result<f64>>()? / started.elapsed().as_secs_f64())
    })
}
