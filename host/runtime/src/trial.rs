//! Compares a policy's candidate module with its live one.

use sartor_manifest::diff;

use crate::{Json, PolicySet, Request, Verdict};

/// One policy twice: with its live module, and with its candidate.
pub struct Trial {
    /// The candidate, as the policy names it.
    pub module: String,
    /// Each alone in a set. A candidate that does not load never holds up the live module.
    pub(crate) sets: Result<[PolicySet; 2], String>,
}

impl Trial {
    /// Why the candidate cannot run, if so.
    pub fn error(&self) -> Option<&str> {
        self.sets.as_ref().err().map(String::as_str)
    }

    /// How the two differ on `object`, if they do. It names fields and not their values, but may quote the candidate.
    pub fn disagreement(&self, object: &Json, request: &Request) -> Option<String> {
        let [live, candidate] =
            self.sets.as_ref().ok()?.each_ref().map(|set| match set.evaluate(object, request) {
                Ok(outcome) => match outcome.verdict {
                    Verdict::Allow => Ok(outcome.object),
                    Verdict::Deny(_, denial) => Err(("denies it", format!(": {denial}"))),
                    Verdict::Hide => Err(("hides it", String::new())),
                },
                Err(failure) => Err(("fails", format!(": {}", failure.message))),
            });
        let verb = |result: &Result<Json, (&'static str, String)>| {
            result.as_ref().map_or_else(|(verb, _)| *verb, |_| "allows it")
        };
        match (&live, &candidate) {
            (Ok(live), Ok(candidate)) => (live != candidate)
                .then(|| format!("the candidate's result differs at {}", diff::fields(live, candidate))),
            _ if verb(&live) == verb(&candidate) => None,
            _ => {
                let detail = candidate.as_ref().err().map_or("", |(_, detail)| detail);
                Some(format!(
                    "the live module {}, and the candidate {}{detail}",
                    verb(&live),
                    verb(&candidate)
                ))
            }
        }
    }
}
