//! Times sartor beside its peers, checks that their results agree, and prints ratios.
//!
//! Arguments name the sections to run; with none, all do.

mod admission;
mod chart;
mod cluster;
mod commands;
mod embedding;
mod files;
mod fleet;
mod gateway;
mod http2;
mod inputs;
mod interfaces;
mod measure;
mod oci;
mod server;

use anyhow::{Result, ensure};

use measure::Bench;

type Section = fn(&Bench) -> Result<()>;

const SECTIONS: [(&str, Section); 13] = [
    ("files", files::beside_peers),
    ("real", files::real_manifests),
    ("shapes", files::other_shapes),
    ("commands", commands::every_shape),
    ("targets", fleet::many_targets),
    ("policies", fleet::many_policies),
    ("place", fleet::placing),
    ("oci", oci::cached_beside_local),
    ("admission", admission::beside_opa),
    ("gateway", gateway::beside_nginx),
    ("libraries", embedding::libraries),
    ("proxies", embedding::proxies),
    ("interfaces", interfaces::each_module),
];

fn main() -> Result<()> {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let names = SECTIONS.map(|(name, _)| name);
    ensure!(wanted.iter().all(|name| names.contains(&&**name)), "the sections are {}", names.join(", "));
    let bench = Bench::new()?;
    for (name, section) in
        SECTIONS.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|w| w == name))
    {
        println!("\n## {name}");
        section(&bench)?;
    }
    let ratios = bench.ratios.take();
    if !ratios.is_empty() {
        chart::draw(&ratios, &bench.repository.join("target/speed.svg"))?;
        println!("\nThe chart is in target/speed.svg");
    }
    Ok(())
}
