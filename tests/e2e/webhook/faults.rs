//! Bad requests, slow clients, overload, looping modules and shutdown.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::support::server::*;
use crate::support::*;

#[test]
fn malformed_and_oversized_requests_are_refused() {
    let server = Server::with(&mirror());
    let status = |path, body: &str| server.connect().post(path, body).unwrap().0;
    let good = creating(&object(POD)).to_string();
    let deep = good.replace("\"nginx\"", &format!("{}{}", "[".repeat(200_000), "]".repeat(200_000)));
    let bad = [
        "",
        "{",
        "[]",
        "{}",
        &good.replace("/v1", "/v1beta1"),
        &creating(&json!(7)).to_string(),
        &creating(&Value::Null).to_string(),
        &deep,
    ];
    assert_eq!(bad.map(|body| status("/mutate", body)), [400; 8]);
    assert_eq!(status("/other", &good), 404);

    let padded = |length: usize| good.clone() + &" ".repeat(length - good.len());
    assert_eq!([7 << 20, (7 << 20) + 1].map(|length| status("/mutate", &padded(length))), [200, 413]);
    assert_eq!(server.connect().send(head("/mutate", 1 << 30).as_bytes()).unwrap().0, 413);
    let chunked = format!(
        "POST /mutate HTTP/1.1\r\nhost: s\r\ntransfer-encoding: chunked\r\n\r\n800000\r\n{}\r\n0\r\n\r\n",
        padded(8 << 20)
    );
    assert_eq!(server.connect().send(chunked.as_bytes()).unwrap().0, 413);
}

#[test]
fn slow_requests_are_dropped_and_idle_connections_are_not() {
    let (server, review) = (Server::with(&mirror()), creating(&object(POD)));
    let mut idle = server.connect();
    idle.ask("/mutate", &review);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert_eq!(server.connect().send((head("/mutate", 100) + "{").as_bytes()).unwrap().0, 408)
        });
        let mut stalls = server.connect();
        stalls.ask("/mutate", &review);
        stalls.0.get_mut().write_all(b"POST /mutate HTTP/1.1\r\nhos").unwrap();
        // A client's own timeout would be WouldBlock.
        assert_eq!(
            std::io::Read::read(&mut stalls.0, &mut [0]).unwrap_err().kind(),
            std::io::ErrorKind::UnexpectedEof
        );
    });
    assert_eq!(idle.ask("/mutate", &review)["allowed"], true);
}

#[test]
fn large_bodies_are_shed_while_small_ones_pass() {
    let server = Server::with(&mirror());
    let unfinished = head("/mutate", 7 << 20) + &" ".repeat((7 << 20) - 1);
    let statuses: Vec<u16> = std::thread::scope(|scope| {
        let senders: Vec<_> = (0..12)
            .map(|_| scope.spawn(|| server.connect().send(unfinished.as_bytes()).unwrap().0))
            .collect();
        eventually("one is shed", || server.admin("/metrics").1.contains("code=\"503\""));
        assert_ne!(server.admit(&creating(&object(POD))), object(POD));
        senders.into_iter().map(|sender| sender.join().unwrap()).collect()
    });
    // Nine such bodies fit in 64 MiB, and then wait in vain for their last byte.
    assert!(
        statuses.iter().filter(|status| **status == 503).count() >= 3 && statuses.contains(&408),
        "{statuses:?}"
    );
}

fn looping(arguments: &str) -> (Server, Value) {
    let scratch = Scratch::with(&[(
        "p.yaml",
        &(mirror() + &policy("wild", "module: ./m.wasm, match: {kinds: [Service]}, settings: {does: loop}")),
    )]);
    scratch.write("m.wasm", &*UNRULY);
    (
        Server::start(scratch, &format!("-p p.yaml {arguments}")),
        creating(&json!({"apiVersion": "v1", "kind": "Service"})),
    )
}

#[test]
fn a_looping_module_holds_up_only_its_own_requests() {
    let (server, service) = looping("--time-limit 4000");
    let has_returned = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let response = server.connect().ask("/mutate", &service);
                has_returned.store(true, SeqCst);
                assert!(
                    response["status"]["message"].as_str().unwrap().contains("time limit of 4s"),
                    "{response}"
                );
            });
        }
        let threads = || std::fs::read_dir(format!("/proc/{}/task", server.child.id())).unwrap().flatten();
        let is_slow = |thread: &std::fs::DirEntry| {
            std::fs::read_to_string(thread.path().join("comm")).is_ok_and(|name| name == "sartor-slow\n")
        };
        eventually("all four loop", || threads().filter(is_slow).count() == 4);
        let mut client = server.connect();
        (0..20).for_each(|_| assert!(client.ask("/mutate", &creating(&object(POD)))["patch"].is_string()));
        assert!(!has_returned.load(SeqCst));
    });
}

#[test]
fn sigterm_lets_requests_finish() {
    let (mut server, service) = looping("--drain-seconds 2 --time-limit 3000");
    assert_eq!(server.admin("/readyz").0, 200);
    let pid = rustix::process::Pid::from_child(&server.child);
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    eventually("it is unready", || server.admin("/readyz").0 == 503);
    assert_eq!(server.connect().ask("/mutate", &service)["status"]["code"], 500);
    assert!(server.child.wait().unwrap().success());
}

#[test]
fn a_client_ca_admits_only_its_own_clients() {
    let scratch = Scratch::with(&[("p.yaml", &mirror())]);
    ["api", "other"].iter().for_each(|name| certificate(&scratch, name));
    let server = Server::start(scratch, "-p p.yaml --client-ca api.crt");
    let status = |identity| {
        server
            .connect_with(server.tls("tls", identity))
            .post("/mutate", &creating(&object(POD)).to_string())
            .map(|answer| answer.0)
    };
    assert_eq!([Some("api"), Some("other"), None].map(status), [Some(200), None, None]);
}
