//! Refuses YAML whose shape depends on three characters that end a line for Kubernetes, but not in YAML 1.2.

use super::Note;
use super::tree::{Quoting, Shape, Tree, next_line};

const BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

/// Where they stand in `text`.
pub(super) fn find(text: &str) -> impl Iterator<Item = usize> {
    memchr::memchr2_iter(0xc2, 0xe2, text.as_bytes()).filter(|at| text[*at..].starts_with(BREAKS))
}

/// In a comment, say, one would hide from policies a line that the API server then reads.
pub(super) fn check(tree: &Tree) -> Result<(), Note> {
    let mut block = (usize::MAX, None);
    for at in find(tree.text) {
        let id = tree.nodes.partition_point(|node| node.start as usize <= at).saturating_sub(1);
        let (node, mut rest) = (&tree.nodes[id], tree.text[at..].chars());
        let found = u32::from(rest.next().unwrap_or_default());
        let stays_inside = match node.shape {
            _ if !node.span().contains(&at) => false,
            Shape::String(Quoting::Single | Quoting::Double) => true,
            Shape::String(Quoting::Block) => {
                if block.0 != id {
                    block = (id, first_content(tree.text, node.start as usize));
                }
                let (rest, spaces) = (rest.as_str().trim_start_matches(' '), rest.as_str().len());
                let is_blank = rest.is_empty() || rest.starts_with(['\n', '\r']);
                block
                    .1
                    .is_some_and(|(first, indent)| first < at && (is_blank || spaces - rest.len() >= indent))
            }
            _ => false,
        };
        if !stays_inside {
            let message =
                format!("Kubernetes takes the invisible character U+{found:04X} for a line break; remove it");
            return Err(Note { line: tree.line_at(at), message });
        }
    }
    Ok(())
}

/// The position and column of the first character in the block scalar whose header is at `start`.
fn first_content(text: &str, start: usize) -> Option<(usize, usize)> {
    let body = next_line(text, start);
    let first = body + text[body..].find(|c| !matches!(c, ' ' | '\n' | '\r'))?;
    Some((first, first - super::tree::line_start(text, first)))
}
