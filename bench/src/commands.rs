//! Each command with every module loaded, on inputs of many shapes, and again on a tenth of each.

use anyhow::Result;
use sartor_manifest::text::to_yaml;

use crate::inputs::{self, MODULES, policy};
use crate::measure::{Bench, verdict};

const COMMANDS: [&str; 7] = [
    "render",
    "render -o json",
    "render --out-dir out",
    "diff",
    "explain",
    "check",
    "place --nodes nodes.yaml",
];

/// Its name, its size, and the files that it is at a size.
type Shape = (&'static str, usize, fn(usize) -> Vec<String>);

const SHAPES: [Shape; 7] = [
    ("one Pod", 1, |size| vec![to_yaml(&inputs::pod(size))]),
    ("a Pod with 200 containers", 200, |size| vec![to_yaml(&inputs::pod(size))]),
    ("a ConfigMap", 16_000, |size| vec![inputs::config_map(size)]),
    ("a CRD", 1900, |size| vec![inputs::definition(size)]),
    ("a List as YAML", 100_000_000, |size| vec![inputs::cluster_dump(size, false)]),
    ("a List as JSON", 100_000_000, |size| vec![inputs::cluster_dump(size, true)]),
    ("10,000 small files", 10_000, |size| {
        inputs::deployments(size).split("---\n").skip(1).map(Into::into).collect()
    }),
];

pub fn every_shape(bench: &Bench) -> Result<()> {
    let policies = MODULES
        .map(|(module, settings)| policy(module, &format!("module: {module}, settings: {{{settings}}}")));
    bench.write("all.yaml", &policies.concat())?;
    bench.write("nodes.yaml", &inputs::nodes(10))?;
    println!("ms (MiB) | {} | growth of time, of memory", COMMANDS.join(" | "));
    for (name, size, files) in SHAPES {
        let ((_, tenth), (bytes, full)) =
            (costs(bench, &files(size.div_ceil(10)))?, costs(bench, &files(size))?);
        let [(time, slowest), (memory, _)] = [0, 1].map(|at| {
            let growths = full.iter().zip(&tenth).map(|(full, tenth)| full[at] / tenth[at]).zip(COMMANDS);
            growths.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
        });
        let cells: Vec<String> = full.iter().map(|[time, peak]| format!("{time:.1} ({peak:.0})")).collect();
        let growth =
            format!("{time:.1}x ({slowest}), {memory:.1}x: {}", verdict(time.max(memory) <= 12.0, "12x"));
        println!("{name}, {:.1} MB | {} | {growth}", bytes as f64 / 1e6, cells.join(" | "));
    }

    let mut edit = bench.command("sartor render -p all.yaml -i in");
    let started = std::time::Instant::now();
    anyhow::ensure!(edit.output()?.status.success(), "render -i failed");
    println!("render -i, once, on those files: {} ms", started.elapsed().as_millis());
    let resources = inputs::cluster_dump(10_000_000, false).replace("\nkind: List", "\nkind: ResourceList");
    bench.write("resources.yaml", &resources)?;
    let [time, peak] = bench.cost("sartor krm -p all.yaml resources.yaml")?;
    println!("krm on a ResourceList of 10 MB: {time:.0} ms, {peak:.0} MiB");
    std::os::unix::fs::symlink(bench.repository.join("policies"), bench.path("examples"))?;
    println!("test on the example policies: {:.0} ms", bench.cost("sartor test examples/")?[0]);
    Ok(())
}

/// The size of `files`, and each command's time and memory on them.
fn costs(bench: &Bench, files: &[String]) -> Result<(usize, Vec<[f64; 2]>)> {
    let _ = ["in", "out"].map(|folder| std::fs::remove_dir_all(bench.path(folder)));
    for (at, text) in files.iter().enumerate() {
        bench.write(&format!("in/{}/{at}.yaml", at % 100), text)?;
    }
    let costs = COMMANDS.iter().map(|command| bench.cost(&format!("sartor {command} -p all.yaml in")));
    Ok((files.iter().map(String::len).sum(), costs.collect::<Result<_>>()?))
}
