//! Evaluates every document with every set, on all cores, and gives the results in input order.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use sartor::engine::{Json, Kind, Lookup, Object, Outcome, Request, Stage, Subject, Verdict};
use sartor::manifest::text::{self, Document, Note, Piece};

use super::Job;
use super::context;
use super::input::Input;
use super::objects;
use super::progress::Progress;
use super::unused::{Evidence, Usage};
use crate::present::Found;
use crate::report::{Report, Severity, Status};

/// A document, and what each set made of its objects.
pub struct Evaluated<'a> {
    pub input: &'a Input,
    pub piece: &'a Piece<'a>,
    pub document: &'a Document<'a>,
    /// Whether the input is nothing but JSON.
    pub is_json: bool,
    namespace: &'a str,
    /// Each object, with an outcome for each set.
    pub objects: Vec<(Object, Vec<Outcome<'a>>)>,
}

impl Evaluated<'_> {
    pub fn found(&self, object: &Object) -> Found<'_> {
        let subject =
            Subject::of(&object.value, &Request { namespace: self.namespace, ..Request::default() });
        Found { file: &self.input.name, line: object.line, subject }
    }

    /// The whole document as the set numbered `tailor` left it, unless that changed nothing.
    pub fn changed(&self, tailor: usize) -> Option<Json> {
        let mut value = None;
        for (object, outcomes) in self.objects.iter().filter(|(_, outcomes)| outcomes[tailor].is_changed()) {
            let document = value.get_or_insert_with(|| self.document.value().clone());
            object.replace_in(document, outcomes[tailor].object.clone());
        }
        value
    }
}

/// One input's documents, each with the command's result for it.
pub struct Processed<'a, T> {
    pub input: &'a Input,
    pub is_json: bool,
    pub pieces: Vec<(Piece<'a>, T)>,
}

/// What a document leaves behind beside its result.
#[derive(Default)]
struct Notes {
    diagnostics: Vec<(Severity, String)>,
    evidence: Vec<Evidence>,
}

pub struct Pipeline<'a> {
    job: &'a Job,
    /// How many of the first sets are not the ones under review, and so are spared warnings.
    pub baselines: usize,
    /// The stored objects that the input updates.
    old: HashMap<[String; 4], Json>,
    lookup: Arc<dyn Lookup>,
    /// The message of the first module to run out of time, as it would on every other object too.
    stalled: OnceLock<String>,
}

impl<'a> Pipeline<'a> {
    pub fn new(job: &'a Job, report: &mut Report) -> Self {
        let mut kinds: Vec<Kind> = job.tailors.iter().flat_map(|tailor| tailor.set.lookups()).collect();
        kinds.sort();
        kinds.dedup();
        let request = Request { namespace: &job.namespace, ..Request::default() };
        let old = objects::all(&job.old, report)
            .into_iter()
            .map(|old| (identity(Subject::of(&old, &request)), old))
            .collect();
        let lookup = Arc::new(context::gather(job, &kinds, report));
        Self { job, baselines: 0, old, lookup, stalled: OnceLock::new() }
    }

    pub fn request(&self) -> Request<'_> {
        let stage = if self.job.delete { Stage::Delete } else { Stage::Render };
        let (stage, client) = self.job.client.as_deref().map_or((stage, ""), |client| (Stage::Read, client));
        Request {
            stage,
            client,
            namespace: &self.job.namespace,
            lookup: Some(&self.lookup),
            ..Request::default()
        }
    }

    /// What `describe` makes of each object and its outcome in the first set.
    pub fn describe<T: Send>(
        &self,
        report: &mut Report,
        describe: impl Fn(&Found, &Json, &Outcome) -> T + Sync,
    ) -> Option<Vec<T>> {
        let files = self.run(report, |evaluated| {
            let objects = evaluated.objects.iter();
            objects
                .map(|(object, outcomes)| describe(&evaluated.found(object), &object.value, &outcomes[0]))
                .collect::<Vec<T>>()
        })?;
        Some(files.into_iter().flat_map(|file| file.pieces).flat_map(|(_, described)| described).collect())
    }

    /// Gives `None` if anything failed, which `report` then holds.
    pub fn run<T: Send>(
        &self,
        report: &mut Report,
        finish: impl Fn(Evaluated) -> T + Sync,
    ) -> Option<Vec<Processed<'a, T>>> {
        let reviewed = &self.job.tailors[self.baselines..];
        let usage = Usage::new(reviewed.first().map_or(&[], |tailor| tailor.set.policies()));
        let progress = Progress::new(self.job.inputs.iter().map(|input| input.text.len()).sum());
        let process = |input: &'a Input| {
            let pieces = text::split(&input.text);
            let is_json = text::is_json_stream(&input.text, &pieces);
            let results = objects::map_pieces(pieces, |piece, read| {
                let mut notes = Notes::default();
                let result = self.document(input, read, &usage, &mut notes, |document, objects| {
                    finish(Evaluated {
                        input,
                        piece,
                        document,
                        is_json,
                        objects,
                        namespace: &self.job.namespace,
                    })
                });
                progress.advance(piece.text.len());
                (result, notes)
            });
            (input, is_json, results)
        };
        let (mut processed, mut evidence) = (Vec::new(), Vec::new());
        for (input, is_json, results) in self.job.inputs.par_iter().map(process).collect::<Vec<_>>() {
            let mut pieces = Vec::with_capacity(results.len());
            for (piece, (result, notes)) in results {
                notes.diagnostics.into_iter().for_each(|(severity, message)| report.add(severity, message));
                evidence.extend(notes.evidence);
                pieces.extend(result.map(|result| (piece, result)));
            }
            processed.push(Processed { input, is_json, pieces });
        }
        self.stalled.get().inspect(|message| report.add(Severity::Error, message));
        if report.status() == Status::Success {
            usage.report(reviewed, &evidence, &self.request(), report);
        }
        (report.status() != Status::Failed).then_some(processed)
    }

    fn document<T>(
        &self,
        input: &Input,
        read: Result<Document, Note>,
        usage: &Usage,
        notes: &mut Notes,
        finish: impl FnOnce(&Document, Vec<(Object, Vec<Outcome<'a>>)>) -> T,
    ) -> Option<T> {
        let mut note = |severity, line: usize, message: &str| {
            notes.diagnostics.push((severity, format!("{}:{line}: {message}", input.name)))
        };
        let document = read.map_err(|error| note(Severity::Error, error.line, &error.message)).ok()?;
        document
            .warnings()
            .iter()
            .for_each(|warning| note(Severity::Warning, warning.line, &warning.message));
        let (manifests, others): (Vec<_>, Vec<_>) =
            Object::all_in(&document).into_iter().partition(Object::is_manifest);
        for object in &manifests {
            object.mistaken_kind().inspect(|why| note(Severity::Warning, object.line, why));
            object.hidden_items().inspect(|why| note(Severity::Warning, object.line, why));
        }
        for other in others {
            match other.value.type_name() {
                _ if other.value.is_object() => {
                    note(Severity::Warning, other.line, "this has no `kind`, so no policy sees it")
                }
                found => note(
                    Severity::Error,
                    other.line,
                    &format!("this is {found}; a manifest is a map with apiVersion and kind"),
                ),
            }
        }

        let evaluate = |object: Object| {
            let mut notes = Notes::default();
            (self.object(input, &object, usage, &mut notes).map(|outcomes| (object, outcomes)), notes)
        };
        let results: Vec<_> = match manifests.len() {
            1 => manifests.into_iter().map(evaluate).collect(),
            _ => manifests.into_par_iter().map(evaluate).collect(),
        };
        let mut evaluated = Vec::with_capacity(results.len());
        for (result, own) in results {
            notes.diagnostics.extend(own.diagnostics);
            notes.evidence.extend(own.evidence);
            evaluated.push(result);
        }
        Some(finish(&document, evaluated.into_iter().collect::<Option<_>>()?))
    }

    fn object(
        &self,
        input: &Input,
        object: &Object,
        usage: &Usage,
        notes: &mut Notes,
    ) -> Option<Vec<Outcome<'a>>> {
        let (mut request, tailors) = (self.request(), &self.job.tailors);
        if !self.old.is_empty() {
            request.old_object = self.old.get(&identity(Subject::of(&object.value, &request)));
            request.stage = request.old_object.map_or(Stage::Render, |_| Stage::Update);
        }
        let subject = || Subject::of(&object.value, &request);
        let mut outcomes = Vec::with_capacity(tailors.len());
        for (at, tailor) in tailors.iter().enumerate().take_while(|_| self.stalled.get().is_none()) {
            let placed = |message: String| {
                let target = if tailors.len() - self.baselines > 1 {
                    format!(" for target {}", tailor.name())
                } else {
                    String::new()
                };
                format!("{}:{}: {}{target}: {message}", input.name, object.line, subject())
            };
            let mut note = |severity, message| notes.diagnostics.push((severity, placed(message)));
            let mut result = tailor.set.evaluate(&object.value, &request);
            result.iter_mut().for_each(|outcome| object.restore_bookkeeping(&mut outcome.object));
            match result {
                Ok(outcome) if at < self.baselines => outcomes.push(outcome),
                Ok(outcome) => {
                    outcome.warnings.iter().for_each(|warning| note(Severity::Warning, warning.to_string()));
                    for (policy, trial, found) in outcome
                        .trials()
                        .into_iter()
                        .filter_map(|(policy, found)| Some((policy, policy.trial.as_ref()?, found)))
                    {
                        let why = trial
                            .error()
                            .map(|why| format!("the candidate cannot run: {why}"))
                            .or_else(|| trial.disagreement(found, &request));
                        why.inspect(|why| note(Severity::Note, format!("policy {}: {why}", policy.name)));
                    }
                    match &outcome.verdict {
                        Verdict::Deny(policy, denial) => {
                            note(Severity::Denial, format!("policy {}: {denial}", policy.name))
                        }
                        Verdict::Hide => note(Severity::Denial, "it is hidden".into()),
                        Verdict::Allow => {}
                    }
                    outcomes.push(outcome);
                }
                Err(failure) if failure.timed_out => drop(self.stalled.set(placed(failure.to_string()))),
                Err(failure) => note(Severity::Error, failure.to_string()),
            }
        }
        if outcomes.len() < tailors.len() {
            return None;
        }
        notes.evidence.extend(usage.record(subject, outcomes[self.baselines..].iter()));
        Some(outcomes)
    }
}

/// What an update keeps.
fn identity(subject: Subject) -> [String; 4] {
    [subject.group().to_owned(), subject.kind, subject.namespace, subject.name]
}
