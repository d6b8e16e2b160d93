//! Servers on loopback, each on one core, and load from the other.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::measure::{Bench, median};

const ROUNDS: usize = 3;

pub struct Server {
    child: Child,
    pub address: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Server {
    pub fn of(child: Child, address: String) -> Self {
        Self { child, address }
    }

    /// Returns once it listens. `line` has ADDRESS where that goes.
    pub fn start(bench: &Bench, line: &str) -> Result<Self> {
        Self::configured(bench, 0, line, "")
    }

    /// `line` may have CONFIG for a file of `config`, which may have ADDRESS or PORT.
    pub fn configured(bench: &Bench, core: u8, line: &str, config: &str) -> Result<Self> {
        let socket = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let (address, file) = (socket.to_string(), format!("{}.yaml", socket.port()));
        bench
            .write(&file, &config.replace("ADDRESS", &address).replace("PORT", &socket.port().to_string()))?;
        let mut command = bench.command(&format!(
            "taskset -c {core} {}",
            line.replace("ADDRESS", &address).replace("CONFIG", &file)
        ));
        let server = Self::of(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?, address);
        let started = Instant::now();
        while TcpStream::connect(&server.address).is_err() {
            ensure!(started.elapsed() < Duration::from_secs(30), "{line} does not listen");
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(server)
    }

    /// Requests a second, and the 99th percentile in milliseconds. `url` has ADDRESS in it.
    pub fn load(&self, bench: &Bench, options: &str, url: &str) -> Result<[f64; 2]> {
        let output = bench.output(&format!(
            "taskset -c 1 wrk -t1 -d3s --timeout 10s {options} {}",
            url.replace("ADDRESS", &self.address)
        ))?;
        let figures: Vec<f64> =
            output.lines().last().unwrap_or_default().split(' ').map(str::parse).collect::<Result<_, _>>()?;
        ensure!(figures.len() == 3 && figures[2] == 0.0, "requests failed: {output}");
        Ok([figures[0], figures[1]])
    }

    /// The mean microseconds of requests that follow each other on one connection.
    pub fn latency(&self, bench: &Bench, script: &str, url: &str) -> Result<f64> {
        Ok(1e6 / self.load(bench, &format!("-c1 -d1s -s {script}"), url)?[0])
    }

    pub fn port(&self) -> &str {
        self.address.trim_start_matches("127.0.0.1:")
    }

    /// `VmRSS` for its resident memory, or `VmHWM` for the peak of that.
    pub fn mib(&self, field: &str) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kib = status
            .lines()
            .find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1)?.parse::<f64>().ok());
        Ok(kib.context("no such figure")? / 1024.0)
    }
}

/// The median figures of two contenders, which take turns.
pub fn take_turns<const N: usize>(
    mut measure: impl FnMut(usize) -> Result<[f64; N]>,
) -> Result<[[f64; N]; 2]> {
    let mut samples = [(); 2].map(|()| [(); N].map(|()| Vec::new()));
    for at in (0..2 * ROUNDS).map(|turn| turn % 2) {
        measure(at)?.into_iter().zip(&mut samples[at]).for_each(|(figure, all)| all.push(figure));
    }
    Ok(samples.map(|figures| figures.map(median)))
}
