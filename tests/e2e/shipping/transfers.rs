//! Push, pull, versions, the lock file and the cache.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::registry::*;
use crate::support::*;

#[test]
fn oras_reads_what_sartor_pushes_and_the_other_way_round() {
    let Some((registry, oras)) = Registry::open().zip(tool("oras")) else { return };
    let (user, host) = (user(), &registry.host);
    let oras = |arguments: String| {
        Run::of(user.command(&oras).args(arguments.split(' ')).arg("--plain-http"), "").passed()
    };
    let digest = user.sartor(&format!("module push v1.wasm oci://{host}/a:1"), "").clean();
    assert_eq!(oras(format!("resolve {host}/a:1")), digest);
    let manifest = values(&oras(format!("manifest fetch {host}/a:1"))).remove(0);
    assert_eq!(
        [&manifest["config"]["mediaType"], &manifest["layers"][0]["mediaType"]],
        ["application/vnd.wasm.config.v0+json", "application/wasm"]
    );
    let config = values(&oras(format!("manifest fetch-config {host}/a:1"))).remove(0);
    assert_eq!(
        (&config["os"], &config["layerDigests"]),
        (&json!("wasip2"), &json!([sartor::engine::BUNDLED[1].digest]))
    );
    oras(format!("pull {host}/a:1"));
    assert!(fs::read(user.path("tolerations.wasm")).unwrap() == sartor::engine::BUNDLED[1].bytes);

    oras(format!("push {host}/b:2 v2.wasm:application/wasm"));
    user.sartor(&format!("module pull oci://{host}/b:2 -o got.wasm"), "").clean();
    assert!(fs::read(user.path("got.wasm")).unwrap() == fs::read(user.path("v2.wasm")).unwrap());
    oras(format!("push {host}/b:other v2.wasm"));
    user.sartor(&format!("module pull oci://{host}/b:other"), "").fails(&["and not application/wasm"]);
}

#[test]
fn tags_digests_and_ranges_resolve_and_a_lock_outlives_tag_and_registry() {
    let Some(registry) = Registry::open() else { return };
    let (user, repository) = (user(), registry.reference("team/m"));
    let push = |file: &str, tag: &str| {
        user.sartor(&format!("module push {file}.wasm {repository}:{tag}"), "").clean()
    };
    let render = |version: &str, options: &str| {
        user.write("p/p.yaml", user_policy(&format!("{repository}{version}")));
        user.sartor(&format!("render -p p {options}"), POD)
    };
    let first = push("v1", "1.9.0");
    for (file, tag) in [("v2", "v1.10.0"), ("v1", "2.0.0"), ("v1", "1.11.0-rc.1"), ("v1", "stable")] {
        push(file, tag);
    }
    let pinned = format!(":v1.10.0@{}", first.trim());
    assert_eq!(
        [":^1.2", ":~1.9", ":v1.10.0", &pinned, ":stable"]
            .map(|version| version_of(&render(version, "").clean())),
        [2, 1, 2, 1, 1]
    );
    render(":^3", "").fails(&["no tag is a version in ^3"]);
    render(":absent", "").fails(&["no tag absent"]);
    render(":2.0.0", "--offline").fails(&["--offline is set"]);

    render(":stable", "").clean();
    user.sartor("module lock -p p", "").clean();
    let old_lock = user.read("p/sartor.lock");
    push("v2", "stable");
    user.sartor("module lock -p p", "").clean();
    assert_eq!(version_of(&render(":stable", "").clean()), 1);
    user.sartor("module lock -p p --update", "").clean();
    drop(registry);
    assert_eq!(version_of(&render(":stable", "").clean()), 2);
    user.write("p/sartor.lock", old_lock);
    assert_eq!(version_of(&render(":stable", "--offline").clean()), 1);
    render(":1.9.0", "").fails(&["does not pin it"]);
}

#[test]
fn the_cache_is_checked_on_reading_and_shared_by_concurrent_runs() {
    let Some(registry) = Registry::open() else { return };
    let (user, reference) = (user(), registry.reference("m:1"));
    let digest = user.sartor(&format!("module push v1.wasm {reference}"), "").clean();
    user.write("p.yaml", user_policy(&format!("{reference}@{}", digest.trim())));
    let damage = || {
        fs::read_dir(user.path("cache/sartor/oci/blobs"))
            .unwrap()
            .for_each(|file| fs::write(file.unwrap().path(), "x").unwrap())
    };
    for _ in 0..2 {
        std::thread::scope(|scope| {
            (0..4).for_each(|_| drop(scope.spawn(|| user.sartor("render -p p.yaml", POD).clean())))
        });
        assert_eq!(version_of(&user.sartor("render -p p.yaml --offline", POD).clean()), 1);
        damage();
        user.sartor("render -p p.yaml --offline", POD).fails(&["not in the cache"]);
    }
}

#[test]
fn a_private_registry_takes_its_ca_and_dockers_credentials() {
    let Some(registry) = Registry::private() else { return };
    let (user, host) = (user(), &registry.host);
    let push = format!(
        "module push v1.wasm oci://{host}/m:1 --registry-ca {}",
        registry.files.path("tls.crt").display()
    );
    let login = |host: &str, password: &str| {
        let auth = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, format!("ann:{password}"));
        user.write(".docker/config.json", json!({"auths": {host: {"auth": auth}}}).to_string());
    };
    for (host, password) in [("other.test", PASSWORD), (host, "wrong-horse")] {
        login(host, password);
        assert!(!user.sartor(&push, "").fails(&["refused the login"]).stderr.contains("horse"));
    }
    login(host, PASSWORD);
    let digest = user.sartor(&push, "").clean();

    user.write(".docker/config.json", json!({"credHelpers": {host: "test"}}).to_string());
    user.write(
        "bin/docker-credential-test",
        format!("#!/bin/sh\nread -r host\necho '{}'\n", json!({"Username": "ann", "Secret": PASSWORD})),
    );
    fs::set_permissions(user.path("bin/docker-credential-test"), fs::Permissions::from_mode(0o755)).unwrap();
    let pull = |authority| {
        let mut command = user.command(SARTOR);
        Run::of(
            command
                .args(["module", "pull", &registry.reference("m:1")])
                .env("PATH", user.path("bin"))
                .env("SARTOR_REGISTRY_CA", authority),
            "",
        )
    };
    assert_eq!(pull(registry.files.path("tls.crt")).clean(), digest);
    crate::support::server::certificate(&user, "other");
    pull(user.path("other.crt")).fails(&["certificate"]);
}
