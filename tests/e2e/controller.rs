//! `sartor controller`, on a real control plane.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::control_plane::{ControlPlane, NODE_POOL_DEFINITION};
use crate::support::server::*;
use crate::support::*;

const HUB: &str =
    "{containers: [{name: yurt-hub, image: hub, command: [yurthub, '--server-addr=https://old:6443']}]}";

fn policies(address: &str) -> String {
    policy("pools", "module: nodepool")
        + &policy(
            "times",
            "module: tolerations, match: {kinds: [Pod, Deployment]}, settings: {notReadySeconds: 40}",
        )
        + &policy(
            "hub",
            &format!(
                "module: server-address, match: {{kinds: [ConfigMap, YurtStaticSet], namespaces: [shop]}}, settings: {{servers: {address}}}"
            ),
        )
}

fn pool(taints: &str) -> String {
    format!(
        "apiVersion: apps.openyurt.io/v1beta2\nkind: NodePool\nmetadata: {{name: dock}}\nspec: {{labels: {{site: dock}}, taints: [{taints}]}}"
    )
}

fn hub_map(name: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{yurthub: \"{{apiVersion: v1, kind: Pod, spec: {HUB}}}\"}}\n"
    )
}

fn populate(plane: &ControlPlane) {
    plane.apply(NODE_POOL_DEFINITION);
    plane.apply(
        &NODE_POOL_DEFINITION
            .replace("NodePool", "YurtStaticSet")
            .replace("nodepools", "yurtstaticsets")
            .replace("Cluster", "Namespaced"),
    );
    eventually("pools are served", || plane.kubectl("apply -f -", &pool("")).code == 0);
    let set = format!(
        "apiVersion: apps.openyurt.io/v1beta2\nkind: YurtStaticSet\nmetadata: {{name: hub}}\nspec: {{template: {{spec: {HUB}}}}}"
    );
    eventually("sets are served", || plane.kubectl("apply -n shop -f -", &set).code == 0);
    let template = "{metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}";
    plane.apply(&[
        POD,
        &hub_map("hub"),
        "apiVersion: v1\nkind: Node\nmetadata: {name: crane, labels: {apps.openyurt.io/nodepool: dock}}\n",
        &format!("apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\nspec: {{replicas: 0, selector: {{matchLabels: {{a: b}}}}, template: {template}}}"),
    ].join("---\n"));
    plane.kubectl("apply --server-side --field-manager gitops -n shop -f -", &hub_map("owned")).passed();
}

fn taints(plane: &ControlPlane) -> Value {
    plane.get("node crane")["spec"]["taints"].take()
}

fn taint_reaches_the_node(plane: &ControlPlane, key: &str) {
    eventually("the Node has the pool's taint", || {
        taints(plane) == json!([{"key": key, "effect": "NoSchedule"}])
    });
}

fn taint(plane: &ControlPlane, key: &str) {
    plane.apply(&pool(&format!("{{key: {key}, effect: NoSchedule}}")));
}

/// The API server's count of patches and Events, which here only the controller makes.
fn writes(plane: &ControlPlane) -> u64 {
    let metrics = plane.kubectl("get --raw /metrics", "").passed();
    let counts = metrics.lines().filter(|line| {
        line.starts_with("apiserver_request_total{") && !line.contains("subresource=\"status\"")
    });
    let own = counts.filter(|line| {
        line.contains("verb=\"PATCH\"")
            || line.contains("group=\"events.k8s.io\"") && line.contains("verb=\"POST\"")
    });
    own.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

fn one_pass_prints_what_it_does(plane: &ControlPlane) {
    let scratch = Scratch::with(&[("p.yaml", &policies("new:6443"))]);
    let once = |more: &str| {
        scratch.sartor(
            &format!("controller -p p.yaml --once --kubeconfig {} {more}", plane.file("kubeconfig")),
            "",
        )
    };
    let (before, uid) = (writes(plane), plane.get("pod web")["metadata"]["uid"].take());
    let planned = once("--dry-run")
        .says(&["ConfigMap shop/owned: data.yurthub", "gitops", "Deployment shop/web", "--allow-rollouts"])
        .passed();
    assert!(
        planned.contains(
            "Pod shop/web: would change (policy times)\n  spec.tolerations[0].tolerationSeconds: 300 -> 40\n"
        ),
        "{planned}"
    );
    assert_eq!(writes(plane), before);
    assert_eq!(once("").passed(), planned.replace("would change", "changed"));
    assert_eq!(once("").passed(), "");

    let pod = plane.get("pod web");
    assert_eq!(
        (&pod["spec"]["tolerations"][0]["tolerationSeconds"], &pod["metadata"]["uid"]),
        (&json!(40), &uid)
    );
    for (what, address) in
        [("configmap hub", "new"), ("yurtstaticset hub", "new"), ("configmap owned", "old")]
    {
        let stored = plane.get(what);
        assert!(
            json!([stored["data"], stored["spec"]]).to_string().contains(&format!("https://{address}:6443")),
            "{what}"
        );
    }
    plane.kubectl("apply --server-side --field-manager gitops -n shop -f -", &hub_map("owned")).passed();
    assert_eq!(plane.get("deployment web")["metadata"]["generation"], 1);
    assert!(once("--allow-rollouts").passed().starts_with("Deployment shop/web: changed"));
}

fn what_it_cannot_do_whole_is_left_and_no_secret_is_shown(plane: &ControlPlane) {
    let bad = "match: {kinds: Secret}, settings: {jsonpatch: [{operator: add, path: /data/new, value: 'not base64'}]}";
    let scratch = Scratch::with(&[
        ("p.yaml", &policies("new:6443")),
        ("bad.yaml", &policy("bad", &format!("module: overrides, {bad}"))),
    ]);
    let once = |file: &str| {
        scratch.sartor(&format!("controller -p {file} --once --kubeconfig {}", plane.file("kubeconfig")), "")
    };
    plane.apply(
        "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {conf: '{\"token\":\"hunter2\"}'}",
    );
    let failed = once("bad.yaml").fails(&["Secret shop/key", "withheld"]);
    assert!(!failed.stderr.contains("hunter2") && !failed.stderr.contains("base64"));

    taint(plane, "held");
    plane.apply(
        "apiVersion: v1\nkind: Node\nmetadata: {name: held, labels: {apps.openyurt.io/nodepool: dock}}",
    );
    once("p.yaml").passed();
    let node = "apiVersion: v1\nkind: Node\nmetadata: {name: held}\nspec: {taints: [{key: held, effect: NoSchedule}]}";
    plane.kubectl("apply --server-side --field-manager gitops -f -", node).passed();
    plane.apply(&pool(""));
    (0..2).for_each(|_| drop(once("p.yaml").says(&["Node held: spec.taints is left"])));
    plane.kubectl("delete node held", "").passed();
}

fn a_fight_is_given_up_with_an_event(plane: &ControlPlane) {
    let has_event =
        |reason: &str| plane.get(&format!("events --field-selector reason={reason}"))["items"][0].is_object();
    let is_current = || plane.get("configmap hub")["data"].to_string().contains("newer");
    let mut rounds = 0;
    while !has_event("ChangeContested") {
        plane.kubectl("replace -n shop -f -", &hub_map("hub")).passed();
        eventually("it is put right, or given up", || is_current() || has_event("ChangeContested"));
        rounds += 1;
        assert!(rounds <= 6);
    }
    assert!(rounds > 2 && !is_current() && has_event("FieldOwned"));
}

#[test]
fn stored_objects_are_kept_in_line_on_a_real_control_plane() {
    let Some(plane) = ControlPlane::start() else { return };
    populate(&plane);
    one_pass_prints_what_it_does(&plane);
    what_it_cannot_do_whole_is_left_and_no_secret_is_shown(&plane);

    let start = || {
        let arguments = format!("-p p.yaml --lease-seconds 4 --kubeconfig {}", plane.file("kubeconfig"));
        Server::run(Scratch::with(&[("p.yaml", &policies("new:6443"))]), "controller", &arguments)
    };
    let leads = |server: &Server| server.admin("/metrics").1.contains("sartor_leader 1");
    let first = start();
    taint(&plane, "wet");
    taint_reaches_the_node(&plane, "wet");
    let second = start();
    plane.apply(&pool(""));
    eventually("the taint leaves", || taints(&plane).is_null());
    assert!(leads(&first) && !leads(&second) && !second.log().contains("\"changed\""));

    drop(first);
    taint(&plane, "leaderless");
    taint_reaches_the_node(&plane, "leaderless");

    // It sleeps through a restart, after which its versions have expired.
    second.signal(Signal::STOP);
    taint(&plane, "unseen");
    plane.apply(&POD.replace("web", "missed"));
    plane.down();
    plane.up();
    second.signal(Signal::CONT);
    taint_reaches_the_node(&plane, "unseen");
    eventually("the Pod is retimed", || {
        plane.get("pod missed")["spec"]["tolerations"][0]["tolerationSeconds"] == 40
    });
    plane.down();
    plane.up();
    taint(&plane, "restarted");
    taint_reaches_the_node(&plane, "restarted");

    second.swap(&policies("newer:6443"));
    eventually("the address follows", || {
        plane.get("yurtstaticset hub")["spec"].to_string().contains("newer")
    });
    a_fight_is_given_up_with_an_event(&plane);
    plane.kubectl("label node crane apps.openyurt.io/nodepool-", "").passed();
    eventually("the Node has left", || {
        taints(&plane).is_null() && plane.get("node crane")["metadata"]["labels"].is_null()
    });

    // Every object gets another turn, as its pool changes or it does.
    let calls = || {
        second
            .admin("/metrics")
            .1
            .lines()
            .filter(|line| line.starts_with("sartor_policy_calls"))
            .collect::<String>()
    };
    let (converged, called) = (writes(&plane), calls());
    for what in ["node crane", "pod web", "configmap owned", "nodepool dock"] {
        let mut stored = plane.get(what);
        stored["metadata"]["annotations"]["touched"] = "1".into();
        plane.kubectl("replace -f -", &stored.to_string()).passed();
    }
    eventually("they were evaluated", || calls() != called);
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_eq!(writes(&plane), converged);

    let mut second = second;
    second.signal(Signal::TERM);
    assert!(second.child.wait().unwrap().success());
    assert!(plane.get("-n default lease sartor-controller")["spec"]["holderIdentity"].is_null());
}
