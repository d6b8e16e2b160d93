//! Runs one object through a set's rules, in order.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use sartor_manifest::workload::pod_spec_path;
use sartor_manifest::{diff, patch, pointer};

use crate::sandbox::{Fault, Terms, wit};
use crate::set::Rule;
use crate::{
    Denial, Effect, Failure, Json, Outcome, Policy, PolicySet, Request, Stage, Step, Subject, Verdict,
    Warning,
};
use crate::{guard, secrets};

/// How many warnings one call may give, and how many bytes each message may have.
const MAX_WARNINGS: usize = 20;
const MAX_MESSAGE: usize = 2 << 10;

/// A call within this time clears its policy of being slow.
const QUICK: Duration = Duration::from_millis(5);

impl PolicySet {
    /// Gives `object` to each rule that matches it, each time as the rules before left it.
    pub fn evaluate(&self, object: &Json, request: &Request) -> Result<Outcome<'_>, Failure> {
        let mut outcome = Outcome {
            object: object.clone(),
            original: object.clone(),
            verdict: Verdict::Allow,
            warnings: Vec::new(),
            steps: Vec::new(),
        };
        let mut subject = Subject::of(object, request);
        let mut pending = self.index.rules(&subject, request).into_iter().peekable();
        let mut matched_against = object.clone();
        while let Some(position) = pending.next() {
            let rule = &self.rules[position];
            self.run(rule, &subject, request, &mut outcome)?;
            if !matches!(outcome.verdict, Verdict::Allow) {
                break;
            }
            let ends_phase = pending.peek().is_none_or(|next| self.rules[*next].phase != rule.phase);
            let has_later_phase = self.rules.last().is_some_and(|last| last.phase > rule.phase);
            if ends_phase && has_later_phase && !has_same_subject(&matched_against, &outcome.object) {
                matched_against = outcome.object.clone();
                subject = Subject::of(&matched_against, request);
                let mut later = self.index.rules(&subject, request);
                later.retain(|later| self.rules[*later].phase > rule.phase);
                pending = later.into_iter().peekable();
            }
        }
        outcome.object = guard::storable(object, outcome.object, request);
        Ok(outcome)
    }

    fn run<'a>(
        &'a self,
        rule: &'a Rule,
        subject: &Subject,
        request: &Request,
        outcome: &mut Outcome<'a>,
    ) -> Result<(), Failure> {
        let policy = &self.policies[rule.policy];
        let started = Instant::now();
        let mut messages = Vec::new();
        let result = match request.time_budget {
            Some(_) if policy.is_slow.load(Relaxed) => {
                Err(Fault { message: "it is too slow for the budget".into(), timed_out: true })
            }
            _ => call(policy, rule, &outcome.object, subject, request, &mut messages),
        };
        let elapsed = started.elapsed();
        if result.as_ref().is_err_and(|fault| fault.timed_out) {
            policy.is_slow.store(true, Relaxed);
        } else if elapsed < QUICK && policy.is_slow.load(Relaxed) {
            policy.is_slow.store(false, Relaxed);
        }
        let effect = match result {
            Ok(effect) => effect,
            Err(Fault { message, timed_out }) => {
                let message = presentable(message, &outcome.object);
                let may_skip = policy.skips_errors
                    || policy.is_audit
                    || guard::outlasts_failures(&outcome.original, request);
                if !may_skip || (timed_out && request.time_budget.is_some()) {
                    return Err(Failure {
                        policy: policy.name.clone(),
                        position: policy.position,
                        message,
                        timed_out,
                    });
                }
                messages.push(format!("skipped: {message}"));
                Effect::Skipped(message)
            }
        };
        match &effect {
            Effect::Changed { before, after } if policy.is_audit => {
                messages.push(presentable(
                    format!("audit: would change {}", diff::fields(before, after)),
                    &Json::NULL,
                ));
            }
            Effect::Denied(denial) if policy.is_audit => {
                messages.push(format!("audit: would deny: {denial}"))
            }
            Effect::Hidden if policy.is_audit => messages.push("audit: would hide it".into()),
            Effect::Changed { after, .. } => outcome.object = after.clone(),
            Effect::Denied(denial) => outcome.verdict = Verdict::Deny(policy, denial.clone()),
            Effect::Hidden => outcome.verdict = Verdict::Hide,
            Effect::Unchanged | Effect::NotApplicable(_) | Effect::Skipped(_) => {}
        }
        outcome.warnings.extend(messages.into_iter().map(|message| Warning { policy, message }));
        outcome.steps.push(Step { policy, rule: &rule.path, effect, elapsed });
        Ok(())
    }
}

fn has_same_subject(a: &Json, b: &Json) -> bool {
    let same = |a: &Json, b: &Json, keys: &[&str]| keys.iter().all(|key| a[*key] == b[*key]);
    same(a, b, &["apiVersion", "kind"])
        && same(&a["metadata"], &b["metadata"], &["name", "namespace", "labels"])
}

fn call(
    policy: &Policy,
    rule: &Rule,
    object: &Json,
    subject: &Subject,
    request: &Request,
    warnings: &mut Vec<String>,
) -> Result<Effect, Fault> {
    let pod_specs = pod_specs(policy, object, subject);
    let old_object =
        request.old_object.filter(|_| request.stage == Stage::Update).map(|old| old.text().into_owned());
    let groups: Vec<&str> = request.user.iter().flat_map(|user| &user.groups).map(String::as_str).collect();
    let sent = wit::Request {
        object: &object.text().into_owned(),
        old_object: old_object.as_ref(),
        stage: request.stage.into(),
        namespace: &subject.namespace,
        subresource: request.subresource,
        user: request.user.map(|user| wit::User { name: &user.name, groups: &groups }),
        client: request.client,
        pod_specs: &pod_specs.iter().collect::<Vec<_>>(),
    };
    let looks_up = !rule.lookups.is_empty();
    let terms = Terms {
        lookups: looks_up.then(|| rule.lookups.clone()),
        source: request.lookup.filter(|_| looks_up).cloned(),
        time_budget: request.time_budget,
        is_confidential: secrets::holds_any(object),
    };
    let response = policy.module.evaluate(&rule.plan, sent, terms)?;
    warnings
        .extend(response.warnings.into_iter().take(MAX_WARNINGS).map(|warning| presentable(warning, object)));
    Ok(match response.decision {
        wit::Decision::Unchanged => Effect::Unchanged,
        wit::Decision::NotApplicable(why) => Effect::NotApplicable(presentable(why, object)),
        wit::Decision::Patch(patch) => patched(policy, object, &patch, request)?,
        wit::Decision::Deny(wit::Denial { message, field, code }) => Effect::Denied(Denial {
            field: presentable(field, object),
            message: presentable(message, object),
            code: if (400..500).contains(&code) { code } else { 403 },
        }),
        wit::Decision::Hide if request.stage == Stage::Read => Effect::Hidden,
        wit::Decision::Hide => return Err(Fault::of_module("hid the object, which only a read allows")),
    })
}

fn patched(policy: &Policy, before: &Json, patch: &str, request: &Request) -> Result<Effect, Fault> {
    let limit = policy.module.limits().patch;
    if patch.len() > limit {
        return Err(Fault::of_module(format!("returned a patch over the limit of {} MiB", limit >> 20)));
    }
    let wanted = patch::apply(before, patch, limit)
        .map_err(|why| Fault::of_module(format!("returned a bad patch: {why}")))?;
    let after = guard::permitted(before, wanted.clone(), request, policy.is_foreign)?;
    Ok(if after != *before {
        Effect::Changed { before: before.clone(), after }
    } else if wanted != *before {
        Effect::NotApplicable(guard::why_unchanged(before, request).into())
    } else {
        Effect::Unchanged
    })
}

pub(crate) fn pod_specs(policy: &Policy, object: &Json, subject: &Subject) -> Vec<String> {
    let listed =
        policy.pod_spec_paths.iter().filter(|(kind, _)| kind.includes(subject.group(), &subject.kind));
    let patterns = pod_spec_path(subject.group(), &subject.kind)
        .into_iter()
        .chain(listed.flat_map(|(_, paths)| paths).map(String::as_str));
    let mut paths: Vec<String> = patterns.flat_map(|pattern| pointer::expand(object, pattern)).collect();
    paths.retain(|path| object.at(path).is_object());
    paths.sort();
    paths.dedup();
    paths
}

/// A module's text, cut to length and without the values of `object` if that is a Secret.
fn presentable(message: String, object: &Json) -> String {
    let mut message = secrets::scrub(message, object);
    message.truncate(message.floor_char_boundary(MAX_MESSAGE));
    message
}
