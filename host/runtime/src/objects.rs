//! The objects in a document: itself, or each item of a List.

use sartor_manifest::text::Document;
use sartor_manifest::workload::WORKLOADS;

use crate::Json;

/// One object of a document.
pub struct Object {
    /// The object, with its kind even if its List implied that.
    pub value: Json,
    /// Where it is in its document, as a JSON Pointer.
    pub path: String,
    /// Its line in the stream.
    pub line: usize,
    /// The keys that it got from its List.
    implied: Vec<&'static str>,
}

impl Object {
    /// The objects of `document`, in order.
    pub fn all_in(document: &Document) -> Vec<Self> {
        let mut objects = Vec::new();
        if !document.value().is_null() {
            let list = document.list().cloned().unwrap_or_default();
            let root = Self::new(document.value().clone(), String::new(), document.line_of(""), &list);
            collect(document, root, &mut objects);
        }
        objects
    }

    /// An API server leaves `apiVersion` and `kind` out of the items of a typed list.
    fn new(mut value: Json, path: String, line: usize, list: &Json) -> Self {
        let mut implied = Vec::new();
        let kind = list["kind"].str_or_empty().strip_suffix("List").unwrap_or_default();
        if !kind.is_empty() && value.is_object() {
            for (key, own) in [("apiVersion", list["apiVersion"].clone()), ("kind", kind.into())] {
                if value.get(key).is_none() {
                    value.set(key, own);
                    implied.push(key);
                }
            }
        }
        Self { value, path, line, implied }
    }

    /// Whether it has a kind.
    pub fn is_manifest(&self) -> bool {
        !self.value["kind"].str_or_empty().is_empty()
    }

    /// Why it may hold objects that no policy sees: kubectl takes anything with `items` for a List.
    pub fn hidden_items(&self) -> Option<&'static str> {
        let why =
            "kubectl would apply this object's `items`, which no policy sees; make it a List of objects";
        self.value["items"].items().iter().any(Json::is_object).then_some(why)
    }

    /// Why rules and lookups would miss it, if its kind is plainly a slip.
    pub fn mistaken_kind(&self) -> Option<String> {
        let (kind, version) = (self.value["kind"].str_or_empty(), self.value["apiVersion"].str_or_empty());
        match WORKLOADS.iter().find(|known| known.kind.eq_ignore_ascii_case(kind)) {
            Some(known) if known.kind != kind => {
                Some(format!("kind {kind:?} is unknown; did you mean {}?", known.kind))
            }
            Some(known) if !known.group.is_empty() && !version.contains('/') => {
                Some(format!("apiVersion {version:?} has no {kind}; it is in the group {}", known.group))
            }
            _ if let Some(meant) = ["Node", "NodePool"]
                .into_iter()
                .find(|meant| *meant != kind && meant.eq_ignore_ascii_case(kind)) =>
            {
                Some(format!("kind {kind:?} is unknown; did you mean {meant}?"))
            }
            _ if !kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') => {
                Some(format!("{kind:?} cannot be a kind; retype it"))
            }
            _ => None,
        }
    }

    /// Puts back the annotations by which Helm and kustomize track this object, if `new` has lost them.
    pub fn restore_bookkeeping(&self, new: &mut Json) {
        const PREFIXES: [&str; 6] = [
            "internal.config.kubernetes.io/",
            "config.kubernetes.io/index",
            "config.kubernetes.io/path",
            "config.k8s.io/id",
            "kustomize.config.k8s.io/id",
            "postrenderer.helm.sh/",
        ];
        for annotation in self.value["metadata"]["annotations"].members() {
            if PREFIXES.iter().any(|prefix| annotation.key().starts_with(prefix))
                && new["metadata"]["annotations"][annotation.key()] != annotation.value
            {
                new.child("metadata").child("annotations").set(annotation.key(), annotation.value.clone());
            }
        }
    }

    /// Puts `new` in this object's place in `document`.
    pub fn replace_in(&self, document: &mut Json, mut new: Json) {
        self.implied.iter().for_each(|key| drop(new.remove(key)));
        if let Some(place) = document.pointer_mut(&self.path) {
            *place = new;
        }
    }
}

/// For a List, the kind of its items, which is empty if they may be of any.
pub(crate) fn item_kind(value: &Json) -> Option<&str> {
    let holds_objects = || {
        value.get("items").is_some_and(|items| {
            items.is_null() || items.is_array() && items.items().iter().all(Json::is_object)
        })
    };
    value["kind"].as_str()?.strip_suffix("List").filter(|kind| kind.is_empty() || holds_objects())
}

fn collect(document: &Document, object: Object, objects: &mut Vec<Object>) {
    let is_root = object.path.is_empty();
    let (list, path) = match item_kind(&object.value) {
        Some(_) => (Some(&object.value), format!("{}/items", object.path)),
        None if object.value.is_array() => (document.list().filter(|_| is_root), object.path.clone()),
        None => return objects.push(object),
    };
    // Finding lines takes a pass over the document, so a List within a List gives its items its own.
    let lines = if is_root { document.item_lines(&path) } else { Vec::new() };
    let (items, list) = (document.value().at(&path).items(), list.cloned().unwrap_or_default());
    for (at, item) in items.iter().enumerate() {
        // A copy of its own, since threads that count references to one text slow each other.
        let value = if items.len() > 1 { Json::from_valid(&item.text()) } else { item.clone() };
        let line = lines.get(at).copied().unwrap_or(object.line);
        collect(document, Object::new(value, format!("{path}/{at}"), line, &list), objects);
    }
}
