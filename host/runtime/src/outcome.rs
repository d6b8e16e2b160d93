//! The result of evaluating one object, with the trace of who did what.

use std::fmt;
use std::time::Duration;

use sartor_manifest::pointer;

use crate::{Json, Policy};

/// What the policies made of an object.
#[derive(Debug)]
pub struct Outcome<'a> {
    /// The object after every change.
    pub object: Json,
    /// The object as it came.
    pub original: Json,
    /// Whether it may pass.
    pub verdict: Verdict<'a>,
    /// For the user.
    pub warnings: Vec<Warning<'a>>,
    /// Every rule that matched, in the order of running.
    pub steps: Vec<Step<'a>>,
}

impl Outcome<'_> {
    /// Each policy that ran and has a candidate, with the object as that policy found it.
    pub fn trials(&self) -> Vec<(&Policy, &Json)> {
        let (mut trials, mut current) = (Vec::<(&Policy, &Json)>::new(), &self.original);
        for step in &self.steps {
            if step.policy.trial.is_some()
                && trials.last().is_none_or(|(last, _)| last.position != step.policy.position)
            {
                trials.push((step.policy, current));
            }
            if let (Effect::Changed { after, .. }, false) = (&step.effect, step.policy.is_audit) {
                current = after;
            }
        }
        trials
    }

    /// Whether the policies, taken together, changed the object.
    pub fn is_changed(&self) -> bool {
        self.object != self.original
    }
}

/// Whether an object may pass.
#[derive(Debug)]
pub enum Verdict<'a> {
    /// It may.
    Allow,
    /// This policy refuses it.
    Deny(&'a Policy, Denial),
    /// The client that reads it must not see it.
    Hide,
}

/// A policy's reason to refuse an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Denial {
    /// The offending field as a JSON Pointer; empty for the whole object.
    pub field: String,
    /// The offending value, and the remedy.
    pub message: String,
    /// The HTTP status for a cluster's client.
    pub code: u16,
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.field.is_empty() {
            write!(f, "{}: ", pointer::dotted(&self.field))?;
        }
        f.write_str(&self.message)
    }
}

/// Something that a policy wants the user to know.
#[derive(Clone, Debug)]
pub struct Warning<'a> {
    /// The policy.
    pub policy: &'a Policy,
    /// A short line.
    pub message: String,
}

impl fmt::Display for Warning<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "policy {}: {}", self.policy.name, self.message)
    }
}

/// One rule's turn.
#[derive(Debug)]
pub struct Step<'a> {
    /// The rule's policy. In audit mode, the effect is only what it would have been.
    pub policy: &'a Policy,
    /// Where the rule is in its policy, as a JSON Pointer; empty if it is all of it.
    pub rule: &'a str,
    /// What it did.
    pub effect: Effect,
    /// How long that took.
    pub elapsed: Duration,
}

/// What one rule did to an object.
#[derive(Debug)]
pub enum Effect {
    /// The object was as the policy wants it.
    Unchanged,
    /// The object has nothing that the policy is about or may change; the text says why.
    NotApplicable(String),
    /// It changed the object.
    Changed {
        /// The object as the rule found it.
        before: Json,
        /// The object as the rule left it.
        after: Json,
    },
    /// It refused the object.
    Denied(Denial),
    /// It hid the object.
    Hidden,
    /// It failed in this way, and was left out.
    Skipped(String),
}
