//! Finds an object's rules in time that does not grow with the rules that are for others.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use sartor_manifest::selector::Operator;

use super::{Condition, Pattern, Selector, Subject};
use crate::Request;

/// Something that an object has, and that a selector may be filed under.
#[derive(Hash)]
enum Key<'a> {
    Name(&'a str),
    NameStart(&'a [u8]),
    Label(&'a str, &'a str),
    Namespace(&'a str),
    Kind(&'a str),
}

struct Filed {
    rule: usize,
    excludes: bool,
    selector: Selector,
}

#[derive(Default)]
pub(crate) struct Index {
    selectors: Vec<Filed>,
    /// Positions in `selectors`, by the hash of a [`Key`]. A collision only adds a candidate.
    buckets: HashMap<u64, Vec<usize>>,
    /// Those that no key narrows.
    unfiled: Vec<usize>,
    /// The lengths of the name starts that are filed.
    start_lengths: Vec<usize>,
    hasher: RandomState,
}

impl Index {
    /// Files `selector` under the condition whose keys have the fewest others, since all of them must hold.
    pub fn insert(&mut self, rule: usize, excludes: bool, selector: Selector) {
        let crowd = |keys: &Vec<Key>| -> usize {
            keys.iter().filter_map(|key| self.buckets.get(&self.hasher.hash_one(key))).map(Vec::len).sum()
        };
        // Between equals, any key is rarer in objects than a kind.
        let choices = selector.0.iter().filter_map(keys);
        match choices.min_by_key(|keys| (crowd(keys), matches!(keys.first(), Some(Key::Kind(_))))) {
            Some(keys) => {
                for key in keys {
                    if let Key::NameStart(start) = key
                        && !self.start_lengths.contains(&start.len())
                    {
                        self.start_lengths.push(start.len());
                    }
                    self.buckets.entry(self.hasher.hash_one(key)).or_default().push(self.selectors.len());
                }
            }
            None => self.unfiled.push(self.selectors.len()),
        }
        self.selectors.push(Filed { rule, excludes, selector });
    }

    /// The rules that match, in order.
    pub fn rules(&self, subject: &Subject, request: &Request) -> Vec<usize> {
        let own = [Key::Name(&subject.name), Key::Namespace(&subject.namespace), Key::Kind(&subject.kind)];
        let labels = subject.labels.iter().map(|(key, value)| Key::Label(key, value));
        let starts = self.start_lengths.iter().filter_map(|length| subject.name.as_bytes().get(..*length));
        let keys = own.into_iter().chain(labels).chain(starts.map(Key::NameStart));
        let candidates = keys
            .filter_map(|key| self.buckets.get(&self.hasher.hash_one(key)))
            .flatten()
            .chain(&self.unfiled);
        let holding =
            candidates.map(|at| &self.selectors[*at]).filter(|filed| filed.selector.holds(subject, request));
        // An exclusion sorts before its rule's matches, and so is the one that is kept.
        let mut hits: Vec<(usize, bool)> = holding.map(|filed| (filed.rule, !filed.excludes)).collect();
        hits.sort_unstable();
        hits.dedup_by_key(|(rule, _)| *rule);
        hits.into_iter().filter_map(|(rule, matches)| matches.then_some(rule)).collect()
    }
}

/// Keys of which every object that meets `condition` has one.
fn keys(condition: &Condition) -> Option<Vec<Key<'_>>> {
    match condition {
        Condition::Kinds(kinds) | Condition::PodLevel(kinds) => {
            Some(kinds.iter().map(|kind| Key::Kind(&kind.name)).collect())
        }
        Condition::Namespaces(patterns) => {
            patterns.iter().map(|pattern| pattern.exact().map(Key::Namespace)).collect()
        }
        Condition::Names(patterns) => patterns.iter().map(name_key).collect(),
        Condition::Label(requirement) if requirement.operator == Operator::In => {
            Some(requirement.values.iter().map(|value| Key::Label(&requirement.key, value)).collect())
        }
        _ => None,
    }
}

fn name_key(pattern: &Pattern) -> Option<Key<'_>> {
    match pattern {
        Pattern::Exact(name) => Some(Key::Name(name)),
        Pattern::Glob(_, start) if !start.is_empty() => Some(Key::NameStart(start.as_bytes())),
        _ => None,
    }
}
