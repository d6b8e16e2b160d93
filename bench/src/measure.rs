//! Runs whole processes in a scratch folder, and times them.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use sartor_manifest::{Json, text};

pub struct Bench {
    scratch: tempfile::TempDir,
    pub repository: PathBuf,
    /// For the chart: each job with its peer, and how many times faster sartor was.
    pub ratios: RefCell<Vec<(String, f64)>>,
}

impl Bench {
    /// A scratch folder that holds the job of each program.
    pub fn new() -> Result<Self> {
        let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize()?;
        let bench = Self { scratch: tempfile::tempdir()?, repository, ratios: RefCell::default() };
        for job in bench.repository.join("bench/jobs").read_dir()? {
            let job = job?;
            std::fs::copy(job.path(), bench.scratch.path().join(job.file_name()))?;
        }
        Ok(bench)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        std::fs::create_dir_all(self.path(name).parent().context("no folder")?)?;
        Ok(std::fs::write(self.path(name), text)?)
    }

    pub fn read(&self, name: &str) -> Result<String> {
        Ok(std::fs::read_to_string(self.path(name))?)
    }

    /// Keeps a ratio for the chart, and gives it back.
    pub fn chart(&self, job: &str, peer: &str, ratio: f64) -> f64 {
        self.ratios.borrow_mut().push((format!("{job}, beside {peer}"), ratio));
        ratio
    }

    /// A command line whose words have no spaces in them.
    pub fn command(&self, line: &str) -> Command {
        let folders = ["target/release", "target/tools/bin", "target/tools/python/bin", "scripts"]
            .map(|folder| self.repository.join(folder).display().to_string());
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).current_dir(self.scratch.path()).stdin(Stdio::null());
        command.env("PATH", format!("{}:{}", folders.join(":"), std::env::var("PATH").unwrap_or_default()));
        command.env("XDG_CACHE_HOME", self.path("cache")).env("HOME", self.scratch.path());
        command.env("LD_LIBRARY_PATH", &folders[0]).env("LIBRARY_PATH", &folders[0]);
        command
    }

    pub fn output(&self, line: &str) -> Result<String> {
        let output = self.command(line).output().with_context(|| format!("cannot run {line}"))?;
        ensure!(output.status.success(), "{line} failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// The median milliseconds of each command. They take turns, so that a busy spell slows all alike.
    pub fn race<const N: usize>(&self, lines: [&str; N]) -> Result<[f64; N]> {
        self.race_at_least(3, lines)
    }

    pub fn race_at_least<const N: usize>(&self, runs: usize, lines: [&str; N]) -> Result<[f64; N]> {
        let mut samples = lines.map(|_| Vec::new());
        lines.iter().try_for_each(|line| self.output(line).map(drop))?;
        let started = Instant::now();
        while samples[0].len() < runs
            || (samples[0].len() < 101 && started.elapsed() < Duration::from_secs(4))
        {
            for (line, samples) in lines.iter().zip(&mut samples) {
                samples.push(self.time(line)?);
            }
        }
        Ok(samples.map(median))
    }

    pub fn time(&self, line: &str) -> Result<f64> {
        let mut command = self.command(line);
        let started = Instant::now();
        let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status()?;
        // `diff` and `check` say with 1 that they found changes.
        ensure!(matches!(status.code(), Some(0 | 1)), "{line} failed");
        Ok(started.elapsed().as_secs_f64() * 1e3)
    }

    pub fn peak_mib(&self, line: &str) -> Result<f64> {
        self.time(&format!("time --quiet --format=%M --output=peak {line}"))?;
        Ok(self.read("peak")?.trim().parse::<f64>()? / 1024.0)
    }

    /// The median milliseconds of three runs, or as many as fit in half a second, after one for the peak MiB.
    pub fn cost(&self, line: &str) -> Result<[f64; 2]> {
        let (peak, mut samples) = (self.peak_mib(line)?, Vec::new());
        while samples.len() < 3 || samples.iter().sum::<f64>() < 500.0 {
            samples.push(self.time(line)?);
        }
        Ok([median(samples), peak])
    }
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The objects of a stream, by name, since some peers sort them.
pub fn objects(stream: &str) -> Result<Vec<Json>> {
    let read = |piece: &text::Piece| {
        piece.parse().map(|document| document.value().clone()).map_err(|note| anyhow!(note))
    };
    let mut objects = text::split(stream).iter().map(read).collect::<Result<Vec<_>>>()?;
    objects.retain(|object| !object.is_null());
    objects.sort_by_cached_key(|object| format!("{} {}", object["kind"], object["metadata"]["name"]));
    Ok(objects)
}

/// How a figure stands to its target.
pub fn verdict(is_met: bool, target: &str) -> String {
    format!("{} {target}", if is_met { "meets" } else { "MISSES" })
}
