//! Diagnostics, and the exit status that they add up to.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

use sartor::engine::LoadError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Success = 0,
    /// A denial or a difference.
    Objection = 1,
    Failed = 2,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Severity {
    /// Something that the user may well intend.
    Note,
    Warning,
    Denial,
    Error,
}

#[derive(Default)]
pub struct Report {
    /// Whether warnings count as errors.
    pub strict: bool,
    pub diagnostics: Vec<(Severity, String)>,
}

impl Report {
    pub fn add(&mut self, severity: Severity, message: impl Display) {
        let severity = if self.strict && severity == Severity::Warning { Severity::Error } else { severity };
        self.diagnostics.push((severity, message.to_string()));
    }

    pub fn fail(&mut self, error: anyhow::Error) -> Status {
        match error.downcast::<LoadError>() {
            Ok(LoadError(problems)) => problems.iter().for_each(|problem| self.add(Severity::Error, problem)),
            Err(error) => self.add(Severity::Error, format!("{error:#}")),
        }
        Status::Failed
    }

    pub fn status(&self) -> Status {
        let status = |(severity, _): &(Severity, String)| match severity {
            Severity::Note | Severity::Warning => Status::Success,
            Severity::Denial => Status::Objection,
            Severity::Error => Status::Failed,
        };
        self.diagnostics.iter().map(status).max().unwrap_or(Status::Success)
    }

    /// A line for each diagnostic, without repeats.
    pub fn text(&self) -> String {
        let mut seen = std::collections::HashSet::new();
        let lines =
            self.diagnostics.iter().filter(|(_, message)| seen.insert(message)).map(|(severity, message)| {
                let label = match severity {
                    Severity::Note => "note",
                    Severity::Warning => "warning",
                    Severity::Denial => "denied",
                    Severity::Error => "error",
                };
                format!("{label}: {}\n", printable(&shortened(message)))
            });
        lines.collect()
    }

    pub fn print(&self) {
        // With stderr gone there is nobody to tell.
        let _ = io::stderr().write_all(self.text().as_bytes());
    }
}

/// A message may quote a huge name or value. Its place is at its start, and its remedy at its end.
fn shortened(message: &str) -> Cow<'_, str> {
    const KEPT: usize = 2 << 10;
    if message.len() <= 2 * KEPT {
        return message.into();
    }
    let (start, end) = (message.floor_char_boundary(KEPT), message.ceil_char_boundary(message.len() - KEPT));
    format!("{} [...] {}", &message[..start], &message[end..]).into()
}

/// `text` with control characters escaped, so that a name cannot forge a line or drive the terminal.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    text.chars().for_each(|c| if c.is_control() { out.extend(c.escape_debug()) } else { out.push(c) });
    out
}

/// Writes results to stdout. A reader that has seen enough is no error.
pub fn print_results(parts: impl IntoIterator<Item = impl AsRef<str>>) -> anyhow::Result<()> {
    let mut out = io::BufWriter::with_capacity(64 << 10, io::stdout().lock());
    match parts
        .into_iter()
        .try_for_each(|part| out.write_all(part.as_ref().as_bytes()))
        .and_then(|()| out.flush())
    {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            anyhow::bail!("cannot write to stdout: {error}")
        }
        _ => Ok(()),
    }
}
