//! Setting a flag twice equals once, and its value stays text. The input is a value, then words or a script.

#![no_main]

use sartor_fuzz::fields;
use sartor_fuzz::shell::{Token, tokens};
use sartor_manifest::Json;
use sartor_sdk::flags::{self, Change, Syntax, edit_script};

const FLAG: &str = "--v";

/// A value that needs no quotes.
const HARMLESS: &str = "Z";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some([value, words @ ..]) = fields(input).as_deref() {
        check_words(words, value);
        words.last().inspect(|script| check_script(script, value));
    }
});

fn check_words(words: &[&str], value: &str) {
    let (command, args) = words.split_at(words.len() / 2);
    let old =
        Json::object([("command", command), ("args", args)].map(|(key, words)| (key, Json::encode(&words))));
    let edited = |container: &Json, change: Change| {
        let (mut container, mut seen) = (container.clone(), Vec::new());
        flags::edit(&mut container, FLAG, |old| {
            seen.push(old.map(String::from));
            change.clone()
        });
        (container, seen)
    };
    let (kept, uses) = edited(&old, Change::Keep);
    assert_eq!(kept, old);
    let (deleted, _) = edited(&old, Change::Delete);
    let (mut once, _) = edited(&old, Change::Set(value.into()));
    if words.iter().chain([&value]).any(|word| word.ends_with("sh")) {
        return;
    }
    assert!(words.contains(&"--") || edited(&deleted, Change::Keep).1.is_empty());
    if uses.is_empty() {
        flags::append(&mut once, FLAG, value).unwrap();
    }
    let (twice, seen) = edited(&once, Change::Set(value.into()));
    assert_eq!(twice, once);
    assert_eq!(seen, vec![Some(value.to_owned()); uses.len().max(1)]);
}

fn check_script(script: &str, value: &str) {
    let edited = |script: &str, syntax, change: Change| {
        edit_script(script, FLAG, syntax, |_| change.clone()).unwrap_or(script.into())
    };
    let set = |script: &str, syntax, value: &str| edited(script, syntax, Change::Set(value.into()));
    for syntax in [Syntax::Shell, Syntax::Unit] {
        assert_eq!(edited(script, syntax, Change::Keep), script);
        edited(script, syntax, Change::Delete);
    }
    assert!(set(script, Syntax::Unit, value).matches('\n').count() <= script.matches('\n').count());

    let once = set(script, Syntax::Shell, value);
    if tokens(script).is_none() || script.contains(HARMLESS) {
        return;
    }
    let deleted = edited(script, Syntax::Shell, Change::Delete);
    // What stood on both sides of a flag may meet as `<<`.
    assert!(tokens(&deleted).is_some() || script.contains('<'), "{script:?} became {deleted:?}");
    let model = set(script, Syntax::Shell, HARMLESS);
    let model = tokens(&model).unwrap_or_else(|| panic!("{script:?} became {model:?}"));
    // Quotes may hold several arguments, as in `ARGS="--v=1 file"`, and then nothing marks a value's end.
    let has_quoted =
        |chars: &str| model.iter().any(|token| matches!(token, Token::Text(c) if chars.contains(*c)));
    let may_split = value.contains(" -")
        || (value.contains(char::is_whitespace)
            && ["=--v", "\n--v"].iter().any(|start| script.contains(start)));
    if !(has_quoted(" \t\n") || (may_split && script.contains(['"', '\'']))) {
        assert_eq!(set(&once, Syntax::Shell, value), once, "{value:?} in {script:?}");
    }

    // A value that is there already may be meant to expand.
    let mut is_there = false;
    edit_script(script, FLAG, Syntax::Shell, |old| {
        is_there |= old == Some(value);
        Change::Keep
    });
    // Some values take the form `--v=VALUE`, where others keep `--v VALUE`.
    let changes_form = value.is_empty() || value.starts_with(['-', '#']) || value.parse::<bool>().is_ok();
    if is_there || changes_form || value.contains(|c: char| c.is_whitespace() && !" \t\n".contains(c)) {
        return;
    }
    let filled = |token: &Token| match token {
        Token::Text('Z') => value.chars().map(Token::Text).collect(),
        other => vec![*other],
    };
    // Quotes within quotes are for a second reader, and so are the escapes that the value gets there.
    let is_nested = has_quoted("\"'");
    let counts = |token: &Token| !is_nested || matches!(token, Token::Syntax(_));
    let actual = tokens(&once).unwrap_or_else(|| panic!("{script:?} became {once:?}"));
    let expected = model.iter().flat_map(filled).filter(counts);
    assert!(actual.into_iter().filter(counts).eq(expected), "{value:?} in {script:?} gave {once:?}");
}
