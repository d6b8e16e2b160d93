//! Tells which policies matched nothing in a run, and why.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use sartor::engine::{Effect, Outcome, Policy, Request, Subject};

use crate::report::{Report, Severity};
use crate::session::Tailor;

/// Finding a reason takes a pass over every object, so only this many policies get one.
const MAX_EXPLAINED: usize = 10;

/// Which of the policies that several sets share have applied to anything.
pub struct Usage {
    used: Vec<AtomicBool>,
    unused: AtomicUsize,
}

/// What one object can tell about the policies that are unused so far.
pub struct Evidence {
    subject: Subject,
    /// Policies that matched it and found nothing to do, with their reasons.
    not_applicable: Vec<(usize, String)>,
}

impl Usage {
    pub fn new(policies: &[Policy]) -> Self {
        let unused = policies.iter().filter(|policy| policy.is_document()).count();
        Self {
            used: policies.iter().map(|policy| (!policy.is_document()).into()).collect(),
            unused: unused.into(),
        }
    }

    pub fn record<'a>(
        &self,
        subject: impl FnOnce() -> Subject,
        outcomes: impl Iterator<Item = &'a Outcome<'a>>,
    ) -> Option<Evidence> {
        let mut not_applicable = Vec::new();
        for step in outcomes
            .flat_map(|outcome| &outcome.steps)
            .filter(|step| !self.used[step.policy.position].load(Relaxed))
        {
            match &step.effect {
                Effect::NotApplicable(why) => not_applicable.push((step.policy.position, why.clone())),
                _ if self.used[step.policy.position].swap(true, Relaxed) => {}
                _ => drop(self.unused.fetch_sub(1, Relaxed)),
            }
        }
        (self.unused.load(Relaxed) > 0).then(|| Evidence { subject: subject(), not_applicable })
    }

    pub fn report(&self, tailors: &[Tailor], evidence: &[Evidence], request: &Request, report: &mut Report) {
        let active = |position: usize| {
            tailors.iter().find(|tailor| tailor.set.policies()[position].why_idle.is_none())
        };
        let mut unused: Vec<usize> =
            (0..self.used.len()).filter(|at| !self.used[*at].load(Relaxed)).collect();
        unused.sort_by_key(|position| active(*position).is_none());
        for &position in unused.iter().take(MAX_EXPLAINED) {
            let active = active(position);
            let set = &active.unwrap_or(&tailors[0]).set;
            let policy = &set.policies()[position];
            let tried = evidence.iter().find_map(|seen| {
                seen.not_applicable
                    .iter()
                    .find(|(at, _)| *at == position)
                    .map(|(_, why)| (&seen.subject, Some(why.clone())))
            });
            let nearest = || set.nearest(policy, evidence.iter().map(|seen| &seen.subject), request);
            let why = policy.why_idle.clone().unwrap_or_else(|| match tried.or_else(nearest) {
                Some((subject, Some(why))) => format!("the nearest object is {subject}, but {why}"),
                Some((subject, None)) => {
                    format!("an earlier policy changed or stopped {subject}, which it would match")
                }
                None if evidence.is_empty() => "the input has no objects".into(),
                None => "it selects no object of any kind".into(),
            });
            let place = policy.place_of("").unwrap_or_default();
            // A fleet's folder always holds policies for other targets, and `--strict` must be usable on it.
            report.add(
                if active.is_some() { Severity::Warning } else { Severity::Note },
                format!("{place}: policy {} matched nothing: {why}", policy.name),
            );
        }
        if let Some(more) = unused.len().checked_sub(MAX_EXPLAINED).filter(|more| *more > 0) {
            report.add(
                Severity::Note,
                format!("{more} more policies matched nothing; `sartor explain` says why"),
            );
        }
    }
}
