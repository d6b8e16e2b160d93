//! A [`Placement`] as JSON and as a table.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use sartor_manifest::Json;

use crate::Placement;
use crate::eviction::CHECK_SECONDS;

/// A table names this many nodes with one verdict, and counts the rest.
const MAX_NAMED: usize = 20;

type NodesByScore = BTreeMap<Reverse<i64>, Vec<usize>>;

impl Placement<'_> {
    /// The feasible nodes by falling score, and the others by reason.
    fn groups(&self) -> (NodesByScore, impl Iterator<Item = (&String, Vec<usize>)>) {
        let (mut ranking, mut ruled_out) =
            (BTreeMap::<_, Vec<usize>>::new(), vec![Vec::new(); self.reasons.len()]);
        for (node, verdict) in self.verdicts.iter().enumerate() {
            match verdict {
                Ok(score) => ranking.entry(Reverse(*score)).or_default().push(node),
                Err(reason) => ruled_out[*reason].push(node),
            }
        }
        (ranking, self.reasons.iter().zip(ruled_out).filter(|(_, nodes)| !nodes.is_empty()))
    }

    /// One JSON object, on one line.
    pub fn to_json(&self) -> String {
        let names = |nodes: &[usize]| {
            let quoted: Vec<&str> = nodes.iter().map(|node| &*self.nodes.quoted_names[*node]).collect();
            Json::from_valid(&format!("[{}]", quoted.join(",")))
        };
        let (ranking, ruled_out) = self.groups();
        let feasible: Vec<usize> =
            (0..self.verdicts.len()).filter(|node| self.verdicts[*node].is_ok()).collect();
        let evictions = self.evictions.iter().map(|eviction| {
            let seconds = [
                ("taintedAt", Some(eviction.tainted_at)),
                ("tolerationSeconds", eviction.tolerated),
                ("evictedAt", eviction.evicted_at()),
            ];
            (
                eviction.name,
                Json::object(seconds.map(|(key, seconds)| (key, seconds.map_or(Json::NULL, Json::from)))),
            )
        });
        let metadata = &self.workload["metadata"];
        let fields = [
            ("kind", self.workload["kind"].clone()),
            ("namespace", metadata["namespace"].str_or_empty().into()),
            ("name", metadata["name"].str_or_empty().into()),
            ("feasible", names(&feasible)),
            ("best", names(ranking.values().next().map_or(&[], Vec::as_slice))),
            (
                "ranking",
                ranking
                    .iter()
                    .map(|(score, nodes)| Json::object([("score", score.0.into()), ("nodes", names(nodes))]))
                    .collect(),
            ),
            (
                "ruledOut",
                ruled_out
                    .map(|(reason, nodes)| {
                        Json::object([("reason", reason.into()), ("nodes", names(&nodes))])
                    })
                    .collect(),
            ),
            ("eviction", Json::object(evictions)),
            ("notes", self.notes.iter().collect()),
        ];
        Json::object::<_, Json>(fields).to_string()
    }

    /// The lines of a table for people.
    pub fn to_table(&self) -> Vec<String> {
        let (ranking, ruled_out) = self.groups();
        let mut rows = vec![("NODE".to_owned(), "VERDICT".to_owned())];
        let ranked = ranking.iter().zip(1..).map(|((score, nodes), rank)| {
            (format!("feasible, rank {rank}, score {}", score.0), nodes.clone())
        });
        for (verdict, nodes) in
            ranked.chain(ruled_out.map(|(reason, nodes)| (format!("ruled out: {reason}"), nodes)))
        {
            let rest = nodes
                .len()
                .checked_sub(MAX_NAMED)
                .filter(|rest| *rest > 0)
                .map(|rest| format!("({rest} more)"));
            let names = nodes.iter().take(MAX_NAMED).map(|node| self.nodes.names[*node].clone());
            rows.extend(names.chain(rest).map(|name| (name, verdict.clone())));
        }
        let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or_default();
        let mut lines: Vec<String> =
            rows.iter().map(|(name, verdict)| format!("{name:width$}  {verdict}")).collect();
        lines.extend(ranking.is_empty().then(|| "No node is feasible.".into()));
        lines.extend(self.notes.iter().cloned());
        lines.push(format!("Eviction, each time up to {CHECK_SECONDS} s later:"));
        lines.extend(self.evictions.iter().map(|eviction| {
            let end = match eviction.tolerated.zip(eviction.evicted_at()) {
                Some((seconds, at)) => format!("tolerated for {seconds} s -> {at} s evicted"),
                None => "never evicted".into(),
            };
            format!("  0 s {} -> {} s tainted -> {end}", eviction.failure, eviction.tainted_at)
        }));
        lines
    }
}
