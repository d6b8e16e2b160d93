//! A new module's project. It has its own copy of the SDK, and so builds anywhere.

use std::path::Path;

use anyhow::{Context, Result, ensure};

const SDK: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));
const WORKSPACE: &str = include_str!("../../../../../Cargo.toml");

const PROJECT: [(&str, &str); 7] = [
    ("Cargo.toml", include_str!("../../../template/Cargo.toml.in")),
    ("src/lib.rs", include_str!("../../../template/src/lib.rs")),
    ("policy/policy.yaml", include_str!("../../../template/policy/policy.yaml")),
    ("policy/tests/basic/input.yaml", include_str!("../../../template/policy/tests/basic/input.yaml")),
    ("policy/tests/basic/expected.yaml", include_str!("../../../template/policy/tests/basic/expected.yaml")),
    (".gitignore", "/target\n/*.wasm\n"),
    // The versions that the SDK is tested with. Cargo drops the rest.
    ("Cargo.lock", include_str!("../../../../../Cargo.lock")),
];

pub fn create(directory: &Path) -> Result<()> {
    let name = std::path::absolute(directory)?.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let is_valid = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_'));
    ensure!(is_valid, "{name:?} cannot name a module; use lower-case letters, digits, '-' and '_'");
    ensure!(
        directory.read_dir().map_or(true, |mut entries| entries.next().is_none()),
        "{} is not empty",
        directory.display()
    );

    // The SDK's crates take their versions from a workspace.
    let shared = WORKSPACE
        .split_once("[workspace.package]")
        .and_then(|(_, rest)| rest.split("[profile.").next())
        .unwrap_or_default();
    let workspace = format!(
        "[workspace]\nresolver = \"3\"\nmembers = [\"manifest\", \"guest/sdk\"]\n\n[workspace.package]{shared}"
    );
    let own = PROJECT.map(|(path, text)| (path.to_owned(), text.replace("MODULE-NAME", &name)));
    let vendored = SDK.iter().map(|(path, text)| (format!("vendor/{path}"), (*text).to_owned()));
    for (path, text) in own.into_iter().chain(vendored).chain([("vendor/Cargo.toml".into(), workspace)]) {
        let path = directory.join(path);
        let written = std::fs::create_dir_all(path.parent().unwrap_or(directory))
            .and_then(|()| std::fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
