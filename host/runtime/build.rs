//! Lists the bundled modules for `include!`. A checkout builds them from source, and a published crate holds them.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

#[cfg(feature = "precompiled")]
#[path = "src/sandbox/code.rs"]
mod code;
#[path = "src/stored.rs"]
#[allow(dead_code, reason = "only the digest is needed")]
mod stored;

const MODULES: [&str; 5] = ["overrides", "tolerations", "server-address", "placement", "nodepool"];

fn main() -> Result<()> {
    let (out, own) = (PathBuf::from(env::var("OUT_DIR")?), PathBuf::from(env::var("CARGO_MANIFEST_DIR")?));
    // Cargo adds this file as it packs a crate.
    let is_published = own.join("Cargo.toml.orig").exists();
    let folder = if is_published { own.join("components") } else { build(&own.join("../.."), out.clone())? };

    let mut list = String::from("&[");
    for name in MODULES {
        let file = folder.join(format!("{name}.wasm"));
        let bytes = fs::read(&file).context("pack this crate with scripts/package")?;
        let (digest, code) =
            (stored::digest(&bytes), precompile(&bytes, &out.join(format!("{name}.cwasm")))?);
        write!(
            list,
            "Bundled {{ name: {name:?}, digest: {digest:?}, bytes: include_bytes!({file:?}), code: {code} }},"
        )?;
    }
    Ok(fs::write(out.join("bundled.rs"), list + "]")?)
}

/// Builds the modules into `out`, and gives that back.
fn build(workspace: &Path, out: PathBuf) -> Result<PathBuf> {
    let target_dir = env::var("SARTOR_GUEST_TARGET_DIR").map_or(out.join("guests"), PathBuf::from);
    let mut arguments = MODULES.map(|name| format!("--package=sartor-{name}")).to_vec();
    arguments.push(format!("--target-dir={}", target_dir.display()));
    for component in sartor_build::build(workspace, arguments)? {
        let name = component.package.trim_start_matches("sartor-");
        fs::write(out.join(format!("{name}.wasm")), &component.bytes)?;
        let sources = fs::read_to_string(&component.dependency_file)?.replace("\\ ", "\0");
        for source in sources.split_whitespace().skip(1) {
            println!("cargo::rerun-if-changed={}", source.replace('\0', " "));
        }
    }
    println!("cargo::rerun-if-changed={}", workspace.join("Cargo.lock").display());
    Ok(out)
}

/// Writes machine code to `file`, and gives the expression that includes it.
#[cfg(feature = "precompiled")]
fn precompile(component: &[u8], file: &Path) -> Result<String> {
    /// Those of x86-64-v3, which servers have had since 2013.
    const X86_FEATURES: [&str; 11] =
        ["sse3", "ssse3", "cmpxchg16b", "sse41", "sse42", "popcnt", "avx", "avx2", "bmi1", "bmi2", "lzcnt"];
    let (mut config, target) = (code::config(), env::var("TARGET")?);
    // Without a code generator for the target, modules are compiled as they are first used.
    if config.target(&target).is_err() || !env::var("HOST")?.starts_with(&env::var("CARGO_CFG_TARGET_ARCH")?)
    {
        return Ok("None".into());
    }
    for feature in X86_FEATURES.iter().filter(|_| target.starts_with("x86_64")) {
        #[allow(unsafe_code, reason = "wasmtime offers no other way")]
        // SAFETY: wasmtime checks these against the processor before it runs the code.
        unsafe {
            config.cranelift_flag_enable(&format!("has_{feature}"))
        };
    }
    fs::write(file, wasmtime::Engine::new(&config)?.precompile_component(component)?)?;
    Ok(format!("Some(include_bytes!({file:?}))"))
}

#[cfg(not(feature = "precompiled"))]
fn precompile(_: &[u8], _: &Path) -> Result<String> {
    Ok("None".into())
}
