//! Streams an answer to its client. Nothing is read from the API server until the client has room for it.

use std::sync::Arc;

use futures_util::stream::{self, StreamExt};
use http_body_util::{BodyExt, StreamBody};
use hyper::StatusCode;
use hyper::body::{Bytes, Frame, Incoming};
use sartor_server::body::{Body, whole};
use sartor_server::{Refusal, Response, Server};
use tokio::sync::watch::Receiver;

use crate::read::passing::Framing;
use crate::{Exchange, Filter, error_event};

/// This much of a list is filtered before any is sent, so that most failures get a Status of their own.
const FIRST_BYTES: usize = 64 << 10;

pub(crate) fn untouched(response: hyper::Response<Incoming>) -> Response {
    response.map(|body| body.map_err(Into::into).boxed_unsync())
}

pub(crate) async fn of(
    exchange: Exchange,
    server: Arc<Server>,
    response: hyper::Response<Incoming>,
) -> Result<Response, Refusal> {
    let (mut head, body) = response.into_parts();
    let body = match exchange.filter(head.status, &mut head.headers)? {
        filter if exchange.is_watch() && head.status.is_success() => {
            head.headers.remove(hyper::header::CONTENT_LENGTH);
            let mut swaps = server.swaps();
            // One may have come since the request did.
            swaps.mark_changed();
            let events = filter.map_or_else(
                || Events::Passing(exchange.into(), Framing::of(&head.headers)),
                |it| Events::Filtered(it.into()),
            );
            Watch { body, events, swaps, stop: server.stop(), server }.into_body()
        }
        Some(filter) => filtered(filter, body).await?,
        None => return Ok(untouched(hyper::Response::from_parts(head, body))),
    };
    Ok(Response::from_parts(head, body))
}

async fn next(body: &mut Incoming) -> Result<Option<Bytes>, Refusal> {
    let frame = body.frame().await.transpose();
    let broken =
        |error| Refusal::new(StatusCode::BAD_GATEWAY, format!("the API server's answer broke off: {error}"));
    Ok(frame.map_err(broken)?.map(|frame| frame.into_data().unwrap_or_default()))
}

/// At least `bytes` of the client's answer, and whether more follows.
async fn pull(filter: &mut Filter, body: &mut Incoming, bytes: usize) -> Result<(String, bool), Refusal> {
    let mut out = String::new();
    while out.len() < bytes || filter.is_single() {
        match next(body).await? {
            Some(piece) => filter.push(&piece, &mut out).await?,
            None => return filter.finish().map(|()| (out, false)),
        }
    }
    Ok((out, true))
}

async fn filtered(mut filter: Filter, mut body: Incoming) -> Result<Body, Refusal> {
    let (first, has_more) = pull(&mut filter, &mut body, FIRST_BYTES).await?;
    if !has_more {
        return Ok(whole(first));
    }
    let rest = stream::try_unfold(Some((filter, body)), async |state| {
        let Some((mut filter, mut body)) = state else { return Ok(None) };
        match pull(&mut filter, &mut body, FIRST_BYTES).await {
            Ok((text, has_more)) => Ok(Some((text, has_more.then_some((filter, body))))),
            // The status has been sent, so only a broken stream can tell the client.
            Err(refusal) => {
                tracing::error!(error = refusal.message(), "broke off a list");
                Err(refusal.message().into())
            }
        }
    });
    let frames = stream::iter([Ok(first)]).chain(rest).map(|text| text.map(|text| Frame::data(text.into())));
    Ok(StreamBody::new(frames).boxed_unsync())
}

struct Watch {
    body: Incoming,
    events: Events,
    server: Arc<Server>,
    swaps: Receiver<()>,
    stop: Receiver<()>,
}

enum Events {
    Filtered(Box<Filter>),
    Passing(Box<Exchange>, Framing),
}

impl Watch {
    fn into_body(self) -> Body {
        let frames = stream::unfold(Some(self), async |watch| {
            let mut watch = watch?;
            let (bytes, goes_on) = watch.step().await;
            Some((Ok(Frame::data(bytes)), goes_on.then_some(watch)))
        });
        StreamBody::new(frames).boxed_unsync()
    }

    /// The client's next bytes, and whether the watch goes on. If the API server ends it, the client resumes it.
    async fn step(&mut self) -> (Bytes, bool) {
        loop {
            let piece = tokio::select! {
                biased;
                _ = self.stop.changed() => return (self.end(None).await, false),
                _ = self.swaps.changed() => None,
                piece = next(&mut self.body) => Some(piece),
            };
            // Boxed, so that an idle watch does not hold the room that these need.
            match (piece, &mut self.events) {
                (None, _) => {
                    if let Err(refusal) = Box::pin(self.follow_swap()).await {
                        return (self.end(Some(refusal)).await, false);
                    }
                }
                (Some(Ok(Some(piece))), Events::Passing(_, framing)) => {
                    return (piece.slice(..framing.advance(&piece, false)), true);
                }
                (Some(Ok(Some(piece))), Events::Filtered(filter)) => {
                    let mut out = String::new();
                    match Box::pin(filter.push(&piece, &mut out)).await {
                        Ok(()) if out.is_empty() => {}
                        Ok(()) => return (out.into(), true),
                        Err(refusal) => return ((out + &error_event(&refusal)).into(), false),
                    }
                }
                (Some(Ok(None)), Events::Filtered(filter)) => {
                    return (
                        filter.finish().err().as_ref().map(error_event).unwrap_or_default().into(),
                        false,
                    );
                }
                _ => return (Bytes::new(), false),
            }
        }
    }

    async fn follow_swap(&mut self) -> Result<(), Refusal> {
        match &mut self.events {
            Events::Filtered(filter) => filter.follow_swap(&self.server).await,
            Events::Passing(exchange, _) => exchange.follow_swap(&self.server).await,
        }
    }

    /// The rest of the event under way, and then the refusal's.
    async fn end(&mut self, refusal: Option<Refusal>) -> Bytes {
        let Events::Passing(_, framing) = &mut self.events else {
            return refusal.as_ref().map(error_event).unwrap_or_default().into();
        };
        let mut out = Vec::new();
        while !framing.is_between_events() {
            let Ok(Some(piece)) = next(&mut self.body).await else { return out.into() };
            out.extend(&piece[..framing.advance(&piece, true)]);
        }
        out.extend(refusal.iter().flat_map(|refusal| framing.error_event(refusal)));
        out.into()
    }
}
