//! A new module's project. It has its own copy of the SDK, and so builds anywhere.

use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Each file's path and text. Cargo.lock has the versions that the SDK is tested with, and Cargo drops the rest.
const TEMPLATE: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/template.rs"));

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

    for (path, text) in TEMPLATE {
        // Under their real names, git and Cargo would take these files for sartor's own.
        let path = path.trim_end_matches(".in").replace("gitignore", ".gitignore");
        let text = if path == "vendor/Cargo.toml" {
            sdk_workspace(text)
        } else {
            text.replace("MODULE-NAME", &name)
        };
        let path = directory.join(path);
        let written = std::fs::create_dir_all(path.parent().unwrap_or(directory))
            .and_then(|()| std::fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// The SDK's crates take their versions from a workspace, which is sartor's with fewer members.
fn sdk_workspace(whole: &str) -> String {
    let shared = whole.split_once("[workspace.package]").and_then(|(_, rest)| rest.split("[profile.").next());
    let members = "[workspace]\nresolver = \"3\"\nmembers = [\"manifest\", \"guest/sdk\"]";
    format!("{members}\n\n[workspace.package]{}", shared.unwrap_or_default())
}
