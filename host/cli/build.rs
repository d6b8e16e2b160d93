//! Lists the SDK's sources, which `sartor module new` copies into each project.

use std::fmt::Write;
use std::path::Path;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let workspace = Path::new(&std::env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let mut list = String::from("&[");
    for part in [
        "manifest/Cargo.toml",
        "manifest/src",
        "guest/sdk/Cargo.toml",
        "guest/sdk/src",
        "guest/sdk/wit",
        "LICENSE",
    ] {
        println!("cargo::rerun-if-changed={}", workspace.join(part).display());
        for entry in walkdir::WalkDir::new(workspace.join(part)).sort_by_file_name() {
            let path = entry?.into_path();
            if path.is_file() {
                write!(list, "({:?}, include_str!({path:?})),", path.strip_prefix(&workspace)?)?;
            }
        }
    }
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("sdk.rs"), list + "]")?)
}
