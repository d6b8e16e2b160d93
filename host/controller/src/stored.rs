//! An object as kube's runtime holds it. As text, it takes a fraction of a tree's memory.

use std::borrow::Cow;

use kube::core::{ApiResource, DynamicResourceScope, ObjectMeta};
use sartor::Json;

#[derive(Clone, Debug)]
pub(crate) struct Stored {
    /// Just what tells objects and their versions apart.
    pub metadata: ObjectMeta,
    text: Box<str>,
}

impl Stored {
    /// With its type, which the items of a list lack.
    pub fn object(&self, resource: &ApiResource) -> Json {
        let mut object = Json::from_valid(&self.text);
        object.set("apiVersion", &resource.api_version);
        object.set("kind", &resource.kind);
        object
    }
}

impl<'de> serde::Deserialize<'de> for Stored {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let object = Json::deserialize(deserializer)?;
        let [name, namespace, uid, resource_version] = ["name", "namespace", "uid", "resourceVersion"]
            .map(|key| object["metadata"][key].as_str().map(String::from));
        Ok(Self {
            metadata: ObjectMeta { name, namespace, uid, resource_version, ..ObjectMeta::default() },
            text: object.text().into(),
        })
    }
}

impl kube::Resource for Stored {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        Cow::Borrowed(&resource.kind)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        Cow::Borrowed(&resource.group)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        Cow::Borrowed(&resource.version)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        Cow::Borrowed(&resource.plural)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
