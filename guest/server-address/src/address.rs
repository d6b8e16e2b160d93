//! API server URLs, and the parts of them that other places want.

use std::net::{IpAddr, Ipv6Addr};

use sartor_sdk::manifest::names::{glob_matches, is_subdomain};
use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize)]
pub struct Address {
    pub url: String,
    /// Without brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Reads `[https://]host[:port][/path]`. The strictness keeps the result safe in scripts and unit files.
    pub fn parse(text: &str) -> Result<Self, String> {
        let invalid =
            |why: &str| format!("{text:?} {why}; write https://HOST:PORT, with brackets around IPv6");
        let (scheme, rest) = text.split_once("://").unwrap_or(("https", text));
        let scheme = scheme.to_ascii_lowercase();
        let default_port = match scheme.as_str() {
            "https" => 443,
            "http" => 80,
            _ => return Err(invalid("has an unknown scheme")),
        };
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (host, port) = host_and_port(authority);
        let is_valid = match authority.strip_prefix('[') {
            Some(bracketed) => bracketed.contains(']') && host.parse::<Ipv6Addr>().is_ok(),
            None if host.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') => {
                host.parse::<IpAddr>().is_ok()
            }
            None => is_subdomain(&host.to_ascii_lowercase()),
        };
        if !is_valid {
            return Err(invalid("has no valid host"));
        }
        let port = port
            .map_or(Some(default_port), |port| port.parse().ok().filter(|_| !port.starts_with(['+', '0'])));
        if !path.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.".contains(c)) {
            return Err(invalid("has an unusable path"));
        }
        Ok(Self {
            url: format!("{scheme}://{rest}"),
            host: host.into(),
            port: port.ok_or_else(|| invalid("has no valid port"))?,
        })
    }

    pub fn is_ip(&self) -> bool {
        self.host.parse::<IpAddr>().is_ok()
    }

    /// `host:port`, even if the URL has no port.
    pub fn endpoint(&self) -> String {
        endpoint(&self.host, &self.port.to_string())
    }
}

pub fn endpoint(host: &str, port: &str) -> String {
    let host = if host.contains(':') { format!("[{host}]") } else { host.into() };
    if port.is_empty() { host } else { format!("{host}:{port}") }
}

fn host_and_port(authority: &str) -> (&str, Option<&str>) {
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, Some(port)),
        _ => (authority, None),
    };
    (host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host), port)
}

/// Whether any address in the list `old` fits `pattern`: a URL, `host:port` or host, with globs.
/// Only the parts that both have are compared.
pub fn fits(old: &str, pattern: &str) -> bool {
    fn parts(address: &str) -> (Option<&str>, &str, Option<&str>) {
        let (scheme, rest) =
            address.split_once("://").map_or((None, address), |(scheme, rest)| (Some(scheme), rest));
        let (host, port) = host_and_port(rest.split('/').next().unwrap_or(rest));
        (scheme, host, port.or(scheme.map(|scheme| if scheme == "http" { "80" } else { "443" })))
    }
    let (old, pattern) = (old.to_ascii_lowercase(), pattern.to_ascii_lowercase());
    let (scheme, host, port) = parts(&pattern);
    // `https://10.0.0.*` leaves the port open.
    let port = port.filter(|_| !pattern.ends_with('*'));
    let agree = |pattern: Option<&str>, part| {
        pattern.zip(part).is_none_or(|(pattern, part)| glob_matches(pattern, part))
    };
    old.split(',').map(|address| parts(address.trim())).any(|(old_scheme, old_host, old_port)| {
        glob_matches(host, old_host) && agree(scheme, old_scheme) && agree(port, old_port)
    })
}
