//! Runs WebAssembly policies on Kubernetes manifests.
//!
//! A [`Runtime`] loads [`Policies`], which prepare a [`PolicySet`] for one target, which evaluates objects.
//!
//! ```
//! use sartor::{Json, Policies, Request, Runtime, Scope, Source};
//!
//! let policy = "
//! apiVersion: sartor.dev/v1alpha1
//! kind: Policy
//! metadata: {name: mirror}
//! spec: {module: overrides, settings: {mirrors: {docker.io: mirror.test}}}";
//! let runtime = Runtime::new(Default::default())?;
//! let set = Policies::load(&runtime, &[Source::inline("mirror", policy)])?.prepare(None, &Scope::files())?;
//!
//! let pod = Json::parse(r#"{"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"image": "nginx"}]}}"#)?;
//! let outcome = set.evaluate(&pod, &Request::default())?;
//! assert_eq!(outcome.object.at("/spec/containers/0/image"), "mirror.test/library/nginx");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod admission;
mod bounds;
mod coverage;
mod error;
mod evaluate;
mod guard;
mod load;
mod lookup;
mod matching;
mod outcome;
mod prepare;
mod reach;
mod request;
mod sandbox;
pub mod secrets;
mod set;
pub mod status;
pub mod stored;
mod trial;

pub use coverage::Coverage;
pub use error::{Failure, LoadError, Place, Problem};
pub use load::{API_VERSION, LOCK_FILE, Policies, Registry, Source, Target, policy_schema, read_text};
pub use lookup::{Lookup, Objects, Query};
pub use matching::{Kind, Subject};
pub use outcome::{Denial, Effect, Outcome, Step, Verdict, Warning};
pub use prepare::Prepared;
pub use reach::{Prospect, Reach};
pub use request::{Request, Scope, Stage, User};
pub use sandbox::{BUNDLED, Bundled, Limits, Module, Options, Runtime};
pub use sartor_manifest::{self as manifest, Json};
pub use set::{Policy, PolicySet};
pub use trial::Trial;

/// The kind, in [`API_VERSION`], of an object that stands for a systemd unit file and has its `path` and `text`.
/// Only rules that name this kind get one.
pub const SYSTEMD_UNIT: &str = "SystemdUnit";
