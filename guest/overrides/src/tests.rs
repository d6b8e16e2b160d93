use sartor_sdk::testing::{context, evaluate, render, yaml};
use sartor_sdk::{Json, Stage, Stop};

use super::Overrides;

fn twice(settings: &str, object: &str) -> Result<Json, Stop> {
    let once = render::<Overrides>(settings, object)?;
    assert_eq!(render::<Overrides>(settings, &once.text())?, once, "a second pass changed it");
    Ok(once)
}

fn container(settings: &str, container: &str) -> Json {
    let pod = format!("{{apiVersion: v1, kind: Pod, spec: {{containers: [{container}]}}}}");
    twice(settings, &pod).unwrap()["spec"]["containers"][0].clone()
}

fn error(settings: &str, object: &str) -> String {
    match render::<Overrides>(settings, object) {
        Err(Stop::Error(message)) => message,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_new_registry_keeps_the_rest_of_the_reference() {
    let digest = format!("sha256:{}", "ab".repeat(32));
    let settings = "image: [{operations: [{imageComponent: Registry, value: new.test/hub}]}]";
    for (old, new) in [
        (format!("old.test:5000/a/b:1@{digest}"), format!("new.test/hub/a/b:1@{digest}")),
        ("ubuntu/nginx".into(), "new.test/hub/ubuntu/nginx".into()),
        ("host:5000".into(), "new.test/hub/host:5000".into()),
        ("[::1]:5000/app".into(), "new.test/hub/app".into()),
    ] {
        assert_eq!(container(settings, &format!("{{image: '{old}'}}"))["image"], &*new);
    }
}

#[test]
fn mirrors_take_the_longest_prefix_of_the_normalised_name() {
    let settings = "mirrors: {docker.io: m.test/hub, docker.io/bitnami: m.test/b, redis: m.test/r, quay.io: quay.io/copy, quay.io/own: quay.io/own}";
    for (old, new) in [
        ("nginx:1", "m.test/hub/library/nginx:1"),
        ("index.docker.io/a/b", "m.test/hub/a/b"),
        ("bitnami/x", "m.test/b/x"),
        ("bitnamilegacy/x", "m.test/hub/bitnamilegacy/x"),
        ("redis:7", "m.test/r:7"),
        ("quay.io/a", "quay.io/copy/a"),
        ("quay.io/own/a", "quay.io/own/a"),
        ("quay.io.evil.test/a", "quay.io.evil.test/a"),
    ] {
        assert_eq!(container(settings, &format!("{{image: '{old}'}}"))["image"], new);
    }
    assert!(error("mirrors: {a.test: b.test, b.test: c.test}", "{}").contains("mirrored in turn"));
}

#[test]
fn a_mirror_never_gives_what_is_no_reference() {
    let settings = "mirrors: {docker.io: m.test/hub, redis: 'r.test:5000', busybox: b.test}";
    for image in ["Host/app", "redis:7", "busybox:1", &"a".repeat(250)] {
        assert_eq!(container(settings, &format!("{{image: '{image}'}}"))["image"], image);
    }
}

#[test]
fn a_new_repository_is_set_once_and_holds_no_tag() {
    let settings =
        |value| format!("image: [{{operations: [{{imageComponent: Repository, value: '{value}'}}]}}]");
    assert_eq!(container(&settings("a.test/b"), "{image: 'app:1'}")["image"], "a.test/b:1");
    assert!(error(&settings("app:2"), "{}").contains("not an image reference"));
}

#[test]
fn flags_are_edited_where_they_stand() {
    let settings = "flags: [{set: {--v: '4', --secure: 'false'}, delete: [--profiling]}]";
    for (old, new) in [
        (
            "{command: [run, --v, '2', --profiling, --vmodule=x]}",
            "{command: [run, --v, '4', --vmodule=x, --secure=false]}",
        ),
        (
            "{command: [run, --v=1], args: [--secure, file]}",
            "{command: [run, --v=4], args: [--secure=false, file]}",
        ),
        ("{args: [--profiling, 'on']}", "{args: [--v=4, --secure=false]}"),
        (
            "{command: [sh, -c, 'run --v 1 --profiling --secure; x']}",
            "{command: [sh, -c, 'run --v 4 --secure=false; x']}",
        ),
    ] {
        assert_eq!(container(settings, old), yaml(new));
    }
    let script = "{apiVersion: v1, kind: Pod, spec: {containers: [{name: a, command: [sh, -c, run]}]}}";
    assert!(error(settings, script).contains("its shell script has no --v"));
}

#[test]
fn a_value_in_a_script_stays_one_word() {
    let result =
        container("flags: [{set: {--a: \"it's; $(x)\"}}]", "{command: [sh, -c, 'run --a=1 \"--a=2\"']}");
    assert_eq!(result["command"][2], r#"run --a='it'\''s; $(x)' "--a=it's; \$(x)""#);
}

#[test]
fn setting_a_variable_drops_its_other_source() {
    let result = container(
        "envs: [{operator: set, value: [{name: A, value: x}, {name: B, value: ''}]}]",
        "{env: [{name: A, valueFrom: {}}]}",
    );
    assert_eq!(result["env"], yaml("[{name: A, value: x}, {name: B, value: ''}]"));
}

#[test]
fn whole_lists_change_only_in_named_containers() {
    assert!(error("args: [{operator: delete}]", "{}").contains("needs containerNames"));
    assert_eq!(
        container("args: [{containerNames: ['w*'], operator: delete}]", "{name: web, args: [a]}"),
        yaml("{name: web}")
    );
}

#[test]
fn template_labels_go_on_matching_the_selector() {
    let deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {labels: null},
        spec: {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {}}}}";
    let result =
        twice("labels: [{operator: set, podTemplate: true, value: {app: b, a/b: c}}]", deployment).unwrap();
    assert_eq!(result["metadata"]["labels"], yaml("{app: b, a/b: c}"));
    assert_eq!(result["spec"]["template"]["metadata"]["labels"], yaml("{app: a, a/b: c}"));
    assert_eq!(result["spec"]["selector"], yaml("{matchLabels: {app: a}}"));
}

#[test]
fn a_patch_whose_result_is_there_does_nothing() {
    let settings = "jsonpatch: [{operator: test, path: /a, value: 1}, {path: /a, value: 2}, {operator: remove, path: /b},
        {operator: add, path: /c/d/-, value: {k: v}, createParents: true}]";
    assert_eq!(twice(settings, "{a: 1, b: 1}"), Ok(yaml("{a: 2, c: {d: [{k: v}]}}")));
    assert!(error(settings, "{a: 3}").contains("the test failed"));
}

#[test]
fn removal_by_index_is_for_files_alone() {
    let (settings, object) = ("jsonpatch: [{operator: remove, path: /a/0}]", yaml("{a: [1, 2]}"));
    assert_eq!(render::<Overrides>(settings, &object.text()), Ok(yaml("{a: [2]}")));
    let refused = evaluate::<Overrides>(settings, &object, &context(&object, Stage::Create, vec![]));
    assert!(matches!(refused, Err(Stop::Error(why)) if why.contains("only on files")));
}

#[test]
fn appended_words_count_as_there_only_together() {
    let settings =
        "jsonpatch: [{operator: add, path: /a/-, value: --x}, {operator: add, path: /a/-, value: '1'}]";
    assert_eq!(twice(settings, "{a: [--y, '1']}"), Ok(yaml("{a: [--y, '1', --x, '1']}")));
}

#[test]
fn a_flag_after_two_dashes_is_another_programs_unless_it_is_the_only_one() {
    let settings = "flags: [{set: {--v: '4'}}]";
    assert_eq!(
        container(settings, "{args: [--v=1, --, other, --v=1]}"),
        yaml("{args: [--v=4, --, other, --v=1]}")
    );
    assert_eq!(container(settings, "{args: [--, server, --v=1]}"), yaml("{args: [--, server, --v=4]}"));
}
