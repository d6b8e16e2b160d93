//! The rows that kubectl prints. The API server makes their cells from the stored object.

use sartor::Json;
use sartor::manifest::diff;

use super::form::Shape;

/// Stands for a cell that may describe a part which the client sees differently.
const UNKNOWN: &str = "<rewritten>";

/// `row` for a client that sees its object as `seen`, and wants that in `shape` or not at all.
pub(super) fn row(row: &Json, seen: Json, columns: &Json, shape: Option<&Shape>) -> Json {
    let mut shown = row.clone();
    if row["object"] != seen {
        let (changes, text) = (diff::changes(&row["object"], &seen), seen.text());
        // A cell is known if it is the text of a field that was replaced, and of nothing that is left.
        let replacement = |cell: &Json| {
            let change = changes.iter().find(|change| change.old.as_ref() == Some(cell))?;
            change.new.clone().filter(|_| cell.as_str().is_some() && !text.contains(&*cell.text()))
        };
        let cell = |(at, cell): (usize, &Json)| match columns[at]["name"].str_or_empty() {
            "Name" | "Age" | "Created At" => cell.clone(),
            _ => replacement(cell).unwrap_or(UNKNOWN.into()),
        };
        shown.set("cells", row["cells"].items().iter().enumerate().map(cell).collect::<Json>());
    }
    shown.set("object", shape.map_or(Json::NULL, |shape| shape.project(seen)));
    shown
}
