//! What sartor's host and its modules both know about Kubernetes manifests.

pub mod decode;
pub mod diff;
pub mod image;
mod json;
pub mod names;
pub mod patch;
pub mod pointer;
pub mod selector;
pub mod text;
pub mod toleration;
pub mod workload;

pub use decode::Invalid;
pub use json::{Json, Member, frames};

/// The deepest nesting of maps and lists that sartor reads or writes.
pub const MAX_DEPTH: usize = 100;
