//! How tolerations match taints.

use crate::{Invalid, Json, names};

/// The taint of a node that reports `Ready=False`.
pub const NOT_READY: &str = "node.kubernetes.io/not-ready";
/// The taint of a node that has stopped reporting.
pub const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
/// The effect that evicts running Pods.
pub const NO_EXECUTE: &str = "NoExecute";
/// The key of a toleration's seconds.
pub const SECONDS: &str = "tolerationSeconds";
/// The seconds that a stock API server gives to both of the taints above.
pub const STOCK_SECONDS: i64 = 300;

/// A node's taint.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Taint<'a> {
    /// Its key.
    pub key: &'a str,
    /// Its value, which may be empty.
    pub value: &'a str,
    /// Its effect.
    pub effect: &'a str,
}

impl<'a> Taint<'a> {
    /// The taint that `entry` is or, for a toleration, names.
    pub fn of(entry: &'a Json) -> Self {
        let field = |name: &str| entry[name].str_or_empty();
        Self { key: field("key"), value: field("value"), effect: field("effect") }
    }

    /// The `NoExecute` taint that Kubernetes gives a failed node: [`NOT_READY`] or [`UNREACHABLE`].
    pub fn failure(key: &'a str) -> Self {
        Self { key, value: "", effect: NO_EXECUTE }
    }

    /// Whether `toleration` names this key and effect, whatever its value. The API server then adds no default.
    pub fn is_named_by(&self, toleration: &Json) -> bool {
        let named = Taint::of(toleration);
        (named.key.is_empty() || named.key == self.key)
            && (named.effect.is_empty() || named.effect == self.effect)
    }

    /// Whether `toleration` matches.
    pub fn is_tolerated_by(&self, toleration: &Json) -> bool {
        self.is_named_by(toleration)
            && match toleration["operator"].str_or_empty() {
                "Exists" => true,
                "" | "Equal" => toleration["value"].str_or_empty() == self.value,
                _ => false,
            }
    }

    /// Refuses a key, value or effect that Kubernetes would refuse. A toleration may leave each empty.
    pub fn check(&self) -> Result<(), Invalid> {
        if !self.key.is_empty() {
            names::check_key(self.key).map_err(|why| Invalid::new("/key", why))?;
        }
        names::check_value(self.value).map_err(|why| Invalid::new("/value", why))?;
        match self.effect {
            "" | "NoSchedule" | "PreferNoSchedule" | NO_EXECUTE => Ok(()),
            other => Err(Invalid::new(
                "/effect",
                format!("{other:?} is not an effect; use NoSchedule, PreferNoSchedule or NoExecute"),
            )),
        }
    }
}

impl std::fmt::Display for Taint<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

/// The entry with which a Pod stays `seconds` on a failed node, in the shape that the API server injects.
pub fn timed(key: &str, seconds: i64) -> Json {
    let fields = [("key", key.into()), ("operator", "Exists".into()), ("effect", NO_EXECUTE.into())];
    Json::object::<_, Json>(fields.into_iter().chain([(SECONDS, seconds.into())]))
}

/// Whether `broad` matches every taint that `narrow` matches.
pub fn covers(broad: &Json, narrow: &Json) -> bool {
    Taint::of(narrow).is_tolerated_by(broad)
        && (broad["operator"] == "Exists" || narrow["operator"] != "Exists")
}

/// How many entries at the end of `list` look like those that an API server with these seconds appends.
pub fn injected_tail(list: &[Json], not_ready_seconds: i64, unreachable_seconds: i64) -> usize {
    let mut own = list;
    for (key, seconds) in [(UNREACHABLE, unreachable_seconds), (NOT_READY, not_ready_seconds)] {
        if let Some((last, before)) = own.split_last()
            && is_timed(last, key, seconds)
            && !before.iter().any(|entry| Taint::failure(key).is_named_by(entry))
        {
            own = before;
        }
    }
    list.len() - own.len()
}

/// Whether `entry` is [`timed`] with this key and these seconds.
pub fn is_timed(entry: &Json, key: &str, seconds: i64) -> bool {
    Taint::of(entry) == Taint::failure(key)
        && entry["operator"] == "Exists"
        && entry[SECONDS].as_i64() == Some(seconds)
}
