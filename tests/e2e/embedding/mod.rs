//! sartor inside other programs: the libraries, the examples as they are published, and Envoy.

mod envoy;
mod libraries;
mod proxies;

use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::Command;

use crate::support::server::{Running, eventually};
use crate::support::*;

/// Something that `make test` builds beside the binary.
fn built(name: &str) -> Option<PathBuf> {
    required(PathBuf::from(SARTOR).with_file_name(name))
}

fn library_folder() -> Option<PathBuf> {
    built("libsartor.so")?.parent().map(Into::into)
}

/// A file under `examples`, with each of its ports replaced.
fn example(name: &str, ports: &[(u16, SocketAddr)]) -> String {
    let text = std::fs::read_to_string(repository().join("examples").join(name)).unwrap();
    let marked = ports
        .iter()
        .fold(text, |text, (port, _)| text.replace(&format!("{port}"), &format!("<{}>", port % 100)));
    ports.iter().fold(marked, |text, (port, address)| {
        text.replace(&format!("<{}>", port % 100), &address.port().to_string())
    })
}

fn listening(command: &mut Command, address: SocketAddr) -> Running {
    let mut running = Running(command.spawn().unwrap());
    eventually("it listens", || {
        assert_eq!(running.0.try_wait().unwrap(), None);
        TcpStream::connect(address).is_ok()
    });
    running
}
