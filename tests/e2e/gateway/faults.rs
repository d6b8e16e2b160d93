//! Streams, tunnels and failures, with upstreams that are scripted.

use std::io::{BufRead, Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use serde_json::json;

use super::{hiding, mirrored_view};
use crate::support::curl::Curl;
use crate::support::scripted::{Call, JSON, Scripted};
use crate::support::server::*;
use crate::support::*;

const PODS: &str = "/api/v1/namespaces/shop/pods";

fn pod(name: &str, hide: &str, padding: usize) -> String {
    let metadata = json!({"name": name, "namespace": "shop", "labels": {"hide": hide}, "annotations": {"a": "\"}]".repeat(padding / 4)}});
    json!({"metadata": metadata, "spec": {"containers": [{"name": "a", "image": "a"}]}}).to_string()
}

fn event(happened: &str, object: &str) -> String {
    format!("{{\"type\":\"{happened}\",\"object\":{object}}}\n")
}

fn scratch() -> Scratch {
    let scratch =
        Scratch::with(&[("p.yaml", &(mirrored_view("m.test") + &hiding("Pod", "userAgents: [viewer]")))]);
    scratch.write("m.wasm", &*UNRULY);
    certificate(&scratch, "tls");
    scratch
}

/// A gateway, a client that it has no view for, and one that it has.
fn before(scratch: Scratch, upstreams: &[std::net::SocketAddr]) -> (Server, Curl, Curl) {
    let upstreams: String =
        upstreams.iter().map(|address| format!(" --upstream https://{address}")).collect();
    let gateway = Server::run(scratch, "gateway", &format!("-p p.yaml --upstream-ca tls.crt{upstreams}"));
    let curl = Curl::new(&format!("https://{}", gateway.address))
        .with(&["--cacert", gateway.scratch.path("tls.crt").to_str().unwrap()]);
    let curl = curl.header("authorization: Bearer t");
    (gateway, curl.clone(), curl.with(&["-A", "viewer/1"]))
}

fn scripted(script: impl Fn(&mut Call) + Send + Sync + 'static) -> (Server, Curl, Curl, Scripted) {
    let scratch = scratch();
    let upstream = Scripted::api(&scratch, script);
    let (gateway, other, viewer) = before(scratch, &[upstream.address]);
    (gateway, other, viewer, upstream)
}

#[test]
fn a_streaming_list_is_filtered_event_by_event() {
    let turn = Arc::new(Barrier::new(2));
    let shared = turn.clone();
    let bookmark = r#"{"kind":"Pod","metadata":{"resourceVersion":"9","annotations":{"k8s.io/initial-events-end":"true"}}}"#;
    let (_gateway, _, viewer, _) = scripted(move |call| {
        call.begin_stream();
        let stream = event("ADDED", &pod("hidden", "yes", 0)) + &event("ADDED", &pod("large", "no", 200_000));
        stream.as_bytes().chunks(1021).for_each(|piece| assert!(call.chunk(piece)));
        // Nothing more is sent until the client has that event.
        shared.wait();
        call.chunk(
            event("BOOKMARK", bookmark)
                + &event("MODIFIED", &pod("hidden", "yes", 4))
                + &event("MODIFIED", &pod("hidden", "no", 0)),
        );
        call.chunk(event("ERROR", r#"{"kind":"Status","code":410}"#));
        call.chunk("");
    });
    let watch =
        viewer.watch(&format!("{PODS}?watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan"));
    let first = watch.event()["object"].take();
    assert_eq!(
        (&first["metadata"]["name"], &first["spec"]["containers"][0]["image"]),
        (&json!("large"), &json!("m.test/library/a"))
    );
    turn.wait();
    assert_eq!(watch.line().unwrap() + "\n", event("BOOKMARK", bookmark));
    assert_eq!(watch.brief(), "ADDED hidden");
    assert_eq!((watch.event()["object"]["code"].as_i64(), watch.line()), (Some(410), None));
}

#[test]
fn a_list_is_sent_on_before_it_has_ended_and_a_table_keeps_its_columns() {
    let turn = Arc::new(Barrier::new(2));
    let shared = turn.clone();
    let (_gateway, _, viewer, _) = scripted(move |call| {
        call.begin_stream();
        if call.head.contains("as=table") {
            let table = |columns: &str, pod: String| {
                format!(
                    r#"{{"kind":"Table","columnDefinitions":{columns},"rows":[{{"cells":["n","a",1],"object":{pod}}}]}}"#
                )
            };
            let columns = r#"[{"name":"Name"},{"name":"Image"},{"name":"Count"}]"#;
            call.chunk(
                event("ADDED", &table(columns, pod("h", "yes", 0)))
                    + &event("ADDED", &table("null", pod("n", "no", 0))),
            );
            return call.hold();
        }
        call.chunk(format!("{{\"items\":[{},", pod("first", "no", 100_000)));
        shared.wait();
        call.chunk(format!("{}],\"kind\":\"PodList\"}}", pod("last", "no", 0)));
        call.chunk("");
    });
    let mut client = Running(viewer.command(PODS).stdout(std::process::Stdio::piped()).spawn().unwrap());
    let (mut output, mut list) = (client.0.stdout.take().unwrap(), vec![0; 90_000]);
    output.read_exact(&mut list).unwrap();
    turn.wait();
    output.read_to_end(&mut list).unwrap();
    assert_eq!(
        values(str::from_utf8(&list).unwrap())[0]["items"][1]["spec"]["containers"][0]["image"],
        "m.test/library/a"
    );

    let table = viewer
        .header("accept: application/json;as=Table;v=v1;g=meta.k8s.io")
        .watch(&format!("{PODS}?watch=1&includeObject=None"))
        .event();
    assert_eq!(table["object"]["columnDefinitions"][2]["name"], "Count");
    assert_eq!(
        table["object"]["rows"],
        json!([{"cells": ["n", "<rewritten>", "<rewritten>"], "object": null}])
    );
}

#[test]
fn what_cannot_be_decoded_is_never_passed_on() {
    let (_gateway, other, viewer, _) = scripted(|call| {
        let (whole, asked) =
            (pod("secret", "yes", 0), call.head.split([' ', '?']).nth(2).unwrap().to_owned());
        match &*asked {
            "protobuf" => call.answer("content-type: application/vnd.kubernetes.protobuf", "k8s\0secret"),
            "brotli" => call.answer(&format!("{JSON}\r\ncontent-encoding: br"), "secret"),
            "gzip" => call.answer(&format!("{JSON}\r\ncontent-encoding: gzip"), "secret, and no gzip at all"),
            "cut" => call.answer(JSON, format!("{{\"items\":[{whole}")),
            "broken" => call.answer(JSON, format!("{{\"items\":[{}]}}", whole.replace(':', ";"))),
            "map" => call.answer(JSON, format!("{{\"items\":{whole}}}")),
            "bare" => call.answer(JSON, r#"{"items":[{"name":"secret"}]}"#),
            "huge" => call.answer(JSON, format!("{{\"items\":[{}]}}", pod("secret", "no", 17 << 20))),
            "late" => {
                call.answer(JSON, format!("{{\"items\":[{},{whole} {whole}]}}", pod("a", "no", 400_000)))
            }
            _ => call.answer(JSON, event("ADDED", &pod("a", "no", 0)) + "secret"),
        }
    });
    for case in ["protobuf", "brotli", "gzip", "cut", "broken", "map", "bare", "huge"] {
        let answer = viewer.get(&format!("{PODS}?{case}"));
        answer.refuses(502, &["cannot filter"]);
        assert!(
            !answer.body.contains("secret") && other.get(&format!("{PODS}?{case}")).body.contains("secret"),
            "{case}"
        );
    }
    let late = viewer.get(&format!("{PODS}?late"));
    assert!([0, 502].contains(&late.code) && !late.body.contains("secret"));
    let watch = viewer.watch(&format!("{PODS}?watch"));
    assert_eq!(
        (watch.brief(), watch.event()["object"]["code"].as_i64(), watch.line()),
        ("ADDED a".into(), Some(502), None)
    );
}

#[test]
fn a_watcher_that_does_not_read_holds_up_its_upstream() {
    const TOTAL: usize = 4000;
    let sent = Arc::new(AtomicUsize::new(0));
    let shared = sent.clone();
    let (gateway, _, viewer, _) = scripted(move |call| {
        let event = event("MODIFIED", &pod("a", "no", 100_000));
        call.begin_stream();
        while shared.fetch_add(1, Relaxed) < TOTAL && call.chunk(&event) {}
    });
    let idle = gateway.resident_mib();
    let _unread = Running(
        viewer.command(&format!("{PODS}?watch=1")).stdout(std::process::Stdio::piped()).spawn().unwrap(),
    );
    let mut last = 0;
    eventually("the upstream can send no more", || {
        std::thread::sleep(Duration::from_secs(1));
        std::mem::replace(&mut last, sent.load(Relaxed)) == last && last > 0
    });
    assert!(
        last < TOTAL / 4 && gateway.resident_mib() < idle + 40,
        "{last} events, {} MiB",
        gateway.resident_mib()
    );
}

#[test]
fn a_swap_makes_just_the_affected_watchers_list_again() {
    let (gateway, other, viewer, _) = scripted(|call| {
        if !call.head.contains("watch=") {
            return call.answer(JSON, r#"{"items":[]}"#);
        }
        call.begin_stream();
        while call.chunk(event("MODIFIED", &pod("a", "no", 0))) {
            std::thread::sleep(Duration::from_millis(50));
        }
    });
    let resume = format!("{PODS}?watch=1&resourceVersion=5");
    let [newcomer, paused] = ["newcomer", "paused"].map(|agent| other.with(&["-A", agent]));
    let [changed, newly_covered, unaffected] =
        [&viewer, &newcomer, &other].map(|client| client.watch(&resume));
    [&changed, &newly_covered, &unaffected].iter().for_each(|watch| drop(watch.event()));
    paused.get(PODS).json();

    gateway.swap(&mirrored_view("new.test").replace("[viewer]", "[viewer, newcomer, paused]"));
    for watch in [changed, newly_covered] {
        let last = values(&std::iter::from_fn(|| watch.line()).last().unwrap()).remove(0);
        assert_eq!(
            json!([last["type"], last["object"]["code"], last["object"]["reason"]]),
            json!(["ERROR", 410, "Expired"])
        );
    }
    paused.get(&resume).refuses(410, &["list it again"]);
    paused.get(PODS).json();
    assert_eq!(
        paused.watch(&resume).event()["object"]["spec"]["containers"][0]["image"],
        "new.test/library/a"
    );
    (0..30).for_each(|_| assert_eq!(unaffected.brief(), "MODIFIED a"));

    gateway.signal(rustix::process::Signal::TERM);
    assert!(std::iter::from_fn(|| unaffected.line()).all(|line| line.contains("MODIFIED")));
    let mut gateway = gateway;
    assert!(gateway.child.wait().unwrap().success() && !gateway.log().contains("under way"));
}

#[test]
fn uncovered_bodies_and_upgrades_pass_in_both_directions_as_they_come() {
    let (gateway, _, _, upstream) = scripted(|call| {
        if let Some(protocol) = call.head.lines().find(|line| line.starts_with("upgrade: ")).map(String::from)
        {
            call.write(format!(
                "HTTP/1.1 101 Switching Protocols\r\nconnection: Upgrade\r\n{protocol}\r\n\r\n"
            ));
        } else {
            call.write("HTTP/1.1 200 OK\r\ncontent-length: 6\r\ncontent-type: application/vnd.kubernetes.protobuf\r\n\r\n");
        }
        let mut piece = [0; 3];
        while call.stream.read_exact(&mut piece).is_ok() && call.write(piece) {}
    });
    let upgrade =
        |protocol| format!("connection: Upgrade\r\nupgrade: {protocol}\r\nx-stream-protocol-version: v4");
    for (line, headers, status) in [
        ("POST /api/v1/namespaces/shop/pods/a/exec", upgrade("SPDY/3.1"), "101"),
        ("GET /api/v1/namespaces/shop/pods/a/portforward", upgrade("websocket"), "101"),
        ("POST /api/v1/namespaces/shop/secrets", "content-length: 6".into(), "200"),
    ] {
        let mut client = gateway.connect().0;
        let head = format!(
            "{line} HTTP/1.1\r\nhost: a\r\nauthorization: Bearer own\r\nimpersonate-user: u\r\nuser-agent: viewer\r\n{headers}\r\n\r\n"
        );
        client.get_mut().write_all(head.as_bytes()).unwrap();
        let answer: Vec<String> =
            (&mut client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        assert!(answer[0].contains(status), "{answer:?}");
        for piece in [[0xff, 0, b'\n'], *b"k8s"] {
            let mut echo = [0; 3];
            client.get_mut().write_all(&piece).and_then(|()| client.read_exact(&mut echo)).unwrap();
            assert_eq!(echo, piece);
        }
        let seen = upstream.seen(line).remove(0);
        assert!(
            ["authorization: bearer own", "impersonate-user: u", &headers.to_lowercase().replace('\r', "")]
                .iter()
                .flat_map(|it| it.lines())
                .all(|it| seen.contains(it)),
            "{seen}"
        );
    }
}

#[test]
fn an_upstream_that_has_stopped_answering_is_left() {
    let scratch = scratch();
    let (frozen, working) =
        (Scripted::api(&scratch, Call::hold), Scripted::api(&scratch, |call| call.answer(JSON, "{}")));
    let (_gateway, client, _) = before(scratch, &[frozen.address, working.address]);
    assert_eq!(client.get("/version").json(), json!({}));
}

#[test]
fn a_view_that_looks_objects_up_remembers_what_it_has_shown() {
    let scratch = scratch();
    scratch.write(
        "p.yaml",
        hiding("Pod", "userAgents: [viewer]")
            .replace("settings: {", "lookups: Node, settings: {declares: [Node], "),
    );
    let upstream = Scripted::api(&scratch, |call| {
        let at = |name, hide, version: u8| {
            pod(name, hide, 0)
                .replace("\"name\":\"h", &format!("\"resourceVersion\":\"{version}\",\"name\":\"h"))
        };
        let answer = match call.head.split([' ', '=', '&']).nth(2).unwrap() {
            "1" => format!("{{\"items\":[{}]}}", at("h1", "yes", 1)),
            "2" => format!("{{\"items\":[{}]}}", at("h1", "no", 2)),
            "3" => event("ADDED", &at("h2", "yes", 3)),
            _ => event("MODIFIED", &at("h2", "yes", 4)) + &event("DELETED", &at("h1", "no", 5)),
        };
        call.answer(JSON, answer);
    });
    let (_gateway, _, viewer) = before(scratch, &[upstream.address]);
    ["1", "2", "3&watch"]
        .iter()
        .for_each(|step| assert_eq!(viewer.get(&format!("{PODS}?step={step}")).code, 200));
    assert_eq!(viewer.watch(&format!("{PODS}?step=4&watch")).brief(), "DELETED h1");
}

#[test]
fn upstreams_fail_over_but_a_write_that_may_have_arrived_is_not_sent_again() {
    let (scratch, impostors) = (scratch(), scratch());
    let impostor = Scripted::api(&impostors, |call| call.answer(JSON, "{}"));
    let silent = Scripted::api(&scratch, |call| drop(call.body()));
    let working = Scripted::api(&scratch, |call| {
        let body = call.body();
        call.answer(JSON, if body.is_empty() { b"{}" } else { &body[..] });
    });
    let (_gateway, client, _) =
        before(scratch, &[free_address(), impostor.address, silent.address, working.address]);
    let write = || client.send("POST", "/api/v1/namespaces/shop/secrets", "application/json", "[1]");
    let lost = write();
    lost.refuses(502, &["may have done what was asked"]);
    assert!(!lost.headers.contains("retry-after"));
    assert_eq!((silent.seen("POST /api/").len(), working.seen("POST /api/").len()), (1, 0));
    assert_eq!(client.get("/version").json(), json!({}));
    assert_eq!(write().json(), json!([1]));
    assert_eq!(impostor.seen(""), [""; 0]);
}

#[test]
fn an_answers_headers_are_limited() {
    let (_gateway, client, _, _) = scripted(|call| {
        let kib = if call.is("GET /short") { 15 } else { 64 };
        call.body();
        call.answer(&format!("{JSON}\r\nwarning: {}", "a".repeat(kib << 10)), "{}");
    });
    assert_eq!(client.get("/short").json(), json!({}));
    client.get("/long").refuses(503, &["too large"]);
    client.send("POST", "/long", "application/json", "{}").refuses(502, &["too large"]);
}
