use sartor_sdk::testing::{render, yaml};

use super::*;

const TWO: &str = "servers: [https://new.test:6443, 'https://[2001:db8::1]:6443']\n";
const LIST: &str = "https://new.test:6443,https://[2001:db8::1]:6443";

fn container(settings: &str, container: &str) -> Result<Json, Stop> {
    let pod = format!("{{apiVersion: v1, kind: Pod, spec: {{containers: [{container}]}}}}");
    let once = render::<ServerAddress>(settings, &pod)?;
    assert_eq!(render::<ServerAddress>(settings, &once.text())?, once);
    Ok(once["spec"]["containers"][0].clone())
}

fn held(settings: &str, name: &str, key: &str, text: &str) -> String {
    let map = format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{{key}: {}}}}}",
        Json::from(text)
    );
    render::<ServerAddress>(settings, &map).unwrap()["data"][key].str_or_empty().into()
}

#[test]
fn any_old_value_is_replaced_whole() {
    for old in ["https://1.2.3.4:6443", "HTTPS://old.test/k8s", "[::1]:1", "a:1,b:2", "$(ADDRESS)", ""] {
        let hub = format!(
            "{{name: yurt-hub, command: [yurthub, '--server-addr={old}', --bind-address=127.0.0.1]}}"
        );
        let expected = yaml(&format!("[yurthub, '--server-addr={LIST}', --bind-address=127.0.0.1]"));
        assert_eq!(container(TWO, &hub).unwrap()["command"], expected, "{old}");
    }
}

#[test]
fn a_split_flag_keeps_its_shape_across_both_lists() {
    let hub =
        container(TWO, "{image: 'r.test/yurthub:v1', command: [run, --server-addr], args: [old, --v=2]}")
            .unwrap();
    assert_eq!(hub["args"], yaml(&format!("['{LIST}', --v=2]")));
}

#[test]
fn a_script_keeps_its_comments_and_quotes_the_value() {
    let script = "# --server-addr=x\nexec yurthub --server-addr $(cat /a b) --server-address=y; echo";
    let hub = container(TWO, &format!("{{command: [sh, -ec, {}]}}", Json::from(script))).unwrap();
    assert_eq!(hub["command"][2], &*script.replace("$(cat /a b)", &format!("'{LIST}'")));
}

#[test]
fn other_programs_and_other_addresses_are_left_alone() {
    let skipped = |result| matches!(result, Err(Stop::NotApplicable(_)));
    assert!(skipped(container(TWO, "{name: agent, args: [--server-addr=x, --dir=/etc/yurthub]}")));
    let hub = "{name: yurt-hub, args: ['--server-addr=https://10.0.0.1:6443']}";
    for from in ["10.0.0.10", "'10.0.0.1:443'", "'http://10.0.0.1:6443'"] {
        assert!(skipped(container(&format!("{TWO}from: [{from}]"), hub)), "{from}");
    }
    for from in ["10.0.0.1", "'10.0.*:6443'", "'https://10.0.0.*'", "'https://10.0.0.1:6443/'"] {
        assert_eq!(
            container(&format!("{TWO}from: [{from}]"), hub).unwrap()["args"][0],
            &*format!("--server-addr={LIST}")
        );
    }
}

#[test]
fn variables_get_a_bare_host_and_lose_their_source() {
    let env = "{env: [{name: KUBERNETES_SERVICE_HOST, valueFrom: {}}, {name: KUBERNETES_SERVICE_PORT, value: '1'}]}";
    let expected =
        "[{name: KUBERNETES_SERVICE_HOST, value: '::1'}, {name: KUBERNETES_SERVICE_PORT, value: '443'}]";
    assert_eq!(container("{servers: 'https://[::1]', sites: [env]}", env).unwrap()["env"], yaml(expected));
}

#[test]
fn only_the_address_changes_in_embedded_yaml() {
    let pod = "apiVersion: v1\r\nkind: Pod # OLD stays\r\nspec:\r\n  containers:\r\n  - name: yurt-hub\r\n    command:\r\n    -  \"--server-addr=OLD\"\r\n";
    assert_eq!(held(TWO, "any", "yurthub", pod), pod.replace("=OLD", &format!("={LIST}")));

    let kubeconfig = "kind: Config\nclusters:\n- cluster:\n    server: https://old:1  # here\n  name: ''\n";
    for (site, key) in [("kube-proxy", "kubeconfig.conf"), ("cluster-info", "kubeconfig")] {
        let result = held(&format!("{TWO}sites: [{site}]"), site, key, kubeconfig);
        assert_eq!(result, kubeconfig.replace("old:1", "new.test:6443"));
    }
    let cluster = "kind: ClusterConfiguration\ncontrolPlaneEndpoint: old\n";
    let result = held(&format!("{TWO}sites: [kubeadm]"), "kubeadm-config", "ClusterConfiguration", cluster);
    assert_eq!(result, cluster.replace("old", "new.test:6443"));
}

#[test]
fn a_kubeconfig_changes_only_for_the_named_cluster() {
    let config = "{kind: Config, clusters: [{cluster: {server: 'https://old:1'}}, {cluster: {server: 'https://other:1'}}]}";
    let settings = format!("{TWO}sites: [kubeconfig]\n");
    assert!(
        matches!(render::<ServerAddress>(&settings, config), Err(Stop::Error(why)) if why.contains("`from`"))
    );
    let expected = config.replace("old:1", "new.test:6443");
    assert_eq!(render::<ServerAddress>(&format!("{settings}from: old"), config), Ok(yaml(&expected)));

    let secret = |text: &str| format!("{{kind: Secret, data: {{value: {}}}}}", BASE64_STANDARD.encode(text));
    assert_eq!(
        render::<ServerAddress>(&format!("{settings}from: old"), &secret(config)),
        Ok(yaml(&secret(&expected)))
    );
}

#[test]
fn addresses_that_could_break_out_are_refused() {
    for server in
        ["a b", "https://a;rm", "https://a:0", "2001:db8::1", "ftp://a", "http://a", "https://a/$x", "1.2.3"]
    {
        let result = render::<ServerAddress>(&format!("servers: ['{server}']"), "{}");
        assert!(matches!(result, Err(Stop::Error(why)) if why.starts_with("servers[0]")), "{server}");
    }
}

#[test]
fn the_service_site_is_a_view_with_one_address_of_the_right_family() {
    let settings = "{servers: '169.254.2.1:10268', sites: [service]}";
    let view = |settings: &str, text: &str| {
        let object = yaml(text);
        let context = sartor_sdk::testing::context(&object, sartor_sdk::Stage::Read, Vec::new());
        sartor_sdk::testing::evaluate::<ServerAddress>(settings, &object, &context)
    };
    let service = "{kind: Service, spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], ports: [{name: x, port: 1}, {name: https, port: 443}]}}";
    let expected = service.replace("10.0.0.1", "169.254.2.1").replace("443", "10268");
    assert_eq!(view(settings, service), Ok(yaml(&expected)));

    let slice = "{kind: EndpointSlice, addressType: IPv4, endpoints: [{addresses: [a]}, {addresses: [b]}], ports: [{name: https, port: 6443}]}";
    let seen = view(settings, slice).unwrap();
    assert_eq!(seen["endpoints"], yaml("[{addresses: [169.254.2.1], conditions: {ready: true}}]"));
    assert_eq!(seen["ports"][0]["port"].as_i64(), Some(10268));
    assert!(matches!(view(settings, &slice.replace("IPv4", "IPv6")), Err(Stop::NotApplicable(_))));

    let refuses = |result, part: &str| matches!(result, Err(Stop::Error(why)) if why.contains(part));
    assert!(refuses(render::<ServerAddress>(settings, service), "match.stages: [read]"));
    assert!(refuses(view("{servers: hub.test, sites: [service]}", service), "needs an IP address"));
}
