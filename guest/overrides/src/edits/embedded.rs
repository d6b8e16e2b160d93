//! Karmada's patches of a JSON or YAML document that a string holds.

use sartor_sdk::Json;
use sartor_sdk::manifest::{patch, text};

use super::{Editor, go_yaml};
use crate::plan::{Format, PatchOperation};

impl Editor<'_> {
    pub(super) fn patch_embedded(
        &self,
        object: &mut Json,
        path: &str,
        format: Format,
        operations: &[PatchOperation],
    ) -> Result<(), String> {
        let found = object.at(path);
        let source =
            found.as_str().ok_or_else(|| format!("{path} is {}, not a string", found.type_name()))?;
        let result =
            self.patched_text(source, format, operations).map_err(|why| format!("inside {path}, {why}"))?;
        patch::replace(object, path, result.into())
    }

    fn patched_text(
        &self,
        source: &str,
        format: Format,
        operations: &[PatchOperation],
    ) -> Result<String, String> {
        let mut document = match (format, &text::split(source)[..]) {
            (Format::Json, _) if source.is_empty() => return Ok(String::new()),
            (Format::Json, _) => Json::parse(source).map_err(|note| note.to_string())?,
            (Format::Yaml, []) => Json::NULL,
            (Format::Yaml, [only]) => {
                text::Document::parse_embedded(only.text).map_err(|note| note.to_string())?.value().clone()
            }
            (Format::Yaml, _) => return Err("there are several YAML documents, and a patch takes one".into()),
        };
        self.patch(&mut document, operations)?;
        Ok(match format {
            Format::Json => go_json(&document),
            Format::Yaml => go_yaml::write(&document),
        })
    }
}

/// Compact JSON with the escapes that Go adds for the sake of HTML.
fn go_json(document: &Json) -> String {
    let escaped = ['<', '>', '&', '\u{2028}', '\u{2029}'];
    escaped
        .iter()
        .fold(document.to_string(), |text, c| text.replace(*c, &format!("\\u{:04x}", u32::from(*c))))
}
