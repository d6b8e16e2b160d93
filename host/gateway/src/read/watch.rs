//! Keeps a watch's events true to what its client has been shown.

use std::collections::HashMap;

use sartor::engine::{Json, Stage};
use sartor_server::Refusal;

use super::memory::{MAX_ENTRIES, version};
use super::undecodable;
use super::view::{View, identity};
use crate::route::parameter;

#[derive(Default)]
pub(super) struct Watch {
    /// Whether the client has each object, for those that have ever been hidden from it.
    has: HashMap<u64, bool>,
    has_sent_columns: bool,
}

impl Watch {
    pub async fn take(&mut self, view: &mut View, event: Json, out: &mut String) -> Result<(), Refusal> {
        let (happened, carried) = (event["type"].str_or_empty(), &event["object"]);
        let entry = view.only_entry(carried);
        let (shown, mut object) = match happened {
            "ERROR" if carried["kind"] == "Status" => (happened, carried.clone()),
            "BOOKMARK" => (happened, view.form.shape.project(carried.clone())),
            "ADDED" | "MODIFIED" | "DELETED" => {
                match self.change(view, happened, view.object_in(&entry)).await? {
                    Some((shown, seen)) => (shown, view.answer(carried, seen)),
                    None => return Ok(()),
                }
            }
            _ => return Err(undecodable("an event in it is of no known type")),
        };
        // Only the first event has the columns, and that one may have been dropped.
        if object["rows"].has_children() && !std::mem::replace(&mut self.has_sent_columns, true) {
            object.set("columnDefinitions", view.columns.clone());
        }
        out.extend([r#"{"type":""#, shown, r#"","object":"#]);
        // The API server indents for some clients, and others read an event a line.
        out.extend(object.text().split('\n'));
        out.push_str("}\n");
        Ok(())
    }

    /// The type and object of the event that the client gets, if it gets one.
    async fn change(
        &mut self,
        view: &View,
        happened: &str,
        stored: &Json,
    ) -> Result<Option<(&'static str, Json)>, Refusal> {
        let (seen, memory) = (view.of(stored).await?, &view.exchange.rules.memory);
        let key = memory.object_key(&view.exchange, stored);
        let known = self.has.remove(&key);
        let was_hidden = memory.was_hidden(key, stored);
        memory.note(&view.exchange, stored, seen.is_some() || happened == "DELETED");
        let is_in_doubt = known.is_some() || seen.is_none() || was_hidden;
        let mut last_seen = None;
        let had = match known {
            _ if happened == "ADDED" => false,
            Some(false) => false,
            _ if !is_in_doubt || (known.is_some() && seen.is_some()) => true,
            // Whether a lookup hid it then cannot be worked out now.
            _ if view.exchange.reach(Stage::Read).looks_up() => known.unwrap_or(!was_hidden),
            _ => match before(view, stored).await {
                Some(previous) => {
                    last_seen = view.of(&previous).await?;
                    last_seen.is_some()
                }
                None => known.unwrap_or(!was_hidden),
            },
        };
        if is_in_doubt && happened != "DELETED" {
            if self.has.len() >= MAX_ENTRIES {
                self.has.clear();
            }
            self.has.insert(key, seen.is_some());
        }
        Ok(match (had, seen) {
            (false, Some(seen)) if happened != "DELETED" => Some(("ADDED", seen)),
            (false, _) => None,
            (true, Some(seen)) => Some((if happened == "DELETED" { "DELETED" } else { "MODIFIED" }, seen)),
            (true, None) => {
                let mut gone = last_seen.unwrap_or_else(|| identity(stored));
                gone.child("metadata").set("resourceVersion", stored["metadata"]["resourceVersion"].clone());
                Some(("DELETED", gone))
            }
        })
    }
}

/// The object as it was stored just before this version, if the client may list it. The list that the client
/// began with may have gone through another replica, so memory alone cannot say what it was shown.
async fn before(view: &View, object: &Json) -> Option<Json> {
    let (exchange, metadata) = (&view.exchange, &object["metadata"]);
    let version = version(object)?.checked_sub(1)?;
    // A kubelet may list only with its own selector.
    let own = parameter(&exchange.uri, "fieldSelector")
        .filter(|own| !own.is_empty())
        .map_or(String::new(), |own| own + ",");
    let query = form_urlencoded::Serializer::new(String::new())
        .append_pair("fieldSelector", &format!("{own}metadata.name={}", metadata["name"].as_str()?))
        .append_pair("resourceVersion", &version.to_string())
        .append_pair("resourceVersionMatch", "Exact")
        .finish();
    let path = exchange.route.collection_path(metadata["namespace"].str_or_empty());
    let list = exchange.caller().get(&format!("{path}?{query}")).await.ok()?;
    list["items"].items().first().map(|item| exchange.typed(item))
}
