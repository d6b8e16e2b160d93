//! Reads manifests from files, folders and stdin.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use rayon::prelude::*;
use sartor::engine::{API_VERSION, Json, Problem, SYSTEMD_UNIT, Source, read_bounded, read_text};

use crate::report::{Report, Severity};

pub struct Input {
    /// What messages call it.
    pub name: String,
    /// Absent for stdin.
    pub path: Option<PathBuf>,
    /// Its place in an output tree.
    pub relative: PathBuf,
    /// YAML or JSON. For a systemd unit, the object that stands for it.
    pub text: String,
    pub encoding: &'static Encoding,
    pub is_unit: bool,
}

impl Input {
    pub fn of_text(name: &str, text: String) -> Self {
        // A kubeconfig is a .conf file too, so the content decides.
        let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let first = lines.find(|line| !line.is_empty() && !line.starts_with(['#', ';']));
        let is_unit = matches!(first, Some("[Unit]" | "[Service]" | "[Install]"));
        let text = if is_unit { unit_object(name, &text).to_string() } else { text };
        Self {
            name: name.into(),
            path: None,
            relative: "stdin.yaml".into(),
            text,
            encoding: encoding_rs::UTF_8,
            is_unit,
        }
    }

    fn read(path: &Path, relative: PathBuf) -> io::Result<Self> {
        let is_stdin = path == "-";
        let (text, encoding) =
            read_text(read_bounded(if is_stdin { open_stdin()? } else { File::open(path)? })?)?;
        Ok(match is_stdin {
            true => Self { encoding, ..Self::of_text("<stdin>", text) },
            false => Self {
                encoding,
                path: Some(path.into()),
                relative,
                ..Self::of_text(&path.display().to_string(), text)
            },
        })
    }

    /// The file's content when its `text` has become these parts.
    pub fn content<'a>(&self, parts: Vec<Cow<'a, str>>) -> Vec<Cow<'a, str>> {
        if self.is_unit {
            vec![Json::from_valid(&parts.concat())["text"].str_or_empty().to_owned().into()]
        } else {
            parts
        }
    }
}

fn unit_object(path: &str, text: &str) -> Json {
    let mut unit =
        Json::object([("apiVersion", API_VERSION), ("kind", SYSTEMD_UNIT), ("path", path), ("text", text)]);
    unit.set("metadata", Json::object([("name", path.rsplit('/').next().unwrap_or(path))]));
    unit
}

fn open_stdin() -> io::Result<File> {
    if io::stdin().is_terminal() {
        return Err(io::Error::other("it is a terminal; name a file or folder, or pipe manifests in"));
    }
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// Reads `paths` in order, and reports each that cannot be. What a folder holds under `spared` is left out.
pub fn read_all(paths: &[PathBuf], spared: &[&PathBuf], report: &mut Report) -> Vec<Input> {
    let mut files = Vec::new();
    for root in paths {
        if !root.is_dir() || root == "-" {
            files.push(Ok((root.clone(), root.file_name().unwrap_or_default().into())));
            continue;
        }
        let real = root.canonicalize().unwrap_or_default();
        let inside = spared
            .iter()
            .filter_map(|path| Some(path.canonicalize().ok()?.strip_prefix(&real).ok()?.to_owned()));
        let inside: Vec<PathBuf> = inside.filter(|path| path.file_name().is_some()).collect();
        // Several folders keep their own names, so that their files cannot collide.
        let prefix = Path::new(real.file_name().filter(|_| paths.len() > 1).unwrap_or_default());
        let count = files.len();
        for file in Source::files_in(root, &[]) {
            match file.as_ref().map(|file| (file, file.strip_prefix(root).unwrap_or(file))) {
                Ok((_, relative)) if inside.iter().any(|spared| relative.starts_with(spared)) => {}
                Ok((file, relative)) => files.push(Ok((file.clone(), prefix.join(relative)))),
                Err(problem) => files.push(Err(problem.clone())),
            }
        }
        if files.len() == count {
            files.push(Err(Problem::new(
                root.display().to_string(),
                0,
                "it holds no .yaml, .yml or .json manifests",
            )));
        }
    }
    let read = |(path, relative): (PathBuf, PathBuf)| {
        let name = || if path == Path::new("-") { "<stdin>".into() } else { path.display().to_string() };
        Input::read(&path, relative).map_err(|error| Problem::new(name(), 0, error))
    };
    let inputs: Vec<_> = files.into_par_iter().map(|file| file.and_then(read)).collect();
    inputs
        .into_iter()
        .filter_map(|input| input.map_err(|problem| report.add(Severity::Error, problem)).ok())
        .collect()
}
