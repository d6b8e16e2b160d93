//! Applies WebAssembly policies to Kubernetes manifests, inside your own program.
//!
//! A [`Sartor`] loads policies once, evaluates from any number of threads, and swaps policies between calls.
//!
//! ```
//! let policy = |mirror: &str| format!("
//! apiVersion: sartor.dev/v1alpha1
//! kind: Policy
//! metadata: {{name: mirror}}
//! spec: {{module: overrides, settings: {{mirrors: {{docker.io: {mirror}}}}}}}");
//! let sartor = sartor::Sartor::builder().text(policy("a.test")).load()?;
//!
//! let pod = b"{apiVersion: v1, kind: Pod, spec: {containers: [{image: nginx}]}} # stays";
//! assert!(sartor.render(pod)?.text.ends_with("[{image: a.test/library/nginx}]}} # stays"));
//!
//! sartor.swap(&policy("b.test"))?;
//! assert!(sartor.render(pod)?.text.contains("b.test/library/nginx"));
//! # Ok::<(), sartor::Error>(())
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | none | No command line, Kubernetes client, registry client or async runtime |
//! | `tower` | `tower::RenderLayer`, on tokio |

mod admission;
mod bounds;
mod coverage;
mod embed;
mod error;
mod evaluate;
mod gathered;
mod guard;
mod load;
mod lookup;
mod matching;
mod objects;
mod outcome;
mod prepare;
mod reach;
mod render;
mod request;
mod sandbox;
mod secrets;
mod set;
mod stamp;
mod status;
mod stored;
mod ticker;
#[cfg(feature = "tower")]
pub mod tower;
mod trial;
mod watch;

pub use embed::{Builder, Sartor};
pub use error::{Error, Failure, LoadError, Place, Problem};
pub use load::Registry;
pub use lookup::{Lookup, Query};
pub use matching::Kind;
pub use outcome::Denial;
pub use render::Rendered;
pub use sandbox::Limits;
pub use sartor_manifest::{self as manifest, Json};

pub(crate) use engine::*;

/// The parts from which sartor's own front ends are built. Any release may change them.
#[doc(hidden)]
pub mod engine {
    pub use crate::admission::Review;
    pub use crate::coverage::Coverage;
    pub use crate::gathered::Gathered;
    pub use crate::load::{
        API_VERSION, LOCK_FILE, Policies, Source, Target, policy_schema, read_bounded, read_text,
    };
    pub use crate::lookup::Objects;
    pub use crate::matching::Subject;
    pub use crate::objects::Object;
    pub use crate::outcome::{Effect, Outcome, Step, Verdict, Warning};
    pub use crate::prepare::Prepared;
    pub use crate::reach::{Prospect, Reach};
    pub use crate::request::{Request, Scope, Stage, User};
    pub use crate::sandbox::{BUNDLED, Bundled, Module, Options, Runtime};
    pub use crate::set::{Policy, PolicySet};
    pub use crate::stamp::{POLL_TIME, Stamp, Watch};
    pub use crate::ticker::Ticker;
    pub use crate::trial::Trial;
    pub use crate::watch::Files;
    pub use crate::{
        Denial, Error, Failure, Json, Kind, Limits, LoadError, Lookup, Place, Problem, Query, Registry,
        Rendered,
    };

    pub mod secrets {
        pub use crate::secrets::*;
    }
    pub mod status {
        pub use crate::status::*;
    }
    pub mod stored {
        pub use crate::stored::*;
    }

    /// The kind, in [`API_VERSION`], of an object that stands for a systemd unit file and has its `path` and
    /// `text`. Only rules that name this kind get one.
    pub const SYSTEMD_UNIT: &str = "SystemdUnit";
}
