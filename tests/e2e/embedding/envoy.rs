//! `sartor ext-proc`, behind real Envoy.

use std::net::SocketAddr;

use serde_json::json;

use super::proxies::Course;
use super::{example, listening};
use crate::gateway::{hiding, mirrored_view};
use crate::support::control_plane::ControlPlane;
use crate::support::curl::Curl;
use crate::support::server::*;
use crate::support::*;

fn envoy(
    sartor: &Server,
    upstream: SocketAddr,
    address: SocketAddr,
    edit: impl Fn(String) -> String,
) -> Option<Running> {
    let mut command = sartor.scratch.command(required(repository().join("target/tools/python/bin/envoy"))?);
    let config = example(
        "envoy/envoy.yaml",
        &[(8000, address), (8001, upstream), (8002, sartor.address.parse().unwrap())],
    );
    sartor.scratch.write("envoy.yaml", edit(config));
    Some(listening(
        command.args(["-c", "envoy.yaml", "--disable-hot-restart", "--concurrency", "1", "-l", "error"]),
        address,
    ))
}

fn for_files(course: &Course, more: &str) -> Server {
    Server::run(
        Scratch::with(&[]),
        "ext-proc",
        &format!("-p {} {more}", course.scratch.path("policies").display()),
    )
}

#[test]
fn envoy_gives_the_command_lines_result() {
    let course = Course::new();
    let sartor = for_files(&course, "");
    let Some(_envoy) = envoy(&sartor, course.upstream.address, course.address, |config| config) else {
        return;
    };
    course.run();
    drop(sartor);
    assert_eq!(
        Curl::new(&format!("http://{}", course.address)).send("POST", "/down", "application/yaml", POD).code,
        500
    );
    assert_eq!(course.upstream.seen("POST /down"), [""; 0]);
}

#[test]
fn downloads_are_rendered_and_wrong_settings_let_nothing_pass() {
    let course = Course::new();
    let sartor = for_files(&course, "--responses");
    let start = |from: &str, to: &str| {
        let address = free_address();
        Some((
            envoy(&sartor, course.upstream.address, address, |config| config.replace(from, to))?,
            Curl::new(&format!("http://{address}")),
        ))
    };
    let Some((_envoy, client)) = start("", "") else { return };
    let (file, rendered) = (client.get("/file"), course.rendered());
    assert!(
        file.headers.contains(&format!("content-length: {}", rendered.len()))
            && !file.headers.contains("etag"),
        "{}",
        file.headers
    );
    assert_eq!(file.body, rendered);
    client.get("/text").refuses(502, &["no manifest"]);
    client.get("/api/v1/pods?watch=1").refuses(400, &["--upstream"]);

    let (_envoy, client) = start("allow_mode_override: true", "").unwrap();
    assert_eq!(client.get("/file").body, rendered);
    let (_envoy, client) = start("request_body_mode: BUFFERED, ", "").unwrap();
    client.send("POST", "/", "application/yaml", POD).refuses(500, &["request_body_mode BUFFERED"]);
}

#[test]
fn before_a_real_api_server_envoy_follows_the_gateways_rules() {
    let Some(plane) = ControlPlane::start() else { return };
    let policies = |mirror| {
        let edit = policy(
            "edit",
            "module: overrides, settings: {labels: [{operator: set, value: {site: edge}}]}, match: {kinds: Pod}",
        );
        edit + &mirrored_view(mirror) + &hiding("Pod", "userAgents: [viewer]")
    };
    let scratch = Scratch::with(&[("p.yaml", &policies("m.test"))]);
    scratch.write("m.wasm", &*UNRULY);
    let sartor = Server::run(
        scratch,
        "ext-proc",
        &format!("-p p.yaml --upstream {} --upstream-ca {}", plane.url(), plane.file("ca.crt")),
    );
    let tls = r#"      transport_socket: {name: tls, typed_config: {"@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext}}"#;
    let (address, upstream) = (free_address(), plane.url().trim_start_matches("https://").parse().unwrap());
    let Some(_envoy) = envoy(&sartor, upstream, address, |config| config + tls) else { return };

    const PODS: &str = "/api/v1/namespaces/shop/pods";
    let admin =
        Curl::new(&format!("http://{address}")).header(&format!("authorization: Bearer {}", plane.token()));
    let viewer = admin.with(&["-A", "viewer"]);
    let watch = viewer.watch(&format!("{PODS}?watch=1"));
    assert_eq!(
        admin.send("POST", PODS, "application/yaml", POD).json()["metadata"]["labels"]["site"],
        "edge"
    );
    let added = watch.event()["object"].take();
    assert_eq!(added["spec"]["containers"][0]["image"], "m.test/library/nginx");
    let one = viewer.get(&format!("{PODS}/web"));
    assert!(
        one.headers.contains(&format!("content-length: {}", one.body.len())) && one.body.contains("m.test"),
        "{}",
        one.headers
    );
    let table = viewer.header("accept: application/json;as=Table;g=meta.k8s.io;v=v1").get(PODS).json();
    assert_eq!(table["rows"][0]["object"]["metadata"]["annotations"]["sartor.dev/view"], "view");

    let patch = json!({"metadata": {"labels": {"site": null, "hide": "yes"}}}).to_string();
    let patched = admin.send("PATCH", &format!("{PODS}/web"), "application/merge-patch+json", &patch).json();
    assert_eq!(
        (&patched["metadata"]["labels"], watch.brief()),
        (&json!({"site": "edge", "hide": "yes"}), "DELETED web".into())
    );
    viewer.get(&format!("{PODS}/web")).refuses(404, &["not found"]);
    assert_eq!(viewer.get(PODS).json()["items"], json!([]));
    admin
        .send("PUT", &format!("{PODS}/web"), "application/json", &one.body)
        .refuses(403, &["sartor.dev/view"]);
    admin.send("POST", PODS, "application/vnd.kubernetes.protobuf", "k8s\0").refuses(415, &["policy edit"]);
    assert!(admin.get("/version").json()["gitVersion"].is_string());

    sartor.swap(&policies("new.test"));
    assert_eq!(watch.line(), None);
    viewer
        .get(&format!(
            "{PODS}?watch=1&resourceVersion={}",
            added["metadata"]["resourceVersion"].as_str().unwrap()
        ))
        .refuses(410, &["list it again"]);
}
