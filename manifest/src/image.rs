//! Image references: `[registry/]repository[:tag][@digest]`.

/// The parts of a reference, each empty if absent. Nothing is normalised.
#[derive(Clone, Default)]
pub struct Image {
    /// The host, with any port.
    pub registry: String,
    /// The path.
    pub repository: String,
    /// The tag.
    pub tag: String,
    /// The digest, with its algorithm.
    pub digest: String,
}

const MAX_NAME: usize = 255;

impl Image {
    /// Reads a reference. The length limit counts the registry only with `limit_counts_host`.
    pub fn parse(text: &str, limit_counts_host: bool) -> Result<Self, String> {
        let (rest, digest) = text.split_once('@').map_or((text, None), |(rest, digest)| (rest, Some(digest)));
        let (name, tag) = match rest.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (rest, None),
        };
        let path = name.split_once('/').filter(|(host, _)| is_host(host)).map_or(name, |(_, path)| path);
        let fault = if !path.split('/').all(is_segment) {
            "its name must be lower-case letters and digits, with '.', '_', '-' or '/' between"
        } else if (if limit_counts_host { name } else { path }).len() > MAX_NAME {
            "its name is over 255 characters"
        } else if !tag.is_none_or(is_tag) {
            "its tag must be up to 128 letters, digits, '_', '.' and '-'"
        } else if !digest.is_none_or(is_known_digest) {
            "its digest must be sha256, sha384 or sha512, a colon, and that many bits in lower-case hex"
        } else {
            let (registry, repository) = split_registry(name);
            let [registry, repository, tag, digest] =
                [registry, repository, tag.unwrap_or_default(), digest.unwrap_or_default()].map(String::from);
            return Ok(Self { registry, repository, tag, digest });
        };
        Err(format!("{text:?} is not an image reference: {fault}"))
    }

    /// The name as a container runtime completes it, such as `docker.io/library/nginx`.
    pub fn full_name(&self) -> String {
        match canonical_registry(&self.registry) {
            // Only a host may have capitals, so the runtime takes such a first segment for one.
            HUB if self.repository.contains(|c: char| c.is_ascii_uppercase()) => self.repository.clone(),
            HUB if !self.repository.contains('/') => [HUB, "/library/", &self.repository].concat(),
            registry => [registry, "/", &self.repository].concat(),
        }
    }

    /// The reference as it is written.
    pub fn text(&self) -> String {
        let if_any = |part: &str, mark: &'static str| if part.is_empty() { "" } else { mark };
        let Self { registry, repository, tag, digest } = self;
        [registry, if_any(registry, "/"), repository, if_any(tag, ":"), tag, if_any(digest, "@"), digest]
            .concat()
    }
}

/// The registry of images that name none.
pub const HUB: &str = "docker.io";

/// One name for all of Docker Hub's.
pub fn canonical_registry(registry: &str) -> &str {
    if matches!(registry, "" | "index.docker.io" | "registry-1.docker.io") { HUB } else { registry }
}

/// Whether the first segment of a name is a registry, and not a Docker Hub account.
pub fn is_registry(segment: &str) -> bool {
    segment.contains(['.', ':']) || segment == "localhost"
}

fn split_registry(name: &str) -> (&str, &str) {
    name.split_once('/').filter(|(first, _)| is_registry(first)).unwrap_or(("", name))
}

fn is_host(text: &str) -> bool {
    let host = match text.rsplit_once(':') {
        Some((host, port)) if !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit()) => host,
        _ => text,
    };
    let is_label = |label: &str| {
        label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && !label.is_empty()
            && !label.starts_with('-')
            && !label.ends_with('-')
    };
    match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(ipv6) => !ipv6.is_empty() && ipv6.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b':'),
        None => host.split('.').all(is_label),
    }
}

fn is_segment(segment: &str) -> bool {
    let is_word = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    let is_separator =
        |run: &[u8]| matches!(run, b"." | b"_" | b"__") || run.iter().all(|byte| *byte == b'-');
    let bytes = segment.as_bytes();
    bytes.first().is_some_and(is_word)
        && bytes.last().is_some_and(is_word)
        && bytes.split(is_word).all(is_separator)
}

/// Whether `tag` has the shape of one.
pub fn is_tag(tag: &str) -> bool {
    (1..=128).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-'))
}

/// Whether `text` has the shape of a digest, of any algorithm.
pub fn is_digest(text: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    text.split_once(':').is_some_and(|(algorithm, hex)| {
        algorithm.split(['-', '_', '+', '.']).all(is_word)
            && hex.len() >= 32
            && hex.bytes().all(|b| b.is_ascii_hexdigit())
    })
}

fn is_known_digest(text: &str) -> bool {
    text.split_once(':').is_some_and(|(algorithm, hex)| {
        matches!((algorithm, hex.len()), ("sha256", 64) | ("sha384", 96) | ("sha512", 128))
            && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    })
}
