//! One stream's messages, as HTTP's own types.

use envoy_types::pb::envoy::config::core::v3::{
    HeaderValue, HeaderValueOption, header_value_option::HeaderAppendAction,
};
use envoy_types::pb::envoy::extensions::filters::http::ext_proc::v3::ProcessingMode;
pub(crate) use envoy_types::pb::envoy::extensions::filters::http::ext_proc::v3::processing_mode::BodySendMode;
use envoy_types::pb::envoy::service::ext_proc::v3::processing_request::Request as Part;
use envoy_types::pb::envoy::service::ext_proc::v3::processing_response::Response as Reply;
use envoy_types::pb::envoy::service::ext_proc::v3::{
    BodyMutation, BodyResponse, CommonResponse, HeaderMutation, HeadersResponse, HttpHeaders,
    ImmediateResponse, ProcessingRequest, ProcessingResponse, TrailersResponse, body_mutation::Mutation,
};
use envoy_types::pb::envoy::r#type::v3::HttpStatus;
use hyper::header::{CONTENT_TYPE, HeaderName};
use hyper::http::request::Parts;
use hyper::{HeaderMap, StatusCode};
use sartor_server::Refusal;
use tokio::sync::mpsc::Sender;
use tonic::{Status, Streaming};

/// An early end.
pub enum Stop {
    /// The client gets this Status or, if its answer has begun, a broken stream.
    Refused(Refusal),
    /// Envoy has ended the stream.
    Gone,
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// With other settings, a covered body could pass unseen, or a watch be held back.
fn misconfigured() -> Stop {
    let wanted = "request_header_mode and response_header_mode SEND, request_body_mode BUFFERED and response_body_mode STREAMED";
    Refusal::new(
        StatusCode::INTERNAL_SERVER_ERROR,
        format!("sartor needs Envoy's ext_proc filter to have {wanted}"),
    )
    .into()
}

/// Envoy's side of one request.
pub struct Conversation {
    parts: Streaming<ProcessingRequest>,
    replies: Sender<Result<ProcessingResponse, Status>>,
    /// The headers and path of the request, or the headers of its answer, as Envoy has them now.
    headers: HeaderMap,
    path: String,
    /// Whether a body is still to come after those headers.
    pub(crate) has_body: bool,
}

impl Conversation {
    pub(crate) fn new(
        parts: Streaming<ProcessingRequest>,
        replies: Sender<Result<ProcessingResponse, Status>>,
    ) -> Self {
        Self { parts, replies, headers: HeaderMap::new(), path: String::new(), has_body: false }
    }

    async fn next(&mut self) -> Result<Part, Stop> {
        let message = match self.parts.message().await {
            Ok(Some(message)) => message,
            Ok(None) => return Err(Stop::Gone),
            // To close the stream would tell Envoy to go on without sartor.
            Err(status) => return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, status.message()).into()),
        };
        let modes =
            message.protocol_config.map(|config| (config.request_body_mode(), config.response_body_mode()));
        let is_usable = modes.is_none_or(|modes| modes == (BodySendMode::Buffered, BodySendMode::Streamed));
        message.request.filter(|_| is_usable).ok_or_else(misconfigured)
    }

    /// Keeps the real headers, and gives the value of each of these pseudo-headers.
    fn take_headers<const N: usize>(&mut self, given: HttpHeaders, pseudo: [&str; N]) -> [Vec<u8>; N] {
        let mut found = pseudo.map(|_| Vec::new());
        (self.headers, self.has_body) = (HeaderMap::new(), !given.end_of_stream);
        for HeaderValue { key, value, raw_value } in given.headers.unwrap_or_default().headers {
            let value = if raw_value.is_empty() { value.into() } else { raw_value };
            if let Some(at) = pseudo.iter().position(|name| *name == key) {
                found[at] = value;
            } else if let (Ok(name), Ok(value)) = (HeaderName::try_from(key), value.try_into()) {
                self.headers.append(name, value);
            }
        }
        found
    }

    fn status_of(&mut self, given: HttpHeaders) -> StatusCode {
        let [status] = self.take_headers(given, [":status"]);
        StatusCode::from_bytes(&status).unwrap_or(StatusCode::BAD_GATEWAY)
    }

    pub(crate) async fn request(&mut self) -> Result<Parts, Stop> {
        let Part::RequestHeaders(given) = self.next().await? else { return Err(misconfigured()) };
        let [method, path] = self.take_headers(given, [":method", ":path"]);
        let request = hyper::Request::builder().method(&*method).uri(&*path).body(());
        let (mut head, ()) =
            request.map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, error.to_string()))?.into_parts();
        (head.headers, self.path) = (self.headers.clone(), head.uri.to_string());
        Ok(head)
    }

    /// Lets the request go on with this head. Where Envoy allows it, it is asked for no more than is needed.
    pub(crate) async fn pass_request(&mut self, head: &Parts, wants_body: bool) -> Result<(), Stop> {
        let mut header_mutation = self.change_to(&head.headers);
        if head.uri != *self.path {
            header_mutation.set_headers.push(header(":path", head.uri.to_string().as_bytes(), true));
        }
        let response = Some(CommonResponse { header_mutation: Some(header_mutation), ..Default::default() });
        let request_mode = if wants_body { BodySendMode::Buffered } else { BodySendMode::None };
        self.send(
            Reply::RequestHeaders(HeadersResponse { response }),
            Some((request_mode, BodySendMode::Streamed)),
        )
        .await
    }

    pub(crate) async fn request_body(&mut self) -> Result<Vec<u8>, Stop> {
        match self.next().await? {
            Part::RequestBody(body) => Ok(body.body),
            // Envoy's own refusal, as of a body that is over its buffer. The request has gone no further.
            Part::ResponseHeaders(given) if self.status_of(given.clone()).is_client_error() => {
                self.pass_response(&self.headers.clone(), BodySendMode::None).await?;
                Err(Stop::Gone)
            }
            _ => Err(misconfigured()),
        }
    }

    pub(crate) async fn pass_request_body(&mut self, headers: &HeaderMap, body: Vec<u8>) -> Result<(), Stop> {
        let reply = self.body_reply(Some(headers), Some(body));
        self.send(Reply::RequestBody(reply), None).await
    }

    pub(crate) async fn response(&mut self) -> Result<(StatusCode, HeaderMap), Stop> {
        loop {
            let reply = match self.next().await? {
                Part::ResponseHeaders(given) => return Ok((self.status_of(given), self.headers.clone())),
                // Without allow_mode_override, Envoy sends a body that was not asked for.
                Part::RequestBody(_) => Reply::RequestBody(BodyResponse::default()),
                Part::RequestTrailers(_) => Reply::RequestTrailers(TrailersResponse::default()),
                _ => return Err(misconfigured()),
            };
            self.send(reply, None).await?;
        }
    }

    pub(crate) async fn pass_response(
        &mut self,
        headers: &HeaderMap,
        body: BodySendMode,
    ) -> Result<(), Stop> {
        let response =
            Some(CommonResponse { header_mutation: Some(self.change_to(headers)), ..Default::default() });
        self.send(Reply::ResponseHeaders(HeadersResponse { response }), Some((BodySendMode::None, body)))
            .await
    }

    /// The next piece of the answer's body. `has_body` then says whether more follows.
    pub(crate) async fn piece(&mut self) -> Result<Vec<u8>, Stop> {
        let Part::ResponseBody(piece) = self.next().await? else { return Err(misconfigured()) };
        self.has_body = !piece.end_of_stream;
        Ok(piece.body)
    }

    /// With `headers`, which Envoy can still change if it has buffered the body.
    pub(crate) async fn pass_piece(
        &mut self,
        headers: Option<&HeaderMap>,
        piece: Option<Vec<u8>>,
    ) -> Result<(), Stop> {
        let reply = self.body_reply(headers, piece);
        self.send(Reply::ResponseBody(reply), None).await
    }

    pub(crate) async fn end(self, result: Result<(), Stop>) {
        let Err(Stop::Refused(refusal)) = result else { return };
        let set_headers = vec![header(CONTENT_TYPE.as_str(), b"application/json", true)];
        let response = ImmediateResponse {
            status: Some(HttpStatus { code: refusal.code().as_u16().into() }),
            headers: Some(HeaderMutation { set_headers, ..Default::default() }),
            body: refusal.0.to_string().into(),
            ..Default::default()
        };
        let _ = self.send(Reply::ImmediateResponse(response), None).await;
    }

    fn body_reply(&mut self, headers: Option<&HeaderMap>, body: Option<Vec<u8>>) -> BodyResponse {
        let header_mutation = headers.map(|headers| self.change_to(headers));
        let body_mutation = body.map(|body| BodyMutation { mutation: Some(Mutation::Body(body)) });
        BodyResponse {
            response: Some(CommonResponse { header_mutation, body_mutation, ..Default::default() }),
        }
    }

    fn change_to(&mut self, new: &HeaderMap) -> HeaderMutation {
        let old = std::mem::replace(&mut self.headers, new.clone());
        let changed = new.keys().filter(|name| new.get_all(*name) != old.get_all(*name));
        let values = changed.flat_map(|name| {
            new.get_all(name)
                .iter()
                .zip(0..)
                .map(move |(value, at)| header(name.as_str(), value.as_bytes(), at == 0))
        });
        let remove_headers =
            old.keys().filter(|name| !new.contains_key(*name)).map(ToString::to_string).collect();
        HeaderMutation { set_headers: values.collect(), remove_headers }
    }

    async fn send(&self, reply: Reply, bodies: Option<(BodySendMode, BodySendMode)>) -> Result<(), Stop> {
        let mode_override = bodies.map(|(request, response)| ProcessingMode {
            request_body_mode: request.into(),
            response_body_mode: response.into(),
            ..Default::default()
        });
        let message = ProcessingResponse { response: Some(reply), mode_override, ..Default::default() };
        self.replies.send(Ok(message)).await.map_err(|_| Stop::Gone)
    }
}

fn header(name: &str, value: &[u8], replaces: bool) -> HeaderValueOption {
    let action = if replaces {
        HeaderAppendAction::OverwriteIfExistsOrAdd
    } else {
        HeaderAppendAction::AppendIfExistsOrAdd
    };
    let header = Some(HeaderValue { key: name.into(), raw_value: value.into(), ..Default::default() });
    #[allow(deprecated, reason = "ext_proc reads this field, and not its successor")]
    HeaderValueOption {
        header,
        append_action: action.into(),
        append: Some(envoy_types::pb::google::protobuf::BoolValue { value: !replaces }),
        ..Default::default()
    }
}
