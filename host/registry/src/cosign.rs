//! Key-based cosign signatures: version 2's tag of signed payloads, and version 3's bundles.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use oci_client::manifest::{OciDescriptor, OciImageManifest};
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use sartor::Json;
use serde::{Deserialize, Serialize};
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo, parse_x509_pem};

use crate::remote::Remote;

const PAYLOAD_TYPE: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
const STATEMENT_TYPE: &str = "application/vnd.in-toto+json";
const PREDICATE_TYPE: &str = "https://sigstore.dev/cosign/sign/v1";

/// How many manifests, and how many layers of them, are looked through.
const MAX_SIGNATURES: usize = 32;
const MAX_BYTES: i64 = 1 << 20;

/// An ECDSA P-256 public key, as `cosign generate-key-pair` makes.
pub(crate) struct Key(Vec<u8>);

impl Key {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let pem = parse_x509_pem(&std::fs::read(path)?).ok().context("it is not in PEM")?.1;
            let point = SubjectPublicKeyInfo::from_der(&pem.contents)
                .ok()
                .map(|(_, key)| key.subject_public_key.data.to_vec());
            let point = point.unwrap_or_default();
            ensure!(point.len() == 65, "it is no ECDSA P-256 public key; name cosign.pub");
            Ok(Self(point))
        };
        read().with_context(|| format!("--trust {}", path.display()))
    }
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Signature {
    payload: String,
    /// In base64.
    signature: String,
    /// Whether the payload is a bundle's statement, which is signed with a header.
    is_statement: bool,
}

impl Signature {
    pub fn vouches_for(&self, digest: &str, key: &Key) -> bool {
        let (payload, claims) = (&self.payload, Json::parse(&self.payload).unwrap_or_default());
        let (signed, names_digest) = if self.is_statement {
            let is_subject =
                |subject: &Json| subject["digest"]["sha256"].as_str() == digest.strip_prefix("sha256:");
            let signed =
                format!("DSSEv1 {} {STATEMENT_TYPE} {} {payload}", STATEMENT_TYPE.len(), payload.len());
            (
                signed,
                claims["predicateType"] == PREDICATE_TYPE && claims["subject"].items().iter().any(is_subject),
            )
        } else {
            (payload.clone(), claims["critical"]["image"]["docker-manifest-digest"] == digest)
        };
        let signature = BASE64_STANDARD.decode(&self.signature).unwrap_or_default();
        names_digest
            && UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, &key.0)
                .verify(signed.as_bytes(), &signature)
                .is_ok()
    }
}

/// Every signature that the registry offers for a manifest. None is checked yet.
pub(crate) fn fetch(remote: &Remote, digest: &str) -> Result<Vec<Signature>> {
    let mut layers = Vec::new();
    // An index's artifact types can be wrong, so each manifest is read.
    for version in [format!("{}.sig", digest.replace(':', "-"))]
        .into_iter()
        .chain(remote.referrers(digest)?)
        .take(MAX_SIGNATURES)
    {
        let manifest = remote
            .manifest(&version)?
            .and_then(|bytes| serde_json::from_slice::<OciImageManifest>(&bytes).ok());
        layers.extend(manifest.into_iter().flat_map(|manifest| manifest.layers));
    }
    let is_wanted = |layer: &&OciDescriptor| {
        [PAYLOAD_TYPE, BUNDLE_TYPE].contains(&&*layer.media_type) && layer.size <= MAX_BYTES
    };
    let mut signatures = Vec::new();
    for layer in layers.iter().filter(is_wanted).take(MAX_SIGNATURES) {
        let text = String::from_utf8(remote.blob(layer)?).unwrap_or_default();
        if layer.media_type == PAYLOAD_TYPE {
            let signature = layer
                .annotations
                .as_ref()
                .and_then(|all| all.get(SIGNATURE_ANNOTATION))
                .cloned()
                .unwrap_or_default();
            signatures.push(Signature { payload: text, signature, is_statement: false });
        } else {
            let envelope = Json::parse(&text).unwrap_or_default()["dsseEnvelope"].clone();
            let payload = String::from_utf8(
                BASE64_STANDARD.decode(envelope["payload"].str_or_empty()).unwrap_or_default(),
            )
            .unwrap_or_default();
            let each = envelope["signatures"]
                .items()
                .iter()
                .take(MAX_SIGNATURES)
                .map(|entry| entry["sig"].str_or_empty().into());
            signatures.extend(each.map(|signature| Signature {
                payload: payload.clone(),
                signature,
                is_statement: true,
            }));
        }
    }
    Ok(signatures)
}
