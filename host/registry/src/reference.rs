//! `oci://host/repository[:tag or range][@digest]`, and prefixes of such names.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail};
use sartor::manifest::image::{Image, canonical_registry, is_registry, is_tag};
use sartor::manifest::pointer::is_within;
use semver::VersionReq;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Name {
    pub host: String,
    pub repository: String,
    pub version: Version,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Version {
    Tag(String),
    Range(VersionReq),
    Digest(String),
}

impl Name {
    pub fn parse(text: &str) -> Result<Self> {
        let rest = text.strip_prefix("oci://").context("write it as oci://host/repository:tag")?;
        let (rest, digest) = rest.split_once('@').map_or((rest, None), |(rest, digest)| (rest, Some(digest)));
        let (name, tag) = rest
            .rsplit_once(':')
            .filter(|(_, tag)| !tag.contains('/'))
            .map_or((rest, None), |(name, tag)| (name, Some(tag)));
        // The message quotes nothing, since user:password@ may be in it.
        let image = Image::parse(&digest.map_or(name.into(), |digest| format!("{name}@{digest}")), false);
        let image = image.ok().filter(|image| {
            !image.registry.is_empty() && (digest.is_none() || image.digest.starts_with("sha256:"))
        });
        let image = image.context("write it as oci://host/repository:tag, in lower case, with any digest as @sha256: and 64 hex digits")?;
        let version = match tag {
            _ if digest.is_some() => Version::Digest(image.digest),
            Some(tag) if is_tag(tag) => Version::Tag(tag.into()),
            Some(range) => Version::Range(
                range
                    .parse()
                    .map_err(|error| anyhow!("{range:?} is no tag, and no range such as ^1.2: {error}"))?,
            ),
            None => bail!("it has no tag; add one, a range such as :^1.2, or a digest"),
        };
        Ok(Self { host: canonical_host(&image.registry), repository: image.repository, version })
    }
}

/// One spelling for each registry, so that another cannot slip past a prefix.
fn canonical_host(host: &str) -> String {
    canonical_registry(host.to_ascii_lowercase().trim_end_matches(":443")).into()
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.repository)?;
        match &self.version {
            Version::Tag(tag) => write!(f, ":{tag}"),
            Version::Range(range) => write!(f, ":{range}"),
            Version::Digest(digest) => write!(f, "@{digest}"),
        }
    }
}

/// The tag with the highest version in `range`. A leading `v` does not count.
pub(crate) fn highest(range: &VersionReq, tags: Vec<String>) -> Result<String> {
    let versions = tags
        .into_iter()
        .filter_map(|tag| Some((tag.trim_start_matches('v').parse::<semver::Version>().ok()?, tag)));
    versions
        .filter(|(version, _)| range.matches(version))
        .max()
        .map(|(_, tag)| tag)
        .with_context(|| format!("no tag is a version in {range}"))
}

/// A registry, and any number of whole path segments in it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Prefix(String);

impl Prefix {
    pub fn covers(&self, name: &Name) -> bool {
        is_within(&format!("{}/{}", name.host, name.repository), &self.0)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

impl std::str::FromStr for Prefix {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim_start_matches("oci://").trim_end_matches('/');
        let (host, path) = text.split_at(text.find('/').unwrap_or(text.len()));
        // A prefix that can match nothing would switch verification off unseen.
        anyhow::ensure!(
            is_registry(host) && Image::parse(&format!("{text}/x"), false).is_ok(),
            "{text:?} is no prefix; write host[:port][/path], with no tag or wildcard"
        );
        Ok(Self(canonical_host(host) + path))
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
