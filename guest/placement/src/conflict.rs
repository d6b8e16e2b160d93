//! Settles a disagreement between a workload and the policy.

use sartor_sdk::manifest::pointer;
use sartor_sdk::{Context, Json, Stage, Stop};

use crate::settings::OnConflict;

pub struct Conflicts<'a> {
    /// Whether it is too late to refuse the object: nobody is writing it, or its placement cannot change.
    pub is_frozen: bool,
    on_conflict: OnConflict,
    context: &'a Context,
}

impl<'a> Conflicts<'a> {
    pub fn new(object: &Json, on_conflict: OnConflict, context: &'a Context) -> Self {
        let is_frozen = match context.stage {
            Stage::Render | Stage::Create => false,
            Stage::Update => matches!(object["kind"].str_or_empty(), "Pod" | "Job"),
            Stage::Delete | Stage::Read | Stage::Reconcile => true,
        };
        Self { is_frozen, on_conflict, context }
    }

    /// Whether `wanted` replaces the workload's `own` value at `field`.
    pub fn policy_wins(&self, field: &str, own: &Json, wanted: &str) -> Result<bool, Stop> {
        if self.on_conflict == OnConflict::Deny {
            let remedy = "change or remove it, or set the policy's onConflict to keep or overwrite";
            self.refuse(field, own, format!("{own} conflicts with the policy's {wanted:?}; {remedy}"))?;
        }
        Ok(self.on_conflict == OnConflict::Overwrite)
    }

    /// Denies the object for its `own` value at `field`, or only warns if that value is already stored.
    pub fn refuse(&self, field: &str, own: &Json, message: String) -> Result<(), Stop> {
        if self.is_frozen || self.context.old_object.as_ref().is_some_and(|old| old.at(field) == own) {
            self.context.warn(format!("{}: {message}", pointer::dotted(field)));
            return Ok(());
        }
        Err(Stop::deny(field, message))
    }
}
