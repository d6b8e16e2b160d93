//! The guide for module authors, and modules in other languages or for other contracts.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::json;

use super::registry::*;
use crate::support::server::*;
use crate::support::*;

/// Runs the guide's shell blocks, each in turn, against a server under load.
#[test]
fn the_guide_takes_a_new_module_to_version_2_and_back_with_no_failed_request() {
    let Some(registry) = Registry::open() else { return };
    let guide = std::fs::read_to_string(repository().join("docs/shipping-modules.md"))
        .unwrap()
        .replace("registry.example.com", &registry.host);
    let blocks: Vec<&str> =
        guide.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    let run = |user: &Scratch, block: &str, folder: &str| {
        let mut shell = user.command("bash");
        let path =
            format!("{}:{}", Path::new(SARTOR).parent().unwrap().display(), std::env::var("PATH").unwrap());
        // Cargo needs the real home, and shares the guests' dependencies.
        shell
            .env("PATH", path)
            .env("HOME", std::env::var("HOME").unwrap())
            .env("DOCKER_CONFIG", user.path("none"));
        shell.env("CARGO_TARGET_DIR", env!("SARTOR_GUEST_TARGET_DIR"));
        Run::of(shell.args(["-euc", block]).current_dir(user.path(folder)), "").passed()
    };
    let user = Scratch::with_own_downloads();
    assert!(run(&user, blocks[0], "").contains("1 passed, 0 failed"));
    run(&user, blocks[1], "pull-policy");

    let (server, is_done) = (Server::start(user, "-p pull-policy/live"), AtomicBool::new(false));
    let serves = |version: &str| {
        eventually(version, || server.policies()["policies"][0]["module"]["version"] == version)
    };
    let load = || {
        let (mut client, review, mut seen) = (server.connect(), creating(&object(POD)), Vec::new());
        for is_last in std::iter::repeat_with(|| is_done.load(SeqCst)) {
            seen.push(
                patched(&review, &client.ask("/mutate", &review))["spec"]["containers"][0]["imagePullPolicy"]
                    .take(),
            );
            seen.dedup();
            if is_last {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        seen
    };
    let steps = || {
        serves("1.0.0");
        let source = server.scratch.read("pull-policy/src/lib.rs");
        server.scratch.write(
            "pull-policy/src/lib.rs",
            source.replace(
                "\"imagePullPolicy\", pull_policy)",
                "\"imagePullPolicy\", format!(\"{pull_policy}!\"))",
            ),
        );
        run(&server.scratch, blocks[2], "pull-policy");
        serves("1.1.0");
        drop(registry);
        run(&server.scratch, blocks[3], "pull-policy");
        serves("1.0.0");
    };
    let seen = std::thread::scope(|scope| {
        let client = scope.spawn(load);
        let result = scope.spawn(steps).join();
        is_done.store(true, SeqCst);
        result.and(client.join()).unwrap()
    });
    assert_eq!(seen, ["Always", "Always!", "Always"]);
    server.scratch.sartor("module new pull-policy", "").fails(&["is not empty"]);
}

#[test]
fn a_python_module_runs_with_an_empty_wasi_within_the_default_limits() {
    let Some(componentize) = tool("../python/bin/componentize-py") else { return };
    let user = Scratch::with(&[(
        "p.yaml",
        &policy("p", "module: ./team.wasm, match: {kinds: [Pod]}, settings: {team: shop}"),
    )]);
    std::fs::copy(repository().join("examples/python/app.py"), user.path("app.py")).unwrap();
    let mut build = user.command(componentize);
    build.arg("--wit-path").arg(repository().join("wit")).args([
        "--world",
        "module",
        "componentize",
        "app",
        "-o",
        "team.wasm",
    ]);
    Run::of(&mut build, "").passed();

    let labelled = POD.replace("spec:", "  labels:\n    team: shop\nspec:");
    assert_eq!(user.sartor("render -p p.yaml", POD).clean(), labelled);
    assert_eq!(
        user.sartor("render -p p.yaml", &labelled.replace("shop", "bank"))
            .says(&["metadata.labels.team: 'bank' is another team"])
            .code,
        1
    );
    user.sartor("render -p p.yaml", "kind: Pod").fails(&["KeyError"]);
    assert!(user.sartor("module inspect team.wasm", "").clean().contains("- wasi:filesystem/types@0.2"));
    assert_eq!(Server::start(user, "-p p.yaml").admit(&creating(&object(POD))), object(&labelled));
}

#[test]
fn an_exported_module_says_what_it_is_and_another_contract_is_named() {
    let user = Scratch::with(&[]);
    user.sartor("module export placement -o m.wasm", "").clean();
    let shown = values(&user.sartor("module inspect -o json m.wasm", "").clean()).remove(0);
    assert_eq!(
        json!([shown["name"], shown["version"], shown["contract"], shown["digest"]]),
        json!(["placement", "0.1.0", "0.1.0", sartor::engine::BUNDLED[3].digest])
    );
    assert!(
        shown["imports"].to_string().contains("sartor:policy/lookup@0.1.0")
            && shown["settings"]["properties"]["nodePool"].is_object()
    );
    user.sartor("module export placment -o m.wasm", "").fails(&["did you mean `placement`?"]);

    let mut future = sartor::engine::BUNDLED[1].bytes.to_vec();
    for at in (0..future.len()).filter(|at| sartor::engine::BUNDLED[1].bytes[*at..].starts_with(b"@0.1.0")) {
        future[at + 3] = b'9';
    }
    user.write("m.wasm", future);
    user.sartor("module inspect m.wasm", "").fails(&["sartor:policy@0.9.0, and this sartor runs 0.1.0"]);
}
