//! The table of objects by targets, and the diff behind each of its cells.

use anstyle::Style;

use super::Variant;
use crate::present::painted;
use crate::report::printable;

pub fn text(rows: &[(String, Vec<Variant>)], targets: &[&str], colour: bool) -> Vec<String> {
    if rows.is_empty() {
        return Vec::new();
    }
    // Targets with the same result for every object share a column.
    let mut columns: Vec<(Vec<Option<usize>>, Vec<usize>)> = Vec::new();
    for target in 0..targets.len() {
        let cell = |(_, variants): &(String, Vec<Variant>)| {
            variants.iter().position(|variant| variant.targets.contains(&target))
        };
        let cells: Vec<_> = rows.iter().map(cell).collect();
        match columns.iter_mut().find(|(other, _)| *other == cells) {
            Some((_, members)) => members.push(target),
            None => columns.push((cells, vec![target])),
        }
    }
    let names =
        |members: &[usize]| printable(&members.iter().map(|at| targets[*at]).collect::<Vec<_>>().join(", "));
    let title = |members: &[usize]| match members {
        [only] => names(&[*only]),
        _ => format!("{} +{}", names(&members[..1]), members.len() - 1),
    };
    let titles: Vec<String> = columns.iter().map(|(_, members)| title(members)).collect();
    let width = rows.iter().map(|(heading, _)| heading.chars().count()).max().unwrap_or_default();
    let line = |first: &str, cells: &mut dyn Iterator<Item = String>| {
        let padded = cells.zip(&titles).map(|(cell, title)| format!("  {cell:0$}", title.chars().count()));
        format!("{first:width$}{}", padded.collect::<String>()).trim_end().to_owned()
    };

    let bold = |text: &str| painted(text, Style::new().bold(), colour) + "\n";
    let mut out = vec![bold(&line("OBJECT", &mut titles.iter().cloned()))];
    for (at, (heading, _)) in rows.iter().enumerate() {
        out.push(
            line(heading, &mut columns.iter().map(|(cells, _)| cells[at].map_or("-".into(), letters))) + "\n",
        );
    }
    out.push("\nIn a row, equal letters are identical results; a dash is no change.\n".into());
    let shared = columns.iter().zip(&titles).filter(|((_, members), _)| members.len() > 1);
    out.extend(shared.map(|((_, members), title)| format!("{title}: {}\n", names(members))));
    for (heading, variants) in rows {
        for (at, variant) in variants.iter().enumerate() {
            let title = format!("\n{heading}, result {} for {}", letters(at), names(&variant.targets));
            out.extend([bold(&title), variant.shown.clone()]);
        }
    }
    out
}

/// A, B, ... Z, AA, AB and so on.
fn letters(index: usize) -> String {
    let last = char::from(b'A' + (index % 26) as u8);
    (index / 26).checked_sub(1).map_or(last.into(), |rest| format!("{}{last}", letters(rest)))
}
