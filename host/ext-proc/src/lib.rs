//! Envoy's external processing service. Envoy opens one gRPC stream for each HTTP request, and sends its parts in turn.

mod api;
mod conversation;
mod files;

use std::pin::Pin;
use std::sync::Arc;

use envoy_types::pb::envoy::service::ext_proc::v3::external_processor_server::{
    ExternalProcessor, ExternalProcessorServer,
};
use envoy_types::pb::envoy::service::ext_proc::v3::{ProcessingRequest, ProcessingResponse};
use futures_util::{Stream, stream};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use sartor::engine::Stage;
use sartor_server::{FrontEnd, Handler, Refusal, Response, Server};
use tonic::codegen::Service;
use tonic::{Status, Streaming};

pub use api::Api;
use conversation::{Conversation, Stop};
pub use files::Files;

/// Above every limit on bodies, so that one which is too large still gets a Status.
const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// What the requests that Envoy shows are.
pub trait Traffic: Send + Sync + 'static {
    /// The stages at which they are evaluated.
    const STAGES: &'static [Stage];

    /// Sees one request and its answer through.
    fn follow(
        &self,
        server: &Server,
        conversation: &mut Conversation,
    ) -> impl Future<Output = Result<(), Stop>> + Send;
}

/// The service.
pub struct ExtProc<T>(pub T);

impl<T: Traffic> FrontEnd for ExtProc<T> {
    const NAME: &str = "extProc";
    const STAGES: &[Stage] = T::STAGES;
}

impl<T: Traffic> Handler for ExtProc<T> {
    async fn handle(
        self: Arc<Self>,
        server: Arc<Server>,
        request: hyper::Request<Incoming>,
    ) -> Result<Response, Refusal> {
        let mut service = ExternalProcessorServer::new(Processor(self, server))
            .max_decoding_message_size(MAX_MESSAGE_BYTES);
        let Ok(response) = service.call(request).await;
        Ok(response.map(|body| body.map_err(Into::into).boxed_unsync()))
    }
}

struct Processor<T>(Arc<ExtProc<T>>, Arc<Server>);

#[tonic::async_trait]
impl<T: Traffic> ExternalProcessor for Processor<T> {
    type ProcessStream = Pin<Box<dyn Stream<Item = Result<ProcessingResponse, Status>> + Send>>;

    async fn process(
        &self,
        request: tonic::Request<Streaming<ProcessingRequest>>,
    ) -> Result<tonic::Response<Self::ProcessStream>, Status> {
        let (service, server, (sender, mut replies)) =
            (self.0.clone(), self.1.clone(), tokio::sync::mpsc::channel(1));
        tokio::spawn(async move {
            let mut conversation = Conversation::new(request.into_inner(), sender);
            let result = service.0.follow(&server, &mut conversation).await;
            conversation.end(result).await;
        });
        Ok(tonic::Response::new(Box::pin(stream::poll_fn(move |context| replies.poll_recv(context)))))
    }
}
