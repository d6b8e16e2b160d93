//! Writes by real clients, on their way to a real API server.

use serde_json::{Value, json};

use super::Through;
use crate::support::control_plane::ControlPlane;
use crate::support::curl::Curl;
use crate::support::server::*;
use crate::support::*;

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/shop/deployments";

fn deployment(name: &str, image: &str) -> String {
    let template = format!(
        "{{metadata: {{labels: {{app: {name}}}}}, spec: {{containers: [{{name: web, image: '{image}'}}]}}}}"
    );
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}}}\nspec: {{replicas: 0, selector: {{matchLabels: {{app: {name}}}}}, template: {template}}}\n"
    )
}

/// A stored workload's image, first eviction time and generation.
fn state(plane: &ControlPlane, what: &str) -> Value {
    let stored = plane.get(what);
    let spec = if stored["kind"] == "Pod" { &stored["spec"] } else { &stored["spec"]["template"]["spec"] };
    json!([
        spec["containers"][0]["image"],
        spec["tolerations"][0]["tolerationSeconds"],
        stored["metadata"]["generation"]
    ])
}

fn each_way_to_write_is_transformed(through: &Through) {
    let plane = through.plane;
    for (name, how) in [("made", "create"), ("client", "apply"), ("server", "apply --server-side")] {
        through.kubectl(&format!("{how} -n shop -f -"), &deployment(name, "a:1")).passed();
        assert_eq!(state(plane, &format!("deployment {name}")), json!(["m.test/library/a:1", 40, 1]));
    }
    for (name, how) in [("made", "replace"), ("client", "apply"), ("server", "apply --server-side")] {
        for _ in 0..2 {
            through.kubectl(&format!("{how} -n shop -f -"), &deployment(name, "a:2")).passed();
            let state = state(plane, &format!("deployment {name}"));
            assert_eq!((&state[0], &state[1]), (&json!("m.test/library/a:2"), &json!(40)), "{how}");
            assert!(how == "replace" || state[2] == 2, "{how} again changed it: {state}");
        }
    }
    let mut edit = plane.scratch.command(tool("kubectl").unwrap());
    edit.args(["--kubeconfig", &through.kubeconfig, "edit", "-n", "shop", "deployment", "client"]);
    Run::of(edit.env("KUBE_EDITOR", "sed -i s,m.test/library/a:2,edited,"), "").passed();
    assert_eq!(state(plane, "deployment client")[0], "m.test/library/edited");

    through
        .kubectl("set image -n shop deployment client web=dry --dry-run=server -o yaml", "")
        .passed()
        .find("m.test/library/dry")
        .unwrap();
    assert_eq!(state(plane, "deployment client")[0], "m.test/library/edited");
    let untyped = deployment("yaml", "b").replace("apiVersion: apps/v1\nkind: Deployment\n", "");
    let made = through
        .curl
        .send("POST", &DEPLOYMENTS.replace("/dep", "/%64ep"), "application/yaml", &untyped)
        .json();
    assert_eq!(made["spec"]["template"]["spec"]["containers"][0]["image"], "m.test/library/b");
}

fn immutable_objects_can_be_applied_again(through: &Through) {
    let job = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: once}\nspec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}";
    for _ in 0..2 {
        through.kubectl("apply --server-side -n shop -f -", &format!("{job}\n---\n{POD}")).passed();
    }
    assert_eq!(state(through.plane, "job once"), json!(["m.test/library/a", 40, 1]));
    assert_eq!(state(through.plane, "pod web"), json!(["m.test/library/nginx", 40, 1]));
    through.kubectl("set image -n shop job once a=other", "").says(&["policy edit", "--server-side"]);
    through.kubectl("debug -n shop web --image=busybox --profile=general", "").passed();
    assert_eq!(
        through.plane.get("pod web")["spec"]["ephemeralContainers"][0]["image"],
        "m.test/library/busybox"
    );
}

fn helm_installs_and_upgrades(through: &Through) {
    let plane = through.plane;
    plane.scratch.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    plane.scratch.write("chart/templates/all.yaml", deployment("{{ .Release.Name }}", "h:1"));
    for (name, how) in [("helm", ""), ("classic", "--server-side=false")] {
        for verb in ["install", "upgrade"] {
            plane
                .client(
                    "helm",
                    &format!("{verb} {name} chart -n shop --kubeconfig {} {how}", through.kubeconfig),
                    "",
                )
                .passed();
            assert_eq!(
                state(plane, &format!("deployment {name}")),
                json!(["m.test/library/h:1", 40, 1]),
                "{verb} {how}"
            );
        }
    }
}

fn a_second_manager_takes_no_more_than_it_names(through: &Through) {
    let part = |name: &str, spec: &str| {
        format!(
            "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}}}\nspec: {{template: {{spec: {spec}}}}}"
        )
    };
    let apply = |manifest: String| {
        through.kubectl("apply --server-side --field-manager second -n shop -f -", &manifest)
    };
    apply(part("server", "{containers: [{name: side, image: s}]}")).passed();
    let stored = through.plane.get("deployment server --show-managed-fields");
    assert!(stored["spec"].to_string().contains("m.test/library/s\""));
    let second = stored["metadata"]["managedFields"]
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["manager"] == "second");
    assert!(!second.unwrap().to_string().contains("tolerations"));
    through.plane.apply(&deployment("older", "o"));
    apply(part("older", "{containers: [{name: side, image: s}]}"))
        .says(&["too partial", "apply the whole object"]);
}

fn racing_patches_all_land_with_the_patch_right_alone(through: &Through) {
    let plane = through.plane;
    for step in [
        "serviceaccount patcher",
        "role patcher --verb patch --resource deployments",
        "rolebinding patcher --role patcher --serviceaccount shop:patcher",
    ] {
        plane.kubectl(&format!("create -n shop {step}"), "").passed();
    }
    let patcher = through.curl.header("impersonate-user: system:serviceaccount:shop:patcher");
    let patch = |curl: &Curl, patch: Value| {
        curl.send(
            "PATCH",
            &format!("{DEPLOYMENTS}/older"),
            "application/merge-patch+json",
            &patch.to_string(),
        )
    };
    std::thread::scope(|scope| {
        for at in 0..10 {
            let patcher = &patcher;
            scope.spawn(move || {
                patch(patcher, json!({"metadata": {"labels": {format!("n{at}"): "1"}}})).json()
            });
        }
    });
    assert_eq!(plane.get("deployment older")["metadata"]["labels"].as_object().unwrap().len(), 10);
    assert_eq!(state(plane, "deployment older")[0], "m.test/library/o");
    assert_eq!(patch(&patcher, json!({"metadata": {"resourceVersion": "1"}})).code, 409);
    patcher.get(DEPLOYMENTS).refuses(403, &["shop:patcher"]);
}

fn what_cannot_be_transformed_is_refused(through: &Through) {
    let plane = through.plane;
    through.kubectl("create -n shop deployment binary --image a", "").says(&[
        "policy edit",
        "protobuf",
        "create -f",
    ]);
    through.kubectl("create -n shop configmap free", "").passed();
    through.kubectl("create -n shop configmap forbidden", "").says(&["policy no", "protobuf"]);
    let map = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: forbidden}";
    through.kubectl("create -n shop -f -", map).says(&["Forbidden", "policy no: spec: never"]);
    plane.apply(map);
    through.kubectl("delete -n shop configmap forbidden", "").says(&["policy no: spec: never"]);
    through.kubectl("delete --raw /api/v1/namespaces/shop/configmaps", "").says(&["delete them by name"]);

    through.kubectl("scale -n shop deployment client --replicas 1", "").passed();
    through.kubectl("create -n shop -f -", &deployment("fixed", "a")).passed();
    through.kubectl("scale -n shop deployment fixed --replicas 5", "").says(&[
        "Forbidden",
        "policy",
        "replicas to 0",
    ]);

    plane.apply("apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{port: 80}]}");
    let node_port = r#"patch -n shop service web -p {"spec":{"type":"NodePort"}}"#;
    through.kubectl(node_port, "").says(&["policy labels", "new address or port"]);
    through.kubectl("label -n shop service web a=b", "").passed();
    through.kubectl(node_port, "").passed();

    let repeated = r#"{"metadata":{"name":"twice"},"spec":{"replicas":1},"spec":{}}"#;
    through.curl.send("POST", DEPLOYMENTS, "application/json", repeated).refuses(400, &["ambiguous"]);
    through
        .curl
        .send("POST", DEPLOYMENTS, "application/cbor", "x")
        .refuses(415, &["policy edit", "application/json"]);
    through.curl.send("POST", DEPLOYMENTS, "application/json", &" ".repeat(4 << 20)).refuses(413, &["3 MiB"]);
}

fn what_the_api_server_reads_differently_is_covered(through: &Through) {
    through.plane.apply(
        &crate::support::control_plane::NODE_POOL_DEFINITION
            .replace("NodePool", "Index")
            .replace("nodepools", "indices"),
    );
    let index = "apiVersion: apps.openyurt.io/v1beta2\nkind: Index\nmetadata: {name: one}";
    eventually("it is served", || through.kubectl("create -f -", index).code == 0);
    assert_eq!(through.plane.get("indices one")["metadata"]["labels"]["site"], "edge");
    // The API server drops the name in the path, the namespace and the time.
    let odd = index
        .replace("name: one", "name: two, namespace: kube-system, deletionTimestamp: '2020-01-01T00:00:00Z'");
    let made = through
        .curl
        .send("POST", "/apis/apps.openyurt.io/v1beta2/indices/two", "application/yaml", &odd)
        .json();
    assert_eq!(made["metadata"]["labels"]["site"], "edge");
    let post = |curl: &Curl, body: &str| curl.send("POST", DEPLOYMENTS, "application/yaml", body);
    let disguised = deployment("odd", "a").replace("kind: Deployment", "kind: Other\nKind: Deployment");
    post(&through.curl, &disguised).refuses(400, &["wrong case"]);
    post(&through.curl, &(deployment("odd", "a") + "# a\u{2028}status: {}\n")).refuses(400, &["U+2028"]);
    let tunnelled =
        through.anonymous.header("sec-websocket-protocol: base64url.bearer.authorization.k8s.io.eA");
    post(&tunnelled, &deployment("odd", "a")).refuses(401, &["header Authorization"]);
    through
        .kubectl(
            "create -n shop -f -",
            "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {a: own, b: b}",
        )
        .passed();
    assert_eq!(through.plane.get("secret key")["data"], json!({"a": "YQ==", "b": "Yg=="}));
}

#[test]
fn no_write_slips_past_its_policy_on_a_real_control_plane() {
    let Some(plane) = ControlPlane::start() else { return };
    let workloads = "match: {kinds: [Deployment, Job, Pod]}";
    let policies = [
        ("edit", format!("overrides, {workloads}, settings: {{mirrors: {{docker.io: m.test}}}}")),
        ("times", format!("tolerations, {workloads}, settings: {{notReadySeconds: 40}}")),
        ("size", "overrides, match: {kinds: Deployment, names: fixed}, settings: {jsonpatch: [{operator: add, path: /spec/replicas, value: 0}]}".into()),
        ("labels", "overrides, match: {kinds: [Service, Index]}, settings: {labels: [{operator: set, value: {site: edge}}]}".into()),
        ("key", "overrides, match: {kinds: Secret, names: key}, settings: {jsonpatch: [{operator: add, path: /data/a, value: YQ==}]}".into()),
        ("no", "./m.wasm, match: {kinds: ConfigMap, names: forbidden}, settings: {does: deny, with: never}".into()),
    ];
    let gateway =
        plane.gateway(&policies.map(|(name, spec)| policy(name, &format!("module: {spec}"))).concat(), "");
    let through = Through::new(&plane, &gateway);
    each_way_to_write_is_transformed(&through);
    immutable_objects_can_be_applied_again(&through);
    helm_installs_and_upgrades(&through);
    a_second_manager_takes_no_more_than_it_names(&through);
    racing_patches_all_land_with_the_patch_right_alone(&through);
    what_cannot_be_transformed_is_refused(&through);
    what_the_api_server_reads_differently_is_covered(&through);

    let anonymous =
        Curl::new(&format!("https://{}", gateway.address)).with(&["--cacert", &plane.file("ca.crt")]);
    anonymous.get(DEPLOYMENTS).refuses(401, &["client certificate", "token"]);
    assert_eq!(
        anonymous
            .header("authorization: Bearer wrong")
            .send("POST", DEPLOYMENTS, "application/json", "{}")
            .code,
        401
    );
    assert!(anonymous.get("/version").json()["gitVersion"].is_string());
}
