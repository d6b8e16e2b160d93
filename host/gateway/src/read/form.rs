//! The form in which a client wants its objects.

use hyper::header::{ACCEPT, HeaderValue};
use sartor::Json;

use crate::route::parameter;
use crate::{Exchange, JSON};

pub(super) struct Form {
    pub shape: Shape,
    pub is_yaml: bool,
}

pub(super) enum Shape {
    Whole,
    /// Metadata alone, in this `apiVersion`.
    Metadata(String),
    Table {
        /// Asks for the same kind of table, in JSON.
        accept: HeaderValue,
        /// What each row has of its object, if anything.
        row: Option<Box<Shape>>,
    },
}

impl Form {
    /// The client's first choice. One that asks for protobuf reads JSON too.
    pub fn of(exchange: &Exchange) -> Self {
        let accept = exchange.headers.get(ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
        let parts: Vec<&str> =
            accept.split(',').next().unwrap_or_default().split(';').map(str::trim).collect();
        let given = |name: &str| parts.iter().find_map(|part| part.strip_prefix(name)?.strip_prefix('='));
        let version = given("v").unwrap_or("v1");
        let metadata = Shape::Metadata(format!("meta.k8s.io/{version}"));
        let shape = match (given("as"), format!("{JSON};as=Table;g=meta.k8s.io;v={version}").try_into()) {
            (Some("Table"), Ok(accept)) => {
                let row = match parameter(&exchange.uri, "includeObject").as_deref() {
                    Some("None") => None,
                    Some("Object") => Some(Shape::Whole.into()),
                    _ => Some(metadata.into()),
                };
                Shape::Table { accept, row }
            }
            (Some("PartialObjectMetadata" | "PartialObjectMetadataList"), _) => metadata,
            _ => Shape::Whole,
        };
        Self { shape, is_yaml: parts[0] == "application/yaml" && !exchange.is_watch() }
    }

    pub fn items_key(&self) -> &'static str {
        if matches!(self.shape, Shape::Table { .. }) { "rows" } else { "items" }
    }
}

impl Shape {
    /// What a client that wants this shape gets of `object`, apart from any row.
    pub fn project(&self, object: Json) -> Json {
        let Self::Metadata(version) = self else { return object };
        let mut partial = Json::object([("kind", "PartialObjectMetadata"), ("apiVersion", version)]);
        partial.set("metadata", object["metadata"].clone());
        partial
    }
}
