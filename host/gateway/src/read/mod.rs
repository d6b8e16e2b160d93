//! Turns the API server's answers into one client's view of them.

mod form;
mod list;
pub(crate) mod memory;
pub(crate) mod passing;
mod table;
mod view;
mod watch;

use std::io::Write;

use flate2::write::MultiGzDecoder;
use hyper::header::{
    ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, ETAG, HeaderValue,
};
use hyper::http::request::Parts;
use hyper::{HeaderMap, StatusCode};
use sartor::manifest::frames::{Frame, Frames};
use sartor::manifest::text::to_yaml;
use sartor_server::{Refusal, Server};

use crate::route::{Verb, with_parameter};
use crate::{Exchange, JSON, MAX_OBJECT_BYTES, media_type};
use form::{Form, Shape};
use list::List;
pub(crate) use view::MARKER;
use view::View;
use watch::Watch;

/// gzip can make a thousand bytes of one, so it is fed in small pieces.
const GZIP_STEP: usize = 4 << 10;

/// Takes an answer's body piece by piece, and gives the client's.
pub struct Filter {
    view: View,
    gzip: Option<MultiGzDecoder<Vec<u8>>>,
    frames: Frames,
    state: State,
}

enum State {
    One { is_done: bool },
    List(List),
    Watch(Watch),
}

fn undecodable(why: impl std::fmt::Display) -> Refusal {
    Refusal::new(StatusCode::BAD_GATEWAY, format!("sartor cannot filter the API server's answer: {why}"))
}

impl Exchange {
    /// Makes the request ask for what policies can read: whole objects, in JSON.
    pub fn adjust(&self, head: &mut Parts) {
        if !self.has_view() {
            return;
        }
        let mut accept = HeaderValue::from_static(JSON);
        if let Shape::Table { accept: tables, .. } = Form::of(self).shape {
            accept = tables;
            head.uri = with_parameter(&head.uri, "includeObject=Object").parse().unwrap_or(head.uri.clone());
        }
        head.headers.insert(ACCEPT, accept);
        let encodings = head.headers.remove(ACCEPT_ENCODING);
        if encodings.is_some_and(|listed| listed.to_str().is_ok_and(|listed| listed.contains("gzip"))) {
            head.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        }
    }

    /// The filter for an answer, whose headers it corrects. An error, or an answer that is not covered, has none.
    pub fn filter(&self, status: StatusCode, headers: &mut HeaderMap) -> Result<Option<Filter>, Refusal> {
        if !self.has_view() || !status.is_success() {
            return Ok(None);
        }
        if media_type(headers) != JSON {
            return Err(undecodable(format!("it is {:?}, where JSON was asked for", media_type(headers))));
        }
        let gzip = match headers.remove(CONTENT_ENCODING) {
            Some(encoding) if encoding == "gzip" => Some(MultiGzDecoder::new(Vec::new())),
            Some(encoding) if encoding != "identity" => {
                return Err(undecodable(format!("its encoding is {encoding:?}")));
            }
            _ => None,
        };
        let view = View::new(self.clone());
        for stale in [CONTENT_LENGTH, ETAG] {
            headers.remove(stale);
        }
        if view.form.is_yaml {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/yaml"));
        }
        let (frames, state) = match self.route.verb {
            Verb::List | Verb::DeleteCollection => {
                (Frames::of_list(view.form.items_key(), MAX_OBJECT_BYTES), State::List(List::default()))
            }
            Verb::Watch => (Frames::of_values(MAX_OBJECT_BYTES), State::Watch(Watch::default())),
            _ => (Frames::of_values(MAX_OBJECT_BYTES), State::One { is_done: false }),
        };
        Ok(Some(Filter { view, gzip, frames, state }))
    }

    /// Moves a watch on to the current policies, or says why its client must list again.
    pub async fn follow_swap(&mut self, server: &Server) -> Result<(), Refusal> {
        let before = self.reach(sartor::engine::Stage::Read).fingerprint();
        self.live = server.ready()?;
        let is_same =
            self.inquire().await.is_ok() && self.reach(sartor::engine::Stage::Read).fingerprint() == before;
        is_same.then_some(()).ok_or_else(memory::outdated)
    }
}

impl Filter {
    /// Whether the answer is one object, so that nothing can be sent before its end.
    pub fn is_single(&self) -> bool {
        matches!(self.state, State::One { .. })
    }

    /// As [`Exchange::follow_swap`].
    pub async fn follow_swap(&mut self, server: &Server) -> Result<(), Refusal> {
        self.view.exchange.follow_swap(server).await
    }

    /// Adds to `out` what `bytes` complete. What it has added before an error is whole.
    pub async fn push(&mut self, bytes: &[u8], out: &mut String) -> Result<(), Refusal> {
        for piece in bytes.chunks(if self.gzip.is_some() { GZIP_STEP } else { usize::MAX }) {
            match &mut self.gzip {
                Some(gzip) => {
                    gzip.write_all(piece).and_then(|()| gzip.flush()).map_err(undecodable)?;
                    self.frames.push(&std::mem::take(gzip.get_mut()));
                }
                None => self.frames.push(piece),
            }
            while let Some(frame) = self.frames.pull().map_err(undecodable)? {
                self.take(frame, out).await?;
                tokio::task::coop::consume_budget().await;
            }
        }
        Ok(())
    }

    /// Refuses an answer that ends here, if that is too soon.
    pub fn finish(&mut self) -> Result<(), Refusal> {
        self.gzip.iter_mut().try_for_each(MultiGzDecoder::try_finish).map_err(undecodable)?;
        self.frames.finish().map_err(undecodable)?;
        if matches!(self.state, State::One { is_done: false }) {
            Err(undecodable("it is empty"))
        } else {
            Ok(())
        }
    }

    async fn take(&mut self, frame: Frame, out: &mut String) -> Result<(), Refusal> {
        match (&mut self.state, frame) {
            (State::List(list), frame) => list.take(&mut self.view, frame, out).await,
            (State::Watch(watch), Frame::Item(event)) => watch.take(&mut self.view, event, out).await,
            (State::One { is_done: is_done @ false }, Frame::Item(answer)) => {
                *is_done = true;
                let shown = self.view.single(answer).await?;
                out.push_str(&if self.view.form.is_yaml { to_yaml(&shown) } else { format!("{shown}\n") });
                Ok(())
            }
            _ => Err(undecodable("it holds more than one object")),
        }
    }
}

/// The event that ends a JSON watch.
pub fn error_event(refusal: &Refusal) -> String {
    format!("{{\"type\":\"ERROR\",\"object\":{}}}\n", refusal.0)
}
