//! Each fault gets one message that names it, exit 2 and no output.

use crate::support::*;

#[test]
fn every_broken_document_is_reported_in_one_run() {
    let run = render(
        &mirror(),
        "",
        &format!("a: b: c\n---\n{POD}---\nx:\n\t- y\n---\nimage: {{{{ .Values.x }}}}\n---\njust text\n"),
    );
    assert_eq!((run.code, &*run.stdout, run.stderr.lines().count()), (2, "", 4));
    run.says(&[
        "<stdin>:1: invalid YAML",
        "<stdin>:13:",
        "not tabs",
        "<stdin>:15:",
        "render it first",
        "<stdin>:17: this is a string",
    ]);
}

#[test]
fn a_mistyped_setting_gets_its_line_and_a_suggestion() {
    let policy = "apiVersion: sartor.dev/v1alpha1\nkind: Policy\nmetadata:\n  name: times\nspec:\n  module: tolerations\n  settings:\n    notReadySeconds: 40\n";
    let with = |from, to| render(&policy.replace(from, to), "", POD);
    with("notReadySeconds", "notReadySecond")
        .fails(&["p.yaml:8: Policy times: spec.settings.notReadySecond", "did you mean `notReadySeconds`?"]);
    with("40", "40s").fails(&["p.yaml:8", "invalid type: string \"40s\", expected an integer"]);
    with("settings", "setings").fails(&["p.yaml:7", "did you mean `settings`?"]);
    with("tolerations", "toleration").fails(&["p.yaml:6", "unknown module", "did you mean `tolerations`?"]);
    with("kind: Policy", "kind: Polcy").fails(&["p.yaml:2", "did you mean `Policy`?"]);
    with("  settings", "  match: {kinds: [pods]}\n  settings").fails(&["p.yaml:7", "\"pods\" is not a kind"]);
    with("  settings", "  match: {names: ['/(/']}\n  settings").fails(&["p.yaml:7", "is no regex"]);
    with("  settings", "  match: {stages: [read]}\n  settings").fails(&["needs match.clients"]);
    render(&format!("{policy}---\n{policy}"), "", POD).fails(&["p.yaml:13", "p.yaml:4 has the same name"]);
}

#[test]
fn an_object_that_a_policy_cannot_handle_is_named() {
    let input = format!("{POD}---\n{}", POD.replace("nginx", "<IMAGE>"));
    let run =
        render(&overrides("image: [{operations: [{imageComponent: Tag, value: v2}]}]"), "-n shop", &input);
    run.fails(&[
        "<stdin>:10: Pod shop/web: policy edit: container \"web\": \"<IMAGE>\" is not an image reference",
    ]);
}

#[test]
fn missing_and_undecodable_files_are_named() {
    let scratch = Scratch::with(&[("p.yaml", &mirror())]);
    scratch.write("latin.yaml", b"kind: Pod\n# caf\xe9\n");
    scratch.sartor("render -p p.yaml latin.yaml", "").fails(&["latin.yaml: line 2 is not valid UTF-8"]);
    scratch.sartor("render -p p.yaml absent.yaml", "").fails(&["absent.yaml: No such file"]);
    scratch.sartor("render -p absent.yaml", POD).fails(&["absent.yaml: No such file"]);
}

#[test]
fn a_name_cannot_forge_a_line_or_drive_the_terminal() {
    let pod = POD.replace("  name: web\nspec", "  name: \"a\\nerror: \\e[2J\"\nspec");
    render(&overrides("jsonpatch: [{path: /a/b}]"), "", &pod).fails(&["Pod a\\nerror: \\u{1b}[2J"]);
}

#[test]
fn slips_of_pasting_and_typing_are_named() {
    render(&mirror(), "", &format!("```yaml\n{POD}```\n")).fails(&["Markdown fence"]);
    render(&mirror(), "", &POD.replacen(": ", ":\u{a0}", 1)).fails(&["non-breaking space"]);
    for commented in
        ["// a\n{\"kind\":\"A\"}", "// a\n{\n\"kind\": \"A\"}", "{\"kind\": \"A\", /* a */\n \"spec\": {}}"]
    {
        render(&mirror(), "", commented).fails(&["JSON has no comments"]);
    }
    render(&mirror(), "-o yaml", "{\"kind\": \"A\",\n\"a\": -1e400}")
        .fails(&["<stdin>:2", "a number is too large"]);
    for (kind, message) in
        [("pod", "did you mean Pod?"), ("Pod.", "cannot be a kind"), ("Job", "in the group batch")]
    {
        render(&mirror(), "--strict", &format!("{POD}---\n{}", POD.replace("Pod", kind)))
            .fails(&["<stdin>:10", message]);
    }
}

#[test]
fn what_kubernetes_would_read_differently_is_named() {
    for hidden in [
        "# a?b: c\n",
        "a: b?c: d\n",
        "a: |\n  b?c: d\n",
        "a: |\n  ?    b\n  c: d\n",
        "---\n# a?kind: B\n",
        "--- # a?kind: B\n",
    ] {
        for (character, name) in [("\u{85}", "U+0085"), ("\u{2028}", "U+2028"), ("\u{2029}", "U+2029")] {
            render(&mirror(), "", &format!("{POD}{}", hidden.replace('?', character)))
                .fails(&[name, "line break"]);
        }
    }
    let harmless = "a: 'b\u{2028}c'\nd: |\n  e\u{2028}  f\u{2029}\n";
    assert!(render(&mirror(), "", &format!("{POD}{harmless}")).clean().ends_with(harmless));
    render(&mirror(), "--strict", &format!("{POD}items: [{{kind: Pod}}]\n")).fails(&["kubectl would apply"]);
}
