//! Past each limit comes one short message, in a process with little memory and processor time.

use std::io::Read;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use crate::support::server::*;
use crate::support::*;

fn capped(scratch: &Scratch, arguments: &str) -> Run {
    capped_command(scratch, &format!("render {arguments}"))
}

fn capped_command(scratch: &Scratch, arguments: &str) -> Run {
    let script = format!("ulimit -d 3145728 && ulimit -t 30 && exec \"$0\" {arguments}");
    let run = Run::of(scratch.command("sh").args(["-c", &script, SARTOR]), "");
    assert!(run.stderr.len() < 5000, "{}", run.stderr.len());
    run
}

fn with_input(input: &str) -> Run {
    capped(&Scratch::with(&[("p.yaml", &mirror()), ("in", input)]), "-p p.yaml in")
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| format!("kind: Deep\na: {}{}\n", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(with_input(&nested(99)).passed(), nested(99));
    with_input(&nested(100)).fails(&["nest deeper than the limit of 100"]);
    with_input(&format!("{}{}", "[".repeat(100_000), "]".repeat(100_000))).fails(&["nest deeper"]);
    with_input(&"- ".repeat(100_000)).fails(&["nest deeper"]);
}

#[test]
fn alias_expansion_is_limited() {
    let doubled = |shape: &str, times| {
        let line = |n| format!("a{n}: &a{n} {}\n", shape.replace('P', &format!("a{}", n - 1)));
        format!("kind: A\na0: &a0 {{x: 1}}\n{}", (1..times).map(line).collect::<String>())
    };
    for shape in ["[*P, *P]", "{<<: [*P, *P]}"] {
        with_input(&doubled(shape, 8)).passed();
        with_input(&doubled(shape, 16)).fails(&["the limit of 200 times its size"]);
        with_input(&format!("{}# {}", doubled(shape, 60), "x".repeat(1 << 20))).fails(&["16 MiB"]);
    }
    with_input("a: &a [*a]").fails(&["inside its own anchor"]);
}

#[test]
fn files_and_documents_are_limited() {
    let scratch = Scratch::with(&[("p.yaml", &mirror()), ("m.yaml", &policy("m", "module: ./huge"))]);
    std::fs::File::create(scratch.path("huge")).unwrap().set_len(50 << 30).unwrap();
    for arguments in ["-p p.yaml huge", "-p huge", "-p m.yaml", "-p p.yaml < huge"] {
        capped(&scratch, arguments).fails(&["over the limit of 1 GiB"]);
    }
    // A pipe's length is not known until that much has been read.
    let piped = "ulimit -d 6291456 && cat huge | \"$0\" render -p p.yaml";
    Run::of(scratch.command("sh").args(["-c", piped, SARTOR]), "").fails(&["over the limit of 1 GiB"]);
    with_input(&format!("kind: A\na: {}\n", "x".repeat(256 << 20))).fails(&["over the limit of 256 MiB"]);
}

#[test]
fn the_count_of_policies_and_targets_is_limited() {
    let with = |count: usize| {
        let targets: String = (1..count).map(|n| target(&format!("t{n}"), "", "")).collect();
        capped(&Scratch::with(&[("p.yaml", &(mirror() + &targets)), ("in", POD)]), "-p p.yaml in")
    };
    assert!(with(20_000).clean().contains("m.test"));
    with(200_000).fails(&["more than the limit of 20000"]);
}

#[test]
fn a_modules_memory_and_patch_are_limited() {
    for (does, message) in [("eat", "memory limit of 256 MiB"), ("flood", "patch over the limit of 8 MiB")] {
        let policy = policy("wild", &format!("module: m.wasm, settings: {{does: {does}}}"));
        let scratch = Scratch::with(&[("p.yaml", &policy), ("in", POD)]);
        scratch.write("m.wasm", &*UNRULY);
        capped(&scratch, "-p p.yaml in").fails(&[message]);
    }
}

#[test]
fn wide_objects_cost_no_more_than_their_size() {
    let many = |entry: &str| (0..100_000).map(|n| entry.replace('#', &n.to_string())).collect::<String>();
    let secret = format!("kind: Secret\nstringData:\n{}", many("  k#: value-#\n"));
    let pod =
        format!("{POD}  tolerations:\n{}  nodeSelector:\n{}", many("  - key: k#\n"), many("    k#: a\n"));
    let edit = overrides(
        "labels: [{operator: set, value: {a: b}}], jsonpatch: [{operator: add, path: /spec/nodeSelector/z, value: z, createParents: true}]",
    );
    let (new, old) = (format!("{secret}---\n{pod}"), pod.replace("k7: a", "k7: b"));
    let scratch = Scratch::with(&[("p.yaml", &edit), ("in", &new), ("old", &old)]);
    let run = capped_command(&scratch, "check -p p.yaml --old old in");
    assert_eq!((run.code, run.stdout.matches("metadata").count()), (1, 2), "{}", run.stderr);
}

#[test]
fn a_message_about_a_huge_name_is_short() {
    let pod = POD.replacen("web", &"é".repeat(1 << 20), 1);
    let scratch = Scratch::with(&[("p.yaml", &overrides("jsonpatch: [{path: /a/b}]")), ("in", &pod)]);
    capped(&scratch, "-p p.yaml in").fails(&["in:1: Pod é", "policy edit"]);
}

#[test]
fn a_connection_past_the_limit_is_closed_at_once() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
    let server = Server::with(&mirror());
    let review = creating(&object(POD));
    let (config, mut held) = (server.tls("tls", None), Vec::new());
    for at in 0..1024 {
        held.push(server.connect_with(config.clone()));
        assert_eq!(held[at].post("/", "").unwrap().0, 404);
    }
    let mut extra = TcpStream::connect(&server.address).unwrap();
    // A connection that had a place would be given 5 s for its handshake.
    extra.set_read_timeout(Some(Duration::from_secs(4))).unwrap();
    assert_eq!(extra.read(&mut [0]).unwrap(), 0);
    assert_eq!(held[1023].ask("/mutate", &review)["allowed"], true);
}

#[test]
fn waiting_does_not_count_against_a_calls_budget() {
    use sartor::engine::*;
    struct Late;

    impl Lookup for Late {
        fn find(&self, _: &Query) -> Result<Vec<Json>, String> {
            std::thread::sleep(Duration::from_millis(50));
            Ok(vec![Json::from_valid(r#"{"spec": {"labels": {"a": "b"}}}"#)])
        }
    }

    let runtime =
        Runtime::new(Options { cache_dir: Some(cache_home().join("sartor")), ..Options::default() }).unwrap();
    let policies = Policies::load(&runtime, &[Source::inline("", policy("p", "module: nodepool"))]).unwrap();
    let (set, lookup) = (policies.prepare(None, &Scope::files()).unwrap(), Arc::new(Late) as Arc<dyn Lookup>);
    let node =
        r#"{"apiVersion": "v1", "kind": "Node", "metadata": {"labels": {"apps.openyurt.io/nodepool": "p"}}}"#;
    let request =
        Request { lookup: Some(&lookup), time_budget: Some(Duration::from_millis(5)), ..Request::default() };
    assert!(
        set.evaluate(&Json::from_valid(node), &request).unwrap().object["metadata"]["labels"]["a"] == "b"
    );
}
