//! Registries that lie, stall or are gone.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::registry::*;

/// Answers each request with what `respond` makes of its head, and keeps every head.
fn scripted(respond: impl Fn(&str) -> Vec<u8> + Send + 'static) -> (String, Arc<Mutex<String>>) {
    let (listener, heard) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<String>>::default());
    let (host, log) = (listener.local_addr().unwrap().to_string(), heard.clone());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().take(20).flatten() {
            let head: Vec<String> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            *log.lock().unwrap() += &head.join("\n");
            let _ = stream.write_all(&respond(&head.join("\n")));
        }
    });
    (host, heard)
}

fn answer(status: &str, length: usize, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n").as_bytes(), body]
        .concat()
}

/// A registry that asks for a login, with one manifest that gives the module this size.
fn serving(size: usize, blob: impl Fn() -> Vec<u8> + Send + 'static) -> (String, Arc<Mutex<String>>) {
    let descriptor =
        json!({"mediaType": "application/wasm", "digest": sartor::engine::BUNDLED[1].digest, "size": size});
    let manifest = json!({"schemaVersion": 2, "config": descriptor, "layers": [descriptor]}).to_string();
    scripted(move |head| match head {
        _ if head.contains("/manifests/") => answer("200 OK", manifest.len(), manifest.as_bytes()),
        _ if head.contains("/blobs/") => blob(),
        _ => answer("401 Unauthorized\r\nwww-authenticate: Basic realm=\"x\"", 0, b""),
    })
}

#[test]
fn wrong_short_and_oversized_content_is_refused() {
    let (user, module) = (user(), sartor::engine::BUNDLED[1].bytes);
    let size = module.len();
    let pull = |host: String, version: &str| user.sartor(&format!("module pull oci://{host}/m{version}"), "");
    pull(serving(size, move || answer("200 OK", size, &vec![0; size])).0, ":1").fails(&["digest"]);
    pull(serving(size, move || answer("200 OK", size, &module[..100])).0, ":1")
        .fails(&["the download stopped after"]);
    pull(serving(100, move || answer("200 OK", size, module)).0, ":1").fails(&["another size"]);
    pull(serving(1 << 30, Vec::new).0, ":1").fails(&["the limit is 128 MiB"]);
    pull(serving(size, Vec::new).0, &format!("@sha256:{}", "0".repeat(64))).fails(&["igest"]);
}

#[test]
fn a_registry_that_is_down_or_silent_fails_in_bounded_time() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let pull = format!("module pull oci://{}/m:1", listener.local_addr().unwrap());
    user().sartor(&pull, "").fails(&["within 15 s"]);
    drop(listener);
    user().sartor(&pull, "").fails(&["refused"]);
}

#[test]
fn credentials_reach_neither_another_host_nor_a_message() {
    const LOGIN: &str = "YW5uOnMzY3JldA==";
    let (user, module) = (user(), sartor::engine::BUNDLED[1].bytes);
    let run = |host: &str, command: &str| {
        user.write(".docker/config.json", json!({"auths": {host: {"auth": LOGIN}}}).to_string());
        user.sartor(&format!("module {command} oci://{host}/m:1"), "")
    };
    let echo = format!("bad {LOGIN} s3cret");
    let (host, _) = scripted(move |_| answer("500 Oops", echo.len(), echo.as_bytes()));
    assert!(run(&host, "pull").fails(&["bad (hidden) (hidden)"]).stderr.contains(&host));

    let (storage, overheard) = scripted(|_| answer("200 OK", module.len(), module));
    let redirect = format!("location: http://{storage}/elsewhere");
    let uploads = redirect.clone();
    let (host, heard) = serving(module.len(), move || answer(&format!("307 Moved\r\n{redirect}"), 0, b""));
    run(&host, "pull").clean();
    let (host, _) = serving(module.len(), move || answer(&format!("202 Accepted\r\n{uploads}"), 0, b""));
    run(&host, "push v1.wasm").fails(&["cannot push"]);
    assert!(heard.lock().unwrap().contains(LOGIN) && !overheard.lock().unwrap().contains(LOGIN));
}
