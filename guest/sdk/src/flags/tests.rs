use super::{Change, Syntax, edit_script};

fn set(script: &str, syntax: Syntax, value: &str) -> String {
    let pass = |script: &str| edit_script(script, "--v", syntax, |_| Change::Set(value.into())).unwrap();
    let once = pass(script);
    assert_eq!(pass(&once), once, "a second pass changed it");
    once
}

#[test]
fn a_value_stays_text_in_a_substitution_and_in_nested_quotes() {
    for (old, value, new) in [
        (r#"a "$(b --v=1)" c"#, "x;y", r#"a "$(b --v='x;y')" c"#),
        (r#"a "b --v='1'" c"#, "$x", r#"a "b --v='\$x'" c"#),
        (r#"a 'b --v="1"' c"#, "';", r#"a 'b --v="'\'';"' c"#),
    ] {
        assert_eq!(set(old, Syntax::Shell, value), new);
    }
}

#[test]
fn a_value_ends_where_the_shell_ends_it() {
    for (old, new) in [
        ("a `b --v=1` c", "a `b --v=4` c"),
        (r"a '--v=it'\''s' b", "a '--v=4' b"),
        (r"a 'b --v=1\' c", "a 'b --v=4' c"),
        (r#"a "--v" "1" b"#, r#"a "--v" "4" b"#),
        ("a --v # b", "a --v=4 # b"),
        ("a;# it's\nb --v=1; c", "a;# it's\nb --v=4; c"),
    ] {
        assert_eq!(set(old, Syntax::Shell, "4"), new);
    }
}

#[test]
fn a_value_that_looks_like_syntax_is_set_once() {
    for (old, value, new) in [
        ("a --v 1", "--v", "a --v=--v"),
        ("a --v 'b --v=1'", "true", "a --v=true 'b --v=true'"),
        ("a --v", "b --v", "a --v='b --v'"),
        ("a '--v=1'", "it's", r"a '--v=it'\''s'"),
        ("a '--v=1'", r#""b""#, r#"a '--v="b"'"#),
        (r#"a "b --v 1""#, "", r#"a "b --v=""#),
    ] {
        assert_eq!(set(old, Syntax::Shell, value), new);
    }
    assert_eq!(set("A=a --v=1 b", Syntax::Unit, "it's c"), r"A=a --v='it\'s c' b");
}

#[test]
fn deleting_takes_the_whole_flag_and_no_more() {
    for (old, new) in [(r"a\  --v=1;", r"a\ ;"), ("a --v=$(b; (c) ) d", "a d"), ("a '--v' 1 b", "a b")] {
        assert_eq!(edit_script(old, "--v", Syntax::Shell, |_| Change::Delete).unwrap(), new);
    }
    assert_eq!(edit_script(r"a\ --v=1", "--v", Syntax::Shell, |_| Change::Delete), None);
}
