//! The module's settings, and the plan made from them.

use sartor_sdk::manifest::decode::each;
use sartor_sdk::manifest::toleration::{NO_EXECUTE, STOCK_SECONDS, Taint};
use sartor_sdk::{Invalid, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// How long Pods stay on a node that reports Ready=False.
    not_ready_seconds: Option<i64>,
    /// How long Pods stay on a node that has stopped reporting.
    unreachable_seconds: Option<i64>,
    /// What becomes of a time that the workload chose itself.
    existing: Existing,
    /// The seconds that the API server injects, by which its entries are recognised.
    server_defaults: ServerDefaults,
    /// Tolerations to merge in.
    add: Vec<Toleration>,
    /// Removes each toleration that has all the fields of one of these.
    remove: Vec<Toleration>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Existing {
    #[default]
    Keep,
    Overwrite,
    Cap,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ServerDefaults {
    pub not_ready_seconds: i64,
    pub unreachable_seconds: i64,
}

impl Default for ServerDefaults {
    fn default() -> Self {
        Self { not_ready_seconds: STOCK_SECONDS, unreachable_seconds: STOCK_SECONDS }
    }
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Toleration {
    key: Option<String>,
    operator: Option<Operator>,
    value: Option<String>,
    effect: Option<String>,
    toleration_seconds: Option<i64>,
}

#[derive(PartialEq, Deserialize, Serialize, JsonSchema)]
enum Operator {
    Equal,
    Exists,
}

#[derive(Deserialize, Serialize)]
pub struct Plan {
    pub not_ready: Option<i64>,
    pub unreachable: Option<i64>,
    pub existing: Existing,
    pub server_defaults: ServerDefaults,
    pub add: Vec<Json>,
    pub remove: Vec<Json>,
}

impl Settings {
    pub fn plan(self) -> Result<Plan, Invalid> {
        let (not_ready, unreachable) = (self.not_ready_seconds, self.unreachable_seconds);
        for (path, seconds) in [("/notReadySeconds", not_ready), ("/unreachableSeconds", unreachable)] {
            if seconds.is_some_and(|seconds| seconds < 0) {
                return Err(Invalid::new(path, "a negative time evicts at once; write 0 if you mean that"));
            }
        }
        if not_ready.or(unreachable).is_none() && self.add.is_empty() && self.remove.is_empty() {
            return Err(Invalid::new("", "set notReadySeconds, unreachableSeconds, add or remove"));
        }
        let add = each("/add", &self.add, Toleration::checked)?;
        let remove = each("/remove", &self.remove, |pattern| {
            let pattern = pattern.json();
            Taint::of(&pattern).check()?;
            pattern
                .has_children()
                .then_some(pattern)
                .ok_or_else(|| Invalid::new("", "give a key or another field"))
        })?;
        Ok(Plan {
            not_ready,
            unreachable,
            existing: self.existing,
            server_defaults: self.server_defaults,
            add,
            remove,
        })
    }
}

impl Toleration {
    fn json(&self) -> Json {
        sartor_sdk::manifest::decode::without_nulls(&Json::encode(self), "")
    }

    /// The toleration, unless the API server would refuse it.
    fn checked(&self) -> Result<Json, Invalid> {
        let json = self.json();
        let named = Taint::of(&json);
        named.check()?;
        let exists = self.operator == Some(Operator::Exists);
        if named.key.is_empty() && !exists {
            Err(Invalid::new("/operator", "a toleration without a key needs operator Exists"))
        } else if exists && !named.value.is_empty() {
            Err(Invalid::new("/value", "operator Exists takes no value; drop one of the two"))
        } else if self.toleration_seconds.is_some() && named.effect != NO_EXECUTE {
            Err(Invalid::new("/tolerationSeconds", "seconds need effect NoExecute"))
        } else {
            Ok(json)
        }
    }
}
