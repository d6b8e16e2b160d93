//! The Rust and C libraries, and the time that sartor adds in each example proxy.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sartor::Sartor;

use crate::inputs::deployments;
use crate::measure::{Bench, verdict};
use crate::server::{Server, take_turns};

/// Calls a second, over one second.
pub fn rust_rate(bench: &Bench, policies: &str, file: &str, threads: usize) -> Result<f64> {
    let sartor = Sartor::builder().path(bench.path(policies)).cache_dir(bench.path("cache/sartor")).load()?;
    let input = bench.read(file)?;
    let rate = || {
        let (started, mut calls) = (Instant::now(), 0.0);
        while started.elapsed() < Duration::from_secs(1) {
            sartor.render(input.as_bytes())?;
            calls += 1.0;
        }
        anyhow::Ok(calls / started.elapsed().as_secs_f64())
    };
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(rate)).collect();
        [rate()]
            .into_iter()
            .chain(others.into_iter().map(|other| other.join().expect("it does not panic")))
            .sum()
    })
}

pub fn c_rate(bench: &Bench, policies: &str, file: &str, threads: usize) -> Result<f64> {
    if !bench.path("calls").exists() {
        let include = bench.repository.join("host/capi/include");
        let mut compile = bench.command("cc -O2 -Wall -Wextra -Werror -pthread -o calls calls.c -lsartor -I");
        ensure!(compile.arg(include).status()?.success(), "cannot compile calls.c");
    }
    Ok(bench.output(&format!("./calls {policies} {file} {threads}"))?.trim().parse()?)
}

pub fn libraries(bench: &Bench) -> Result<()> {
    bench.write("body.json", &deployments(1))?;
    let [rust, c] = take_turns(|at| {
        let rate = |threads| [rust_rate, c_rate][at](bench, "files.yaml", "body.json", threads);
        Ok([rate(1)?, rate(2)?])
    })?;
    for (name, [one, two]) in [("Rust", rust), ("C", c)] {
        let gain = two / one;
        println!(
            "{name}: {:.1} µs a call; two threads {gain:.2}x: {}",
            1e6 / one,
            verdict(gain >= 1.8, "1.8x")
        );
    }
    let share = rust[0] / c[0];
    println!("a C call takes {share:.2} times a Rust call: {}", verdict(share <= 1.1, "1.1"));
    Ok(())
}

pub fn fixed_server(bench: &Bench) -> Result<Server> {
    Server::configured(bench, 1, "nginx -p . -c CONFIG", include_str!("../jobs/fixed.conf"))
}

fn envoy(bench: &Bench, upstream: &Server, sartor: &Server, is_filtered: bool) -> Result<Server> {
    let config =
        include_str!("../../examples/envoy/envoy.yaml").replace("8000", "PORT").replace("8001", "APP");
    let config = config.replace("8002", sartor.port()).replace("APP", upstream.port());
    let filter = format!("- name: sartor\n{}disabled: {}", " ".repeat(20), !is_filtered);
    let line = "envoy -c CONFIG --disable-hot-restart --concurrency 1";
    Server::configured(bench, 0, line, &config.replacen("- name: sartor", &filter, 1))
}

/// Envoy, and the sartor that it calls.
pub fn behind_envoy(bench: &Bench, policies: &str, upstream: &Server) -> Result<[Server; 2]> {
    let line = format!("sartor ext-proc -p {policies} --listen ADDRESS --admin-listen 127.0.0.1:0");
    let sartor = Server::start(bench, &line)?;
    Ok([envoy(bench, upstream, &sartor, true)?, sartor])
}

pub fn proxies(bench: &Bench) -> Result<()> {
    bench.write("body.json", &deployments(1))?;
    bench.write("policies/files.yaml", &bench.read("files.yaml")?)?;
    bench.write("sartor.lua", include_str!("../../examples/nginx/sartor.lua"))?;
    let mut build = bench.command("env CC=cc CGO_ENABLED=1 go build -buildvcs=false -o");
    build.arg(bench.path("go-proxy")).current_dir(bench.repository.join("examples/go-proxy"));
    ensure!(build.status()?.success(), "cannot build the Go proxy");

    let upstream = fixed_server(bench)?;
    let modules = bench.repository.join("target/tools/debian/usr/lib").display().to_string();
    let nginx = include_str!("../../examples/nginx/nginx.conf")
        .replace("127.0.0.1:8000", "ADDRESS")
        .replace("127.0.0.1:8001", &upstream.address)
        .replace("/usr/lib", &modules)
        .replace("worker_processes 2", "master_process off");
    let nginx = Server::configured(bench, 0, "nginx -p . -c CONFIG", &nginx)?;
    let start =
        |program: &str| Server::start(bench, &format!("{program} policies ADDRESS {}", upstream.address));
    let (go, tower) = (start("./go-proxy")?, start("tower-proxy")?);
    let [filtered, sartor] = behind_envoy(bench, "policies", &upstream)?;
    let bare = envoy(bench, &upstream, &sartor, false)?;

    // The examples pass a request with no body straight on, which shows the proxy's own cost.
    for (name, with, (without, script)) in [
        ("nginx", &nginx, (&nginx, "figures.lua")),
        ("Go", &go, (&go, "figures.lua")),
        ("tower", &tower, (&tower, "figures.lua")),
        ("Envoy", &filtered, (&bare, "post.lua")),
    ] {
        let turns = [(with, "post.lua"), (without, script)];
        let [[with], [without]] =
            take_turns(|at| Ok([turns[at].0.latency(bench, turns[at].1, "http://ADDRESS/")?]))?;
        println!(
            "{name}: {with:.0} µs a request, {without:.0} without sartor, so it adds {:.0}",
            with - without
        );
    }
    Ok(())
}
