//! One client's view of one object.

use std::sync::Arc;

use hyper::StatusCode;
use sartor::engine::{Json, Stage};
use sartor_server::{Circumstances, Refusal};

use super::form::{Form, Shape};
use super::{table, undecodable};
use crate::Exchange;
use crate::route::Verb;

/// The annotation of a rewritten object, by which it is known if it comes back in a write.
pub(crate) const MARKER: &str = "sartor.dev/view";

pub(super) struct View {
    pub exchange: Exchange,
    pub form: Form,
    circumstances: Arc<Circumstances>,
    /// The columns of a table, which only its first part names.
    pub columns: Json,
}

impl View {
    pub fn new(exchange: Exchange) -> Self {
        let circumstances = exchange.circumstances(Stage::Read, None);
        Self { form: Form::of(&exchange), exchange, circumstances, columns: Json::NULL }
    }

    /// `stored` as the client may see it, unless it is hidden.
    pub async fn of(&self, stored: &Json) -> Result<Option<Json>, Refusal> {
        if !stored["metadata"].is_object() {
            return Err(undecodable("an object in it has no metadata"));
        }
        let judged = self.exchange.live.judge(&self.exchange.typed(stored), &self.circumstances).await?;
        let (mut seen, Some(policies)) = (judged.object, judged.changed_by.filter(|_| !judged.is_hidden))
        else {
            return Ok((!judged.is_hidden).then(|| stored.clone()));
        };
        seen.child("metadata").child("annotations").set(MARKER, policies);
        for key in ["apiVersion", "kind"].into_iter().filter(|key| stored.get(key).is_none()) {
            seen.remove(key);
        }
        Ok(Some(seen))
    }

    /// The object in a list's item, or in a table's row.
    pub fn object_in<'a>(&self, entry: &'a Json) -> &'a Json {
        if matches!(self.form.shape, Shape::Table { .. }) { &entry["object"] } else { entry }
    }

    /// That item or row, with `seen` in place of its object.
    pub fn entry(&self, entry: &Json, seen: Json) -> Json {
        match &self.form.shape {
            Shape::Table { row, .. } => table::row(entry, seen, &self.columns, row.as_deref()),
            shape => shape.project(seen),
        }
    }

    /// The item or row of an answer that is about one object.
    pub fn only_entry(&mut self, answer: &Json) -> Json {
        if answer["columnDefinitions"].has_children() {
            self.columns = answer["columnDefinitions"].clone();
        }
        if matches!(self.form.shape, Shape::Table { .. }) {
            answer["rows"][0].clone()
        } else {
            answer.clone()
        }
    }

    /// That answer, with `seen` in place of its object.
    pub fn answer(&mut self, answer: &Json, seen: Json) -> Json {
        let entry = self.only_entry(answer);
        let (entry, mut table) = (self.entry(&entry, seen), answer.clone());
        if !matches!(self.form.shape, Shape::Table { .. }) {
            return entry;
        }
        table.set("rows", vec![entry]);
        table
    }

    /// The answer to a get or a write.
    pub async fn single(&mut self, answer: Json) -> Result<Json, Refusal> {
        if answer["kind"] == "Status" && answer["apiVersion"] == "v1" {
            return Ok(answer);
        }
        let entry = self.only_entry(&answer);
        let stored = self.object_in(&entry);
        let seen = match self.of(stored).await? {
            Some(seen) => seen,
            None if self.exchange.route.verb == Verb::Get => return Err(self.not_found()),
            // The write has been done, so it cannot be answered with a failure.
            None => identity(stored),
        };
        Ok(self.answer(&answer, seen))
    }

    /// In the API server's own words, so that a hidden object looks absent.
    fn not_found(&self) -> Refusal {
        let route = &self.exchange.route;
        let (name, group) = (route.name.as_deref().unwrap_or_default(), route.group());
        let resource = [&route.plural, group].join(".");
        let mut refusal = Refusal::new(
            StatusCode::NOT_FOUND,
            format!("{} {name:?} not found", resource.trim_end_matches('.')),
        );
        let details = [("name", name), ("group", group), ("kind", &route.plural)];
        refusal.0.set("details", Json::object(details.into_iter().filter(|(_, value)| !value.is_empty())));
        refusal
    }
}

/// No more of `object` than tells it from others.
pub(super) fn identity(object: &Json) -> Json {
    let only = |of: &Json, keys: &[&str]| {
        Json::object(keys.iter().filter_map(|key| Some((key, of.get(key)?.clone()))))
    };
    let mut identity = only(object, &["kind", "apiVersion"]);
    identity.set("metadata", only(&object["metadata"], &["name", "namespace", "uid", "resourceVersion"]));
    identity
}
