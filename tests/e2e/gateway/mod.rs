//! `sartor gateway`, before a real control plane and before scripted ones.

mod faults;
mod reads;
mod writes;

use crate::support::control_plane::ControlPlane;
use crate::support::curl::Curl;
use crate::support::policy;
use crate::support::server::Server;

/// A policy that hides objects of `kind` that have the label `hide=yes` from these clients.
pub fn hiding(kind: &str, clients: &str) -> String {
    let matches = format!(
        "kinds: [{kind}], stages: [read], clients: {{{clients}}}, labelSelector: {{matchLabels: {{hide: 'yes'}}}}"
    );
    policy(
        &format!("hide-{}", kind.to_lowercase()),
        &format!("module: ./m.wasm, match: {{{matches}}}, settings: {{does: hide}}"),
    )
}

/// A policy that shows the client `viewer` Pods with images from this mirror.
pub fn mirrored_view(mirror: &str) -> String {
    let matches = "match: {stages: [read], clients: {userAgents: [viewer]}}";
    policy("view", &format!("module: overrides, {matches}, settings: {{mirrors: {{docker.io: {mirror}}}}}"))
}

/// The administrator's ways through a gateway.
struct Through<'a> {
    plane: &'a ControlPlane,
    kubeconfig: String,
    curl: Curl,
    anonymous: Curl,
}

impl<'a> Through<'a> {
    fn new(plane: &'a ControlPlane, gateway: &Server) -> Self {
        let url = format!("https://{}", gateway.address);
        let anonymous = Curl::new(&url).with(&["--cacert", &plane.file("ca.crt")]);
        let curl = anonymous.header(&format!("authorization: Bearer {}", plane.token()));
        Self { plane, kubeconfig: plane.kubeconfig("through", &url, &plane.token()), curl, anonymous }
    }

    fn kubectl(&self, arguments: &str, stdin: &str) -> crate::support::Run {
        self.plane.kubectl(&format!("--kubeconfig {} {arguments}", self.kubeconfig), stdin)
    }
}
