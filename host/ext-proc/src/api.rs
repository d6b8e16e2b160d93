//! Requests for a Kubernetes API server, under the gateway's rules.

use std::sync::Arc;

use hyper::HeaderMap;
use hyper::header::CONTENT_LENGTH;
use sartor::engine::Stage;
use sartor_gateway::{BODY_LIMITS, Exchange, Filter, Gateway, Rules, Write, error_event};
use sartor_server::{FrontEnd, Refusal, Server};

use crate::Traffic;
use crate::conversation::{BodySendMode, Conversation, Stop};

/// Requests for the API servers that these rules know.
pub struct Api(pub Arc<Rules>);

impl Traffic for Api {
    const STAGES: &[Stage] = Gateway::STAGES;

    async fn follow(&self, server: &Server, envoy: &mut Conversation) -> Result<(), Stop> {
        let mut head = envoy.request().await?;
        let Some(exchange) = self.0.begin(server, &head).await? else {
            return envoy.pass_request(&head, false).await;
        };
        exchange.adjust(&mut head);
        let mut write = Write::default();
        if exchange.inspects_body() && envoy.has_body {
            envoy.pass_request(&head, true).await?;
            let body = envoy.request_body().await?;
            BODY_LIMITS.check(body.len())?;
            write = exchange.write(body.into()).await?;
            write.describe(&mut head.headers);
            envoy.pass_request_body(&head.headers, write.body.to_vec()).await?;
        } else {
            if exchange.inspects_body() {
                write = exchange.write(Default::default()).await?;
            }
            envoy.pass_request(&head, false).await?;
        }

        let (status, mut headers) = envoy.response().await?;
        write.warn(&mut headers);
        match exchange.filter(status, &mut headers)? {
            filter if exchange.is_watch() && status.is_success() => {
                watch(server, envoy, &headers, exchange, filter).await
            }
            Some(filter) => filtered(envoy, headers, filter).await,
            None => envoy.pass_response(&headers, BodySendMode::None).await,
        }
    }
}

/// One object is buffered, so that it can still become a 404. A list streams.
async fn filtered(envoy: &mut Conversation, mut headers: HeaderMap, mut filter: Filter) -> Result<(), Stop> {
    if !envoy.has_body {
        filter.finish()?;
    }
    envoy
        .pass_response(
            &headers,
            if filter.is_single() { BodySendMode::Buffered } else { BodySendMode::Streamed },
        )
        .await?;
    let mut is_first = true;
    while envoy.has_body {
        let mut out = String::new();
        filter.push(&envoy.piece().await?, &mut out).await?;
        if !envoy.has_body {
            filter.finish()?;
        }
        let is_whole = std::mem::take(&mut is_first) && !envoy.has_body && filter.is_single();
        is_whole.then(|| headers.insert(CONTENT_LENGTH, out.len().into()));
        envoy.pass_piece(is_whole.then_some(&headers), Some(out.into())).await?;
    }
    Ok(())
}

/// Envoy takes bytes only in return for the API server's, so a watch is ended by breaking it off. After a swap,
/// the client then gets 410 when it resumes.
async fn watch(
    server: &Server,
    envoy: &mut Conversation,
    headers: &HeaderMap,
    mut exchange: Exchange,
    mut filter: Option<Filter>,
) -> Result<(), Stop> {
    let (mut swaps, mut stop) = (server.swaps(), server.stop());
    swaps.mark_changed();
    envoy.pass_response(headers, BodySendMode::Streamed).await?;
    while envoy.has_body {
        let piece = tokio::select! {
            biased;
            _ = stop.changed() => return Err(Refusal::overloaded().into()),
            _ = swaps.changed() => None,
            piece = envoy.piece() => Some(piece?),
        };
        match (piece, &mut filter) {
            (None, Some(filter)) => filter.follow_swap(server).await?,
            (None, None) => exchange.follow_swap(server).await?,
            (Some(_), None) => envoy.pass_piece(None, None).await?,
            (Some(piece), Some(filter)) => {
                let mut out = String::new();
                let result = filter.push(&piece, &mut out).await;
                out.extend(result.as_ref().err().map(error_event));
                envoy.pass_piece(None, Some(out.into())).await?;
                result?;
            }
        }
    }
    Ok(())
}
