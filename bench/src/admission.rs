//! `sartor serve` beside OPA: TLS, 16 connections, the server on one core and the load on another.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use sartor_manifest::{Json, patch};

use crate::measure::{Bench, median, verdict};
use crate::server::{Server, take_turns};

const URLS: [&str; 2] = ["https://ADDRESS/mutate", "https://ADDRESS/v0/data/pod_defaults/main"];

/// The review's object with this server's patch.
fn admitted(bench: &Bench, server: &Server, url: &str, review: &Json) -> Result<Json> {
    let url = url.replace("ADDRESS", &server.address);
    let answer = bench.output(&format!("curl -fsS --noproxy * --cacert tls.crt -H content-type:application/json --data-binary @body.json {url}"))?;
    let encoded =
        Json::parse(&answer)?["response"]["patch"].as_str().context("there is no patch")?.to_owned();
    let operations = String::from_utf8(base64::prelude::BASE64_STANDARD.decode(encoded)?)?;
    patch::apply(&review["request"]["object"], &operations, 0).map_err(anyhow::Error::msg)
}

const SARTOR: &str = "sartor serve -p pods.yaml --listen ADDRESS --admin-listen 127.0.0.1:0 --tls-cert tls.crt --tls-key tls.key";
const OPA: &str = "opa run --server --addr ADDRESS --tls-cert-file tls.crt --tls-private-key-file tls.key --skip-version-check --log-level error pod_defaults.rego";

pub fn beside_opa(bench: &Bench) -> Result<()> {
    bench.output("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -addext basicConstraints=CA:FALSE -subj /CN=bench -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt")?;
    let small =
        Json::parse(&std::fs::read_to_string(bench.repository.join("tests/cases/review-pod-create.json"))?)?;
    bench.write("body.json", &small.text())?;
    let first_answer = || {
        let started = Instant::now();
        admitted(bench, &Server::start(bench, SARTOR)?, URLS[0], &small)
            .map(|_| started.elapsed().as_secs_f64() * 1e3)
    };
    first_answer()?;
    let start = median((0..5).map(|_| first_answer()).collect::<Result<_>>()?);
    println!(
        "start to first answer, curl included: {start:.0} ms: {}",
        verdict(start < 100.0, "under 100 ms")
    );

    let servers = [Server::start(bench, SARTOR)?, Server::start(bench, OPA)?];
    for (size, variables) in [("4 KB", 0), ("100 KB", 1600), ("1 MB", 16_000)] {
        let mut review = small.clone();
        let variable = |n| {
            Json::object([
                ("name", format!("SETTING_{n:05}")),
                ("value", "a value of some length, 1234".into()),
            ])
        };
        review
            .pointer_mut("/request/object/spec/containers/0/env")
            .context("no env")?
            .items_mut()
            .extend((0..variables).map(variable));
        bench.write("body.json", &review.text())?;
        ensure!(
            admitted(bench, &servers[0], URLS[0], &review)?
                == admitted(bench, &servers[1], URLS[1], &review)?,
            "OPA and sartor disagree"
        );
        let [[rate, tail], [opa_rate, opa_tail]] =
            take_turns(|at| servers[at].load(bench, "-c16 -s post.lua", URLS[at]))?;
        let (memory, opa_memory) = (servers[0].mib("VmRSS")?, servers[1].mib("VmRSS")?);
        println!(
            "{size}: sartor {rate:.0}/s, p99 {tail:.2} ms, {memory:.0} MiB; OPA {opa_rate:.0}/s, p99 {opa_tail:.2} ms, {opa_memory:.0} MiB; {:.1}x",
            bench.chart(&format!("Admitting {size}"), "OPA", rate / opa_rate)
        );
        if variables == 0 {
            let tails = format!(
                "p99 1/{:.0} of OPA's: {}",
                opa_tail / tail,
                verdict(tail * 5.0 <= opa_tail, "a fifth")
            );
            println!(
                "  {}; {tails}; {}",
                verdict(rate >= 7.0 * opa_rate, "7x"),
                verdict(memory < 40.0, "under 40 MiB")
            );
            let multiplexed = crate::http2::rate(
                &URLS[0].replace("ADDRESS", &servers[0].address),
                &bench.path("tls.crt"),
                review.to_string(),
            )?;
            println!("  HTTP/2, 16 streams on one connection: sartor {multiplexed:.0}/s");
        }
    }
    Ok(())
}
