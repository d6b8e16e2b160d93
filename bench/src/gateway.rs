//! `sartor gateway` beside nginx, and beside no proxy at all, before a real API server.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sartor_manifest::Json;

use crate::cluster::{CURL, Cluster, gateway};
use crate::inputs::{policy, stored_pod};
use crate::measure::{Bench, verdict};
use crate::server::{Server, take_turns};

const PROXY: &str = "proxy_pass https://api; proxy_http_version 1.1; proxy_set_header Connection ''; proxy_ssl_protocols TLSv1.3;
    proxy_ssl_verify on; proxy_ssl_name localhost; proxy_ssl_trusted_certificate cluster/ca.crt;";

/// An API server's time for one list varies twofold, with its garbage collection.
const LIST_RUNS: usize = 21;

fn nginx(bench: &Bench, core: u8, upstream: &str, location: &str) -> Result<Server> {
    let config =
        include_str!("../jobs/nginx.conf").replace("UPSTREAM", upstream).replace("LOCATION", location);
    Server::configured(bench, core, "nginx -p . -c CONFIG", &config)
}

fn pod() -> String {
    let mut pod = stored_pod();
    let labels = pod["metadata"]["labels"].clone();
    pod.set("metadata", Json::object([("generateName", "web-".into()), ("labels", labels)]));
    pod.to_string()
}

pub fn beside_nginx(bench: &Bench) -> Result<()> {
    let view = "match: {stages: [read], clients: {userAgents: [viewer]}}, settings: {mirrors: {registry.example: m.test}}";
    bench.write("view.yaml", &policy("view", &format!("module: overrides, {view}")))?;
    let cluster = Cluster::start(bench)?;
    uncovered(&cluster)?;
    lists(&cluster)?;
    watches(&cluster)
}

fn uncovered(Cluster { bench, address }: &Cluster) -> Result<()> {
    const PATH: &str = "/api/v1/namespaces/default/serviceaccounts/default";
    let fixed = nginx(
        bench,
        1,
        address,
        &format!("return 200 '{}';", bench.output(&format!("{CURL} https://{address}{PATH}"))?),
    )?;
    for (what, upstream) in [("the API server", address), ("a server of one fixed answer", &fixed.address)] {
        let proxies = [gateway(bench, "view.yaml", upstream)?, nginx(bench, 0, upstream, PROXY)?];
        let [[ours, _], [theirs, _]] =
            take_turns(|at| proxies[at].load(bench, "-c16 -s token.lua", &format!("https://ADDRESS{PATH}")))?;
        let share = ours / theirs;
        println!(
            "uncovered, to {what}: sartor {ours:.0}/s, nginx {theirs:.0}/s, {:.0}%: {}",
            share * 100.0,
            verdict(share >= 0.8, "80%")
        );
    }
    Ok(())
}

fn lists(cluster: &Cluster) -> Result<()> {
    let bench = cluster.bench;
    for count in [1000, 10_000] {
        let (path, gateway) = (
            cluster.fill(&format!("n{count}"), &pod(), count)?,
            gateway(bench, "view.yaml", &cluster.address)?,
        );
        let [direct, covered] =
            [&cluster.address, &gateway.address].map(|address| format!("{CURL} https://{address}{path}"));
        let list = bench.output(&covered)?;
        ensure!(
            list.matches("\"sartor.dev/view\"").count() == count && list.contains("m.test/"),
            "the list was not rewritten"
        );
        let quiet = [direct, covered].map(|line| line + " -o /dev/null");
        let [direct, covered] = bench.race_at_least(LIST_RUNS, [&quiet[0], &quiet[1]])?;
        println!(
            "a list of {count} Pods, {:.0} MB: direct {direct:.0} ms, rewritten {covered:.0} ms, {:.2}x: {}; peak {:.0} MiB",
            list.len() as f64 / 1e6,
            covered / direct,
            verdict(covered <= 1.3 * direct, "1.3x"),
            gateway.mib("VmHWM")?
        );
    }
    Ok(())
}

fn watches(cluster: &Cluster) -> Result<()> {
    const PODS: usize = 30;
    let (bench, path) = (cluster.bench, cluster.fill("watched", &pod(), PODS)?);
    let gateway = gateway(bench, "view.yaml", &cluster.address)?;
    let watch = |batch| {
        let line = format!(
            "{CURL} -N --http1.1 -m 60 --parallel --parallel-immediate --parallel-max 250 --create-dirs -o watches/{batch}-#1"
        );
        // From version 0, since an API server may keep other watches waiting until a Pod changes.
        let url = format!("https://{}{path}?watch=1&resourceVersion=0&n=[1-250]", gateway.address);
        let mut command = bench.command(&format!("{line} {url}"));
        Ok(Server::of(command.stderr(Stdio::null()).spawn()?, String::new()))
    };
    let _clients = (0..4).map(watch).collect::<Result<Vec<_>>>()?;
    let is_served = |file: &std::fs::DirEntry| {
        std::fs::read_to_string(file.path()).is_ok_and(|events| events.lines().count() == PODS)
    };
    let started = Instant::now();
    while bench.path("watches").read_dir().map_or(0, |files| files.flatten().filter(is_served).count()) < 1000
    {
        ensure!(started.elapsed() < Duration::from_secs(50), "the watches were not served");
        std::thread::sleep(Duration::from_secs(1));
    }
    let (now, peak) = (gateway.mib("VmRSS")?, gateway.mib("VmHWM")?);
    println!(
        "1000 covered watches, each sent {PODS} Pods on its own connection: {now:.0} MiB, peak {peak:.0}: {}",
        verdict(peak < 150.0, "under 150 MiB")
    );
    Ok(())
}
