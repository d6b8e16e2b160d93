//! Views, as real clients get them from a real API server.

use std::process::Stdio;

use serde_json::{Value, json};

use super::{Through, hiding};
use crate::support::control_plane::ControlPlane;
use crate::support::curl::{Curl, Lines};
use crate::support::server::*;
use crate::support::*;

const SERVICE: &str = "/api/v1/namespaces/default/services/kubernetes";
const MAPS: &str = "/api/v1/namespaces/shop/configmaps";

fn config_map(name: &str, hide: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, labels: {{hide: '{hide}'}}}}\ndata: {{a: {}}}\n",
        "x".repeat(70_000)
    )
}

fn names(items: &Value, metadata: &str) -> Vec<String> {
    items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item.pointer(metadata).unwrap()["name"].as_str().unwrap().into())
        .collect()
}

fn each_client_sees_its_own_address(through: &Through) {
    let plane = through.plane;
    plane.kubectl("create -f -", "apiVersion: v1\nkind: List\nitems:
- {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: kubernetes}, addressType: IPv4,
   endpoints: [{addresses: [192.0.2.1]}, {addresses: [192.0.2.2]}], ports: [{name: https, port: 6443}]}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: kube-proxy, namespace: kube-system},
   data: {kubeconfig.conf: \"kind: Config\\nclusters:\\n- cluster: {server: 'https://old:6443'}\\n\"}}
- {apiVersion: v1, kind: Pod, metadata: {name: env}, spec: {containers: [{name: a, image: a, env: [{name: KUBERNETES_SERVICE_HOST, value: old}]}]}}").passed();
    let [kubelet, proxy] =
        ["kubelet/v1.34", "kube-proxy/v1.34"].map(|agent| through.curl.with(&["-A", agent]));
    let address = |client: &Curl| {
        let spec =
            client.header("accept: application/vnd.kubernetes.protobuf").get(SERVICE).json()["spec"].take();
        json!([spec["clusterIP"], spec["ports"][0]["port"]])
    };
    assert_eq!(address(&kubelet), json!(["169.254.2.1", 10268]));
    assert_eq!(
        address(&through.curl.header("impersonate-user: eve").header("impersonate-group: system:masters")),
        json!(["192.0.2.9", 443])
    );
    assert_eq!(proxy.get(SERVICE).json()["spec"]["clusterIP"], "127.96.0.1");

    let slices = proxy.get("/apis/discovery.k8s.io/v1/endpointslices").json();
    assert_eq!(
        slices["items"][0]["endpoints"],
        json!([{"addresses": ["169.254.2.1"], "conditions": {"ready": true}}])
    );
    assert!(
        kubelet
            .get("/api/v1/namespaces/kube-system/configmaps/kube-proxy")
            .body
            .contains("https://169.254.2.1:10268")
    );
    let pod = kubelet.watch("/api/v1/watch/namespaces/default/pods/env").event();
    assert_eq!(pod["object"]["spec"]["containers"][0]["env"][0]["value"], "169.254.2.1");

    let table = through.kubectl("get service kubernetes --as eve --as-group system:masters", "").passed();
    assert!(
        table.contains("CLUSTER-IP") && table.contains("192.0.2.9") && !table.contains("127.96.0.1"),
        "{table}"
    );
    let row = kubelet
        .header("accept: application/json;as=Table;g=meta.k8s.io;v=v1")
        .get("/api/v1/namespaces/default/pods/env")
        .json();
    assert_eq!(row["rows"][0]["cells"][2], "Pending");
    let yaml = kubelet.header("accept: application/yaml").get("/api/v1/services").body;
    assert!(yaml.contains("\n    clusterIP: \"169.254.2.1\"\n"), "{yaml}");
    assert_eq!(object(&yaml)["items"], kubelet.get("/api/v1/services").json()["items"]);
}

fn a_view_is_never_written_back(through: &Through) {
    let kubelet = through.curl.with(&["-A", "kubelet"]);
    let view = kubelet.get(SERVICE).body;
    kubelet.send("PUT", SERVICE, "application/json", &view).refuses(403, &["policy hub-service", "directly"]);
    kubelet
        .send("PATCH", SERVICE, "application/merge-patch+json", "{}")
        .refuses(403, &["--allow-view-patches"]);
    let status =
        kubelet.send("PATCH", &format!("{SERVICE}/status"), "application/merge-patch+json", "{}").json();
    assert_eq!(status["spec"]["clusterIP"], "169.254.2.1");
    for how in ["replace", "apply --server-side --force-conflicts", "create", "apply"] {
        through.kubectl(&format!("{how} -f -"), &view).says(&["sartor.dev/view"]);
    }
    assert_eq!(through.plane.get("-n default service kubernetes")["spec"]["ports"][0]["port"], 443);
}

fn hidden_objects_are_absent_in_every_form(through: &Through) {
    through
        .plane
        .kubectl(
            "create -n shop -f -",
            &(config_map("a", "yes") + &config_map("b", "no") + &config_map("c", "yes")),
        )
        .passed();
    let (curl, path) = (
        through.curl.header("impersonate-user: ann").header("impersonate-group: system:masters"),
        format!("{MAPS}?labelSelector=hide"),
    );
    assert_eq!(names(&curl.with(&["--compressed"]).get(&path).json()["items"], "/metadata"), ["b"]);
    let table = curl.header("accept: application/json;as=Table;g=meta.k8s.io;v=v1").get(&path).json();
    assert_eq!(
        (names(&table["rows"], "/object/metadata"), &table["rows"][0]["cells"][1]),
        (vec!["b".into()], &json!(1))
    );
    assert_eq!(table["rows"][0]["object"]["kind"], "PartialObjectMetadata");
    let partial = curl.header(
        "accept: application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
    );
    let list = partial.get(&path).json();
    assert_eq!(
        (&list["kind"], &list["items"][0]["data"]),
        (&json!("PartialObjectMetadataList"), &Value::Null)
    );
    assert_eq!(names(&list["items"], "/metadata"), ["b"]);
    let page = curl.get(&format!("{MAPS}?limit=1")).json();
    assert!(
        page["items"] == json!([])
            && page["metadata"]["continue"].is_string()
            && page["metadata"]["remainingItemCount"].is_null()
    );
    let absent = || curl.get(&format!("{MAPS}/d")).body;
    let missing = values(&absent()).remove(0);
    through.plane.kubectl("create -n shop -f -", &config_map("d", "yes")).passed();
    let hidden = values(&absent()).remove(0);
    assert!(
        ["code", "reason", "message", "details"].iter().all(|key| hidden[key] == missing[key]),
        "{hidden} {missing}"
    );
    through.plane.kubectl("delete -n shop configmap d", "").passed();
    curl.header("connection: upgrade")
        .header("upgrade: websocket")
        .with(&["--http1.1"])
        .get(&format!("{MAPS}?watch=1"))
        .refuses(400, &["WebSocket"]);
    assert_eq!(names(&through.curl.get(&path).json()["items"], "/metadata"), ["a", "b", "c"]);
}

fn watches_follow_what_the_client_has_seen(through: &Through) {
    let plane = through.plane;
    // Listed elsewhere, and under credentials that this gateway has not seen list.
    let version = plane.kubectl(&format!("get --raw {MAPS}"), "").passed();
    let version = values(&version).remove(0)["metadata"]["resourceVersion"].take();
    let curl = through.curl.header("impersonate-user: ann").header("impersonate-group: system:masters");
    let path = format!("{MAPS}?watch=1&resourceVersion={}", version.as_str().unwrap());
    let watch = curl.with(&["-A", "other"]).watch(&path);
    let partial =
        curl.header("accept: application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1").watch(&path);
    let mut kubectl = plane.scratch.command(tool("kubectl").unwrap());
    let arguments = format!(
        "--kubeconfig {} get -n shop cm -l hide --watch --output-watch-events --as ann --as-group system:masters",
        through.kubeconfig
    );
    let table = Lines::of(kubectl.args(arguments.split(' ')));
    assert!(table.line().unwrap().contains("DATA") && table.line().unwrap().contains(" b "));

    for step in [
        "annotate cm a n=1",
        "label cm b hide=yes --overwrite",
        "annotate cm b n=1",
        "label cm a hide=no --overwrite",
        "delete cm b c a",
    ] {
        plane.kubectl(&format!("-n shop {step}"), "").passed();
    }
    let gone = watch.event();
    assert_eq!(
        (&gone["type"], &gone["object"]["metadata"]["labels"]["hide"]),
        (&json!("DELETED"), &json!("no"))
    );
    assert_eq!([watch.brief(), watch.brief()], ["ADDED a", "DELETED a"]);
    assert_eq!(partial.event()["object"]["kind"], "PartialObjectMetadata");
    let rows =
        [(); 3].map(|()| table.line().unwrap().split_whitespace().take(2).collect::<Vec<_>>().join(" "));
    assert_eq!(rows, ["DELETED b", "ADDED a", "DELETED a"]);
}

fn a_scheduler_avoids_the_node_that_it_cannot_see(through: &Through, gateway: &Server, policies: &str) {
    let plane = through.plane;
    let node = |name: &str| {
        let room = "{cpu: '4', memory: 8Gi, pods: '100'}";
        format!(
            "---\napiVersion: v1\nkind: Node\nmetadata: {{name: {name}, labels: {{hide: '{name}'}}}}\nstatus: {{allocatable: {room}, capacity: {room}}}\n"
        )
    };
    plane
        .kubectl("create -f -", &(node("yes").replace("name: yes", "name: secret") + &node("open")))
        .passed();
    let mut command = plane.scratch.command(tool("kube-scheduler").unwrap());
    command
        .args(["--kubeconfig", &through.kubeconfig, "--secure-port=0", "--leader-elect=false"])
        .stderr(Stdio::null());
    let _scheduler = Running(command.spawn().unwrap());
    let pod = |name: &str, selector: &str| {
        POD.replacen("web", name, 1) + &format!("  nodeSelector: {{hide: '{selector}'}}\n---\n")
    };
    plane.apply(&(pod("seen", "open") + &pod("unseen", "yes")));
    eventually("one is placed", || plane.get("pod seen")["spec"]["nodeName"] == "open");
    let reason = || {
        plane.get("pod unseen")["status"]["conditions"][0]["message"].as_str().unwrap_or_default().to_owned()
    };
    eventually("the other has nowhere to go", || reason().contains("0/1 nodes"));

    // Its watch of Nodes goes from filtered to protobuf, and back.
    gateway.swap(policies);
    eventually("it has listed again", || plane.get("pod unseen")["spec"]["nodeName"] == "secret");
    gateway.swap(&(policies.to_owned() + &hiding("Node", "userAgents: [kube-scheduler]")));
    let mut count = 0;
    eventually("it has listed once more", || {
        count += 1;
        plane.apply(&pod(&format!("late-{count}"), "yes"));
        plane.get("pods").to_string().contains("0/1 nodes")
    });
}

#[test]
fn clients_get_their_own_views_of_a_real_control_plane() {
    let Some(plane) = ControlPlane::start() else { return };
    let eve =
        "match: {stages: [read], clients: {users: [eve]}}, settings: {servers: 192.0.2.9, sites: [service]}";
    let policies = std::fs::read_to_string(repository().join("policies/edge-views/policy.yaml")).unwrap()
        + &policy("for-eve", &format!("module: server-address, {eve}"))
        + &hiding("ConfigMap", "users: [ann]");
    let gateway = plane.gateway(
        &(policies.clone() + &hiding("Node", "userAgents: [kube-scheduler]")),
        "--allow-view-patches status",
    );
    let through = Through::new(&plane, &gateway);
    let anonymous =
        Curl::new(&format!("https://{}", gateway.address)).with(&["--cacert", &plane.file("ca.crt")]);
    anonymous
        .get("/api/v1/namespaces/kube-public/configmaps/cluster-info")
        .refuses(403, &["cannot get resource"]);
    each_client_sees_its_own_address(&through);
    a_view_is_never_written_back(&through);
    hidden_objects_are_absent_in_every_form(&through);
    watches_follow_what_the_client_has_seen(&through);
    a_scheduler_avoids_the_node_that_it_cannot_see(&through, &gateway, &policies);

    plane.down();
    through.curl.get("/version").refuses(503, &["cannot reach"]);
    plane.up();
    assert_eq!(through.curl.with(&["-A", "kubelet"]).get(SERVICE).json()["spec"]["clusterIP"], "169.254.2.1");
}
