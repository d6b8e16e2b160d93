//! As much of Kubernetes' protobuf as it takes to see whether a body is covered, and to end a watch.

use std::collections::BTreeMap;

use prost::Message;
use sartor_server::Refusal;

pub(crate) const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const MAGIC: &[u8] = b"k8s\0";

#[derive(Message)]
struct Envelope {
    #[prost(message, tag = "1")]
    of_type: Option<Type>,
    #[prost(bytes, tag = "2")]
    raw: Vec<u8>,
}

#[derive(Message)]
struct Type {
    #[prost(string, tag = "1")]
    api_version: String,
    #[prost(string, tag = "2")]
    kind: String,
}

#[derive(Message)]
struct Object {
    #[prost(message, tag = "1")]
    metadata: Option<Metadata>,
}

#[derive(Message)]
pub(crate) struct Metadata {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub generate_name: String,
    #[prost(btree_map = "string, string", tag = "11")]
    pub labels: BTreeMap<String, String>,
    #[prost(btree_map = "string, string", tag = "12")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Message)]
struct Status {
    #[prost(string, tag = "2")]
    status: String,
    #[prost(string, tag = "3")]
    message: String,
    #[prost(string, tag = "4")]
    reason: String,
    #[prost(int32, tag = "6")]
    code: i32,
}

#[derive(Message)]
struct Event {
    #[prost(string, tag = "1")]
    of_type: String,
    #[prost(message, tag = "2")]
    object: Option<Raw>,
}

#[derive(Message)]
struct Raw {
    #[prost(bytes, tag = "1")]
    raw: Vec<u8>,
}

/// The metadata of any built-in kind's object.
pub(crate) fn metadata(body: &[u8]) -> Option<Metadata> {
    let envelope = Envelope::decode(body.strip_prefix(MAGIC)?).ok()?;
    Some(Object::decode(&*envelope.raw).ok()?.metadata.unwrap_or_default())
}

/// A watch's ERROR event, with its length before it.
pub(crate) fn error_frame(refusal: &Refusal) -> Vec<u8> {
    let [status, message, reason] =
        ["status", "message", "reason"].map(|key| refusal.0[key].str_or_empty().into());
    let raw = Status { status, message, reason, code: refusal.code().as_u16().into() }.encode_to_vec();
    let envelope = Envelope { of_type: Some(Type { api_version: "v1".into(), kind: "Status".into() }), raw };
    let object = Some(Raw { raw: [MAGIC, &envelope.encode_to_vec()].concat() });
    let event = Event { of_type: "ERROR".into(), object }.encode_to_vec();
    [&(event.len() as u32).to_be_bytes()[..], &event].concat()
}
