//! Unified diffs, a document at a time so that the cost stays linear.

use std::ops::Range;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use sartor::engine::{Json, secrets};
use sartor::manifest::text::to_yaml;
use similar::{Algorithm, ChangeTag, TextDiff};

use crate::files::pipeline::{Evaluated, Processed};
use crate::files::{input::Input, objects};
use crate::present::painted;
use crate::report::{Report, printable};

#[derive(Default)]
pub struct Hunks {
    /// The lines that each covers before and after, counted within the document, and its own lines.
    hunks: Vec<([Range<usize>; 2], Vec<String>)>,
    /// How many lines the document has gained on each side, against the input.
    growth: [isize; 2],
    title: String,
}

impl Hunks {
    pub fn of_document(evaluated: &Evaluated, baselines: usize) -> Self {
        let (document, source) = (evaluated.document, evaluated.piece.text);
        let sides = [(baselines > 0).then(|| evaluated.changed(0)).flatten(), evaluated.changed(baselines)];
        let values = sides.each_ref().map(|side| side.as_ref().unwrap_or(document.value()));
        let title = match &evaluated.objects[..] {
            [(only, _)] => evaluated.found(only).subject.to_string(),
            _ => String::new(),
        };
        let text = |value: &Json| match evaluated.input.is_unit {
            true => value["text"].str_or_empty().to_owned(),
            false => document.rewrite(value),
        };
        let texts = sides.each_ref().map(|side| side.as_ref().map(text));
        let lines = |text: &str| text.lines().count() as isize;
        let growth =
            texts.each_ref().map(|text| text.as_deref().map_or(0, |text| lines(text) - lines(source)));
        let hunks = if values[0] == values[1] {
            Self::default()
        } else if evaluated.objects.iter().any(|(object, _)| secrets::holds_any(&object.value)) {
            // The source may repeat a value in a comment, an anchor or an overridden key.
            let mut masked = values.map(Json::clone);
            for (object, outcomes) in &evaluated.objects {
                let before = if baselines > 0 { &outcomes[0].object } else { &object.value };
                let pair = secrets::masked(before, &outcomes[baselines].object);
                masked
                    .iter_mut()
                    .zip([pair.0, pair.1])
                    .for_each(|(side, value)| object.replace_in(side, value));
            }
            Self::of_texts(&to_yaml(&masked[0]), &to_yaml(&masked[1]), title)
        } else {
            let [before, after] = texts.map(|side| side.unwrap_or_else(|| text(document.value())));
            Self::of_texts(&before, &after, title)
        };
        Self { growth, ..hunks }
    }

    pub fn of_values(before: &Json, after: &Json) -> Self {
        let (before, after) = secrets::masked(before, after);
        Self::of_texts(&to_yaml(&before), &to_yaml(&after), String::new())
    }

    /// Of two whole streams. If either holds a secret, their objects are compared by value.
    pub fn of_streams(before: &str, after: &str) -> Self {
        let objects = |text: &str| objects::all(&[Input::of_text("", text.into())], &mut Report::default());
        let (old, new) = (objects(before), objects(after));
        if !old.iter().chain(&new).any(secrets::holds_any) {
            return Self::of_texts(before, after, String::new());
        }
        let at = |list: &[Json], at: usize| list.get(at).cloned().unwrap_or_default();
        let pairs =
            (0..old.len().max(new.len())).map(|index| secrets::masked(&at(&old, index), &at(&new, index)));
        let (old, new): (Vec<Json>, Vec<Json>) = pairs.unzip();
        Self::of_texts(&to_yaml(&old.into()), &to_yaml(&new.into()), String::new())
    }

    fn of_texts(before: &str, after: &str, title: String) -> Self {
        // Past the time, the diff is still right but no longer the shortest.
        let diff = TextDiff::configure()
            .algorithm(Algorithm::Patience)
            .timeout(Duration::from_secs(2))
            .diff_lines(before, after);
        let hunks = diff.grouped_ops(3).into_iter().map(|group| {
            let (first, last) = (&group[0], &group[group.len() - 1]);
            let lines = group.iter().flat_map(|operation| diff.iter_changes(operation)).map(|line| {
                let sign = match line.tag() {
                    ChangeTag::Equal => ' ',
                    ChangeTag::Delete => '-',
                    ChangeTag::Insert => '+',
                };
                let cells: Vec<String> =
                    line.value().trim_end_matches(['\n', '\r']).split('\t').map(printable).collect();
                format!("{sign}{}", cells.join("\t"))
            });
            (
                [
                    first.old_range().start..last.old_range().end,
                    first.new_range().start..last.new_range().end,
                ],
                lines.collect(),
            )
        });
        Self { hunks: hunks.collect(), growth: [0; 2], title }
    }

    /// The hunks with no line numbers.
    pub fn bodies(&self, colour: bool) -> String {
        self.hunks.iter().map(|(_, lines)| body(lines, colour)).collect::<Vec<_>>().join(" ...\n")
    }
}

fn body(lines: &[String], colour: bool) -> String {
    let style = |line: &str| match line.as_bytes()[0] {
        b'-' => AnsiColor::Red.on_default(),
        b'+' => AnsiColor::Green.on_default(),
        _ => Style::new(),
    };
    lines.iter().map(|line| painted(line, style(line), colour) + "\n").collect()
}

/// One file's diff, if it has any.
pub fn of_file(file: &Processed<Hunks>, colour: bool) -> Option<String> {
    let mut out = String::new();
    let mut shift = [0; 2];
    for (piece, document) in &file.pieces {
        for (ranges, lines) in &document.hunks {
            let [old, new] = [0, 1].map(|side| {
                format!(
                    "{},{}",
                    (piece.line + ranges[side].start).saturating_add_signed(shift[side]),
                    ranges[side].len()
                )
            });
            let header = printable(format!("@@ -{old} +{new} @@ {}", document.title).trim_end());
            out.extend([
                painted(&header, AnsiColor::Cyan.on_default(), colour),
                "\n".into(),
                body(lines, colour),
            ]);
        }
        shift = [0, 1].map(|side| shift[side] + document.growth[side]);
    }
    let header =
        |signs| painted(&format!("{signs} {}", printable(&file.input.name)), Style::new().bold(), colour);
    (!out.is_empty()).then(|| format!("{}\n{}\n{out}", header("---"), header("+++")))
}
