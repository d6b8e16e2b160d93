//! Writes a list again as its parts arrive.

use sartor::Json;
use sartor::manifest::frames::Frame;
use sartor::manifest::text::to_yaml;
use sartor_server::Refusal;

use super::form::Shape;
use super::view::View;

#[derive(Default)]
pub(super) struct List {
    has_members: bool,
    has_items: bool,
    /// Deleting a collection may be answered with a Status.
    is_status: bool,
}

impl List {
    pub async fn take(&mut self, view: &mut View, frame: Frame, out: &mut String) -> Result<(), Refusal> {
        let is_yaml = view.form.is_yaml;
        match frame {
            Frame::Member(key, value) => {
                let value = self.member(view, &key, value);
                if is_yaml {
                    out.push_str(&to_yaml(&Json::object([(key, value)])));
                } else {
                    self.key(&key, out);
                    value.write(out);
                }
            }
            Frame::Open if is_yaml => out.extend([view.form.items_key(), ":"]),
            Frame::Open => {
                self.key(view.form.items_key(), out);
                out.push('[');
            }
            Frame::Item(entry) => {
                let stored = view.object_in(&entry);
                let seen = view.of(stored).await?;
                view.exchange.rules.memory.note(&view.exchange, stored, seen.is_some());
                let Some(seen) = seen else { return Ok(()) };
                let (shown, is_first) =
                    (view.entry(&entry, seen), !std::mem::replace(&mut self.has_items, true));
                if is_yaml {
                    out.extend([if is_first { "\n" } else { "" }, &to_yaml(&vec![shown].into())]);
                } else {
                    out.extend((!is_first).then_some(','));
                    shown.write(out);
                }
            }
            Frame::Close if is_yaml => out.extend((!self.has_items).then_some(" []\n")),
            Frame::Close => out.push(']'),
            Frame::End if is_yaml => {}
            Frame::End => out.push_str(if self.has_members { "}\n" } else { "{}\n" }),
        }
        Ok(())
    }

    fn key(&mut self, key: &str, out: &mut String) {
        out.push(if std::mem::replace(&mut self.has_members, true) { ',' } else { '{' });
        Json::from(key).write(out);
        out.push(':');
    }

    fn member(&mut self, view: &mut View, key: &str, mut value: Json) -> Json {
        self.is_status |= key == "kind" && value == "Status";
        match (key, &view.form.shape) {
            // It would count what is hidden.
            ("metadata", _) => drop(value.remove("remainingItemCount")),
            ("columnDefinitions", _) => view.columns = value.clone(),
            ("kind", Shape::Metadata(_)) if !self.is_status => return "PartialObjectMetadataList".into(),
            ("apiVersion", Shape::Metadata(version)) if !self.is_status => return version.into(),
            _ => {}
        }
        value
    }
}
