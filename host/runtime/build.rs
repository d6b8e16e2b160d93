//! Builds the bundled modules from source, and lists them for `include!`.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::Result;

#[path = "src/stored.rs"]
#[allow(dead_code, reason = "only the digest is needed")]
mod stored;

const MODULES: [&str; 5] = ["overrides", "tolerations", "server-address", "placement", "nodepool"];

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let workspace = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let target_dir = env::var("SARTOR_GUEST_TARGET_DIR").map_or(out.join("guests"), PathBuf::from);
    let mut arguments = MODULES.map(|name| format!("--package=sartor-{name}")).to_vec();
    arguments.push(format!("--target-dir={}", target_dir.display()));
    let components = sartor_build::build(&workspace, arguments)?;

    let mut list = String::from("&[");
    for name in MODULES {
        let package = format!("sartor-{name}");
        let component = components.iter().find(|component| component.package == package);
        let component = component.ok_or_else(|| anyhow::anyhow!("cargo did not build {name}"))?;
        let file = out.join(format!("{name}.wasm"));
        fs::write(&file, &component.bytes)?;
        let digest = stored::digest(&component.bytes);
        write!(list, "Bundled {{ name: {name:?}, digest: {digest:?}, bytes: include_bytes!({file:?}) }},")?;

        let sources = fs::read_to_string(&component.dependency_file)?.replace("\\ ", "\0");
        for source in sources.split_whitespace().skip(1) {
            println!("cargo::rerun-if-changed={}", source.replace('\0', " "));
        }
    }
    println!("cargo::rerun-if-changed={}", workspace.join("Cargo.lock").display());
    Ok(fs::write(out.join("bundled.rs"), list + "]")?)
}
