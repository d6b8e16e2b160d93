//! Policies in files, enforced by a real API server.

use serde_json::{Value, json};

use crate::support::control_plane::{ControlPlane, NODE_POOL_DEFINITION};
use crate::support::server::*;
use crate::support::*;

fn workload(kind: &str, name: &str, labels: &str) -> String {
    let pod = "containers: [{name: till, image: 'shop/till:7'}], tolerations: [{key: own, operator: Exists}]";
    let (version, selector, restart) = match kind {
        "Job" => ("batch/v1", String::new(), "restartPolicy: Never"),
        _ => ("apps/v1", format!("selector: {{matchLabels: {{app: {name}}}}},"), ""),
    };
    let template = format!("{{metadata: {{labels: {{app: {name}}}}}, spec: {{{pod}, {restart}}}}}");
    format!(
        "apiVersion: {version}\nkind: {kind}\nmetadata: {{name: {name}, labels: {{{labels}}}}}\nspec: {{{selector} template: {template}}}\n"
    )
}

fn pods_get_the_policys_times(plane: &ControlPlane) {
    plane.apply(&workload("Deployment", "plain", ""));
    eventually("a Pod exists", || plane.get("pods -l app=plain")["items"][0].is_object());
    let spec = plane.get("pods -l app=plain")["items"][0]["spec"].take();
    let seconds: Value = spec["tolerations"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["tolerationSeconds"].clone())
        .collect();
    assert_eq!(
        (seconds, &spec["containers"][0]["image"]),
        (json!([null, 40, 20]), &json!("registry.example.com/shop/till:7"))
    );
    assert_eq!(
        plane.get("deployment plain")["spec"]["template"]["spec"]["containers"][0]["image"],
        "shop/till:7"
    );
}

fn kubeadmiral_policies_apply(plane: &ControlPlane) {
    plane.apply(&workload(
        "Deployment",
        "bound",
        "kubeadmiral.io/override-policy-name: regional, region: any",
    ));
    plane.kubectl("annotate -n shop deployment bound again=1", "").passed();
    let stored = plane.get("deployment bound");
    let container = &stored["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(
        (&container["image"], &container["args"]),
        (&json!("north.example.com/shop/till:7"), &json!(["--currency=NOK"]))
    );
    let unbound = workload("Deployment", "unbound", "kubeadmiral.io/override-policy-name: absent");
    plane.kubectl("apply -n shop -f -", &unbound).says(&["names \"absent\", which is not loaded"]);
}

fn node_pools_are_defaulted_and_guarded(plane: &ControlPlane) {
    plane.apply("apiVersion: apps.openyurt.io/v1beta2\nkind: NodePool\nmetadata: {name: harbour}\nspec: {labels: {site: harbour}}");
    assert_eq!(plane.get("nodepool harbour")["spec"]["type"], "Edge");
    for (field, value) in [("type", "\"Cloud\""), ("hostNetwork", "true"), ("interConnectivity", "true")] {
        let refused = plane.kubectl(
            &format!(r#"patch nodepool harbour --type merge -p {{"spec":{{"{field}":{value}}}}}"#),
            "",
        );
        assert_eq!(refused.says(&["Forbidden", &format!("spec.{field}")]).code, 1);
    }
    plane
        .kubectl(
            "create -f -",
            "apiVersion: apps.openyurt.io/v1beta2\nkind: NodePool\nmetadata: {name: fog}\nspec: {type: Fog}",
        )
        .says(&["spec.type", "Fog"]);

    let node =
        "apiVersion: v1\nkind: Node\nmetadata: {name: crane, labels: {apps.openyurt.io/nodepool: harbour}}";
    eventually("the pool is known", || plane.would_store(node)["metadata"]["labels"]["site"] == "harbour");
    plane.apply(node);
    eventually("the member is known", || {
        plane.kubectl("delete nodepool harbour --dry-run=server", "").stderr.contains("crane")
    });
    plane.kubectl("delete node crane", "").passed();
    eventually("the pool can go", || plane.kubectl("delete nodepool harbour", "").code == 0);
}

fn an_older_pod_can_be_labelled_debugged_and_deleted(plane: &ControlPlane, before: &Value) {
    plane.kubectl("label -n shop pod web a=b", "").passed();
    assert_eq!(plane.get("pod web")["spec"], before["spec"]);
    for _ in 0..2 {
        plane.kubectl("debug -n shop web --image=busybox --profile=general", "").passed();
    }
    assert_eq!(
        plane.get("pod web")["spec"]["ephemeralContainers"][1]["image"],
        "registry.example.com/busybox"
    );
    plane.kubectl("delete -n shop pod web --wait=false", "").passed();
    plane.kubectl(r#"patch -n shop pod web --type merge -p {"metadata":{"finalizers":null}}"#, "").passed();
    eventually("it is gone", || plane.kubectl("get -n shop pod web", "").code != 0);
}

fn applying_again_changes_nothing(plane: &ControlPlane) {
    for (kind, name, how) in [
        ("Job", "client", ""),
        ("Job", "server", "--server-side"),
        ("Deployment", "applied", "--server-side"),
    ] {
        let apply = || {
            plane
                .kubectl(&format!("apply -n shop {how} -f -"), &workload(kind, name, "edit: template"))
                .passed();
            plane.get(&format!("{kind} {name}"))
        };
        let (first, second) = (apply(), apply());
        let spec = &first["spec"]["template"]["spec"];
        assert_eq!(
            (&spec["containers"][0]["image"], &spec["tolerations"][1]["tolerationSeconds"]),
            (&json!("m.test/shop/till:7"), &json!(5))
        );
        assert_eq!(
            (&second["spec"], &second["metadata"]["generation"]),
            (&first["spec"], &json!(1)),
            "{kind} {name}"
        );
    }
    eventually("it has rolled out", || plane.get("pods -l app=applied")["items"][0].is_object());
    assert_eq!(plane.get("replicasets -l app=applied")["items"].as_array().unwrap().len(), 1);
}

fn only_covered_requests_fail_while_sartor_is_down(plane: &ControlPlane) {
    plane.kubectl("create -n shop -f -", POD).says(&["failed calling webhook \"required.sartor.dev\""]);
    plane.kubectl("create -n kube-system -f -", POD).passed();
    plane.apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: free}");
    plane.apply(&workload("Deployment", "uncovered", "edit: other"));
    plane.apply("apiVersion: v1\nkind: Node\nmetadata: {name: joins}");
}

#[test]
fn policies_hold_on_a_real_control_plane() {
    let Some(plane) = ControlPlane::start() else { return };
    plane.apply(NODE_POOL_DEFINITION);
    plane.apply(&POD.replace("spec:", "  finalizers: [example.com/hold]\nspec:"));
    let older = plane.get("pod web");

    let templates = "match: {kinds: [Job, Deployment], labelSelector: {matchLabels: {edit: template}}}";
    let more = policy(
        "template-images",
        &format!(
            "module: overrides, {templates}, settings: {{mirrors: {{docker.io: m.test}}, envs: [{{operator: set, value: [{{name: A, value: b}}]}}]}}"
        ),
    ) + &policy(
        "template-times",
        &format!("module: tolerations, {templates}, settings: {{notReadySeconds: 5}}"),
    ) + &policy("pools", "module: nodepool");
    let arguments = format!("-p p.yaml -p {}/policies/kubeadmiral --target oslo", repository().display());
    let server = plane.serve(
        Scratch::with(&[("p.yaml", &(pod_job() + &more))]),
        &plane.file("kubeconfig"),
        &arguments,
    );
    let probe = POD.replace("web", "probe");
    eventually("the webhook is called", || {
        plane.would_store(&probe)["spec"]["tolerations"][0]["tolerationSeconds"] == 40
    });

    pods_get_the_policys_times(&plane);
    kubeadmiral_policies_apply(&plane);
    node_pools_are_defaulted_and_guarded(&plane);
    an_older_pod_can_be_labelled_debugged_and_deleted(&plane, &older);
    applying_again_changes_nothing(&plane);
    drop(server);
    only_covered_requests_fail_while_sartor_is_down(&plane);

    let scratch = Scratch::with(&[("p.yaml", &mirror())]);
    let printed = scratch
        .sartor("registration -p p.yaml --name printed --webhook-service sartor-system/sartor", "")
        .clean();
    let webhooks = plane.would_store(&printed)["webhooks"].take();
    assert_eq!(
        webhooks[0]["rules"].as_array().unwrap().iter().map(|rule| &rule["resources"][0]).collect::<Vec<_>>(),
        ["pods", "pods/ephemeralcontainers"]
    );
    assert_eq!(
        webhooks[0]["namespaceSelector"]["matchExpressions"][0]["values"],
        json!(["kube-system", "sartor-system"])
    );
}
