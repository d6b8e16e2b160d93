//! Which containers an edit reaches, and edits of their commands, flags and variables.

use sartor_sdk::flags::{self, Change};
use sartor_sdk::manifest::names::glob_matches;
use sartor_sdk::manifest::workload::{CONTAINER_LISTS, group_of, pod_spec_path};
use sartor_sdk::{Context, Json, Stop, containers_mut};

use super::{Editor, expect};
use crate::plan::{Dialect, ListOperator, Operator, WordList};

impl Editor<'_> {
    /// Calls `edit` with each container that the dialect knows and `names` selects.
    pub(super) fn each_container(
        &self,
        object: &mut Json,
        names: &[String],
        mut edit: impl FnMut(&mut Json) -> Result<(), String>,
    ) -> Result<(), Stop> {
        let selects = |pattern: &String, name: &str| match self.dialect {
            Dialect::Native => glob_matches(pattern, name),
            _ => pattern == name,
        };
        let mut visit = |container: &mut Json| {
            if names.is_empty()
                || names.iter().any(|pattern| selects(pattern, container["name"].str_or_empty()))
            {
                self.applied.set(true);
                edit(container).map_err(|why| format!("container {}: {why}", container["name"]))?;
            }
            Ok(())
        };
        let kind = object["kind"].str_or_empty();
        let (path, lists) = match (self.dialect, kind) {
            (Dialect::Native, _) => return self.context.each_container(object, visit),
            (
                Dialect::KubeAdmiral,
                "Pod" | "Deployment" | "StatefulSet" | "DaemonSet" | "Job" | "CronJob",
            ) => {
                let group = group_of(object["apiVersion"].str_or_empty());
                (pod_spec_path(group, kind).filter(|_| group != "extensions"), &CONTAINER_LISTS[..2])
            }
            (Dialect::KubeAdmiral, _) => (None, &[][..]),
            (Dialect::Karmada, "Pod") => (Some("/spec"), &["containers"][..]),
            (Dialect::Karmada, "ReplicaSet" | "Deployment" | "DaemonSet" | "StatefulSet" | "Job") => {
                (Some("/spec/template/spec"), &["containers"][..])
            }
            (Dialect::Karmada, _) => return Ok(()),
        };
        let kind = kind.to_owned();
        match path.and_then(|path| object.pointer_mut(path)).filter(|spec| spec.is_object()) {
            Some(spec) => containers_mut(spec, lists).try_for_each(&mut visit),
            None if self.dialect == Dialect::Karmada => Ok(()),
            None => {
                Err(format!("KubeAdmiral knows no pod spec in this {kind}; use imagePath or jsonpatch")
                    .into())
            }
        }
    }

    pub(super) fn words(
        &self,
        container: &mut Json,
        list: WordList,
        operator: ListOperator,
        values: Option<&[String]>,
    ) -> Result<(), String> {
        let key = list.key();
        expect(container, key, Json::is_array, "a list")?;
        let mut words = container[key].items().to_vec();
        let given: Vec<Json> = values.unwrap_or_default().iter().map(Json::from).collect();
        match operator {
            ListOperator::Append if given.is_empty() && self.dialect == Dialect::KubeAdmiral => {
                return Err(format!("there is nothing to append to {key}; give a value"));
            }
            ListOperator::Append if !self.is_exact && holds_run(&words, &given) => {}
            ListOperator::Append => words.extend(given),
            ListOperator::Overwrite => words = given,
            ListOperator::Delete => words.retain(|word| values.is_some() && !given.contains(word)),
        }
        if operator == ListOperator::Overwrite || self.dialect == Dialect::Karmada {
            container.set(key, words);
        } else {
            container.set_list(key, words);
        }
        Ok(())
    }

    pub(super) fn variables(
        &self,
        container: &mut Json,
        operator: Operator,
        values: Option<&[Json]>,
    ) -> Result<(), String> {
        expect(container, "env", Json::is_array, "a list")?;
        let Some(values) = values else {
            container.set_list("env", Vec::new());
            return Ok(());
        };
        if operator == Operator::AddIfAbsent && values.is_empty() {
            return Err("there is nothing to add to env; give a value".into());
        }
        let mut variables = container["env"].items().to_vec();
        for value in values {
            let is_namesake = |variable: &Json| variable["name"] == value["name"];
            match (operator, variables.iter().any(is_namesake)) {
                (Operator::AddIfAbsent, true) if self.is_exact => {
                    return Err(format!("variable {} exists already; use overwrite", value["name"]));
                }
                (Operator::AddIfAbsent | Operator::Set, false) => variables.push(value.clone()),
                (Operator::Overwrite | Operator::Set, true) => {
                    variables
                        .iter_mut()
                        .filter(|variable| is_namesake(variable))
                        .for_each(|old| *old = value.clone());
                }
                (Operator::Delete, true) => variables.retain(|variable| !is_namesake(variable)),
                _ => {}
            }
        }
        container.set_list("env", variables);
        Ok(())
    }
}

/// Whether `run` stands in `words` as it would after being appended.
pub(super) fn holds_run(words: &[Json], run: &[Json]) -> bool {
    run.is_empty() || words.windows(run.len()).any(|window| window == run)
}

pub(super) fn flags(
    container: &mut Json,
    set: &[(String, String)],
    delete: &[String],
    context: &Context,
) -> Result<(), String> {
    expect(container, "command", Json::is_array, "a list")?;
    expect(container, "args", Json::is_array, "a list")?;
    for flag in delete {
        // Only the program knows whether `--debug serve` is one setting or two.
        let is_split = ["command", "args"]
            .iter()
            .any(|list| container[*list].items().iter().any(|word| word == flag.as_str()));
        flags::edit(container, flag, |value| {
            if value.is_some_and(|word| {
                is_split && word.chars().all(char::is_alphabetic) && word.parse::<bool>().is_err()
            }) {
                context.warn(format!(
                    "took the word after {flag} for its value; to delete a switch alone, use args or command"
                ));
            }
            Change::Delete
        });
    }
    for (flag, value) in set {
        // A bare switch is true already.
        let decide = |old: Option<&str>| {
            if old.unwrap_or("true") == value { Change::Keep } else { Change::Set(value.clone()) }
        };
        if !flags::edit(container, flag, decide) {
            flags::append(container, flag, value)?;
        }
    }
    Ok(())
}
