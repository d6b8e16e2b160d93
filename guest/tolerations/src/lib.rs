//! Sets how long Pods stay on a failed node, and adds or removes other tolerations.

mod injected;
mod settings;
#[cfg(test)]
mod tests;

use sartor_sdk::manifest::toleration::{
    NO_EXECUTE, NOT_READY, SECONDS, Taint, UNREACHABLE, covers, is_timed, timed,
};
use sartor_sdk::manifest::workload::controller_kind;
use sartor_sdk::{Context, Invalid, Json, Module, Rule, Setup, Stage, Stop};

use injected::Injected;
use settings::{Existing, Plan, Settings};

struct Tolerations;

sartor_sdk::export!(Tolerations);

impl Module for Tolerations {
    const NAME: &str = "tolerations";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Settings = Settings;
    type Plan = Plan;

    fn prepare(settings: Settings, _: &Setup) -> Result<Vec<Rule<Plan>>, Invalid> {
        Ok(vec![Rule::for_pods(settings.plan()?)])
    }

    fn evaluate(plan: &Plan, object: &mut Json, context: &Context) -> Result<(), Stop> {
        let is_pod = object["kind"] == "Pod";
        let editor = Editor {
            plan,
            context,
            injected: Injected::new(object, plan.server_defaults, context.stage),
            is_daemon: object["kind"] == "DaemonSet"
                || (is_pod && controller_kind(object) == Some("DaemonSet")),
            // The API server refuses to drop an entry from a stored Pod.
            may_remove: !(is_pod && matches!(context.stage, Stage::Update | Stage::Reconcile)),
            may_retime: !(is_pod && context.stage == Stage::Update),
        };
        context.each_pod_spec(object, |spec, path| {
            let found = &spec["tolerations"];
            if !found.is_null() && !found.is_array() {
                return Err(format!("{path}/tolerations is {}; make it a list", found.type_name()).into());
            }
            // One new entry can hide another, which must then move before it.
            for _ in 0..=plan.add.len() {
                let mut list = spec["tolerations"].items().to_vec();
                editor.edit(&mut list);
                spec.set_list("tolerations", list);
            }
            Ok(())
        })
    }
}

struct Editor<'a> {
    plan: &'a Plan,
    context: &'a Context,
    injected: Injected,
    is_daemon: bool,
    may_remove: bool,
    may_retime: bool,
}

impl Editor<'_> {
    fn edit(&self, list: &mut Vec<Json>) {
        let plan = self.plan;
        let timings = [(NOT_READY, plan.not_ready), (UNREACHABLE, plan.unreachable)]
            .map(|(key, seconds)| Some((key, seconds?)).filter(|_| self.may_retime && !self.is_daemon));
        if self.may_remove && !plan.remove.is_empty() {
            let is_wanted = |entry: &Json| {
                plan.add.iter().any(|added| is_same_but_for_seconds(entry, added))
                    || timings.iter().flatten().any(|(key, seconds)| is_timed(entry, key, *seconds))
            };
            list.retain(|entry| !plan.remove.iter().any(|pattern| fits(entry, pattern)) || is_wanted(entry));
        }
        for entry in &plan.add {
            let times_failure =
                matches!(entry["key"].str_or_empty(), NOT_READY | UNREACHABLE) && !entry[SECONDS].is_null();
            if !(self.is_daemon && times_failure) {
                add(list, entry, &self.injected, self.may_retime);
            }
        }
        // Both are found first, since changing one hides the other.
        let defaults = timings.map(|timing| {
            timing.and_then(|(key, seconds)| Some((self.injected.position(list, key)?, seconds)))
        });
        for (at, seconds) in defaults.into_iter().flatten() {
            list[at].set(SECONDS, seconds);
        }
        for (key, seconds) in timings.into_iter().flatten() {
            set_seconds(list, key, seconds, plan.existing, self.context);
        }
    }
}

/// Makes `seconds` the time for one taint, as far as `existing` allows. The first matching entry decides it.
fn set_seconds(list: &mut Vec<Json>, key: &str, seconds: i64, existing: Existing, context: &Context) {
    let taint = Taint::failure(key);
    let Some(first) = list.iter().position(|entry| taint.is_tolerated_by(entry)) else {
        if existing == Existing::Overwrite || !list.iter().any(|entry| taint.is_named_by(entry)) {
            list.push(timed(key, seconds));
        } else {
            context.warn(format!(
                "its toleration of {key} has a value, so it is evicted at once; use operator Exists"
            ));
        }
        return;
    };
    let current = list[first][SECONDS].as_i64();
    let stays = match existing {
        Existing::Keep => true,
        Existing::Overwrite => current == Some(seconds),
        Existing::Cap => current.is_some_and(|current| current <= seconds),
    };
    if stays {
    } else if Taint::of(&list[first]) == taint {
        list[first].set(SECONDS, seconds);
    } else {
        // The entry covers other taints too, and must go on doing so.
        list.insert(first, timed(key, seconds));
    }
}

/// Merges in one toleration, so that it takes effect.
fn add(list: &mut Vec<Json>, entry: &Json, injected: &Injected, may_retime: bool) {
    let evicts = entry["effect"] == NO_EXECUTE;
    match list.iter().position(|existing| covers(existing, entry)) {
        Some(at) if !evicts || !may_retime || list[at][SECONDS] == entry[SECONDS] => {}
        Some(at) if is_same_but_for_seconds(&list[at], entry) => match entry.get(SECONDS) {
            Some(seconds) => list[at].set(SECONDS, seconds.clone()),
            None => drop(list[at].remove(SECONDS)),
        },
        Some(at) => list.insert(at, entry.clone()),
        // The injected entries stay last, where later policies can tell them.
        None => list.insert(list.len() - injected.trailing(list), entry.clone()),
    }
}

fn is_same_but_for_seconds(a: &Json, b: &Json) -> bool {
    covers(a, b) && covers(b, a)
}

/// Whether `entry` has every field that `pattern` gives.
fn fits(entry: &Json, pattern: &Json) -> bool {
    pattern.members().iter().all(|field| match (field.key(), entry[field.key()].str_or_empty()) {
        (SECONDS, _) => entry[SECONDS] == field.value,
        ("operator", "") => field.value == "Equal",
        (_, text) => field.value == text,
    })
}
