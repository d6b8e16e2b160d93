//! An accepted address is harmless and is written whole. The input is `servers`, an old address, and `from`.

#![no_main]

use std::net::Ipv6Addr;

use sartor_fuzz::{fields, render_container};
use sartor_manifest::Json;
use sartor_manifest::names::is_subdomain;
use sartor_server_address::ServerAddress;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some([servers, old, from @ ..]) = fields(input).as_deref() {
        check(servers, old, from);
    }
});

fn check(servers: &str, old: &str, from: &[&str]) {
    let render = |from: &[&str], container: &Json| {
        let settings = json!({"servers": servers, "sites": ["env"], "flags": ["--master"], "from": from});
        render_container::<ServerAddress>(&settings, container)
    };
    let container = Json::encode(&json!({
        "args": [format!("--master={old}")],
        "env": [{"name": "KUBERNETES_SERVICE_HOST", "value": old}, {"name": "KUBERNETES_SERVICE_PORT"}],
    }));
    let Ok(new) = render(&[], &container) else { return };
    assert_eq!(render(&[], &new).unwrap(), new);

    let urls = new["args"][0].str_or_empty().strip_prefix("--master=").unwrap();
    assert!(urls.chars().all(|c| c.is_ascii_alphanumeric() || ":/.-_[],".contains(c)), "{urls}");
    let [host, port] = [0, 1].map(|at| new["env"][at]["value"].str_or_empty());
    let is_ipv6 = host.parse::<Ipv6Addr>().is_ok();
    assert!(is_ipv6 || is_subdomain(&host.to_ascii_lowercase()), "{host}");
    assert_ne!(port.parse::<u16>().unwrap(), 0);

    let url = urls.split(',').next().unwrap();
    let (scheme, authority) = (url.split(':').next().unwrap(), url.split('/').nth(2).unwrap());
    let written = if is_ipv6 { format!("[{host}]") } else { host.into() };
    let is_default = matches!((scheme, port), ("https", "443") | ("http", "80"));
    assert!(authority == format!("{written}:{port}") || (is_default && authority == written), "{url}");

    let flag_alone = Json::object([("args", new["args"].clone())]);
    let elsewhere = json!({"servers": "other.test", "sites": [], "flags": ["--master"], "from": url});
    let moved = render_container::<ServerAddress>(&elsewhere, &flag_alone).unwrap();
    assert_eq!(moved["args"][0], "--master=https://other.test", "{url} does not fit itself");

    // `from` decides whether a place changes, and never how.
    if let Ok(some) = render(from, &container) {
        assert!(
            ["args", "env"]
                .iter()
                .all(|place| some[*place] == new[*place] || some[*place] == container[*place])
        );
    }
}
