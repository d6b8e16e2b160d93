//! What the commands that describe results share: formats, names of objects, and changes without secrets.

use anstyle::Style;
use clap::{Args, ValueEnum};
use sartor::engine::{Json, Subject, secrets};
use sartor::manifest::diff::{self, Change};
use sartor::manifest::pointer;

use crate::report::printable;

#[derive(Args, Clone, Copy)]
pub struct OutputArg {
    /// json prints one object a line
    #[arg(short = 'o', long = "output", value_name = "FORMAT", default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl OutputArg {
    pub fn is_json(self) -> bool {
        self.format == Format::Json
    }
}

/// An object and where it was read.
pub struct Found<'a> {
    pub file: &'a str,
    pub line: usize,
    pub subject: Subject,
}

impl Found<'_> {
    /// A line of JSON: the fields that name the object, then `rest`.
    pub fn json_line<const N: usize>(&self, rest: [(&str, Json); N]) -> String {
        let Subject { kind, namespace, name, .. } = &self.subject;
        let own = [
            ("file", self.file.into()),
            ("line", (self.line as i64).into()),
            ("kind", kind.into()),
            ("namespace", namespace.into()),
            ("name", name.into()),
        ];
        format!("{}\n", Json::object::<_, Json>(own.into_iter().chain(rest)))
    }

    pub fn heading(&self) -> String {
        printable(&format!("{}:{}: {}", self.file, self.line, self.subject))
    }
}

/// The differences between two versions of an object, with any secret values hidden.
pub fn changes(before: &Json, after: &Json) -> Vec<Change> {
    let (before, after) = secrets::masked(before, after);
    diff::changes(&before, &after)
}

pub fn change_json(change: &Change) -> Json {
    let sides = [("old", &change.old), ("new", &change.new)]
        .into_iter()
        .filter_map(|(key, side)| Some((key, side.clone()?)));
    Json::object([("path", Json::from(&change.path))].into_iter().chain(sides))
}

pub fn change_text(change: &Change) -> String {
    let side = |value: &Option<Json>| value.as_ref().map_or("(absent)".into(), Json::to_string);
    printable(&format!("{}: {} -> {}", pointer::dotted(&change.path), side(&change.old), side(&change.new)))
}

/// Whether stdout is a terminal that takes colour, going by NO_COLOR and its kin.
pub fn has_colour() -> bool {
    anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never
}

pub fn painted(text: &str, style: Style, colour: bool) -> String {
    if colour { format!("{style}{text}{style:#}") } else { text.into() }
}
