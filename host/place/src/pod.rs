//! What a Pod brings to the scheduler, once controllers and the API server have added their part.

use sartor_manifest::decode::{decode, without_nulls};
use sartor_manifest::selector::{StringMap, Term};
use sartor_manifest::toleration::{NOT_READY, SECONDS, STOCK_SECONDS, Taint, UNREACHABLE, covers, timed};
use sartor_manifest::workload::{controller_kind, string_map};
use sartor_manifest::{Invalid, Json};
use serde::Deserialize;
use serde::de::DeserializeOwned;

const REQUIRED: &str = "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "/affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution";

pub(crate) struct Pod {
    pub node_name: Option<String>,
    pub node_selector: StringMap,
    pub required: Option<Vec<Term>>,
    pub preferred: Vec<Preferred>,
    pub tolerations: Vec<Json>,
    pub is_daemon: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Preferred {
    pub weight: u16,
    #[serde(default)]
    pub preference: Term,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Required {
    node_selector_terms: Vec<Term>,
}

impl Pod {
    pub fn read(workload: &Json, path: &str) -> Result<Self, Invalid> {
        fn field<T: DeserializeOwned>(workload: &Json, path: String) -> Result<Option<T>, Invalid> {
            decode(&without_nulls(workload.at(&path), "").text()).map_err(|invalid| invalid.under(&path))
        }
        let spec = workload.at(path);
        let is_daemon = workload["kind"] == "DaemonSet" || controller_kind(workload) == Some("DaemonSet");
        let mut tolerations =
            field::<Vec<Json>>(workload, format!("{path}/tolerations"))?.unwrap_or_default();
        if is_daemon {
            add_daemon_tolerations(&mut tolerations, spec["hostNetwork"].as_bool() == Some(true));
        }
        for key in [NOT_READY, UNREACHABLE] {
            if !tolerations.iter().any(|entry| Taint::failure(key).is_named_by(entry)) {
                tolerations.push(timed(key, STOCK_SECONDS));
            }
        }
        field::<std::collections::BTreeMap<String, Json>>(workload, format!("{path}/nodeSelector"))?;
        Ok(Self {
            node_name: field::<String>(workload, format!("{path}/nodeName"))?.filter(|name| !name.is_empty()),
            node_selector: string_map(&spec["nodeSelector"]),
            required: field::<Required>(workload, format!("{path}{REQUIRED}"))?
                .map(|required| required.node_selector_terms),
            preferred: field::<Vec<Preferred>>(workload, format!("{path}{PREFERRED}"))?
                .unwrap_or_default()
                .into_iter()
                .filter(|entry| !entry.preference.is_empty())
                .collect(),
            tolerations,
            is_daemon,
        })
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|entry| taint.is_tolerated_by(entry))
    }
}

/// The DaemonSet controller's own entries, each in place of its like.
fn add_daemon_tolerations(tolerations: &mut Vec<Json>, has_host_network: bool) {
    let pressures = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"].into_iter();
    let no_schedule =
        pressures.chain(has_host_network.then_some("network-unavailable")).map(|name| (name, "NoSchedule"));
    for (name, effect) in
        [("not-ready", "NoExecute"), ("unreachable", "NoExecute")].into_iter().chain(no_schedule)
    {
        let own = Json::object([
            ("key", &*format!("node.kubernetes.io/{name}")),
            ("operator", "Exists"),
            ("effect", effect),
        ]);
        tolerations
            .iter_mut()
            .filter(|entry| covers(entry, &own) && covers(&own, entry))
            .for_each(|entry| drop(entry.remove(SECONDS)));
        tolerations.push(own);
    }
}

pub(crate) fn describe(term: &Term) -> String {
    let conditions: Vec<String> =
        term.match_expressions.iter().chain(&term.match_fields).map(ToString::to_string).collect();
    if conditions.is_empty() { "an empty term, which nothing meets".into() } else { conditions.join(" and ") }
}
