//! A reverse proxy that renders the manifests in request bodies: `tower-proxy POLICIES LISTEN UPSTREAM`.

use hyper::http::uri::{Authority, Scheme};
use hyper::server::conn::http1;
use hyper::{Request, Uri};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;
use sartor::Sartor;
use sartor::tower::RenderLayer;
use tower::ServiceBuilder;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Ok([policies, listen, upstream]) = <[String; 3]>::try_from(Vec::from_iter(std::env::args().skip(1)))
    else {
        anyhow::bail!("usage: tower-proxy POLICIES LISTEN UPSTREAM, with each address as HOST:PORT");
    };
    let upstream: Authority = upstream.parse()?;

    let sartor = Sartor::builder().path(policies).load()?;
    sartor.watch(|error| eprintln!("kept the last good policies: {error}"))?;
    let proxy = ServiceBuilder::new()
        .layer(RenderLayer::new(sartor))
        .map_request(move |request| sent_to(&upstream, request))
        .service(Client::builder(TokioExecutor::new()).build_http());

    let listener = tokio::net::TcpListener::bind(listen).await?;
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        tokio::spawn(
            http1::Builder::new()
                .serve_connection(TokioIo::new(stream), TowerToHyperService::new(proxy.clone())),
        );
    }
}

fn sent_to<B>(upstream: &Authority, mut request: Request<B>) -> Request<B> {
    let mut parts = request.uri().clone().into_parts();
    (parts.scheme, parts.authority) = (Some(Scheme::HTTP), Some(upstream.clone()));
    *request.uri_mut() = Uri::from_parts(parts).unwrap_or_default();
    request
}
