//! Nodes, indexed by label and taint so that judging one costs no look-up.

use std::collections::{BTreeMap, HashMap};

use sartor_manifest::Json;
use sartor_manifest::selector::{NAME_FIELD, Requirement, Term};
use sartor_manifest::toleration::Taint;
use sartor_manifest::workload::string_map;

/// What `spec.unschedulable` counts as, whether or not the Node carries it.
pub(crate) const CORDON: Taint =
    Taint { key: "node.kubernetes.io/unschedulable", value: "", effect: "NoSchedule" };

/// A cluster's nodes, numbered in the order of their names.
#[derive(Default)]
pub struct Nodes {
    pub(crate) names: Vec<String>,
    /// Each name as JSON.
    pub(crate) quoted_names: Vec<String>,
    /// The nodes that have each value of each label.
    labels: HashMap<String, BTreeMap<String, Vec<usize>>>,
    /// The nodes that carry each key, value and effect.
    taints: BTreeMap<[String; 3], Vec<usize>>,
}

impl Nodes {
    /// Refuses a Node without a name, and two with the same.
    pub fn new(objects: &[Json]) -> Result<Self, String> {
        let mut by_name = BTreeMap::new();
        for object in objects {
            let name = object["metadata"]["name"].as_str().ok_or("a Node has no name")?;
            if by_name.insert(name, object).is_some() {
                return Err(format!("two Nodes are named {name}"));
            }
        }
        let mut nodes = Self::default();
        for (number, (name, object)) in by_name.into_iter().enumerate() {
            nodes.names.push(name.into());
            nodes.quoted_names.push(Json::from(name).to_string());
            for (key, value) in string_map(&object["metadata"]["labels"]) {
                nodes.labels.entry(key).or_default().entry(value).or_default().push(number);
            }
            let cordon = (object["spec"]["unschedulable"].as_bool() == Some(true)).then_some(CORDON);
            for Taint { key, value, effect } in
                object["spec"]["taints"].items().iter().map(Taint::of).chain(cordon)
            {
                nodes.taints.entry([key, value, effect].map(String::from)).or_default().push(number);
            }
        }
        Ok(nodes)
    }

    pub(crate) fn taints(&self) -> impl Iterator<Item = (Taint<'_>, &Vec<usize>)> {
        self.taints.iter().map(|([key, value, effect], carriers)| (Taint { key, value, effect }, carriers))
    }

    /// For each node, whether its labels meet `requirement`.
    pub(crate) fn meeting(&self, requirement: &Requirement) -> Vec<bool> {
        let mut holds = vec![requirement.holds(None); self.names.len()];
        for (value, nodes) in self.labels.get(&requirement.key).into_iter().flatten() {
            let result = requirement.holds(Some(value));
            nodes.iter().for_each(|node| holds[*node] = result);
        }
        holds
    }

    /// For each node, whether `term` selects it. The scheduler lets an empty or malformed one select none.
    pub(crate) fn matching(&self, term: &Term) -> Vec<bool> {
        let mut matches = vec![!term.is_empty() && term.check().is_ok(); self.names.len()];
        for requirement in &term.match_expressions {
            matches.iter_mut().zip(self.meeting(requirement)).for_each(|(matches, holds)| *matches &= holds);
        }
        for field in &term.match_fields {
            matches
                .iter_mut()
                .zip(&self.names)
                .for_each(|(matches, name)| *matches &= field.key == NAME_FIELD && field.holds(Some(name)));
        }
        matches
    }
}
