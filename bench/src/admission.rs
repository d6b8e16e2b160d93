//! `sartor serve` beside OPA: TLS, 16 connections, the server on one core and the load on another.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use sartor_manifest::{Json, patch};

use crate::measure::{Bench, median, verdict};

const ROUNDS: usize = 3;

pub struct Server {
    child: Child,
    pub address: String,
    url: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Server {
    /// Returns once it listens. `line` has ADDRESS where that goes.
    pub fn start(bench: &Bench, line: &str, path: &str) -> Result<Self> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
        let mut command = bench.command(&format!("taskset -c 0 {}", line.replace("ADDRESS", &address)));
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let server = Self { child, url: format!("https://{address}{path}"), address };
        let started = Instant::now();
        while TcpStream::connect(&server.address).is_err() {
            ensure!(started.elapsed() < Duration::from_secs(30), "{line} does not listen");
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(server)
    }

    /// The review's object with this server's patch.
    fn admits(&self, bench: &Bench, review: &Json) -> Result<Json> {
        let answer = bench.output(&format!("curl -fsS --noproxy * --cacert tls.crt -H content-type:application/json --data-binary @review.json {}", self.url))?;
        let encoded =
            Json::parse(&answer)?["response"]["patch"].as_str().context("there is no patch")?.to_owned();
        let operations = String::from_utf8(base64::prelude::BASE64_STANDARD.decode(encoded)?)?;
        patch::apply(&review["request"]["object"], &operations, 0).map_err(anyhow::Error::msg)
    }

    /// Requests a second, and the 99th percentile in milliseconds.
    fn load(&self, bench: &Bench) -> Result<[f64; 2]> {
        let output = bench
            .output(&format!("taskset -c 1 wrk -t1 -c16 -d3s --timeout 10s -s review.lua {}", self.url))?;
        let figures: Vec<f64> =
            output.lines().last().unwrap_or_default().split(' ').map(str::parse).collect::<Result<_, _>>()?;
        ensure!(figures.len() == 3 && figures[2] == 0.0, "requests failed: {output}");
        Ok([figures[0], figures[1]])
    }

    fn resident_mib(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kib = status
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok());
        Ok(kib.context("no VmRSS")? / 1024.0)
    }
}

const SARTOR: &str = "sartor serve -p pods.yaml --listen ADDRESS --admin-listen 127.0.0.1:0 --tls-cert tls.crt --tls-key tls.key";
const OPA: &str = "opa run --server --addr ADDRESS --tls-cert-file tls.crt --tls-private-key-file tls.key --skip-version-check --log-level error pod_defaults.rego";

pub fn beside_opa(bench: &Bench) -> Result<()> {
    bench.output("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -addext basicConstraints=CA:FALSE -subj /CN=bench -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt")?;
    let small =
        Json::parse(&std::fs::read_to_string(bench.repository.join("tests/cases/review-pod-create.json"))?)?;
    bench.write("review.json", &small.text())?;
    let first_answer = || {
        let started = Instant::now();
        Server::start(bench, SARTOR, "/mutate")?
            .admits(bench, &small)
            .map(|_| started.elapsed().as_secs_f64() * 1e3)
    };
    first_answer()?;
    let start = median((0..5).map(|_| first_answer()).collect::<Result<_>>()?);
    println!(
        "start to first answer, curl included: {start:.0} ms: {}",
        verdict(start < 100.0, "under 100 ms")
    );

    let servers =
        [Server::start(bench, SARTOR, "/mutate")?, Server::start(bench, OPA, "/v0/data/pod_defaults/main")?];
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
        bench.write("review.json", &review.text())?;
        ensure!(
            servers[0].admits(bench, &review)? == servers[1].admits(bench, &review)?,
            "OPA and sartor disagree"
        );
        let mut samples: [[Vec<f64>; 2]; 2] = Default::default();
        for at in (0..2 * ROUNDS).map(|turn| turn % 2) {
            servers[at]
                .load(bench)?
                .into_iter()
                .zip(&mut samples[at])
                .for_each(|(figure, all)| all.push(figure));
        }
        let [[rate, tail], [opa_rate, opa_tail]] = samples.map(|figures| figures.map(median));
        let (memory, opa_memory) = (servers[0].resident_mib()?, servers[1].resident_mib()?);
        println!(
            "{size}: sartor {rate:.0}/s, p99 {tail:.2} ms, {memory:.0} MiB; OPA {opa_rate:.0}/s, p99 {opa_tail:.2} ms, {opa_memory:.0} MiB; {:.1}x",
            rate / opa_rate
        );
        if variables == 0 {
            let tails = format!(
                "p99 1/{:.0} of OPA's: {}",
                opa_tail / tail,
                verdict(tail * 5.0 <= opa_tail, "a fifth")
            );
            println!(
                "  {}; {tails}; {}",
                verdict(rate >= 5.0 * opa_rate, "5x"),
                verdict(memory < 40.0, "under 40 MiB")
            );
            let multiplexed =
                crate::http2::rate(&servers[0].url, &bench.path("tls.crt"), review.to_string())?;
            println!("  HTTP/2, 16 streams on one connection: sartor {multiplexed:.0}/s");
        }
    }
    Ok(())
}
