//! `sartor explain`.

use parking_lot::Mutex;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use anyhow::Result;
use clap::Args;
use sartor::engine::{Effect, Json, Outcome, Policy, PolicySet, Request, Step, Subject, Verdict};
use sartor::manifest::diff::Change;
use sartor::manifest::image::Image;
use sartor::manifest::pointer;

use crate::files::FileArgs;
use crate::files::pipeline::Pipeline;
use crate::present::{Found, OutputArg, change_json, change_text, changes};
use crate::report::{Report, Status, print_results, printable};

/// Shows which rule changed what in each object, and why the others did not
#[derive(Args)]
#[command(after_help = "Example:\n  sartor explain -p policies/ --target edge-1 deployment.yaml")]
pub struct Explain {
    #[command(flatten)]
    files: FileArgs,
    #[command(flatten)]
    output: OutputArg,
}

/// What one rule did to one object.
struct Account<'a> {
    policy: &'a Policy,
    /// The rule's file and line, and its path within a foreign policy.
    rule: String,
    result: &'static str,
    reason: String,
    /// Each change, with the policy whose earlier change it overwrote.
    changes: Vec<(Change, Option<&'a str>)>,
}

/// The step and the policy that last changed each path.
type Writers<'a> = BTreeMap<String, (usize, &'a str)>;

struct Explainer<'a> {
    set: &'a PolicySet,
    request: Request<'a>,
    /// Finding a rule's line reads its policy again.
    rules: Mutex<HashMap<(usize, String), String>>,
}

impl Explain {
    pub fn run(self, report: &mut Report) -> Result<Status> {
        let job = self.files.job(false, &[], report)?;
        let pipeline = Pipeline::new(&job, report);
        let explainer =
            Explainer { set: &job.tailors[0].set, request: pipeline.request(), rules: Mutex::default() };
        let described = pipeline.describe(report, |found, object, outcome| {
            let accounts = explainer.accounts(object, outcome);
            if self.output.is_json() { json(found, &accounts) } else { text(found, &accounts) }
        });
        described.map_or(Ok(()), print_results)?;
        Ok(Status::Success)
    }
}

impl<'a> Explainer<'a> {
    fn accounts<'o>(&self, original: &Json, outcome: &Outcome<'o>) -> Vec<Account<'o>>
    where
        'a: 'o,
    {
        let mut accounts: Vec<Account> = Vec::new();
        let mut writers = Writers::new();
        for (turn, step) in outcome.steps.iter().enumerate() {
            let account = self.account(step, &writers);
            let written = account.changes.iter().filter(|_| !step.policy.is_audit);
            writers.extend(written.map(|(change, _)| (change.path.clone(), (turn, &*step.policy.name))));
            accounts.push(account);
        }
        let ran = |policy: &Policy| outcome.steps.iter().any(|step| step.policy.position == policy.position);
        for policy in self.set.policies().iter().filter(|policy| policy.is_document() && !ran(policy)) {
            let mut earlier = outcome
                .steps
                .iter()
                .rev()
                .filter(|step| step.policy.position < policy.position && !step.policy.is_audit);
            let at_its_turn = earlier.find_map(|step| {
                if let Effect::Changed { after, .. } = &step.effect { Some(after) } else { None }
            });
            let subject =
                Subject::of(at_its_turn.filter(|_| !policy.is_foreign).unwrap_or(original), &self.request);
            let unmet = || self.set.nearest(policy, [&subject], &self.request).and_then(|(_, why)| why);
            let reason = policy.why_idle.clone().or_else(unmet).unwrap_or_else(|| match outcome.verdict {
                Verdict::Allow => "none of its rules selects the object as earlier policies left it".into(),
                _ => "an earlier policy refused the object".into(),
            });
            accounts.push(Account {
                policy,
                rule: self.rule(policy, ""),
                result: "not matched",
                reason,
                changes: Vec::new(),
            });
        }
        accounts
    }

    fn account<'o>(&self, step: &Step<'o>, writers: &Writers<'o>) -> Account<'o> {
        let audit = step.policy.is_audit;
        let overwritten = |change: &Change| {
            let (path, below) = (&*change.path, format!("{}/", change.path));
            let around = path.match_indices('/').map(|(at, _)| &path[..at]).chain([path]);
            let within = writers.range(below.clone()..).take_while(|(other, _)| other.starts_with(&below));
            let last =
                around.filter_map(|path| writers.get(path)).chain(within.map(|(_, writer)| writer)).max();
            last.filter(|_| change.old.is_some()).map(|(_, policy)| *policy)
        };
        let (result, reason, changes) = match &step.effect {
            Effect::Changed { before, after } => {
                let changes = changes(before, after).into_iter().map(|change| (overwritten(&change), change));
                (
                    if audit { "would change" } else { "changed" },
                    String::new(),
                    changes.map(|(who, change)| (change, who)).collect(),
                )
            }
            Effect::Unchanged => ("unchanged", String::new(), Vec::new()),
            Effect::NotApplicable(why) => ("not applicable", why.clone(), Vec::new()),
            Effect::Denied(denial) => {
                (if audit { "would deny" } else { "denied" }, denial.to_string(), Vec::new())
            }
            Effect::Hidden => ("hidden", String::new(), Vec::new()),
            Effect::Skipped(why) => ("skipped", why.clone(), Vec::new()),
        };
        Account { policy: step.policy, rule: self.rule(step.policy, step.rule), result, reason, changes }
    }

    fn rule(&self, policy: &Policy, path: &str) -> String {
        let describe = || {
            format!("{} {}", policy.place_of(path).unwrap_or_default(), pointer::dotted(path))
                .trim()
                .to_owned()
        };
        let mut rules = self.rules.lock();
        rules.entry((policy.position, path.into())).or_insert_with(describe).clone()
    }
}

fn text(found: &Found, accounts: &[Account]) -> String {
    let mut out = found.heading() + "\n";
    for Account { policy, rule, result, reason, changes } in accounts {
        let line = format!(
            "  {} ({rule}): {result}{}{reason}",
            policy.name,
            if reason.is_empty() { "" } else { ": " }
        );
        out.extend([&printable(&line), "\n"]);
        for (change, overwritten) in changes {
            let note =
                overwritten.map_or(String::new(), |policy| printable(&format!(" (overwrites {policy})")));
            let _ = writeln!(out, "    {}{note}", change_text(change));
            out.extend(image_parts(change));
        }
    }
    out
}

/// How an image was read, since the first segment of `team/app` is often taken for a registry.
fn image_parts(change: &Change) -> Option<String> {
    let image =
        Image::parse(change.old.as_ref()?.as_str().filter(|_| change.path.ends_with("/image"))?, false)
            .ok()?;
    let parts = [
        ("registry", image.registry),
        ("repository", image.repository),
        ("tag", image.tag),
        ("digest", image.digest),
    ];
    let described = parts
        .map(|(name, part)| if part.is_empty() { format!("no {name}") } else { format!("{name} {part}") });
    Some(format!("      it had {}\n", described.join(", ")))
}

fn json(found: &Found, accounts: &[Account]) -> String {
    let change = |(change, overwritten): &(Change, Option<&str>)| {
        let mut change = change_json(change);
        overwritten.iter().for_each(|policy| change.set("overwrites", *policy));
        change
    };
    let account = |account: &Account| {
        let texts = [
            ("policy", &*account.policy.name),
            ("rule", &account.rule),
            ("result", account.result),
            ("reason", &account.reason),
        ];
        let mut json = Json::object(texts.into_iter().filter(|(_, text)| !text.is_empty()));
        json.set("changes", account.changes.iter().map(change).collect::<Json>());
        json
    };
    found.json_line([("policies", accounts.iter().map(account).collect())])
}
