//! The Rust and C libraries called directly, and a module with no host of ours.

use std::sync::Arc;

use sartor::{Error, Sartor};
use serde_json::json;

use super::{built, library_folder};
use crate::support::server::*;
use crate::support::*;

fn builder() -> sartor::Builder {
    Sartor::builder().cache_dir(cache_home().join("sartor"))
}

#[test]
fn the_library_renders_each_example_as_the_command_line_does() {
    let mut compared = 0;
    for entry in
        repository().join("policies").read_dir().unwrap().flatten().filter(|entry| entry.path().is_dir())
    {
        for case in entry.path().join("tests").read_dir().unwrap().flatten().map(|case| case.path()) {
            let read = |name: &str| std::fs::read_to_string(case.join(name));
            let (Ok(input), Ok(expected)) = (read("input.yaml"), read("expected.yaml")) else { continue };
            let options = object(&read("case.yaml").unwrap_or_default());
            if read("context.yaml").or(read("old.yaml")).is_ok()
                || !options["client"].is_null()
                || !options["delete"].is_null()
            {
                continue;
            }
            let loaded =
                builder().path(entry.path()).namespace(options["namespace"].as_str().unwrap_or_default());
            let sartor =
                options["target"].as_str().into_iter().fold(loaded, sartor::Builder::target).load().unwrap();
            assert_eq!(sartor.render(input.as_bytes()).unwrap().text, expected, "{}", case.display());
            compared += 1;
        }
    }
    assert!(compared >= 8, "{compared}");
}

#[test]
fn each_call_sees_one_version_while_threads_render_and_swap() {
    let policies = |name: &str| overrides(&format!("mirrors: {{docker.io: {name}.test}}"));
    let (sartor, pods) =
        (builder().text(policies("a")).admission("own").load().unwrap(), format!("---\n{POD}").repeat(20));
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                for text in (0..30).map(|_| sartor.render(pods.as_bytes()).unwrap().text) {
                    assert!(
                        [0, 20].contains(&text.matches("a.test").count())
                            && text.matches(".test").count() == 20
                    );
                }
            });
        }
        (0..20).for_each(|turn| sartor.swap(&policies(["a", "b"][turn % 2])).unwrap());
    });
    assert!(matches!(sartor.swap("kind: Policy"), Err(Error::Load(_))));
    let review = creating(&object(POD));
    let answer = values(&sartor.review(review.to_string().as_bytes()).unwrap()).remove(0);
    assert_eq!(
        patched(&review, &answer["response"])["spec"]["containers"][0]["image"],
        "b.test/library/nginx"
    );
}

#[test]
fn lookups_come_from_the_input_and_then_from_the_host() {
    struct Pools;

    impl sartor::Lookup for Pools {
        fn find(&self, _: &sartor::Query) -> Result<Vec<sartor::Json>, String> {
            Ok(vec![sartor::Json::encode(&json!({"spec": {"labels": {"from": "host"}}}))])
        }
    }

    let pools = builder().text(policy("pools", "module: nodepool"));
    let node = "apiVersion: v1\nkind: Node\nmetadata: {name: a, labels: {apps.openyurt.io/nodepool: p}}\n";
    assert!(matches!(pools.clone().load().unwrap().render(node.as_bytes()), Err(Error::Failed(_))));
    let sartor = pools.lookup(Arc::new(Pools)).load().unwrap();
    assert!(sartor.render(node.as_bytes()).unwrap().text.contains("from: host"));
    let pool = "---\napiVersion: apps.openyurt.io/v1beta2\nkind: NodePool\nmetadata: {name: p}\nspec: {labels: {from: input}}\n";
    assert_eq!(
        sartor.render(format!("{node}{pool}").as_bytes()).unwrap().text.matches("from: input").count(),
        2
    );
}

fn c_test(libraries: &[&str]) -> Scratch {
    let scratch = Scratch::with(&[]);
    scratch.write("m.wasm", &*UNRULY);
    let mut compile = scratch.command("cc");
    compile.args([
        "-std=c11",
        "-g",
        "-Wall",
        "-Wextra",
        "-Wpedantic",
        "-Werror",
        "-pthread",
        "-o",
        "test",
        "-I",
    ]);
    compile.args(["host/capi/include", "tests/c/test.c"].map(|path| repository().join(path)));
    Run::of(compile.args(libraries), "").clean();
    scratch
}

#[test]
fn the_static_library_lives_with_forks_and_signal_handlers() {
    let Some(archive) = built("libsartor.a") else { return };
    let scratch = c_test(&[archive.to_str().unwrap(), "-lm", "-ldl", "-Wl,--strip-debug"]);
    assert_eq!(Run::of(scratch.command(scratch.path("test")).arg("host"), "").passed(), "passed\n");
}

#[test]
fn the_shared_library_has_no_leak_and_no_invalid_access() {
    let Some((valgrind, folder)) = tool("valgrind").zip(library_folder()) else { return };
    let scratch = c_test(&["-L", folder.to_str().unwrap(), "-lsartor"]);
    let mut command = scratch.command(valgrind);
    command.arg(format!("--suppressions={}", repository().join("tests/c/valgrind.supp").display()));
    command.args([
        "-q",
        "--error-exitcode=9",
        "--fair-sched=yes",
        "--leak-check=full",
        "--show-leak-kinds=definite,indirect",
        "--errors-for-leak-kinds=definite,indirect",
        "./test",
    ]);
    assert_eq!(Run::of(command.env("LD_LIBRARY_PATH", folder), "").passed(), "passed\n");
}

#[test]
fn an_exported_module_runs_in_pythons_wasmtime_with_the_same_result() {
    let Some(python) = required(repository().join("target/tools/python/bin/python")) else { return };
    let scratch = Scratch::with(&[(
        "p.yaml",
        &policy("times", "module: tolerations, settings: {notReadySeconds: 40}"),
    )]);
    scratch.sartor("module export tolerations -o m.wasm", "").passed();
    let mut pod = object(POD);
    let run = |settings: &str| {
        Run::of(
            scratch
                .command(&python)
                .arg(repository().join("examples/no-host/run.py"))
                .args(["m.wasm", settings]),
            &pod.to_string(),
        )
    };
    run(r#"{"notReadySeconds": "soon"}"#).says(&["/notReadySeconds"]);
    let patch: json_patch::Patch = serde_json::from_str(&run(r#"{"notReadySeconds": 40}"#).passed()).unwrap();
    json_patch::patch(&mut pod, &patch).unwrap();
    assert_eq!([pod], values(&scratch.sartor("render -p p.yaml -o json", POD).passed())[..]);
}
