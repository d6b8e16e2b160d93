//! `sartor render` beside yq, kustomize and Kyverno.

use anyhow::{Result, ensure};

use crate::inputs::{config_map, deployments};
use crate::measure::{Bench, median, objects, verdict};

const SARTOR: &str = "sartor render -p files.yaml in.yaml";
const YQ: &str = "yq --from-file edge.yq in.yaml";
const KUSTOMIZE: &str = "kustomize build";
const KYVERNO: &str = "kyverno apply kyverno.yaml --resource in.yaml --output kyverno-out";

pub fn beside_peers(bench: &Bench) -> Result<()> {
    for (count, least) in [(1, 2.0), (1000, 10.0)] {
        bench.write("in.yaml", &deployments(count))?;
        let ours = objects(&bench.output(SARTOR)?)?;
        ensure!(ours.len() == count && ours != objects(&deployments(count))?, "sartor did not do the job");
        // Kyverno appends to the files of an earlier run.
        let _ = std::fs::remove_dir_all(bench.path("kyverno-out"));
        std::fs::create_dir(bench.path("kyverno-out"))?;
        bench.output(KYVERNO)?;
        let written = bench.path("kyverno-out").read_dir()?.map(|file| std::fs::read_to_string(file?.path()));
        let kyverno = written.collect::<Result<Vec<_>, _>>()?.join("\n---\n");
        for (peer, output) in
            [("yq", bench.output(YQ)?), ("kustomize", bench.output(KUSTOMIZE)?), ("Kyverno", kyverno)]
        {
            ensure!(objects(&output)? == ours, "{peer} and sartor disagree on {count} Deployments");
        }
        let job = if count == 1 { "One Deployment" } else { "1,000 Deployments" };
        let [sartor, yq] = bench.race([SARTOR, YQ])?;
        let [again, kustomize, kyverno] = bench.race([SARTOR, KUSTOMIZE, KYVERNO])?;
        println!(
            "{count} Deployments: sartor {sartor:.1} ms, {:.0} MiB; all results agree",
            bench.peak_mib(SARTOR)?
        );
        println!(
            "  yq {yq:.1} ms, {:.1}x: {}",
            bench.chart(job, "yq", yq / sartor),
            verdict(yq / sartor >= least, &format!("{least}x"))
        );
        println!("  kustomize {kustomize:.1} ms, {:.1}x", bench.chart(job, "kustomize", kustomize / again));
        println!("  Kyverno {kyverno:.1} ms, {:.1}x", bench.chart(job, "Kyverno", kyverno / again));
    }
    bench.write("in.yaml", &deployments(10_000))?;
    let ([time], peak) = (bench.race([SARTOR])?, bench.peak_mib(SARTOR)?);
    println!(
        "10000 Deployments: sartor {time:.0} ms, {peak:.0} MiB: {}",
        verdict(peak < 60.0, "under 60 MiB")
    );

    bench.write("in.yaml", &deployments(1))?;
    let cold = (0..5).map(|_| {
        std::fs::remove_dir_all(bench.path("cache"))?;
        bench.time(SARTOR)
    });
    let cold = median(cold.collect::<Result<_>>()?);
    println!("1 Deployment, empty compile cache: {cold:.0} ms: {}", verdict(cold < 500.0, "under 500 ms"));
    Ok(())
}

/// Times one input, on whose Deployments the results must agree.
fn beside_yq(bench: &Bench, what: &str, input: &str, yq_program: &str) -> Result<()> {
    bench.write("in.yaml", input)?;
    bench.write("any.yq", yq_program)?;
    let yq = "yq --from-file any.yq in.yaml";
    let workloads = |stream: &str| -> Result<Vec<_>> {
        let all = objects(stream)?
            .into_iter()
            .flat_map(|object| [object["items"].items(), std::slice::from_ref(&object)].concat());
        Ok(all.filter(|object| object["kind"] == "Deployment").collect())
    };
    ensure!(
        workloads(&bench.output(SARTOR)?)? == workloads(&bench.output(yq)?)?,
        "yq and sartor disagree on {what}"
    );
    let [ours, theirs] = bench.race([SARTOR, yq])?;
    let (size, peak) = (input.len() as f64 / 1e6, bench.peak_mib(SARTOR)?);
    println!(
        "{what}, {size:.1} MB: sartor {ours:.1} ms, {peak:.0} MiB; yq {theirs:.1} ms, {:.1}x",
        bench.chart(what, "yq", theirs / ours)
    );
    Ok(())
}

const ANY_STREAM: &str = include_str!("../jobs/any.yq");

pub fn real_manifests(bench: &Bench) -> Result<()> {
    let Some(corpus) =
        std::env::var_os("SARTOR_CORPUS").filter(|corpus| std::path::Path::new(corpus).is_dir())
    else {
        println!("left out: SARTOR_CORPUS names no folder");
        return Ok(());
    };
    bench.write("none.yaml", "")?;
    for (part, copies) in [("online-boutique", 1), ("online-boutique", 50), ("kube-prometheus", 1)] {
        let joined = bench
            .command("sartor render -p none.yaml")
            .arg(std::path::Path::new(&corpus).join(part))
            .output()?;
        ensure!(joined.status.success(), "cannot read {part}");
        let stream = format!("---\n{}", String::from_utf8(joined.stdout)?).repeat(copies);
        beside_yq(bench, &format!("{part} x{copies}"), &stream, ANY_STREAM)?;
    }
    Ok(())
}

pub fn other_shapes(bench: &Bench) -> Result<()> {
    let items = deployments(5000)
        .replace("---\n", "\0")
        .replace('\n', "\n  ")
        .replace("  \0", "\0")
        .replace('\0', "- ");
    let list = format!("apiVersion: v1\nkind: List\nitems:\n{}\n", items.trim_end());
    beside_yq(bench, "A List of 5,000 Deployments", &list, &format!(".items[] |= ({ANY_STREAM})"))?;
    let sidecars: String =
        (0..200).map(|n| format!("        - name: c{n}\n          image: quay.io/shop/c{n}:1\n")).collect();
    beside_yq(bench, "200 containers", &(deployments(1) + &sidecars), ANY_STREAM)?;
    beside_yq(
        bench,
        "A large ConfigMap",
        &format!("{}---\n{}", deployments(1), config_map(17_000)),
        ANY_STREAM,
    )
}
