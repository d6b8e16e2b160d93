//! What the webhook answers, and what its guard holds back.

use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::{Value, json};

use crate::support::server::*;
use crate::support::*;

fn recorded(name: &str) -> Value {
    cases(&format!("review-pod-create{name}.json")).remove(0)
}

#[test]
fn one_call_gives_one_minimal_patch_and_a_second_gives_none() {
    let (server, mut review) = (Server::with(&pod_job()), recorded(""));
    review["request"]["dryRun"] = true.into();
    let response = server.connect().ask("/mutate", &review);
    let expected = json!([
        {"op": "replace", "path": "/spec/containers/0/image", "value": "registry.example.com/shop/web:1.4.2"},
        {"op": "replace", "path": "/spec/tolerations/0/tolerationSeconds", "value": 40},
        {"op": "replace", "path": "/spec/tolerations/1/tolerationSeconds", "value": 20},
    ]);
    assert_eq!(
        (patch_of(&response), &response["auditAnnotations"]),
        (expected, &json!({"changed-by": "eviction,registry"}))
    );
    assert_eq!(patch_of(&server.connect().ask("/validate", &review)), json!([]));
    review["request"]["object"] = patched(&review, &response);
    assert_eq!(patch_of(&server.connect().ask("/mutate", &review)), json!([]));

    let seconds = |pod: Value| {
        pod["spec"]["tolerations"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["tolerationSeconds"].clone())
            .collect::<Value>()
    };
    assert_eq!(seconds(server.admit(&recorded("-other-toleration"))), json!([null, 40, 20]));
    let mut deliberate = recorded("-explicit-300");
    deliberate["request"]["object"]["metadata"]["annotations"] =
        json!({"sartor.dev/keep-tolerations": "true"});
    assert_eq!(seconds(server.admit(&deliberate)), json!([300, 300]));
    let metrics = server.admin("/metrics").1;
    for series in [
        "sartor_policy_calls_total{policy=\"registry\",outcome=\"changed\"} 4",
        "sartor_swaps_total 1",
        "sartor_policy_duration_seconds_count{policy=\"eviction\"} 5",
    ] {
        assert!(metrics.contains(series), "{metrics}");
    }
}

#[test]
fn http_2_gives_the_same_answer() {
    let (server, review) = (Server::with(&pod_job()), recorded(""));
    let mut config = server.tls("tls", None);
    config.alpn_protocols = vec![b"h2".into()];
    let body = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let socket = tokio::net::TcpStream::connect(&server.address).await.unwrap();
        let stream = tokio_rustls::TlsConnector::from(std::sync::Arc::new(config))
            .connect("127.0.0.1".try_into().unwrap(), socket)
            .await
            .unwrap();
        let (mut sender, connection) =
            hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await.unwrap();
        tokio::spawn(connection);
        let request =
            hyper::Request::post("https://127.0.0.1/mutate?timeout=10s")
                .body(Full::<hyper::body::Bytes>::from(review.to_string()));
        sender.send_request(request.unwrap()).await.unwrap().into_body().collect().await.unwrap().to_bytes()
    });
    assert_eq!(
        serde_json::from_slice::<Value>(&body).unwrap()["response"],
        server.connect().ask("/mutate", &review)
    );
}

#[test]
fn in_a_cluster_pods_are_covered_and_system_namespaces_are_not() {
    let system = policy(
        "system",
        "module: overrides, match: {namespaces: [kube-system, sartor-system], names: ['dns-*']}, settings: {mirrors: {docker.io: s.test}}",
    );
    let server = Server::with(&(mirror() + &system));
    let image = |namespace: &str, name: &str| {
        let mut review =
            creating(&object(&POD.replace("  name: web\nspec", &format!("  generateName: {name}-\nspec"))));
        review["request"]["namespace"] = namespace.into();
        server.admit(&review)["spec"]["containers"][0]["image"].clone()
    };
    let images = [
        image("shop", "web"),
        image("kube-system", "web"),
        image("kube-system", "dns"),
        image("sartor-system", "dns"),
    ];
    assert_eq!(images, ["m.test/library/nginx", "nginx", "s.test/library/nginx", "nginx"]);
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"template": {"spec": object(POD)["spec"]}}});
    assert_eq!(server.admit(&creating(&deployment)), deployment);
}

#[test]
fn what_cannot_be_safe_in_a_cluster_is_refused_at_start() {
    let start = |policies: &str| {
        let scratch = Scratch::with(&[("p.yaml", policies)]);
        certificate(&scratch, "tls");
        scratch.sartor("serve -p p.yaml --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0 --tls-cert tls.crt --tls-key tls.key", "")
    };
    start(&overrides("labels: [{operator: set, value: {a: b}}]")).fails(&["p.yaml:5", "name its kinds"]);
    start(&policy("p", "module: overrides, match: {kinds: [Pod]}, settings: {jsonpatch: [{operator: remove, path: /spec/volumes/0}]}")).fails(&["only on files"]);
}

fn editing(kinds: &str) -> Server {
    let settings = "mirrors: {docker.io: m.test}, envs: [{operator: set, value: [{name: A, value: b}]}], labels: [{operator: set, value: {seen: 'yes'}}]";
    Server::with(&policy(
        "edit",
        &format!("module: overrides, match: {{kinds: [{kinds}]}}, settings: {{{settings}}}"),
    ))
}

#[test]
fn an_update_never_touches_what_is_immutable_or_running() {
    let server = editing("Pod");
    let old = object(POD);
    let mut labelled = old.clone();
    labelled["metadata"]["labels"] = json!({"seen": "yes"});
    assert_eq!(server.admit(&review("UPDATE", &old, &old)), labelled);

    let mut upgraded = labelled.clone();
    upgraded["spec"]["containers"][0]["image"] = "nginx:2".into();
    assert_eq!(
        server.admit(&review("UPDATE", &upgraded, &old))["spec"]["containers"],
        json!([{"name": "web", "image": "m.test/library/nginx:2"}])
    );

    let stored = server.admit(&creating(&old));
    assert_eq!(server.admit(&review("UPDATE", &old, &stored)), stored);
}

#[test]
fn each_new_debug_container_is_edited_and_no_other() {
    let server = editing("Pod");
    let (mut old, debugger) = (object(POD), |name| json!({"name": name, "image": "busybox"}));
    old["spec"]["ephemeralContainers"] = json!([debugger("first")]);
    let mut new = old.clone();
    new["spec"]["ephemeralContainers"] = json!([debugger("first"), debugger("second")]);
    let mut review = review("UPDATE", &new, &old);
    review["request"]["subResource"] = "ephemeralcontainers".into();
    new["spec"]["ephemeralContainers"][1] =
        json!({"name": "second", "image": "m.test/library/busybox", "env": [{"name": "A", "value": "b"}]});
    assert_eq!(server.admit(&review), new);
}

#[test]
fn a_template_that_a_controller_owns_is_left_alone() {
    let metadata =
        json!({"labels": {"seen": "yes"}, "ownerReferences": [{"kind": "Deployment", "controller": true}]});
    let owned = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": {"template": {"spec": object(POD)["spec"]}}});
    assert_eq!(editing("ReplicaSet").admit(&creating(&owned)), owned);
}

#[test]
fn a_failing_policy_refuses_new_pods_and_spares_running_ones() {
    let (server, pod) = (
        Server::with(&policy("wild", "module: ./m.wasm, match: {kinds: [Pod]}, settings: {does: panic}")),
        object(POD),
    );
    let refused = server.connect().ask("/mutate", &creating(&pod));
    assert_eq!((&refused["allowed"], &refused["status"]["code"]), (&json!(false), &json!(500)));
    let response = server.connect().ask("/mutate", &review("UPDATE", &pod, &pod));
    let warning = response["warnings"][0].as_str().unwrap();
    assert!(
        response["allowed"] == true && warning.starts_with("policy wild: skipped") && warning.len() == 120,
        "{response}"
    );
}

#[test]
fn denials_carry_their_code_and_cover_deletion() {
    let denies = |rest| {
        policy(
            "wild",
            &format!(
                "module: ./m.wasm, match: {{kinds: [Pod], stages: [delete]}}, settings: {{does: deny, with: stay}}, {rest}"
            ),
        )
    };
    let (server, deletion) = (Server::with(&denies("")), review("DELETE", &Value::Null, &object(POD)));
    for path in ["/mutate", "/validate"] {
        assert_eq!(
            server.connect().ask(path, &deletion)["status"],
            json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 403, "reason": "Forbidden",
                "message": "policy wild: spec: stay"})
        );
    }
    assert_eq!(server.admit(&creating(&object(POD))), object(POD));
    eventually("it is logged", || {
        values(&server.log()).iter().any(|line| line["message"] == "denied" && line["name"] == "web")
    });
    let audited = Server::with(&denies("mode: audit")).connect().ask("/validate", &deletion);
    assert_eq!(
        (&audited["allowed"], &audited["auditAnnotations"]),
        (&json!(true), &json!({"would-deny": "wild"}))
    );
}

#[test]
fn the_cli_and_the_webhook_agree_on_every_pod_of_the_corpus() {
    let Some(files) = crate::corpus::corpus("") else { return };
    let more = policy("more", "module: tolerations, settings: {add: [{key: edge, operator: Exists}]}")
        + &policy("where", "module: placement, settings: {nodeSelector: {site: a}}");
    let policies = pod_job() + &more;
    let stream: String = files.iter().map(|(_, text)| format!("---\n{text}\n")).collect();
    let specs = values(&render("", "-o json", &stream).passed())
        .into_iter()
        .map(|object| object.pointer("/spec/template/spec").unwrap_or(&object["spec"]).clone());
    let pods =
        specs.filter(|spec| spec["containers"].is_array() && !spec.to_string().contains("<YOUR-CONTAINER>"));
    let pods: Vec<Value> = pods
        .map(|spec| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}))
        .collect();
    let rendered =
        values(&render(&policies, "", &pods.iter().map(Value::to_string).collect::<String>()).passed());
    assert!(pods.len() > 50 && pods.len() == rendered.len());

    let (server, injected) =
        (Server::with(&policies), recorded("")["request"]["object"]["spec"]["tolerations"].clone());
    for (mut pod, expected) in pods.into_iter().zip(rendered) {
        // As the API server does before it calls a webhook.
        let own = pod["spec"]["tolerations"].as_array().cloned().unwrap_or_default();
        if !own.contains(&json!({"operator": "Exists"})) {
            pod["spec"]["tolerations"] = own.iter().chain(injected.as_array().unwrap()).cloned().collect();
        }
        assert_eq!(server.admit(&creating(&pod)), expected);
    }
}
