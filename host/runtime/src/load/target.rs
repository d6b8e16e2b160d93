//! The clusters and sites that manifests are tailored for.

use sartor_manifest::decode::suggestion;
use sartor_manifest::selector::StringMap;
use sartor_manifest::text::Document;
use sartor_manifest::workload::{group_of, string_map};
use sartor_manifest::{Invalid, Json};
use schemars::JsonSchema;
use serde::Deserialize;

use super::spec::Envelope;
use super::{API_VERSION, Entry};

/// A cluster or site.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// Its name; empty if it was described without one.
    pub name: String,
    /// Its labels.
    pub labels: StringMap,
    pub(crate) vars: Json,
    /// The variables with numbers and booleans as they were typed.
    pub(crate) spelled_vars: Json,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[allow(dead_code, reason = "the fields are checked here and read as JSON")]
pub(super) struct Spec {
    /// Values for ${target.vars.KEY}.
    vars: std::collections::BTreeMap<String, Json>,
    provider: String,
    region: String,
    zones: Vec<String>,
}

/// The fields that Karmada's `fieldSelector` reads, which count as variables.
const KARMADA_FIELDS: [&str; 3] = ["provider", "region", "zones"];

impl Target {
    /// A target with no labels or variables.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            labels: StringMap::new(),
            vars: Json::empty_object(),
            spelled_vars: Json::empty_object(),
        }
    }

    /// The loaded target with this name. With none loaded, or with no name, a bare one that is yet to be described.
    pub fn chosen(name: Option<&str>, is_described: bool, loaded: &[Self]) -> Result<Option<Self>, String> {
        let Some(name) = name else { return Ok(is_described.then(|| Self::named(""))) };
        match loaded.iter().find(|target| target.name == name) {
            Some(target) => Ok(Some(target.clone())),
            None if loaded.is_empty() => Ok(Some(Self::named(name))),
            None => {
                let hint = suggestion(name, loaded.iter().map(|target| &*target.name));
                Err(format!("none of the {} loaded targets is named `{name}`{hint}", loaded.len()))
            }
        }
    }

    /// With these further labels and variables.
    pub fn with(mut self, labels: &[(String, String)], vars: &[(String, String)]) -> Self {
        self.labels.extend(labels.iter().cloned());
        vars.iter().for_each(|(key, value)| self.set_var(key, value));
        self
    }

    /// Sets a variable from a command line. A number, boolean, `[list]` or `{map}` is one; all else is text.
    fn set_var(&mut self, key: &str, text: &str) {
        let is_typed = |document: &Document| match document.value() {
            value if value.is_array() || value.is_object() => {
                text.starts_with(['[', '{']) && text.ends_with([']', '}'])
            }
            value => !value.is_null() && value.as_str().is_none() && document.spelled() == text,
        };
        let document = Document::parse_yaml(text).ok().filter(is_typed);
        self.vars.set(key, document.as_ref().map_or(text.into(), |document| document.value().clone()));
        self.spelled_vars.set(key, document.map_or(text.into(), |document| document.spelled()));
    }

    pub(super) fn is_described_by(document: &Json) -> bool {
        let version = document["apiVersion"].str_or_empty();
        match document["kind"].str_or_empty() {
            "Target" => version == API_VERSION,
            "FederatedCluster" => group_of(version) == "core.kubeadmiral.io",
            "Cluster" => group_of(version) == "cluster.karmada.io",
            _ => false,
        }
    }

    pub(super) fn read(entry: &Entry) -> Result<Self, Invalid> {
        if entry.value["kind"] == "Target" {
            Envelope::<Spec>::read(&entry.spelled, "vars")?;
        } else if entry.name().is_empty() {
            return Err(Invalid::new("/metadata", "missing field `name`"));
        }
        let vars = |document: &Json, spelled: &Json| {
            let mut vars = Some(document["spec"]["vars"].clone())
                .filter(Json::is_object)
                .unwrap_or(Json::empty_object());
            for key in KARMADA_FIELDS {
                if vars.get(key).is_none() && !spelled["spec"][key].is_null() {
                    vars.set(key, spelled["spec"][key].clone());
                }
            }
            vars
        };
        Ok(Self {
            name: entry.name().into(),
            labels: string_map(&entry.spelled["metadata"]["labels"]),
            vars: vars(&entry.value, &entry.spelled),
            spelled_vars: vars(&entry.spelled, &entry.spelled),
        })
    }
}
