//! Builds Rust crates into sartor components.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

const TARGET: &str = "wasm32-unknown-unknown";

/// Each call gets a new instance, and resetting one costs by the page, so the stack is small.
const RUST_FLAGS: [&str; 2] = ["-Ctarget-feature=+simd128", "-Clink-arg=-zstack-size=131072"];

/// Given to Cargo, so that a module needs no profile of its own.
const PROFILE: [&str; 6] =
    ["inherits='release'", "opt-level=3", "lto=true", "codegen-units=1", "panic='abort'", "strip=true"];

/// One built module.
pub struct Component {
    /// The name of its package.
    pub package: String,
    /// The component.
    pub bytes: Vec<u8>,
    /// The Makefile-style list of the sources that it was built from.
    pub dependency_file: PathBuf,
}

/// Builds the `cdylib` crates that `cargo build` selects in `directory` with these arguments.
pub fn build(
    directory: &Path,
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Result<Vec<Component>> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(directory).args(["build", "--target", TARGET, "--profile", "guest"]).args(arguments);
    cargo.args(PROFILE.iter().map(|setting| format!("--config=profile.guest.{setting}")));
    // A build script inherits flags and wrappers that are meant for the host.
    for name in ["RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET", "CLIPPY_ARGS"] {
        cargo.env_remove(name);
    }
    cargo.env("CARGO_ENCODED_RUSTFLAGS", RUST_FLAGS.join("\u{1f}"));
    let output = cargo.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit()).output();
    let output = output.context("cannot run cargo")?;
    ensure!(
        output.status.success(),
        "cargo failed; if it lacks the target, run `rustup target add {TARGET}`"
    );

    let mut components = Vec::new();
    for message in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>() {
        let message = message?;
        let files = message["filenames"].as_array().into_iter().flatten().filter_map(|file| file.as_str());
        for module in files.map(Path::new).filter(|file| file.extension() == Some("wasm".as_ref())) {
            let mut encoder =
                wit_component::ComponentEncoder::default().validate(true).module(&std::fs::read(module)?)?;
            components.push(Component {
                package: package_name(message["package_id"].as_str().unwrap_or_default()).into(),
                bytes: encoder
                    .encode()
                    .with_context(|| format!("cannot make a component of {}", module.display()))?,
                dependency_file: module.with_extension("d"),
            });
        }
    }
    Ok(components)
}

/// Cargo writes `URL#NAME@VERSION`, and leaves out a name that the URL ends with.
fn package_name(id: &str) -> &str {
    let (url, fragment) = id.rsplit_once('#').unwrap_or_default();
    fragment.split_once('@').map_or_else(|| url.rsplit('/').next().unwrap_or(url), |(name, _)| name)
}
