//! Lists the files that `sartor module new` writes. The SDK's are links, which a published crate holds as copies.

use std::fmt::Write;
use std::path::Path;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let template = Path::new(&std::env::var("CARGO_MANIFEST_DIR")?).join("template");
    let mut list = String::from("&[");
    for entry in walkdir::WalkDir::new(&template).follow_links(true).sort_by_file_name() {
        let path = entry?.into_path();
        println!("cargo::rerun-if-changed={}", path.display());
        if path.is_file() {
            write!(list, "({:?}, include_str!({path:?})),", path.strip_prefix(&template)?)?;
        }
    }
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("template.rs"), list + "]")?)
}
