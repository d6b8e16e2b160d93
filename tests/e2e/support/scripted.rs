//! An upstream that answers as a test says, for what a real API server cannot be made to do.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::Scratch;

pub trait Duplex: Read + Write {}
impl<T: Read + Write> Duplex for T {}

/// One request, and the way to answer it. The connection ends afterwards.
pub struct Call {
    /// In lower case, but for its first line.
    pub head: String,
    pub stream: BufReader<Box<dyn Duplex>>,
}

impl Call {
    pub fn is(&self, start: &str) -> bool {
        self.head.starts_with(start)
    }

    /// Panics if it is not as long as the head says.
    pub fn body(&mut self) -> Vec<u8> {
        let length = self.head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        self.stream.read_exact(&mut body).unwrap();
        body
    }

    /// Whether the other side is still there.
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) -> bool {
        self.stream.get_mut().write_all(bytes.as_ref()).and_then(|()| self.stream.get_mut().flush()).is_ok()
    }

    pub fn answer(&mut self, headers: &str, body: impl AsRef<[u8]>) {
        let length = body.as_ref().len();
        self.write(format!(
            "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n\r\n"
        ));
        self.write(body);
    }

    pub fn begin_stream(&mut self) {
        self.write(format!(
            "HTTP/1.1 200 OK\r\nconnection: close\r\ntransfer-encoding: chunked\r\n{JSON}\r\n\r\n"
        ));
    }

    /// An empty one ends the stream.
    pub fn chunk(&mut self, bytes: impl AsRef<[u8]>) -> bool {
        self.write([format!("{:x}\r\n", bytes.as_ref().len()).as_bytes(), bytes.as_ref(), b"\r\n"].concat())
    }

    /// Returns once the other side has gone.
    pub fn hold(&mut self) {
        let _ = self.stream.read(&mut [0]);
    }
}

pub const JSON: &str = "content-type: application/json";

pub struct Scripted {
    pub address: SocketAddr,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Scripted {
    /// An API server with `tls.crt` that knows Pods and Secrets, and takes everyone for alice.
    pub fn api(scratch: &Scratch, script: impl Fn(&mut Call) + Send + Sync + 'static) -> Self {
        let chain = vec![CertificateDer::from_pem_file(scratch.path("tls.crt")).unwrap()];
        #[allow(deprecated, reason = "the server uses ring")]
        let builder =
            rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls = builder
            .with_single_cert(chain, PrivateKeyDer::from_pem_file(scratch.path("tls.key")).unwrap())
            .unwrap();
        Self::start(Some(tls.into()), move |call| {
            if call.is("GET /api/v1 ") {
                let pods = r#"{"name":"pods","kind":"Pod","namespaced":true}"#;
                call.answer(
                    JSON,
                    format!(
                        r#"{{"resources":[{pods},{{"name":"secrets","kind":"Secret","namespaced":true}}]}}"#
                    ),
                );
            } else if call.is("POST /apis/authentication.k8s.io/v1/selfsubjectreviews") {
                call.body();
                call.answer(JSON, r#"{"status":{"userInfo":{"username":"alice"}}}"#);
            } else {
                script(call);
            }
        })
    }

    pub fn start(
        tls: Option<Arc<rustls::ServerConfig>>,
        script: impl Fn(&mut Call) + Send + Sync + 'static,
    ) -> Self {
        let (listener, script) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(script));
        let scripted = Self { address: listener.local_addr().unwrap(), heads: Arc::default() };
        let heads = scripted.heads.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (tls, script, heads) = (tls.clone(), script.clone(), heads.clone());
                std::thread::spawn(move || {
                    socket.set_nodelay(true).unwrap();
                    let mut stream = BufReader::new(match tls {
                        Some(tls) => Box::new(rustls::StreamOwned::new(
                            rustls::ServerConnection::new(tls).unwrap(),
                            socket,
                        )),
                        None => Box::new(socket) as Box<dyn Duplex>,
                    });
                    let lines =
                        (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                    let head: String = lines
                        .zip(0..)
                        .map(|(line, at)| if at == 0 { line } else { line.to_lowercase() } + "\n")
                        .collect();
                    if !head.is_empty() {
                        heads.lock().unwrap().push(head.clone());
                        script(&mut Call { head, stream });
                    }
                });
            }
        });
        scripted
    }

    /// The heads of the requests so far that start in this way.
    pub fn seen(&self, start: &str) -> Vec<String> {
        self.heads.lock().unwrap().iter().filter(|head| head.starts_with(start)).cloned().collect()
    }
}
