//! Edits a command-line flag where it stands: in a container's `command` or `args`, or in a script.

mod script;
#[cfg(test)]
mod tests;
mod words;

use crate::Json;
pub use script::{Syntax, edit_script};

/// What becomes of one use of a flag.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// It stays.
    Keep,
    /// It gets this value.
    Set(String),
    /// It goes, with its value.
    Delete,
}

/// Asks `decide` about each use of `flag`, as `--a=b`, `--a b` or `--a`, and says whether there was any.
pub fn edit(container: &mut Json, flag: &str, mut decide: impl FnMut(Option<&str>) -> Change) -> bool {
    let script = script_position(container);
    let split = container["command"].items().len();
    // A flag can end `command` and have its value start `args`.
    let mut words: Vec<Option<Json>> = all_words(container).cloned().map(Some).collect();
    let mut found = false;
    for at in 0..words.len() {
        let Some(word) = words[at].clone() else { continue };
        let word = word.str_or_empty();
        // What follows is for another program, unless this one has no such flag, as in `tini -- server`.
        if word == "--" && found {
            break;
        } else if script == Some(at) {
            if let Some(edited) = edit_script(word, flag, Syntax::Shell, &mut decide) {
                (words[at], found) = (Some(edited.into()), true);
            }
            continue;
        }
        let Some(rest) = word.strip_prefix(flag).filter(|rest| rest.is_empty() || rest.starts_with('='))
        else {
            continue;
        };
        found = true;
        let next = words.get(at + 1).cloned().flatten().filter(|_| rest.is_empty());
        let separate = next.map(|next| next.as_str().map_or_else(|| next.to_string(), Into::into));
        let separate = separate.filter(|next| can_be_value(next));
        match decide(rest.strip_prefix('=').or(separate.as_deref())) {
            Change::Keep => {}
            Change::Set(value) if separate.as_ref().is_some_and(|old| takes_place_of(&value, old)) => {
                words[at + 1] = Some(value.into());
            }
            Change::Set(value) => {
                words[at] = Some(format!("{flag}={value}").into());
                if separate.is_some() && !is_boolean(&value) {
                    words[at + 1] = None;
                }
            }
            Change::Delete => words[at..=at + usize::from(separate.is_some())].fill(None),
        }
    }
    if found {
        let args = words.split_off(split);
        container.set_list("command", words.into_iter().flatten().collect());
        container.set_list("args", args.into_iter().flatten().collect());
    }
    found
}

/// Adds a flag to `args`, or to `command` if only that exists. Fails where it would not reach the program.
pub fn append(container: &mut Json, flag: &str, value: &str) -> Result<(), String> {
    let passes_arguments =
        |script: &Json| ["$@", "${@}", "$*"].iter().any(|all| script.str_or_empty().contains(all));
    if script_position(container)
        .and_then(|at| all_words(container).nth(at))
        .is_some_and(|it| !passes_arguments(it))
    {
        return Err(format!(
            "its shell script has no {flag}; add the flag to the script, or leave the container out"
        ));
    }
    let list = if container["args"].has_children() || !container["command"].has_children() {
        "args"
    } else {
        "command"
    };
    container.child(list).items_mut().push(format!("{flag}={value}").into());
    Ok(())
}

/// Refuses text that is not the name of a flag.
pub fn check_name(flag: &str) -> Result<(), String> {
    let name = flag.trim_start_matches('-');
    let is_valid = flag.starts_with('-') && !name.is_empty();
    if is_valid && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/".contains(c)) {
        Ok(())
    } else {
        Err(format!("{flag:?} is not the name of a flag; write it with its dashes and no value, as in --v"))
    }
}

fn all_words(container: &Json) -> impl Iterator<Item = &Json> {
    container["command"].items().iter().chain(container["args"].items())
}

/// The position of the script in `sh -c SCRIPT` and its like.
fn script_position(container: &Json) -> Option<usize> {
    let is_shell =
        |word: &str| matches!(word.rsplit('/').next(), Some("sh" | "bash" | "ash" | "dash" | "zsh"));
    let mut words = all_words(container).map(Json::str_or_empty).enumerate();
    words.find(|(_, word)| is_shell(word))?;
    let mut options = words.take_while(|(_, word)| word.starts_with('-') || *word == "pipefail");
    let (option, _) = options.find(|(_, word)| !word.starts_with("--") && word.contains('c'))?;
    Some(options.last().map_or(option, |(last, _)| last) + 1)
}

/// Whether the word after a flag is its value, and not the next flag.
fn can_be_value(word: &str) -> bool {
    word.strip_prefix('-').is_none_or(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

fn is_boolean(value: &str) -> bool {
    matches!(value, "true" | "false")
}

/// Whether `new` can stand where the word `old` follows its flag. After a switch, that word is an operand.
fn takes_place_of(new: &str, old: &str) -> bool {
    can_be_value(new) && (!is_boolean(new) || is_boolean(old))
}
