//! The shape of a Policy document.

use std::collections::BTreeMap;

use sartor_manifest::decode::{OneOrMany, decode, without_nulls};
use sartor_manifest::selector::{LabelSelector, StringMap, TargetSelector};
use sartor_manifest::{Invalid, Json};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;

use super::Entry;
use crate::Stage;

/// A Policy or a Target.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[allow(dead_code, reason = "some fields are only allowed, not read")]
pub(crate) struct Envelope<Spec> {
    api_version: String,
    kind: String,
    pub metadata: Metadata,
    pub spec: Option<Spec>,
    status: Option<Json>,
}

/// What the API server adds is allowed, so that `kubectl get -o yaml` loads.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[allow(dead_code, reason = "some fields are only allowed, not read")]
pub(crate) struct Metadata {
    pub name: String,
    pub labels: StringMap,
    annotations: Json,
    namespace: Json,
    uid: Json,
    resource_version: Json,
    generation: Json,
    creation_timestamp: Json,
    deletion_timestamp: Json,
    deletion_grace_period_seconds: Json,
    finalizers: Json,
    owner_references: Json,
    managed_fields: Json,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Spec {
    /// A bundled module's name, the path of a component from the policy's folder, or oci://host/repo:tag.
    pub module: String,
    /// Another module to run on the same objects with the same settings, only to see where the two differ.
    pub candidate: Option<String>,
    /// The objects that the policy covers, of those that its module does.
    #[serde(default, rename = "match")]
    pub matches: Match,
    /// The objects that it leaves out.
    #[serde(default)]
    pub exclude: Match,
    /// Lower runs first, then by name. Each policy sees the result so far.
    #[serde(default)]
    pub order: i64,
    /// With audit, the policy only reports what it would do.
    #[serde(default)]
    pub mode: Mode,
    /// With skip, a policy that fails on an object is left out for it, with a warning.
    #[serde(default)]
    pub on_error: OnError,
    /// The module's own settings.
    #[serde(default)]
    pub settings: Json,
    /// JSON Pointers of pod specs in custom resources, by kind.
    #[serde(default)]
    pub pod_spec_paths: BTreeMap<String, OneOrMany<String>>,
    /// The kinds that a module which is not bundled may look up.
    #[serde(default)]
    pub lookups: OneOrMany<String>,
}

/// Every condition that is given must hold.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Match {
    /// Kind or group/Kind.
    pub kinds: OneOrMany<String>,
    /// Exact, glob or /regex/.
    pub namespaces: OneOrMany<String>,
    /// Exact, glob or /regex/.
    pub names: OneOrMany<String>,
    pub label_selector: LabelSelector,
    pub targets: TargetSelector,
    /// By default every stage but read.
    pub stages: OneOrMany<Stage>,
    pub clients: Clients,
}

/// A client matches if any entry does. Each is exact, a glob or a /regex/.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Clients {
    pub users: OneOrMany<String>,
    pub groups: OneOrMany<String>,
    /// The User-Agent up to its first slash, in lower case.
    pub user_agents: OneOrMany<String>,
}

impl Match {
    /// Whether a variable has emptied a list that `written` has. That selects nothing, where no list selects all.
    pub fn is_emptied_from(&self, written: &Self) -> bool {
        let is_empty = |given: &Self| {
            let labels = given.label_selector.match_labels.is_empty()
                && given.label_selector.match_expressions.is_empty();
            [
                given.kinds.0.is_empty(),
                given.namespaces.0.is_empty(),
                given.names.0.is_empty(),
                labels,
                given.clients.is_empty(),
            ]
        };
        is_empty(self) != is_empty(written)
    }
}

impl Clients {
    pub fn is_empty(&self) -> bool {
        self.users.0.is_empty() && self.groups.0.is_empty() && self.user_agents.0.is_empty()
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    #[default]
    Enforce,
    Audit,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OnError {
    #[default]
    Fail,
    Skip,
}

impl<Spec: serde::de::DeserializeOwned> Envelope<Spec> {
    pub fn read(document: &Json, spared: &str) -> Result<Self, Invalid> {
        let envelope: Self = decode(&without_nulls(document, spared).text())?;
        if envelope.metadata.name.is_empty() {
            return Err(Invalid::new("/metadata", "missing field `name`"));
        }
        Ok(envelope)
    }
}

impl Spec {
    pub fn read(entry: &Entry) -> Result<Self, Invalid> {
        Self::of(&entry.value, &entry.spelled)
    }

    /// Outside `order` and `settings` every scalar is text, so `names: [007]` means what it says.
    pub fn of(value: &Json, spelled: &Json) -> Result<Self, Invalid> {
        let mut document = spelled.clone();
        for key in ["order", "settings"] {
            if let Some(typed) = value["spec"].get(key) {
                document.child("spec").set(key, typed.clone());
            }
        }
        let spec: Self =
            Envelope::read(&document, "settings")?.spec.ok_or(Invalid::new("", "missing field `spec`"))?;
        spec.matches.targets.check().map_err(|invalid| invalid.under("/spec/match/targets"))?;
        spec.exclude.targets.check().map_err(|invalid| invalid.under("/spec/exclude/targets"))?;
        if spec.matches.stages.0.contains(&Stage::Read) && spec.matches.clients.is_empty() {
            return Err(Invalid::new(
                "/spec/match/stages",
                "read needs match.clients, to say who gets the view",
            ));
        }
        Ok(spec)
    }
}

/// The JSON Schemas of a Policy and of a Target. The first leaves `settings` open.
pub fn policy_schema() -> (Json, Json) {
    let generator =
        || SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    let policy = generator().into_root_schema_for::<Envelope<Spec>>();
    (
        Json::encode(&policy),
        Json::encode(&generator().into_root_schema_for::<Envelope<super::target::Spec>>()),
    )
}
