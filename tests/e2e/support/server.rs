//! A running server, and a client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::Engine;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use crate::support::*;

/// Writes `NAME.crt` and `NAME.key`: a certificate for 127.0.0.1 that is its own CA.
pub fn certificate(scratch: &Scratch, name: &str) {
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN={name} -keyout {name}.key \
         -out {name}.crt -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    );
    Run::of(scratch.command("openssl").args(arguments.split_whitespace()), "").passed();
}

/// Waits for something that is on its way. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A loopback address that nothing listens on.
pub fn free_address() -> std::net::SocketAddr {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

/// A program that is ended when the test is.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Server {
    pub scratch: Scratch,
    pub child: Child,
    pub address: String,
    admin: String,
    log: Arc<Mutex<String>>,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}

impl Server {
    pub fn with(policies: &str) -> Self {
        let scratch = Scratch::with(&[("p/policy.yaml", policies)]);
        if policies.contains("m.wasm") {
            scratch.write("p/m.wasm", &*UNRULY);
        }
        Self::start(scratch, "-p p")
    }

    pub fn start(scratch: Scratch, arguments: &str) -> Self {
        Self::run(scratch, "serve", arguments)
    }

    /// Listens on a free port with `tls.crt`, as far as `name` does that and unless `arguments` say otherwise.
    pub fn run(scratch: Scratch, name: &str, arguments: &str) -> Self {
        if !scratch.path("tls.crt").exists() {
            certificate(&scratch, "tls");
        }
        let defaults = [
            ("--admin-listen", "127.0.0.1:0"),
            ("--listen", "127.0.0.1:0"),
            ("--tls-cert", "tls.crt"),
            ("--tls-key", "tls.key"),
        ];
        let defaults = defaults
            .into_iter()
            .take(match name {
                "controller" => 1,
                "ext-proc" => 2,
                _ => 4,
            })
            .filter(|(flag, _)| !arguments.contains(flag))
            .flat_map(|(flag, value)| [flag, value]);
        let mut command = scratch.command(SARTOR);
        let mut child = command
            .arg(name)
            .args(arguments.split_whitespace())
            .args(defaults)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (log, lines) =
            (Arc::<Mutex<String>>::default(), BufReader::new(child.stderr.take().unwrap()).lines());
        let shared = log.clone();
        let reader = std::thread::spawn(move || {
            lines.map_while(Result::ok).for_each(|line| *shared.lock().unwrap() += &(line + "\n"))
        });
        let mut server = Self { scratch, child, address: String::new(), admin: String::new(), log };
        eventually("it listens", || reader.is_finished() || server.log().contains("\"listening\""));
        let listening =
            values(&server.log()).into_iter().find(|line| line["message"] == "listening").unwrap();
        [server.address, server.admin] =
            ["address", "admin"].map(|key| listening[key].as_str().unwrap_or_default().into());
        server
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn admin(&self, path: &str) -> (u16, String) {
        let mut client = Client(BufReader::new(TcpStream::connect(&self.admin).unwrap()));
        client.send(format!("GET {path} HTTP/1.1\r\nhost: sartor\r\n\r\n").as_bytes()).unwrap()
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    /// Replaces `p.yaml`, and waits until that is served.
    pub fn swap(&self, policies: &str) {
        let before = self.policies()["generation"].take();
        self.scratch.write("next", policies);
        std::fs::rename(self.scratch.path("next"), self.scratch.path("p.yaml")).unwrap();
        eventually("it has swapped", || self.policies()["generation"] != before);
    }

    pub fn resident_mib(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let kib =
            status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")).unwrap();
        kib.parse::<u64>().unwrap() >> 10
    }

    pub fn policies(&self) -> Value {
        values(&self.admin("/policies").1).remove(0)
    }

    /// Trusts `AUTHORITY.crt` and presents `identity`'s certificate, if any.
    pub fn tls(&self, authority: &str, identity: Option<&str>) -> rustls::ClientConfig {
        let certificate =
            |name| CertificateDer::from_pem_file(self.scratch.path(&format!("{name}.crt"))).unwrap();
        let mut roots = rustls::RootCertStore::empty();
        roots.add(certificate(authority)).unwrap();
        #[allow(deprecated, reason = "the server uses ring")]
        let builder =
            rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_root_certificates(roots);
        let key = |name| PrivateKeyDer::from_pem_file(self.scratch.path(&format!("{name}.key"))).unwrap();
        match identity {
            Some(name) => builder.with_client_auth_cert(vec![certificate(name)], key(name)).unwrap(),
            None => builder.with_no_client_auth(),
        }
    }

    pub fn connect_with(&self, config: rustls::ClientConfig) -> Client<Tls> {
        let connection =
            rustls::ClientConnection::new(config.into(), "127.0.0.1".try_into().unwrap()).unwrap();
        let socket = TcpStream::connect(&self.address).unwrap();
        socket.set_nodelay(true).and(socket.set_read_timeout(Some(Duration::from_secs(60)))).unwrap();
        Client(BufReader::new(rustls::StreamOwned::new(connection, socket)))
    }

    pub fn connect(&self) -> Client<Tls> {
        self.connect_with(self.tls("tls", None))
    }

    /// The object as the API server would store it.
    #[track_caller]
    pub fn admit(&self, review: &Value) -> Value {
        patched(review, &self.connect().ask("/mutate", review))
    }
}

pub type Tls = rustls::StreamOwned<rustls::ClientConnection, TcpStream>;

/// HTTP/1.1 by hand, so that tests can also send what no client would.
pub struct Client<S>(pub BufReader<S>);

impl<S: Read + Write> Client<S> {
    /// The status and body, unless the connection ends first.
    pub fn send(&mut self, bytes: &[u8]) -> Option<(u16, String)> {
        self.0.get_mut().write_all(bytes).and_then(|()| self.0.get_mut().flush()).ok()?;
        let head: Vec<String> =
            (&mut self.0).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let mut body =
            vec![0; head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?];
        self.0.read_exact(&mut body).ok()?;
        Some((head[0].split(' ').nth(1)?.parse().ok()?, String::from_utf8(body).ok()?))
    }

    pub fn post(&mut self, path: &str, body: &str) -> Option<(u16, String)> {
        self.send((head(path, body.len()) + body).as_bytes())
    }

    /// The `response` of the answer to a review.
    #[track_caller]
    pub fn ask(&mut self, path: &str, review: &Value) -> Value {
        let (status, body) = self.post(path, &review.to_string()).expect("an answer");
        assert_eq!(status, 200, "{body}");
        let mut answer = values(&body).remove(0);
        assert_eq!(
            (&answer["kind"], &answer["response"]["uid"]),
            (&review["kind"], &review["request"]["uid"])
        );
        answer["response"].take()
    }
}

pub fn head(path: &str, length: usize) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nhost: sartor\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n"
    )
}

pub fn object(text: &str) -> Value {
    values(&sartor::manifest::text::Document::parse_yaml(text).unwrap().value().text()).remove(0)
}

pub fn review(operation: &str, object: &Value, old: &Value) -> Value {
    let request = json!({"uid": "u-1", "operation": operation, "namespace": "shop", "object": object, "oldObject": old});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

pub fn creating(object: &Value) -> Value {
    review("CREATE", object, &Value::Null)
}

pub fn patch_of(response: &Value) -> Value {
    assert_eq!(response["patch"].is_null(), response["patchType"] != "JSONPatch");
    let decoded =
        response["patch"].as_str().map(|patch| base64::prelude::BASE64_STANDARD.decode(patch).unwrap());
    decoded.map_or(json!([]), |patch| serde_json::from_slice(&patch).unwrap())
}

#[track_caller]
pub fn patched(review: &Value, response: &Value) -> Value {
    assert_eq!(response["allowed"], true, "{response}");
    let mut object = review["request"]["object"].clone();
    json_patch::patch(&mut object, &serde_json::from_value::<json_patch::Patch>(patch_of(response)).unwrap())
        .unwrap();
    object
}

/// Sets the registry and the two eviction times of Pods.
pub fn pod_job() -> String {
    std::fs::read_to_string(repository().join("bench/jobs/pods.yaml")).unwrap()
}
