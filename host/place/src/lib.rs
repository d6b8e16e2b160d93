//! A read-only model of where Kubernetes schedules a workload, and of when a failed node loses it.

mod eviction;
mod nodes;
mod pod;
mod report;
#[cfg(test)]
mod tests;

use sartor_manifest::selector::Requirement;
use sartor_manifest::{Invalid, Json};

use eviction::Eviction;
pub use nodes::Nodes;
use pod::Pod;

/// What the model leaves out.
pub const NOT_MODELLED: &str = "Not modelled: resources, ports, volumes, inter-Pod affinity, topology spread and image \
    locality, so the ranking holds only among nodes that are alike in those. Nor the rate limit of 0.1 nodes a second \
    in each zone, or its pause when all nodes are down.";

/// The default profile's weights of the two scores that are modelled.
const AFFINITY_WEIGHT: i64 = 2;
const TAINT_WEIGHT: i64 = 3;

/// How the cluster is set up.
pub struct Options {
    /// The controller manager's `--node-monitor-grace-period`.
    pub grace_period_seconds: i64,
}

/// Where one workload may run.
pub struct Placement<'a> {
    nodes: &'a Nodes,
    workload: &'a Json,
    /// For each node: its score, or the position in `reasons` of why it is ruled out.
    verdicts: Vec<Result<i64, usize>>,
    reasons: Vec<String>,
    evictions: [Eviction; 2],
    notes: Vec<String>,
}

/// Judges every node for the pod spec at `path` in `workload`.
pub fn place<'a>(
    nodes: &'a Nodes,
    workload: &'a Json,
    path: &str,
    options: &Options,
) -> Result<Placement<'a>, Invalid> {
    let pod = Pod::read(workload, path)?;
    let evictions = Eviction::both(&pod.tolerations, options);
    let mut placement = Placement {
        nodes,
        workload,
        verdicts: vec![Ok(0); nodes.names.len()],
        reasons: Vec::new(),
        evictions,
        notes: Vec::new(),
    };
    placement.filter(&pod);
    placement.rank(&pod);
    Ok(placement)
}

impl Placement<'_> {
    /// Rules out each node that is still in and for which `fails` holds.
    fn rule_out(&mut self, reason: String, fails: impl Fn(usize) -> bool) {
        let still_in =
            self.verdicts.iter_mut().enumerate().filter(|(node, verdict)| verdict.is_ok() && fails(*node));
        still_in.for_each(|(_, verdict)| *verdict = Err(self.reasons.len()));
        self.reasons.push(reason);
    }

    fn filter(&mut self, pod: &Pod) {
        let nodes = self.nodes;
        if let Some(name) = &pod.node_name {
            self.rule_out(format!("nodeName is {name}"), |node| nodes.names[node] != *name);
            self.notes.push("nodeName bypasses the scheduler: cordons and NoSchedule do not count, and a mismatch fails the Pod.".into());
        }
        for (key, value) in &pod.node_selector {
            let holds = nodes.meeting(&Requirement::equals(key, value));
            self.rule_out(format!("nodeSelector needs {key}={value}"), |node| !holds[node]);
        }
        if let Some(terms) = &pod.required {
            let matches: Vec<Vec<bool>> = terms.iter().map(|term| nodes.matching(term)).collect();
            let described: Vec<String> = terms.iter().map(pod::describe).collect();
            self.rule_out(format!("node affinity needs {}", described.join(", or ")), |node| {
                !matches.iter().any(|term| term[node])
            });
        }
        let effects = if pod.node_name.is_some() { &["NoExecute"][..] } else { &["NoExecute", "NoSchedule"] };
        for (taint, carriers) in
            nodes.taints().filter(|(taint, _)| effects.contains(&taint.effect) && !pod.tolerates(taint))
        {
            for &node in carriers {
                self.verdicts[node] = self.verdicts[node].and(Err(self.reasons.len()));
            }
            self.reasons.push(if taint == nodes::CORDON {
                "it is cordoned".into()
            } else {
                format!("taint {taint} is not tolerated")
            });
        }
    }

    fn rank(&mut self, pod: &Pod) {
        let (nodes, count) = (self.nodes, self.verdicts.len());
        if pod.is_daemon {
            return self.notes.push("A DaemonSet runs on every feasible node.".into());
        }
        let (mut weights, mut soft_taints) = (vec![0; count], vec![0; count]);
        for preferred in &pod.preferred {
            let matching = nodes.matching(&preferred.preference).into_iter().zip(&mut weights);
            matching.for_each(|(matches, sum)| *sum += i64::from(matches) * i64::from(preferred.weight));
        }
        for (_, carriers) in
            nodes.taints().filter(|(taint, _)| taint.effect == "PreferNoSchedule" && !pod.tolerates(taint))
        {
            carriers.iter().for_each(|node| soft_taints[*node] += 1);
        }
        let highest = |values: &[i64]| {
            values
                .iter()
                .zip(&self.verdicts)
                .filter(|(_, verdict)| verdict.is_ok())
                .map(|(value, _)| *value)
                .max()
                .unwrap_or(0)
                .max(1)
        };
        let (heaviest, most_tainted) = (highest(&weights), highest(&soft_taints));
        for (node, score) in self
            .verdicts
            .iter_mut()
            .enumerate()
            .filter_map(|(node, verdict)| Some((node, verdict.as_mut().ok()?)))
        {
            *score = AFFINITY_WEIGHT * (100 * weights[node] / heaviest)
                + TAINT_WEIGHT * (100 - 100 * soft_taints[node] / most_tainted);
        }
        if pod.preferred.iter().any(|preferred| preferred.preference.check().is_err()) {
            self.notes.push("A preferred term is malformed: with several feasible nodes, scoring fails and the Pod stays Pending.".into());
        }
    }
}
