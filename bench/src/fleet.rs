//! Many targets, many policies and many nodes.

use anyhow::{Result, ensure};

use crate::inputs::{constrained_pods, deployments, nodes, policy};
use crate::measure::{Bench, objects, verdict};

pub fn many_targets(bench: &Bench) -> Result<()> {
    let read = |name: &str| std::fs::read_to_string(bench.path(name));
    let target =
        |n| format!("---\n{{apiVersion: sartor.dev/v1alpha1, kind: Target, metadata: {{name: site-{n}}}}}\n");
    let job = read("files.yaml")?
        .replace("registry.example.com", "'${target.name}.example.com'")
        .replace("beijing", "'${target.name}'");
    bench.write("fleet.yaml", &(job + &(0..50).map(target).collect::<String>()))?;
    let yq =
        read("edge.yq")?.replace("\"registry.", "strenv(SITE) + \".").replace("\"beijing\"", "strenv(SITE)");
    bench.write("fleet.yq", &yq)?;
    bench.write(
        "loop.sh",
        "for n in $(seq 0 49); do SITE=site-$n yq --from-file fleet.yq in.yaml > yq-$n.yaml || exit; done",
    )?;
    bench.write("in.yaml", &deployments(1000))?;

    let [sartor] = bench.race(["sartor render -p fleet.yaml --all-targets --out-dir out in.yaml"])?;
    let yq = bench.time("sh loop.sh")?;
    for n in 0..50 {
        let (ours, theirs) = (read(&format!("out/site-{n}/in.yaml"))?, read(&format!("yq-{n}.yaml"))?);
        ensure!(objects(&ours)? == objects(&theirs)?, "yq and sartor disagree on site-{n}");
    }
    println!(
        "50 targets by 1000 objects: sartor {sartor:.0} ms; a yq loop {yq:.0} ms, {:.1}x: {}",
        yq / sartor,
        verdict(yq / sartor >= 10.0, "10x")
    );
    Ok(())
}

fn native(n: usize) -> String {
    let matches = match n % 4 {
        _ if n < 3 => "kinds: [Deployment]".into(),
        0 => format!("kinds: [Deployment], namespaces: [team-{n}]"),
        1 => format!("kinds: [Deployment], names: ['other-{n}-*']"),
        2 => format!("labelSelector: {{matchLabels: {{team: t{n}}}}}"),
        _ => format!("namespaces: [shop], names: [other-{n}]"),
    };
    policy(
        &format!("p{n}"),
        &format!(
            "module: overrides, match: {{{matches}}}, settings: {{labels: [{{operator: set, value: {{k{n}: v}}}}]}}"
        ),
    )
}

/// An object can name two of these, so of the three that match, the third is for another namespace's objects.
fn kubeadmiral(n: usize) -> String {
    let (kind, metadata) = match n {
        0 => ("ClusterOverridePolicy", "name: p".into()),
        1 | 2 => ("OverridePolicy", format!("name: p, namespace: {}", ["shop", "shop-2"][n - 1])),
        _ if n.is_multiple_of(2) => ("ClusterOverridePolicy", format!("name: p{n}")),
        _ => ("OverridePolicy", format!("name: p, namespace: team-{n}")),
    };
    let rules = format!("[{{overriders: {{labels: [{{operator: addIfAbsent, value: {{k{n}: v}}}}]}}}}]");
    format!(
        "---\n{{apiVersion: core.kubeadmiral.io/v1alpha1, kind: {kind}, metadata: {{{metadata}}}, spec: {{overrideRules: {rules}}}}}\n"
    )
}

pub fn many_policies(bench: &Bench) -> Result<()> {
    const OBJECTS: usize = 10_000;
    let labels = "part-of: shop\n    kubeadmiral.io/cluster-override-policy-name: p\n    kubeadmiral.io/override-policy-name: p";
    let bound = deployments(OBJECTS).replace("part-of: shop", labels).replacen(
        "namespace: shop",
        "namespace: shop-2",
        OBJECTS / 2,
    );
    bench.write("in.yaml", &bound)?;
    for (what, make) in [("native", native as fn(usize) -> String), ("KubeAdmiral", kubeadmiral)] {
        bench.write("few.yaml", &(0..3).map(make).collect::<String>())?;
        bench.write("many.yaml", &(0..1000).map(make).collect::<String>())?;
        let lines = ["sartor render -p few.yaml in.yaml", "sartor render -p many.yaml in.yaml"];
        let result = bench.output(lines[0])?;
        ensure!(
            result == bench.output(lines[1])? && (0..3).all(|n| result.contains(&format!("k{n}: v"))),
            "the results differ"
        );
        let [few, many] = bench.race(lines)?.map(|ms| ms * 1e3 / OBJECTS as f64);
        let verdict = verdict(many / few <= 1.5, "at most 1.5x");
        println!(
            "{what}, loading included: 3 policies {few:.1} us an object; 1000 policies {many:.1} us, {:.2}x: {verdict}",
            many / few
        );
    }
    Ok(())
}

pub fn placing(bench: &Bench) -> Result<()> {
    let mut before: Option<(f64, usize)> = None;
    for (workloads, node_count) in [(250, 1250), (500, 2500), (1000, 5000)] {
        bench.write("nodes.yaml", &nodes(node_count))?;
        bench.write("in.yaml", &constrained_pods(workloads))?;
        let line = "sartor place --nodes nodes.yaml -o json in.yaml";
        ensure!(bench.output(line)?.lines().count() == workloads, "a workload is missing");
        let ([time], pairs) = (bench.race([line])?, workloads * node_count);
        let growth = before.replace((time, pairs)).map_or(String::new(), |(earlier, fewer)| {
            format!(
                ", {:.1}x: {}",
                time / earlier,
                verdict(time / earlier <= (pairs / fewer) as f64, "at most 4x")
            )
        });
        println!("{workloads} workloads on {node_count} nodes: {time:.0} ms{growth}");
    }
    Ok(())
}
