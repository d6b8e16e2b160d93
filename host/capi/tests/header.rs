//! The header is generated, and kept in the repository so that C users need no generator.

#[test]
fn the_header_is_current() {
    let config = cbindgen::Config::from_file("cbindgen.toml").unwrap();
    let mut generated = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src("src/lib.rs")
        .generate()
        .unwrap()
        .write(&mut generated);
    if std::env::var_os("SARTOR_WRITE_HEADER").is_some() {
        std::fs::write("include/sartor.h", &generated).unwrap();
    }
    assert!(std::fs::read("include/sartor.h").unwrap() == generated, "run `make header`");
}
