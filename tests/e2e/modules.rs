//! Modules from files, and modules that misbehave.

use crate::support::*;

pub fn unruly(rest: &str, arguments: &str, input: &str) -> Run {
    let scratch =
        Scratch::with(&[("policies/p.yaml", &policy("wild", &format!("module: ./m.wasm, {rest}")))]);
    scratch.write("policies/m.wasm", &*UNRULY);
    scratch.sartor(&format!("render -p policies {arguments}"), input)
}

const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {password: hunter22}\n";

#[test]
fn a_bundled_module_runs_the_same_from_a_file() {
    let scratch = Scratch::with(&[("p.yaml", &mirror().replace("overrides", "./copy.wasm"))]);
    scratch.write("copy.wasm", sartor::engine::BUNDLED[0].bytes);
    assert_eq!(scratch.sartor("render -p p.yaml", POD).clean(), render(&mirror(), "", POD).clean());
}

#[test]
fn a_file_that_is_no_policy_component_is_refused() {
    let scratch = Scratch::with(&[("p.yaml", &policy("p", "module: ./m.wasm"))]);
    scratch.sartor("render -p p.yaml", POD).fails(&["p.yaml:5", "cannot read ./m.wasm"]);
    let files: [(&[u8], &str); 4] = [
        (b"text", "not a WebAssembly component"),
        (b"\0asm\x01\0\0\0", "a core WebAssembly module"),
        (b"\0asm\x0d\0\x01\0", "does not fit the contract"),
        (&UNRULY[..UNRULY.len() / 2], "not a valid WebAssembly component"),
    ];
    for (bytes, message) in files {
        scratch.write("m.wasm", bytes);
        scratch.sartor("render -p p.yaml", POD).fails(&["Policy p", message]);
    }
}

#[test]
fn a_trap_is_its_policys_error() {
    for (does, message) in [
        ("panic", "cannot handle"),
        ("recurse", "crashed"),
        ("eat", "memory limit of 256 MiB"),
        ("flood", "patch over the limit of 8 MiB"),
        ("hide", "only a read allows"),
    ] {
        let run = unruly(&format!("settings: {{does: {does}}}"), "", POD);
        let run = run.fails(&["<stdin>:1: Pod web: policy wild: the module", "fix the module"]);
        assert!(
            run.stderr.contains(message) || run.stderr.contains("overflowed its stack"),
            "{}",
            run.stderr
        );
    }
    unruly("settings: {does: panic-early}", "", POD).fails(&["policies/p.yaml:5", "crashed"]);
    assert!(unruly("settings: {does: chatter}", "", POD).fails(&["\\u{1b}"]).stderr.len() < 8 << 10);
}

#[test]
fn a_loop_is_reported_once_however_many_objects_follow() {
    unruly("settings: {does: loop}", "", &format!("---\n{POD}").repeat(500))
        .fails(&["policy wild", "time limit of 2s"]);
}

#[test]
fn a_bad_patch_is_refused() {
    let deep = format!(r#"[{{"op":"add","path":"/a","value":{}{}}}]"#, "[".repeat(101), "]".repeat(101));
    let doubling =
        format!("[{}]", [r#"{"op":"copy","from":"/spec","path":"/spec/containers/-"}"#; 60].join(","));
    for (patch, message) in [
        ("nonsense", "it is not a JSON Patch"),
        (r#"[{"op":"remove","path":"/absent"}]"#, "/absent: nothing is there"),
        (r#"[{"op":"add","path":"spec","value":1}]"#, "not a JSON Pointer"),
        (r#"[{"op":"replace","path":"","value":1}]"#, "turns the object into a number"),
        (
            r#"[{"op":"add","path":"/metadata","value":{"name":"web","name":"other"}}]"#,
            "changes /metadata/name",
        ),
        (&deep, "nest deeper"),
        (&doubling, "copies too much"),
    ] {
        unruly(&format!("settings: {{does: patch, with: '{patch}'}}"), "", POD)
            .fails(&["policy wild", message]);
    }
}

#[test]
fn only_a_file_may_move_to_another_api_version() {
    let patch = r#"[{"op":"replace","path":"/apiVersion","value":"v2"}]"#;
    let spec =
        format!("module: ./m.wasm, match: {{kinds: [Pod]}}, settings: {{does: patch, with: '{patch}'}}");
    let scratch =
        Scratch::with(&[("p.yaml", &policy("wild", &spec)), ("old.yaml", &POD.replace("nginx", "old"))]);
    scratch.write("m.wasm", &*UNRULY);
    assert_eq!(scratch.sartor("render -p p.yaml", POD).clean(), POD.replace("v1", "v2"));
    scratch.sartor("check -p p.yaml --old old.yaml", POD).fails(&["policy wild", "changes /apiVersion"]);
}

#[test]
fn nothing_survives_from_one_object_to_the_next() {
    let output = unruly("settings: {does: count}", "-o json", &format!("---\n{POD}").repeat(50)).clean();
    assert_eq!(values(&output).iter().filter(|object| object["seen"] == 0).count(), 50);
}

#[test]
fn secrets_go_only_to_modules_that_name_them_and_never_into_messages() {
    assert_eq!(
        unruly("settings: {does: count}", "", SECRET).says(&["only if match.kinds names them"]).passed(),
        SECRET
    );
    for settings in ["{does: panic}", "{does: deny, with: 'saw hunter22'}", "{does: hunter22}"] {
        let run = unruly(&format!("match: {{kinds: [Secret]}}, settings: {settings}"), "", SECRET)
            .says(&["policy wild"]);
        assert!(run.code != 0 && !run.stderr.contains("hunter22"), "{}", run.stderr);
    }
}

#[test]
fn a_lookup_needs_a_declaration_a_grant_and_a_source() {
    let looks = "settings: {does: look, with: Node, declares: [Node]}";
    unruly("settings: {does: look, with: Node}", "", POD).fails(&["does not declare"]);
    unruly(looks, "", POD).fails(&["list it in spec.lookups"]);
    let granted = format!("lookups: [Node], match: {{kinds: [Pod]}}, {looks}");
    unruly(&granted, "", POD).fails(&["pass them with --context"]);
    assert!(
        unruly(&granted, "", &format!("{{kind: NodeList, items: []}}\n---\n{POD}"))
            .clean()
            .ends_with("seen: \"0\"\n")
    );
    assert!(unruly(&granted, "", &format!("{{kind: Node}}\n---\n{POD}")).clean().ends_with("seen: \"1\"\n"));
}

#[test]
fn a_denial_exits_1_and_prints_no_manifests() {
    let run = unruly("settings: {does: deny, with: not here}", "", POD);
    assert_eq!(
        (run.code, &*run.stdout, &*run.stderr),
        (1, "", "denied: <stdin>:1: Pod web: policy wild: spec: not here\n")
    );
}
