//! The Helm chart, and policies as custom resources. With no kubelet, the test runs the chart's Pods itself,
//! under their own accounts.

use serde_json::json;

use crate::support::control_plane::{ControlPlane, NODE_POOL_DEFINITION};
use crate::support::server::*;
use crate::support::*;

/// The path of a kubeconfig for one of the release's accounts.
fn kubeconfig(plane: &ControlPlane, account: &str) -> String {
    let token = plane.kubectl(&format!("create token -n sartor-system {account}"), "").passed();
    plane.kubeconfig(account, &plane.url(), &token)
}

fn resources_are_served_and_reported_on(plane: &ControlPlane, start: &dyn Fn() -> Server) -> Server {
    let server = start();
    let pod = || plane.would_store(POD)["spec"].take();
    let status = |name: &str| plane.get(&format!("policies.sartor.dev {name}"))["status"].take();
    let images = |settings: &str| policy("images", &format!("module: overrides, settings: {{{settings}}}"));
    plane.apply(
        &(target("edge", "", "to: a.test")
            + &images("mirrors: {docker.io: '${target.vars.to}'}")
            + &policy("pools", "module: nodepool")),
    );
    eventually("it applies", || pod()["containers"][0]["image"] == "a.test/library/nginx");
    eventually("it has a digest", || {
        status("images")["digest"] == sartor::engine::BUNDLED[0].digest && status("images")["error"].is_null()
    });

    plane.apply(
        &(images("mirors: {}")
            + &policy("local", "module: /etc/passwd.wasm")
            + &policy("times", "module: tolerations, settings: {notReadySeconds: 9}")),
    );
    let reports =
        |name: &str, part: &str| status(name)["error"].as_str().is_some_and(|error| error.contains(part));
    eventually("both errors show", || {
        reports("images", "did you mean `mirrors`?") && reports("local", "only a policy in a file")
    });
    assert_eq!(status("images")["observedGeneration"], 2);
    plane.apply(
        &(policy("barred", "module: 'oci://127.0.0.1:1/other/m:1'")
            + &policy("allowed", "module: 'oci://127.0.0.1:1/team/m:1'")),
    );
    eventually("only one is looked for", || {
        reports("barred", "--allow-registry") && reports("allowed", "not in the cache")
    });
    plane.apply(&target("edge", "", "to: b.test"));
    let is_served = || {
        pod()["containers"][0]["image"] == "b.test/library/nginx"
            && pod()["tolerations"][0]["tolerationSeconds"] == 9
    };
    eventually("the last good version follows the target", is_served);

    let node =
        "apiVersion: v1\nkind: Node\nmetadata: {name: crane, labels: {apps.openyurt.io/nodepool: harbour}}";
    plane.apply("apiVersion: apps.openyurt.io/v1beta2\nkind: NodePool\nmetadata: {name: harbour}\nspec: {labels: {site: harbour}}");
    eventually("lookups are allowed", || plane.would_store(node)["metadata"]["labels"]["site"] == "harbour");
    assert!(!server.log().to_lowercase().contains("forbidden"));

    drop(server);
    let replica = start();
    eventually("a new replica serves the same", is_served);
    plane.kubectl("delete policies.sartor.dev images times", "").passed();
    eventually("Pods are no longer sent", || {
        !plane.get("mutatingwebhookconfiguration sartor")["webhooks"].to_string().contains("\"pods\"")
    });
    replica
}

fn the_gateway_and_the_controller_run_as_the_chart_starts_them(plane: &ControlPlane) {
    let start = |name: &str| {
        let scratch = Scratch::with(&[]);
        let secret = plane.get("-n sartor-system secret sartor-gateway-tls");
        for (file, encoded) in secret["data"].as_object().unwrap() {
            scratch.write(
                file,
                base64::Engine::decode(&base64::prelude::BASE64_STANDARD, encoded.as_str().unwrap()).unwrap(),
            );
        }
        let container = plane.get(&format!("-n sartor-system deployment sartor-{name}"))["spec"]["template"]
            ["spec"]["containers"][0]
            .take();
        let mut arguments =
            serde_json::from_value::<Vec<String>>(container["args"].clone()).unwrap()[1..].join(" ");
        for (in_pod, here) in [
            ("0.0.0.0:8080", "127.0.0.1:0"),
            ("0.0.0.0:8443", "127.0.0.1:0"),
            ("/etc/sartor/tls/", ""),
            ("https://kubernetes.default.svc", &plane.url()),
            ("/var/run/secrets/kubernetes.io/serviceaccount/ca.crt", &plane.file("ca.crt")),
        ] {
            arguments = arguments.replace(in_pod, here);
        }
        Server::run(
            scratch,
            name,
            &format!("{arguments} --kubeconfig {}", kubeconfig(plane, &format!("sartor-{name}"))),
        )
    };
    plane.apply(POD);
    let (gateway, controller) = (start("gateway"), start("controller"));
    plane.apply(
        &(policy(
            "stored",
            "module: tolerations, match: {stages: [reconcile]}, settings: {notReadySeconds: 7}",
        ) + &crate::gateway::mirrored_view("v.test")),
    );
    eventually("the Pod is retimed", || {
        plane.get("pod web")["spec"]["tolerations"][0]["tolerationSeconds"] == 7
    });
    let client = crate::support::curl::Curl::new("https://sartor-gateway.sartor-system.svc")
        .with(&[
            "-A",
            "viewer",
            "--connect-to",
            &format!("::{}", gateway.address),
            "--cacert",
            gateway.scratch.path("ca.crt").to_str().unwrap(),
        ])
        .header(&format!("authorization: Bearer {}", plane.token()));
    eventually("the view is served", || {
        client.get("/api/v1/namespaces/shop/pods/web").body.contains("v.test/library/nginx")
    });

    plane.apply(&crate::gateway::mirrored_view("v.test").replace("mirrors", "mirors"));
    let status = || plane.get("policies.sartor.dev view")["status"].take();
    eventually("each server reports for itself", || {
        status()["gateway"]["error"].is_string()
            && status()["controller"]["observedGeneration"] == 2
            && status()["observedGeneration"] == 2
    });
    assert!(
        status()["error"].is_null()
            && !(gateway.log() + &controller.log()).to_lowercase().contains("forbidden")
    );
}

#[test]
fn the_chart_installs_and_its_rights_are_enough() {
    let Some(plane) = ControlPlane::start() else { return };
    plane.apply(NODE_POOL_DEFINITION);
    let lookups = json!([{"apiGroups": [""], "resources": ["nodes"]}, {"apiGroups": ["apps.openyurt.io"], "resources": ["nodepools"]}]);
    let chart = repository().join("deploy/sartor");
    plane
        .client(
            "helm",
            &format!(
                "install sartor {} -n sartor-system --create-namespace --set-json lookups={lookups} --set gateway.enabled=true,controller.enabled=true",
                chart.display()
            ),
            "",
        )
        .passed();
    let pods = || {
        values(
            &plane
                .kubectl("get -n sartor-system pods -l app.kubernetes.io/component=webhook -o json", "")
                .passed(),
        )
        .remove(0)["items"]
            .take()
    };
    eventually("two Pods are admitted", || pods()[1].is_object());

    // The chart's own arguments must be ones that the binary takes.
    let arguments: Vec<String> =
        serde_json::from_value(pods()[0]["spec"]["containers"][0]["args"].take()).unwrap();
    let local = arguments.iter().map(|argument| argument.replace("0.0.0.0", "127.0.0.1"));
    Run::of(plane.scratch.command(SARTOR).args(local), "").fails(&["--webhook-ca", "No such file"]);

    let account = kubeconfig(&plane, "sartor");
    for forbidden in ["get secrets -A", "create mutatingwebhookconfigurations", "update policies.sartor.dev"]
    {
        assert_eq!(
            plane.kubectl(&format!("auth can-i {forbidden} --kubeconfig {account}"), "").stdout,
            "no\n"
        );
    }
    let _server = resources_are_served_and_reported_on(&plane, &|| {
        plane.serve(
            Scratch::with(&[]),
            &account,
            "--resources --target edge --offline --allow-registry 127.0.0.1:1/team",
        )
    });

    the_gateway_and_the_controller_run_as_the_chart_starts_them(&plane);

    std::thread::scope(|scope| {
        let uninstall = scope
            .spawn(|| plane.client("helm", "uninstall sartor -n sartor-system --timeout 60s", "").passed());
        let hook = || {
            values(
                &plane
                    .kubectl("get -n sartor-system pods -l job-name=sartor-unregister -o json", "")
                    .passed(),
            )
            .remove(0)["items"]
                .get(0)
                .cloned()
                .unwrap_or_default()
        };
        eventually("the hook has a Pod", || hook().is_object());
        let arguments: Vec<String> =
            serde_json::from_value(hook()["spec"]["containers"][0]["args"].take()).unwrap();
        Run::of(
            plane
                .scratch
                .command(SARTOR)
                .args(arguments)
                .env("KUBECONFIG", kubeconfig(&plane, "sartor-unregister")),
            "",
        )
        .clean();
        plane.kubectl("get mutatingwebhookconfiguration sartor", "").says(&["NotFound"]);
        plane.kubectl("get -n sartor-system deployment sartor", "").passed();

        let name = hook()["metadata"]["name"].take();
        let succeeded = json!({"status": {"phase": "Succeeded"}});
        plane
            .kubectl(
                &format!(
                    "patch -n sartor-system pod {} --subresource status --type merge -p {succeeded}",
                    name.as_str().unwrap()
                ),
                "",
            )
            .passed();
        uninstall.join().unwrap();
    });
    plane.kubectl("get -n sartor-system deployment sartor", "").says(&["NotFound"]);
}
