//! Each module through each interface, on a small and a large object.

use anyhow::{Result, ensure};
use sartor_manifest::Json;

use crate::cluster::{CURL, Cluster, SERVING, gateway};
use crate::embedding::{behind_envoy, c_rate, fixed_server, rust_rate};
use crate::inputs::{MODULES, POOL, config_map, definition, node, object, pod, policy};
use crate::measure::Bench;
use crate::server::Server;

/// How many Pods or Nodes one run of a command gets.
const COPIES: usize = 200;
const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

pub fn each_module(bench: &Bench) -> Result<()> {
    let cluster = Cluster::start(bench)?;
    cluster.create(DEFINITIONS, include_str!("../../tests/cases/nodepool-crd.yaml"), 1)?;
    cluster.create("/apis/apps.openyurt.io/v1beta2/nodepools", POOL, 1)?;
    println!("µs an object | render | Rust | C | webhook | Envoy | gateway | API server alone | controller");
    for size in [1, 200] {
        let kinds = [(pod(size), "/api/v1/namespaces/default/pods"), (node(size), "/api/v1/nodes")];
        kinds.iter().try_for_each(|(object, path)| cluster.create(path, &object.text(), COPIES))?;
        for (module, settings) in MODULES {
            let (object, path) = &kinds[usize::from(module == "nodepool")];
            bench.write(
                "module.yaml",
                &policy(module, &format!("module: {module}, settings: {{{settings}}}")),
            )?;
            print_row(&cluster, module, object, path, COPIES)?;
        }
        for (_, path) in kinds {
            bench.output(&format!("{CURL} -X DELETE https://{}{path}", cluster.address))?;
        }
    }
    // No other module has anything to do with these.
    for (text, path) in
        [(config_map(16_000), "/api/v1/namespaces/default/configmaps"), (definition(1900), DEFINITIONS)]
    {
        let (large, label) = (object(&text), "labels: [{operator: set, value: {site: a}}]");
        let only = format!("kinds: [{}], names: [{}]", large["kind"], large["metadata"]["name"]);
        bench.write(
            "module.yaml",
            &policy("label", &format!("module: overrides, match: {{{only}}}, settings: {{{label}}}")),
        )?;
        print_row(&cluster, "overrides", &large, path, 1)?;
    }
    Ok(())
}

/// The cluster holds `copies` of the object already, unless it has a name of its own.
fn print_row(cluster: &Cluster, module: &str, object: &Json, path: &str, copies: usize) -> Result<()> {
    let [render, rust, c, envoy] = on_files(cluster.bench, object, copies)?;
    let [webhook, gateway, direct] = in_cluster(cluster, object, path)?;
    if !object["metadata"]["name"].is_null() {
        cluster.create(path, &object.text(), copies)?;
    }
    let controller = "sartor controller -p module.yaml --kubeconfig cluster/kubeconfig --once --dry-run";
    // In a running Pod, the guard lets only tolerations change.
    let is_held_back = object["kind"] == "Pod" && module != "tolerations";
    ensure!(is_held_back || !cluster.bench.output(controller)?.is_empty(), "the controller changed nothing");
    let controller = cluster.bench.cost(controller)?[0] * 1e3 / copies as f64;
    let cells =
        [render, rust, c, webhook, envoy, gateway, direct, controller].map(|time| format!("{time:.0}"));
    let (kind, size) = (object["kind"].str_or_empty(), object.text().len() as f64 / 1e3);
    println!("{module}, a {kind} of {size:.1} KB | {}", cells.join(" | "));
    Ok(())
}

fn on_files(bench: &Bench, object: &Json, copies: usize) -> Result<[f64; 4]> {
    let pool = if object["kind"] == "Node" { POOL } else { "" };
    let (one, many) = (format!("{pool}{object}"), format!("{pool}{}", object.text().repeat(copies)));
    bench.write("body.json", &one)?;
    bench.write("many.json", &many)?;
    let render = "sartor render --strict -p module.yaml many.json";
    ensure!(bench.output(render)? != many, "the module changed nothing");
    let upstream = fixed_server(bench)?;
    let [envoy, _sartor] = behind_envoy(bench, "module.yaml --kubeconfig cluster/kubeconfig", &upstream)?;
    Ok([
        bench.cost(render)?[0] * 1e3 / copies as f64,
        1e6 / rust_rate(bench, "module.yaml", "body.json", 1)?,
        1e6 / c_rate(bench, "module.yaml", "body.json", 1)?,
        envoy.latency(bench, "post.lua", "http://ADDRESS/")?,
    ])
}

fn in_cluster(Cluster { bench, address }: &Cluster, object: &Json, path: &str) -> Result<[f64; 3]> {
    let request = format!(r#"{{"uid":"1","operation":"CREATE","namespace":"default","object":{object}}}"#);
    bench.write("body.json", &format!(r#"{{"apiVersion":"admission.k8s.io/v1","request":{request}}}"#))?;
    let webhook = Server::start(bench, &format!("sartor serve -p module.yaml {SERVING}"))?;
    let answer =
        bench.output(&format!("{CURL} --retry 5 -d @body.json https://{}/mutate", webhook.address))?;
    ensure!(answer.contains("JSONPatch"), "the webhook changed nothing: {answer}");
    let admission = webhook.latency(bench, "post.lua", "https://ADDRESS/mutate")?;

    bench.write("body.json", &object.text())?;
    let (gateway, url) =
        (gateway(bench, "module.yaml", address)?, format!("https://ADDRESS{path}?dryRun=All"));
    let post = format!("{CURL} --retry 5 -H content-type:application/json -d @body.json");
    bench.output(&format!("{post} {}", url.replace("ADDRESS", &gateway.address)))?;
    Ok([
        admission,
        gateway.latency(bench, "post.lua", &url)?,
        gateway.latency(bench, "post.lua", &url.replace("ADDRESS", address))?,
    ])
}
