//! Where `render` reads and writes.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

fn mirrored() -> String {
    POD.replace("nginx", "m.test/library/nginx")
}

#[test]
fn many_documents_keep_their_order() {
    let stream: String =
        (0..500).map(|n| format!("---\n{}", POD.replace("web", &format!("web-{n}")))).collect();
    assert_eq!(render(&mirror(), "", &stream).clean(), stream.replace("nginx", "m.test/library/nginx"));
}

#[test]
fn files_of_any_sort_join_into_one_stream() {
    let json = r#"{"kind":"Service"}{"kind":"Role"}"#;
    let files = [
        ("in/a.yaml", POD.trim_end()),
        ("in/b/c.json", json),
        ("in/d.yml", &format!("\u{feff}{POD}")),
        ("in/notes.txt", ":"),
        ("in/.x.yaml", ":"),
    ];
    let scratch = Scratch::with(&files);
    scratch.write("in/policy.yaml", mirror());
    let expected =
        format!("{0}---\n{{\"kind\":\"Service\"}}\n---\n{{\"kind\":\"Role\"}}\n---\n{0}", mirrored());
    assert_eq!(scratch.sartor("render -p in/policy.yaml in", "").clean(), expected);
    assert_eq!(values(&scratch.sartor("render -p in/policy.yaml -o json in", "").clean()).len(), 4);
    assert_eq!(
        scratch.sartor("render -p in/policy.yaml -o yaml in/b", "").passed(),
        "kind: Service\n---\nkind: Role\n"
    );
}

#[test]
fn editing_in_place_keeps_mode_link_and_encoding() {
    let utf16 =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let scratch = Scratch::with(&[("p.yaml", &mirror()), ("real/pod.yaml", POD)]);
    scratch.write("wide.yaml", utf16(POD));
    symlink("real/pod.yaml", scratch.path("link.yaml")).unwrap();
    fs::set_permissions(scratch.path("real/pod.yaml"), fs::Permissions::from_mode(0o640)).unwrap();
    assert_eq!(scratch.sartor("render -p p.yaml wide.yaml", "").clean(), mirrored());

    assert_eq!(scratch.sartor("render -p p.yaml -i link.yaml wide.yaml", "").clean(), "");
    assert_eq!(scratch.read("real/pod.yaml"), mirrored());
    assert!(scratch.path("link.yaml").is_symlink());
    assert_eq!(fs::metadata(scratch.path("real/pod.yaml")).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read(scratch.path("wide.yaml")).unwrap(), utf16(&mirrored()));
}

#[test]
fn a_failed_run_changes_no_file() {
    let scratch = Scratch::with(&[("p.yaml", &mirror()), ("in/a.yaml", POD), ("in/b.yaml", "a: [")]);
    scratch.sartor("render -p p.yaml -i in", "").fails(&["in/b.yaml:1"]);
    scratch.sartor("render -p p.yaml --out-dir out in", "").fails(&["in/b.yaml:1"]);
    scratch.write("in/b.yaml", POD);
    fs::set_permissions(scratch.path("in/b.yaml"), fs::Permissions::from_mode(0o444)).unwrap();
    scratch.sartor("render -p p.yaml -i in", "").fails(&["in/b.yaml", "read-only"]);
    assert_eq!(scratch.read("in/a.yaml"), POD);
    assert_eq!(fs::read_dir(scratch.path("in")).unwrap().count(), 2);
    assert!(!scratch.path("out").exists());
}

#[test]
fn a_kill_or_a_full_disk_leaves_each_file_whole() {
    let (old, names) = (format!("{POD}# {}\n", "x".repeat(20_000)), (0..150).map(|n| format!("{n}.yaml")));
    let new = old.replace("nginx", "m.test/library/nginx");
    for (options, folder) in [("-i", "in"), ("--out-dir out", "out")] {
        let scratch = Scratch::with(&[("p.yaml", &mirror())]);
        let paths = || names.clone().map(|name| format!("{folder}/{name}"));
        for path in paths().chain(names.clone().map(|name| format!("in/{name}"))) {
            scratch.write(&path, &old);
            fs::set_permissions(scratch.path(&path), fs::Permissions::from_mode(0o640)).unwrap();
        }
        let shell = |limit: &str| {
            let mut shell = scratch.command("sh");
            shell.args(["-c", &format!("{limit} exec \"$0\" render -p p.yaml {options} in"), SARTOR]);
            shell
        };
        let entries = || fs::read_dir(scratch.path(folder)).unwrap().map(|entry| entry.unwrap().file_name());
        // A limit on file size fails a write half-way, as a full disk does.
        Run::of(&mut shell("trap '' XFSZ; ulimit -f 16;"), "").fails(&["cannot write", "too large"]);
        assert!(entries().count() == 150 && paths().all(|path| scratch.read(&path) == old));

        let moments: [&dyn Fn() -> bool; 2] =
            [&|| entries().count() > 160, &|| scratch.read(&format!("{folder}/1.yaml")) == new];
        for has_come in moments {
            let mut child = shell("").spawn().unwrap();
            while !has_come() && child.try_wait().unwrap().is_none() {}
            child.kill().and_then(|()| child.wait()).unwrap();
            for path in paths() {
                assert!([&old, &new].contains(&&scratch.read(&path)), "{path}");
                assert_eq!(fs::metadata(scratch.path(&path)).unwrap().permissions().mode() & 0o777, 0o640);
            }
            assert_eq!(entries().filter(|name| !name.to_str().unwrap().starts_with('.')).count(), 150);
        }
        Run::of(&mut shell(""), "").passed();
        assert!(paths().all(|path| scratch.read(&path) == new));
    }
}

#[test]
fn output_follows_a_link_to_nothing_and_refuses_a_loop() {
    let scratch =
        Scratch::with(&[("p.yaml", &mirror()), ("a.yaml", POD), ("b.yaml", POD), ("out/.keep", "")]);
    symlink("../real/a.yaml", scratch.path("out/a.yaml")).unwrap();
    symlink("b.yaml", scratch.path("out/b.yaml")).unwrap();
    scratch.sartor("render -p p.yaml --out-dir out a.yaml", "").clean();
    assert!(scratch.path("out/a.yaml").is_symlink() && scratch.read("real/a.yaml") == mirrored());
    scratch.sartor("render -p p.yaml --out-dir out b.yaml", "").fails(&["out/b.yaml", "symbolic links"]);
}

#[test]
fn each_target_gets_a_tree_from_a_fresh_copy() {
    let north = policy(
        "north",
        "module: overrides, match: {targets: {clusters: [a]}}, settings: {mirrors: {docker.io: '${target.vars.to}'}}",
    );
    let policies = north + &target("a", "", "to: m.test") + &target("b", "", "");
    let scratch = Scratch::with(&[("p.yaml", &policies), ("in/sub/pod.yaml", POD)]);
    for _ in 0..2 {
        scratch.sartor("render -p p.yaml --all-targets --out-dir in/out in", "").clean();
    }
    assert_eq!(
        [scratch.read("in/out/a/sub/pod.yaml"), scratch.read("in/out/b/sub/pod.yaml")],
        [&mirrored(), POD]
    );
    assert!(!scratch.path("in/out/a/out").exists());
}

#[test]
fn output_never_escapes_its_folder_or_overwrites_other_files() {
    let scratch = Scratch::with(&[
        ("p.yaml", &(mirror() + &target("../up", "", ""))),
        ("a/x.yaml", POD),
        ("b/x.yaml", POD),
    ]);
    scratch.sartor("render -p p.yaml --all-targets --out-dir out a", "").fails(&["cannot name a folder"]);
    scratch
        .sartor("render -p p.yaml --out-dir out a/x.yaml b/x.yaml", "")
        .fails(&["both be written as x.yaml"]);
    scratch.sartor("render -p p.yaml --out-dir a a", "").fails(&["would overwrite a/x.yaml"]);
}

#[test]
fn it_runs_without_a_home_and_in_4_gib_of_address_space() {
    let scratch =
        Scratch::with(&[("p.yaml", &policy("p", "module: tolerations, settings: {notReadySeconds: 7}"))]);
    let mut shell = scratch.command("sh");
    shell
        .args(["-c", "ulimit -v 4194304 && exec \"$0\" render -p p.yaml", SARTOR])
        .env("HOME", "/dev/null")
        .env_remove("XDG_CACHE_HOME");
    assert!(Run::of(&mut shell, POD).clean().ends_with("tolerationSeconds: 7\n"));
}

#[test]
fn a_damaged_cache_is_rebuilt_and_a_shared_one_is_not_used() {
    let scratch =
        Scratch::with(&[("p.yaml", &policy("p", "module: tolerations, settings: {notReadySeconds: 7}"))]);
    let run = || {
        Run::of(
            scratch.command(SARTOR).args(["render", "-p", "p.yaml"]).env("XDG_CACHE_HOME", scratch.path("c")),
            POD,
        )
        .clean()
    };
    let expected = run();
    let folder = scratch.path("c/sartor/compiled");
    let cached = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    let good = fs::read(&cached).unwrap();
    let mut damaged = good.clone();
    damaged[8192..65536].fill(0xcc);
    fs::write(&cached, damaged).unwrap();
    assert_eq!(run(), expected);
    assert!(fs::read(&cached).unwrap() == good);

    fs::remove_file(&cached).unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
    assert_eq!(run(), expected);
    assert!(!cached.exists());
}
