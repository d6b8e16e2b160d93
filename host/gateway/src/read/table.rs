//! The rows that kubectl prints. The API server makes their cells from the stored object.

use sartor::Json;
use sartor::manifest::diff::{self, Change};
use sartor::manifest::pointer;
use sartor::manifest::workload::group_of;

use super::MARKER;
use super::form::Shape;

/// Stands for a cell that may describe a part which the client sees differently.
const UNKNOWN: &str = "<rewritten>";

/// `row` for a client that sees its object as `seen`, and wants that in `shape` or not at all.
pub(super) fn row(row: &Json, seen: Json, columns: &Json, shape: Option<&Shape>) -> Json {
    let mut shown = row.clone();
    let changes = diff::changes(&row["object"], &seen);
    if changes.iter().any(|change| may_show(&row["object"], change)) {
        let text = seen.text();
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

/// Whether a cell could describe this part. A custom resource's may describe any.
fn may_show(object: &Json, change: &Change) -> bool {
    let tokens: Vec<_> = pointer::tokens(&change.path).collect();
    match (object["kind"].str_or_empty(), &tokens.iter().map(|token| &**token).collect::<Vec<_>>()[..]) {
        (_, ["metadata", "annotations", MARKER]) => false,
        _ if group_of(object["apiVersion"].str_or_empty()).contains('.') => true,
        ("Node", ["metadata", "labels", ..]) => true,
        (_, ["metadata", "labels" | "annotations", ..]) => false,
        ("Pod", ["spec", "containers" | "initContainers", _, field, ..]) => *field == "restartPolicy",
        ("Pod", ["spec", field, ..]) => {
            matches!(*field, "containers" | "initContainers" | "nodeName" | "readinessGates")
        }
        ("ConfigMap" | "Secret", ["data", _]) => change.old.is_none() || change.new.is_none(),
        _ => true,
    }
}
