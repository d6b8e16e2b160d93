//! The text that results from a job: as one stream, in place, or as a tree of files.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Component, Path};

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use sartor::manifest::text::{self, Piece};

use super::Job;
use super::pipeline::{Evaluated, Pipeline, Processed};
use super::write::{Content, NewFile};
use crate::report::{Report, Status};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

/// A document's new text for each set, where it has one.
type Texts = Vec<Option<Box<str>>>;

pub struct Rendered<'a> {
    files: Vec<Processed<'a, Texts>>,
    format: Option<Format>,
}

fn folder_name(target: &str) -> Result<&str> {
    let is_plain = Path::new(target).components().eq([Component::Normal(target.as_ref())]);
    ensure!(
        is_plain && !target.contains(['/', '\\']) && !target.contains(char::is_control),
        "target {target:?} cannot name a folder; rename it"
    );
    Ok(target)
}

fn converts(format: Option<Format>, is_json: bool) -> bool {
    format.is_some_and(|format| (format == Format::Json) != is_json)
}

impl<'a> Rendered<'a> {
    /// Gives `None` after any denial or error, which `report` then holds.
    pub fn of(job: &'a Job, format: Option<Format>, report: &mut Report) -> Option<Self> {
        let text = |evaluated: &Evaluated, tailor| {
            let (changed, document) = (evaluated.changed(tailor), evaluated.document);
            if !converts(format, evaluated.is_json) {
                return changed.map(|value| document.rewrite(&value));
            }
            let value = changed.as_ref().unwrap_or(document.value());
            (!value.is_null()).then(|| evaluated.piece.converted(value))
        };
        let texts = |evaluated: Evaluated| {
            (0..job.tailors.len()).map(|tailor| text(&evaluated, tailor).map(Into::into)).collect()
        };
        let files = Pipeline::new(job, report).run(report, texts)?;
        (report.status() == Status::Success).then_some(Self { files, format })
    }

    fn converts(&self, is_json: bool) -> bool {
        converts(self.format, is_json)
    }

    fn content<'s>(&self, file: &'s Processed<Texts>, tailor: usize) -> Vec<Cow<'s, str>> {
        let texts = file.pieces.iter().map(|(piece, texts)| (piece, texts[tailor].as_deref()));
        let parts: Vec<&str> = if self.converts(file.is_json) {
            let separator = |piece: &Piece| if file.is_json && piece.edges()[0] { "---\n" } else { "" };
            texts.filter_map(|(piece, text)| Some([separator(piece), text?])).flatten().skip(1).collect()
        } else {
            text::join(&file.input.text, texts)
        };
        file.input.content(parts.into_iter().map(Cow::Borrowed).collect())
    }

    /// A file under `directory` for each input, in a folder for each target if `by_target`.
    pub fn tree(&self, directory: &Path, job: &Job, by_target: bool) -> Result<Vec<NewFile<'_>>> {
        let mut names = HashMap::new();
        let mut files = Vec::new();
        for file in &self.files {
            let (input, mut relative) = (file.input, file.input.relative.clone());
            if self.converts(file.is_json) || input.path.is_none() {
                let is_json = self.format.map_or(file.is_json, |format| format == Format::Json);
                relative.set_extension(if is_json { "json" } else { "yaml" });
            }
            if let Some(other) = names.insert(relative.clone(), &input.name) {
                bail!(
                    "{other} and {} would both be written as {}; pass their folders instead",
                    input.name,
                    relative.display()
                );
            }
            let original = input.path.as_ref().and_then(|path| path.canonicalize().ok());
            for (at, tailor) in job.tailors.iter().enumerate() {
                let target = if by_target { folder_name(tailor.name())? } else { "" };
                let path = directory.join(target).join(&relative);
                ensure!(
                    original.is_none() || path.canonicalize().ok() != original,
                    "--out-dir would overwrite {}; use -i for that",
                    input.name
                );
                let encoding = if self.converts(file.is_json) { encoding_rs::UTF_8 } else { input.encoding };
                files.push(NewFile {
                    path,
                    content: Content::Text(self.content(file, at), encoding),
                    like: input.path.as_deref(),
                });
            }
        }
        Ok(files)
    }

    pub fn edited_files(&self) -> Vec<NewFile<'_>> {
        let edited = self.files.iter().filter(|file| file.pieces.iter().any(|(_, texts)| texts[0].is_some()));
        let files = edited.filter_map(|file| {
            let path = file.input.path.as_deref()?;
            Some(NewFile {
                path: path.into(),
                content: Content::Text(self.content(file, 0), file.input.encoding),
                like: Some(path),
            })
        });
        files.collect()
    }

    /// Every file as one UTF-8 stream. One file is itself.
    pub fn stream(&self) -> Vec<Cow<'_, str>> {
        let is_json = |file: &Processed<Texts>| file.is_json != self.converts(file.is_json);
        let all_json = self.format == Some(Format::Json) || self.files.iter().all(is_json);
        let mut stream: Vec<Cow<str>> = Vec::new();
        for file in &self.files {
            let mut parts = self.content(file, 0);
            // In a YAML stream, each JSON value needs a marker of its own.
            if is_json(file) && !all_json {
                let values = file.pieces.iter().flat_map(|(piece, texts)| {
                    let ([is_first, is_last], [before, after]) = (piece.edges(), piece.surroundings());
                    let own = texts[0].as_deref().unwrap_or(piece.text);
                    [if is_first { "---\n" } else { "" }, before, own, after, if is_last { "\n" } else { "" }]
                });
                parts = values.map(Cow::Borrowed).collect();
            }
            if let Some(first) =
                parts.first_mut().filter(|_| !stream.is_empty() || file.input.encoding != encoding_rs::UTF_8)
                && first.starts_with('\u{feff}')
            {
                *first = first.trim_start_matches('\u{feff}').to_owned().into();
            }
            parts.retain(|part| !part.is_empty());
            if let Some((last, first)) = stream.last().zip(parts.first()) {
                let marker = if first.starts_with('%') { "...\n" } else { "---\n" };
                let needs_marker = !all_json && !first.starts_with("---");
                let newline = if last.ends_with('\n') { "" } else { "\n" };
                stream.push([newline, if needs_marker { marker } else { "" }].concat().into());
            }
            stream.extend(parts);
        }
        stream
    }
}
