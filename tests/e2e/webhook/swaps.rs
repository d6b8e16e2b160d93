//! Changing policies, modules and certificates while the server runs.

use std::fs;
use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::support::server::*;
use crate::support::*;

/// Publishes files as a kubelet does for a ConfigMap: in a new folder, behind one link that is swapped.
fn publish(scratch: &Scratch, version: usize, files: &[(&str, &[u8])]) {
    for (name, content) in files {
        scratch.write(&format!("p/..{version}/{name}"), content);
        let _ = symlink(format!("..data/{name}"), scratch.path(&format!("p/{name}")));
    }
    symlink(format!("..{version}"), scratch.path("p/..new")).unwrap();
    fs::rename(scratch.path("p/..new"), scratch.path("p/..data")).unwrap();
    let _ = fs::remove_dir_all(scratch.path(&format!("p/..{}", version.wrapping_sub(1))));
}

fn resident_kib(server: &Server) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse().ok())
        .unwrap()
}

#[test]
fn two_hundred_swaps_under_load_fail_nothing_mix_nothing_and_leak_nothing() {
    let set = |scratch: &Scratch, version: usize| {
        let label = |key| {
            policy(
                &format!("{key}-{version}"),
                &format!(
                    "module: overrides, match: {{kinds: [Pod]}}, settings: {{labels: [{{operator: set, value: {{{key}: v{version}}}}}]}}"
                ),
            )
        };
        let second = if version % 11 == 10 {
            "broken: [".into()
        } else {
            label("b") + &policy("own", "module: ./m.wasm, settings: {notReadySeconds: 1}")
        };
        // A custom section makes one of a few distinct components, which must each be loaded and freed.
        let module = [sartor::engine::BUNDLED[1].bytes, &[0, 3, 1, b'v', (version % 2) as u8]].concat();
        publish(
            scratch,
            version,
            &[("a.yaml", label("a").as_bytes()), ("b.yaml", second.as_bytes()), ("m.wasm", &module)],
        );
    };
    let scratch = Scratch::with(&[]);
    set(&scratch, 0);
    let (server, review, is_done) =
        (Server::start(scratch, "-p p"), creating(&object(POD)), AtomicBool::new(false));
    let load = || {
        let (mut client, mut seen) = (server.connect(), std::collections::BTreeSet::new());
        while !is_done.load(SeqCst) {
            let labels = patched(&review, &client.ask("/mutate", &review))["metadata"]["labels"].take();
            assert_eq!(labels["a"], labels["b"]);
            seen.insert(labels["a"].as_str().unwrap().to_owned());
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        seen
    };
    let swap_all = || {
        let mut early = 0;
        for version in 1..=220 {
            set(&server.scratch, version);
            eventually("the change is seen", || {
                let state = server.policies();
                if version % 11 == 10 {
                    state["errors"] != json!([])
                } else {
                    state["policies"][0]["name"] == format!("a-{version}") && state["errors"] == json!([])
                }
            });
            early = if version == 60 { resident_kib(&server) } else { early };
        }
        (early, resident_kib(&server))
    };
    let (seen, (early, late)) = std::thread::scope(|scope| {
        let clients = [scope.spawn(load), scope.spawn(load)];
        let memory = scope.spawn(swap_all).join();
        is_done.store(true, SeqCst);
        (clients.map(|client| client.join().unwrap()), memory.unwrap())
    });
    assert_eq!(server.policies()["generation"], 201);
    assert!(seen[0].len() > 150 && !seen[0].contains("v10"));
    assert!(late < early + 4096, "memory grew from {early} to {late} KiB");
    assert!(!server.admin("/metrics").1.contains("a-100"));
}

#[test]
fn a_new_target_or_module_is_taken_up_and_a_broken_one_is_not() {
    let uses = policy(
        "p",
        "module: ./m.wasm, match: {kinds: [Pod]}, settings: {mirrors: {docker.io: '${target.vars.to}'}}",
    );
    let scratch = Scratch::with(&[("p.yaml", &uses), ("t.yaml", &target("t", "", "to: a.test"))]);
    scratch.write("m.wasm", sartor::engine::BUNDLED[0].bytes);
    let server = Server::start(scratch, "-p p.yaml --target t.yaml");
    let answer = || server.connect().ask("/mutate", &creating(&object(POD)));
    let image = || patch_of(&answer())[0]["value"].clone();
    server.scratch.write("t.yaml", target("t", "", "to: b.test"));
    eventually("the target is new", || image() == "b.test/library/nginx");

    server.scratch.write("p.yaml", "");
    eventually("the empty file is reported", || server.policies()["errors"].to_string().contains("is empty"));
    assert_eq!(image(), "b.test/library/nginx");
    server.scratch.write("p.yaml", &uses);
    fs::remove_file(server.scratch.path("m.wasm")).unwrap();
    eventually("the loss is reported", || {
        server.policies()["errors"][0].as_str().is_some_and(|error| error.contains("cannot read"))
    });
    assert_eq!((image(), server.admin("/readyz").0), (Value::from("b.test/library/nginx"), 200));
    server.scratch.write("m.wasm", &*UNRULY);
    eventually("the module is new", || answer()["allowed"] == false);
    assert_eq!(server.policies()["policies"][0]["module"]["name"], "unruly");
}

#[test]
fn a_new_certificate_is_served_and_half_of_one_is_not() {
    let server = Server::with(&mirror());
    let copy = |from: &str, to: &str| fs::copy(server.scratch.path(from), server.scratch.path(to)).unwrap();
    let is_served = |name| server.connect_with(server.tls(name, None)).post("/mutate", "").is_some();
    copy("tls.crt", "old.crt");
    certificate(&server.scratch, "new");
    copy("new.crt", "tls.crt");
    eventually("the mismatch is reported", || server.log().contains("does not fit"));
    assert!(is_served("old") && !is_served("new"));
    copy("new.key", "tls.key");
    eventually("the new one is served", || is_served("new"));

    let metrics = server.admin("/metrics").1;
    let expiry: u64 = metrics
        .lines()
        .find_map(|line| line.strip_prefix("sartor_certificate_expiry_timestamp_seconds ")?.parse().ok())
        .unwrap();
    assert_eq!((expiry - std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()).div_ceil(86_400), 2);
}
