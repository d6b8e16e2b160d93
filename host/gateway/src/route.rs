//! What a request's method and URL mean to an API server.

use hyper::{Method, StatusCode, Uri};
use sartor_server::Refusal;

/// The subresources that take and give the whole object.
const WHOLE: [&str; 6] = ["", "status", "ephemeralcontainers", "resize", "finalize", "approval"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
    DeleteCollection,
    /// Logs, tunnels, bindings and whatever else holds no object of the resource.
    Other,
}

/// A request for a resource, as opposed to discovery, health checks and the like.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Route {
    pub verb: Verb,
    pub api_version: String,
    pub plural: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub subresource: String,
}

impl Route {
    pub fn parse(method: &Method, uri: &Uri) -> Result<Option<Self>, Refusal> {
        // The API server decodes first, so `%70ods` are Pods.
        let path = percent_encoding::percent_decode_str(uri.path()).decode_utf8_lossy();
        let segments: Vec<&str> = path.trim_matches('/').split('/').collect();
        let is_plain = |segments: &[&str]| segments.iter().all(|it| !matches!(*it, "" | "." | ".."));
        let odd = || Refusal::new(StatusCode::BAD_REQUEST, "the path has an empty or dot segment");
        let (api_version, rest) = match &segments[..] {
            ["api", version, rest @ ..] if !rest.is_empty() => (version.to_string(), rest),
            ["apis", group, version, rest @ ..] if !rest.is_empty() => (format!("{group}/{version}"), rest),
            _ if segments.iter().any(|it| matches!(*it, "api" | "apis")) && !is_plain(&segments) => {
                return Err(odd());
            }
            _ => return Ok(None),
        };
        let (is_legacy_watch, rest) = match rest {
            ["watch", rest @ ..] if !rest.is_empty() => (true, rest),
            _ => (false, rest),
        };
        let (namespace, rest) = match rest {
            ["namespaces", _] | ["namespaces", _, "status" | "finalize"] => (None, rest),
            ["namespaces", namespace, rest @ ..] => (Some(namespace.to_string()), rest),
            _ => (None, rest),
        };
        let (name, subresource) = (rest.get(1), rest.get(2).copied().unwrap_or_default());
        // What follows `proxy` or `log` is some other server's path.
        let own = if matches!(subresource, "proxy" | "log") {
            segments.len() + 3 - rest.len()
        } else {
            segments.len()
        };
        if !is_plain(&segments[..own]) {
            return Err(odd());
        }
        let verb = match (method.as_str(), name) {
            // For a custom resource, the API server lets the path alone decide these two.
            _ if is_legacy_watch => Verb::Watch,
            ("POST", _) if subresource.is_empty() => Verb::Create,
            _ if !WHOLE.contains(&subresource) && subresource != "scale" => Verb::Other,
            ("GET", None) if is_set(uri, "watch") => Verb::Watch,
            ("GET", None) => Verb::List,
            ("GET", _) => Verb::Get,
            ("PUT", Some(_)) => Verb::Update,
            ("PATCH", Some(_)) => Verb::Patch,
            ("DELETE", None) => Verb::DeleteCollection,
            ("DELETE", _) => Verb::Delete,
            _ => Verb::Other,
        };
        let (plural, name) = (rest[0].into(), name.filter(|_| verb != Verb::Create).map(ToString::to_string));
        Ok(Some(Self { verb, api_version, plural, namespace, name, subresource: subresource.into() }))
    }

    pub fn group(&self) -> &str {
        sartor::manifest::workload::group_of(&self.api_version)
    }

    /// The path at which the API server lists the resources of this group and version.
    pub fn version_path(&self) -> String {
        let version: Vec<String> = self.api_version.split('/').map(encoded).collect();
        format!("/{}/{}", if self.group().is_empty() { "api" } else { "apis" }, version.join("/"))
    }

    /// The path of this resource's objects in `namespace`, which may be empty.
    pub fn collection_path(&self, namespace: &str) -> String {
        let scope =
            if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", encoded(namespace)) };
        format!("{}{scope}/{}", self.version_path(), encoded(&self.plural))
    }

    pub fn object_path(&self) -> String {
        let collection = self.collection_path(self.namespace.as_deref().unwrap_or_default());
        format!("{collection}/{}", encoded(self.name.as_deref().unwrap_or_default()))
    }
}

fn encoded(segment: &str) -> String {
    const RESERVED: percent_encoding::AsciiSet = percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    percent_encoding::utf8_percent_encode(segment, &RESERVED).to_string()
}

/// The first value of a query parameter.
pub(crate) fn parameter(uri: &Uri, name: &str) -> Option<String> {
    // Go drops a pair that has a semicolon.
    let pairs = uri.query()?.split('&').filter(|pair| !pair.contains(';'));
    pairs
        .flat_map(|pair| form_urlencoded::parse(pair.as_bytes()))
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into())
}

/// Whether a parameter is true, as the API server reads it.
pub(crate) fn is_set(uri: &Uri, name: &str) -> bool {
    parameter(uri, name).is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
}

/// The path and query of `uri`, with this parameter before any other of its name.
pub(crate) fn with_parameter(uri: &Uri, parameter: &str) -> String {
    format!("{}?{parameter}&{}", uri.path(), uri.query().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Result<String, u16> {
        let (method, uri) = line.split_once(' ').unwrap();
        let route =
            Route::parse(&method.parse().unwrap(), &uri.parse().unwrap()).map_err(|it| it.code().as_u16())?;
        Ok(route.map_or("none".into(), |it| format!("{:?} {} {}", it.verb, it.object_path(), it.subresource)))
    }

    #[test]
    fn routes_are_read_as_the_api_server_reads_them() {
        for (line, expected) in [
            ("GET /apis/apps/v1", "none"),
            ("GET /openapi/v3/apis/apps/v1", "none"),
            ("GET /api/v1/%70ods/", "List /api/v1/pods/ "),
            ("GET /api/v1/pods?watch", "Watch /api/v1/pods/ "),
            ("GET /api/v1/pods?watch=False&watch=1", "List /api/v1/pods/ "),
            ("GET /api/v1/pods?watch=0;a&w%61tch=1", "Watch /api/v1/pods/ "),
            ("GET /api/v1/namespaces/a/pods/b?watch=1", "Get /api/v1/namespaces/a/pods/b "),
            ("GET /api/v1/watch/namespaces/a/pods/b", "Watch /api/v1/namespaces/a/pods/b "),
            ("PUT /api/v1/namespaces/a/finalize", "Update /api/v1/namespaces/a finalize"),
            ("POST /api/v1/namespaces/a%2Fpods", "Create /api/v1/namespaces/a/pods/ "),
            ("POST /api/v1/namespaces/a/pods/b/binding", "Other /api/v1/namespaces/a/pods/b binding"),
            ("GET /api/v1/nodes/a/proxy//b/../c", "Other /api/v1/nodes/a proxy"),
            (
                "PATCH /apis/apps/v1/namespaces/a/deployments/b/scale",
                "Patch /apis/apps/v1/namespaces/a/deployments/b scale",
            ),
            ("POST /apis/a.test/v1/widgets/w", "Create /apis/a.test/v1/widgets/ "),
            ("POST /apis/a.test/v1/watch/widgets", "Watch /apis/a.test/v1/widgets/ "),
            ("DELETE /api/v1/nodes", "DeleteCollection /api/v1/nodes/ "),
        ] {
            assert_eq!(read(line).as_deref(), Ok(expected), "{line}");
        }
        for line in [
            "GET /api/v1//pods",
            "GET /x/../api/v1/pods",
            "GET /api/v1/nodes/%2e%2e/pods",
            "GET /api/v1/nodes/a/../../pods",
        ] {
            assert_eq!(read(line), Err(400), "{line}");
        }
    }
}
