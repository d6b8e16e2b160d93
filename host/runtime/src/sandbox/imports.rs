//! The host's side of one call: its limits, and the two things that a module may import.

use std::sync::Arc;

use sartor_manifest::selector::{Operator, Requirement};
use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Engine, ResourceLimiter};

use super::wit::{
    self,
    sartor::policy::{log, lookup, types},
};
use crate::{Kind, Lookup, Query};

pub(super) const MAX_TABLE_ELEMENTS: usize = 50_000;
const MAX_LOG: usize = 2 << 10;

/// What one call may do, and how it is reported.
#[derive(Default)]
pub(crate) struct Terms {
    /// The kinds that it may look up.
    pub lookups: Option<Arc<[Kind]>>,
    pub source: Option<Arc<dyn Lookup>>,
    pub time_budget: Option<std::time::Duration>,
    /// Whether its log must not be shown.
    pub is_confidential: bool,
}

pub(super) struct State {
    /// How many more bytes the instance's memories may take.
    pub memory_left: usize,
    pub ran_out_of_memory: bool,
    pub log: String,
    pub terms: Terms,
}

pub(super) fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wit::Module::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    Ok(linker)
}

impl ResourceLimiter for State {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        let left = self.memory_left.checked_sub(desired.saturating_sub(current));
        self.ran_out_of_memory |= left.is_none();
        self.memory_left = left.unwrap_or(self.memory_left);
        Ok(left.is_some())
    }

    fn table_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }
}

impl types::Host for State {}

impl log::Host for State {
    fn put(&mut self, character: char) {
        self.note(character);
    }
}

impl lookup::Host for State {
    fn get(&mut self, kind: String, namespace: String, name: String) -> Result<Option<String>, String> {
        Ok(self.query(&kind, &namespace, Some(&name), &[], 1)?.pop())
    }

    fn find(
        &mut self,
        kind: String,
        namespace: String,
        labels: Vec<wit::Requirement>,
        limit: u32,
    ) -> Result<Vec<String>, String> {
        let labels: Vec<Requirement> = labels.into_iter().map(Into::into).collect();
        self.query(&kind, &namespace, None, &labels, limit as usize)
    }
}

impl State {
    pub fn note(&mut self, character: char) {
        self.log.extend((self.log.len() < MAX_LOG).then_some(character));
    }

    fn query(
        &self,
        kind: &str,
        namespace: &str,
        name: Option<&str>,
        labels: &[Requirement],
        limit: usize,
    ) -> Result<Vec<String>, String> {
        let kind = &Kind::parse(kind)?;
        if !self.terms.lookups.as_ref().is_some_and(|declared| declared.contains(kind)) {
            return Err(format!("it looks up {kind}, which its rule does not declare"));
        }
        let source = self
            .terms
            .source
            .as_ref()
            .ok_or_else(|| format!("it looks up {kind}, and no source of those is given"))?;
        let found = source.find(&Query { kind, namespace, name, labels, limit })?;
        Ok(found.iter().map(|object| object.text().into_owned()).collect())
    }
}

impl From<wit::Requirement> for Requirement {
    fn from(wit::Requirement { key, operator, values }: wit::Requirement) -> Self {
        let operator = match operator {
            wit::Operator::In => Operator::In,
            wit::Operator::NotIn => Operator::NotIn,
            wit::Operator::Exists => Operator::Exists,
            wit::Operator::DoesNotExist => Operator::DoesNotExist,
        };
        Self { key, operator, values }
    }
}
