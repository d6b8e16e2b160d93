//! What a splice keeps, and how scalars are read and written.

use serde_json::json;

use crate::support::*;

const HEAD: &str = "apiVersion: a.test/v1\nkind: Sample\nmetadata: {name: s}\n";

#[track_caller]
fn check(operations: &str, before: &str, after: &str) {
    let run = render(&overrides(&format!("jsonpatch: [{operations}]")), "", &format!("{HEAD}{before}"));
    assert_eq!(run.passed(), format!("{HEAD}{after}"));
}

#[test]
fn only_the_edited_value_changes() {
    let text =
        "\n# top\nz:   'one'    # why\n\n\nmode: 0644\nblock: |\n  trailing \n  --- kept\na: [ 1,2 ]\n";
    check("{path: /z, value: two}, {path: /mode, value: 420}", text, &text.replace("'one'", "'two'"));
}

#[test]
fn new_entries_follow_the_files_layout() {
    let add = "{operator: add, path: /a/new, value: {list: [x]}}";
    check(
        add,
        "a:\n    b:\n    - 1 # one\n# next\nc: 1",
        "a:\n    b:\n    - 1 # one\n    new:\n        list:\n        - x\n# next\nc: 1",
    );
    check(add, "a: {b: 1}\n", "a: {b: 1, new: {list: [x]}}\n");
    check(add, "a: {} # none\n", "a: # none\n  new:\n    list:\n      - x\n");
    check("{operator: add, path: /a/-, value: x}", "a: [\"p\"]\n", "a: [\"p\", \"x\"]\n");
}

#[test]
fn replacing_a_list_keeps_the_comments_of_items_that_stay() {
    check(
        "{path: /a, value: [new, q, r]}",
        "a:\n- p # 1\n- q # 2\n- gone # 3\n- r # 4\n",
        "a:\n- new # 1\n- q # 2\n- r # 4\n",
    );
    check("{operator: remove, path: /a/0/x}", "a:\n- x: 1\n  z: 2\n", "a:\n- z: 2\n");
}

#[test]
fn an_edit_through_an_anchor_changes_only_its_own_path() {
    check("{path: /a, value: new}", "a: &n old\nb: *n\n", "a: &n new\nb: old\n");
    check("{path: /b, value: new}", "a: &n old\nb: *n\nc: *n\n", "a: &n old\nb: new\nc: *n\n");
    let merged = "a: &m\n  k: 1\n  l: null\nb:\n  <<: *m\n  own: 1 # mine\n";
    check("{path: /b/k, value: 2}", merged, &format!("{merged}  k: 2\n"));
    check(
        "{operator: remove, path: /b/k}",
        merged,
        "a: &m\n  k: 1\n  l: null\nb:\n  own: 1 # mine\n  l: null\n",
    );
}

#[test]
fn an_edited_block_keeps_its_header_and_final_newline() {
    check(
        r#"{path: /a, value: "x: new\nz\n"}"#,
        "a: | # why\n    x: old\n    z\n\nb: 1\n",
        "a: | # why\n    x: new\n    z\n\nb: 1\n",
    );
    check(r#"{path: /a, value: "one\ntwo"}"#, "a: x # why\nb: 1\n", "a: |- # why\n  one\n  two\nb: 1\n");
}

#[test]
fn items_of_a_list_are_edited_in_place() {
    let list =
        "apiVersion: v1\nkind: PodList\nitems:\n- spec: &s\n    containers: [{image: a}]\n- spec: *s\n";
    let expected = "apiVersion: v1\nkind: PodList\nitems:\n- spec: &s\n    containers: [{image: m.test/library/a}]\n- spec:\n    containers:\n    - image: m.test/library/a\n";
    assert_eq!(render(&mirror(), "", list).clean(), expected);
}

#[test]
fn only_real_markers_split_documents() {
    let stream = format!(
        "%YAML 1.1\n---\n{POD}...\n---   \n# empty\n--- # next\n{POD}---\n\u{feff}{POD}--- {{kind: Other, a: '---'}}\n"
    );
    assert_eq!(render(&mirror(), "", &stream).clean(), stream.replace("nginx", "m.test/library/nginx"));
}

#[test]
fn line_ends_and_a_byte_order_mark_stay() {
    let input = format!("\u{feff}{POD}---\n{POD}").replace('\n', "\r\n");
    let output = render(&overrides("labels: [{operator: set, value: {a: b}}]"), "", &input).clean();
    assert_eq!(output, input.replace("spec:", "  labels:\r\n    a: b\r\nspec:"));
}

#[test]
fn json_stays_json_and_flow_yaml_is_not_taken_for_it() {
    let pod =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"big": u64::MAX}});
    let mut labelled = pod.clone();
    labelled["metadata"]["z"] = json!({"on": ["1"]});
    let policy = overrides("jsonpatch: [{path: /metadata/z, value: {'on': ['1']}}]");
    assert_eq!(
        render(&policy, "", &format!("{pod:#}\n{pod}{pod}")).clean(),
        format!("{labelled:#}\n{labelled}{labelled}")
    );
    assert_eq!(
        render(&policy, "", "{kind: Pod, metadata: {name: a}}").clean(),
        r#"{kind: Pod, metadata: {name: a, z: {"on": ["1"]}}}"#
    );
}

#[test]
fn the_last_duplicate_key_wins_with_a_warning() {
    let input = POD.replace("image: nginx", "image: first\n      image: nginx");
    let run = render(&mirror(), "", &input).says(&["warning: <stdin>:9: duplicate key \"image\""]);
    assert_eq!(run.passed(), input.replace("nginx", "m.test/library/nginx"));
    render(&mirror(), "--strict", &input).fails(&["duplicate key"]);
}

const LOOKALIKES: [&str; 46] = [
    "y",
    "N",
    "yes",
    "oN",
    "OFF",
    "True",
    "null",
    "~",
    "0755",
    "089",
    "0o17",
    "0x1F",
    "0b11",
    "-0b11",
    "1_000",
    "+1",
    "1e3",
    "1.0",
    "1.10",
    ".5",
    "5.",
    "-.5e-3",
    "1e21",
    "1e400",
    "553640e6",
    "20230921.12345678",
    "9223372036854775807",
    "-9223372036854775808",
    "12:30",
    "2024-01-02",
    "2024-01-02T03:04:05Z",
    "1.2.3",
    "0x",
    "1e",
    "_1",
    "1_",
    "0.1_0",
    "=",
    "-0",
    "00",
    "+",
    ".",
    "1__2",
    "0X1f",
    "0_7",
    "99999999999999999999999",
];

#[test]
fn scalars_are_read_as_kubectl_reads_them() {
    let Some(kubectl) = tool("kubectl") else { return };
    let scalars: String = LOOKALIKES.iter().map(|text| format!("- {text}\n")).collect();
    let others = "tags: [!!str 1, !!int '2', !!float 3, !x 4, !!binary aGk=]\nkeys: {on: a, 0x10: b, 1.5: c}\n\
        base: &b {k: 1, l: 1}\nfirst: {<<: [*b, {l: 2, m: 2}], k: 3}\nlast: {k: 3, <<: *b}\nend: |\n  no newline";
    let input = format!("{HEAD}scalars:\n{scalars}{others}");
    assert_eq!(values(&render(&mirror(), "-o json", &input).passed()), kubectl_reads(&kubectl, &input));
}

#[test]
fn written_strings_stay_strings_for_kubectl() {
    let Some(kubectl) = tool("kubectl") else { return };
    let awkward = [
        "a: b",
        "x #y",
        "\n---\nkind: Secret",
        "*a",
        "<<",
        "- a",
        "\u{85}\u{2028}",
        "",
        " ",
        "a,b]",
        "?",
        ".inf",
        "a:",
    ];
    let map: serde_json::Value = LOOKALIKES.iter().chain(&awkward).map(|text| (*text, *text)).collect();
    let policy = json!({"apiVersion": "sartor.dev/v1alpha1", "kind": "Policy", "metadata": {"name": "p"},
        "spec": {"module": "overrides", "settings": {"jsonpatch": [{"path": "/block", "value": map}, {"path": "/flow/a", "value": map}]}}});
    let read =
        kubectl_reads(&kubectl, &render(&policy.to_string(), "", &format!("{HEAD}flow: {{a: 1}}\n")).clean());
    assert_eq!((read.len(), &read[0]["block"], &read[0]["flow"]["a"]), (1, &map, &map));
}
