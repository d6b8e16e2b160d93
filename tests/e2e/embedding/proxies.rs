//! One course of requests, through each example proxy.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{built, example, library_folder, listening};
use crate::support::curl::Curl;
use crate::support::scripted::Scripted;
use crate::support::server::*;
use crate::support::*;

const STREAM: &str = "\u{feff}# a shop\r\napiVersion: apps/v1\r\nkind: Deployment\r\nmetadata: {name: web}\r\nspec:\r\n  template:\r\n    spec:\r\n      containers:\r\n      - image: 'nginx'  # é\r\n---\r\n{\"apiVersion\": \"v1\", \"kind\": \"PodList\", \"items\": [{\"spec\": {\"containers\": [{\"image\": \"a\"}]}}]}\r\n";

fn policies(mirror: &str) -> String {
    let unruly = |does: &str| {
        policy(
            does,
            &format!("module: ../m.wasm, match: {{names: {does}}}, settings: {{does: {does}, with: never}}"),
        )
    };
    overrides(&format!("mirrors: {{docker.io: {mirror}}}"))
        + &["deny", "panic", "loop", "recurse"].map(unruly).concat()
}

pub struct Course {
    pub scratch: Scratch,
    pub address: SocketAddr,
    pub upstream: Scripted,
}

impl Course {
    /// Its upstream answers with the body that it got, or with a manifest.
    pub fn new() -> Self {
        let scratch = Scratch::with(&[("policies/p.yaml", &policies("m.test"))]);
        scratch.write("m.wasm", &*UNRULY);
        let upstream = Scripted::start(None, |call| {
            let body = call.body();
            call.answer(
                "etag: x",
                if call.is("GET /file") {
                    STREAM.as_bytes()
                } else if call.is("GET /text") {
                    &b"hello"[..]
                } else {
                    &body[..]
                },
            );
        });
        Self { scratch, address: free_address(), upstream }
    }

    pub fn rendered(&self) -> String {
        self.scratch.sartor("render -p policies", STREAM).passed()
    }

    pub fn run(&self) {
        let client = Curl::new(&format!("http://{}", self.address));
        let post =
            |client: &Curl, path: &str, body: &str| client.send("POST", path, "application/yaml", body);
        let first = self.rendered();
        assert!(first.contains("'m.test/library/nginx'") && first.contains("m.test/library/a"));
        assert_eq!(post(&client, "/", STREAM).body, first);
        assert_eq!(post(&client.header("transfer-encoding: chunked"), "/", STREAM).body, first);
        let large = format!("{STREAM}# {}\n", "x".repeat(2 << 20));
        assert!(post(&client, "/", &large).body == large.replace(STREAM, &first));
        assert_eq!(client.get("/empty").code, 200);

        let named = |name: &str| POD.replacen("web", name, 1);
        post(&client, "/bad", &named("deny")).refuses(403, &["policy deny", "never"]);
        post(&client, "/bad", &named("panic")).refuses(500, &["policy panic", "crashed"]);
        post(&client, "/bad", &named("recurse")).refuses(500, &["policy recurse"]);
        post(&client, "/bad", &named("loop")).refuses(500, &["time limit"]);
        for body in [
            "hello",
            "a: [",
            "spec: {containers: [{image: a}]}",
            "# nothing",
            "{kind: A, items: [{kind: Pod}]}",
            &format!("{POD}spec: {{}}\n"),
        ] {
            post(&client, "/bad", body).refuses(400, &["cannot be used"]);
        }
        self.scratch.write("latin1", [POD.as_bytes(), b"# \xe9\n"].concat());
        client
            .with(&["--data-binary", &format!("@{}", self.scratch.path("latin1").display())])
            .get("/bad")
            .refuses(400, &["UTF-8"]);
        // A proxy may close before the client has read its refusal.
        let oversized = post(&client, "/bad", &format!("{POD}# {}", "x".repeat(9 << 20)));
        assert!([0, 413].contains(&oversized.code), "{}{}", oversized.headers, oversized.body);
        assert_eq!(self.upstream.seen("POST /bad"), [""; 0]);

        let (second, is_done) = (first.replace("m.test", "new.test"), AtomicBool::new(false));
        std::thread::scope(|scope| {
            let load = || {
                let mut answers = Vec::new();
                while !is_done.load(Relaxed) && answers.len() < 20_000 {
                    answers.push(post(&client, "/", STREAM).body);
                }
                answers
            };
            let loads = [(); 3].map(|()| scope.spawn(load));
            let _done = Raise(&is_done);
            for text in ["spec: [".into(), policies("new.test")] {
                std::thread::sleep(std::time::Duration::from_millis(700));
                self.scratch.write("next", text);
                std::fs::rename(self.scratch.path("next"), self.scratch.path("policies/p.yaml")).unwrap();
            }
            eventually("every worker has swapped", || {
                (0..10).all(|_| post(&client, "/", STREAM).body == second)
            });
            is_done.store(true, Relaxed);
            let answers = loads.map(|load| load.join().unwrap()).concat();
            assert!(answers.contains(&first) && answers.contains(&second));
            answers.iter().for_each(|answer| assert!([&first, &second].contains(&answer), "{answer}"));
        });
    }
}

/// Ends the load even if the test fails.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn through_program(course: &Course, mut command: std::process::Command) {
    command
        .arg("policies")
        .args([course.address, course.upstream.address].map(|address| address.to_string()));
    let _proxy = listening(&mut command, course.address);
    course.run();
}

#[test]
fn the_tower_example_gives_the_command_lines_result() {
    let (Some(program), course) = (built("tower-proxy"), Course::new()) else { return };
    through_program(&course, course.scratch.command(program));
}

#[test]
fn the_go_example_gives_the_command_lines_result() {
    let (Some((go, library)), course) = (tool("go").zip(library_folder()), Course::new()) else { return };
    let mut build = course.scratch.command(go);
    build
        .current_dir(repository().join("examples/go-proxy"))
        .args(["build", "-buildvcs=false", "-o"])
        .arg(course.scratch.path("proxy"));
    Run::of(build.env("CC", "cc").env("CGO_ENABLED", "1").env("LIBRARY_PATH", &library), "").passed();
    let mut proxy = course.scratch.command(course.scratch.path("proxy"));
    proxy.env("LD_LIBRARY_PATH", library);
    through_program(&course, proxy);
}

#[test]
fn the_nginx_example_gives_the_command_lines_result_in_forked_workers() {
    /// A kill would leave its workers running.
    struct Master(Running);

    impl Drop for Master {
        fn drop(&mut self) {
            let _ = rustix::process::kill_process(
                rustix::process::Pid::from_child(&self.0.0),
                rustix::process::Signal::TERM,
            );
            let _ = self.0.0.wait();
        }
    }

    let (Some((nginx, library)), course) = (tool("nginx").zip(library_folder()), Course::new()) else {
        return;
    };
    let config = example("nginx/nginx.conf", &[(8000, course.address), (8001, course.upstream.address)]);
    let modules = repository().join("target/tools/debian/usr/lib");
    // Under root, workers would become a user who cannot read the scratch folder.
    let user = if rustix::process::geteuid().is_root() { "user root;" } else { "" };
    course.scratch.write("nginx.conf", config.replace("/usr/lib", modules.to_str().unwrap()) + user);
    course.scratch.write("sartor.lua", example("nginx/sartor.lua", &[]));
    let mut command = course.scratch.command(nginx);
    command.arg("-p").arg(course.scratch.path("")).args(["-c", "nginx.conf"]).env("LD_LIBRARY_PATH", library);
    let master = Master(listening(&mut command, course.address));
    course.run();

    course.scratch.write("policies/p.yaml", mirror());
    course.scratch.write(
        "nginx.conf",
        course.scratch.read("nginx.conf").replace("location / {", "location / { add_header x-reloaded 1;"),
    );
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&master.0.0),
        rustix::process::Signal::HUP,
    )
    .unwrap();
    let post = || Curl::new(&format!("http://{}", course.address)).send("POST", "/", "application/yaml", POD);
    eventually("nginx has reloaded", || post().headers.contains("x-reloaded"));
    assert!(post().body.contains("m.test/library/nginx"));
}
