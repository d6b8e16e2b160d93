//! The kinds, labels and annotations that OpenYurt gives a meaning.

pub const POOL_KIND: &str = "apps.openyurt.io/NodePool";
pub const NODE_KIND: &str = "/Node";

/// The label by which a Node belongs to a pool.
pub const MEMBERSHIP: &str = "apps.openyurt.io/nodepool";
/// An older label, which fills an empty [`MEMBERSHIP`].
pub const DESIRED: &str = "apps.openyurt.io/desired-nodepool";
/// A label of Nodes, and an annotation of pools before v1beta2.
pub const HOST_NETWORK: &str = "nodepool.openyurt.io/hostnetwork";
pub const EDGE_WORKER: &str = "openyurt.io/is-edge-worker";
/// The label of a pool that repeats its type.
pub const TYPE: &str = "nodepool.openyurt.io/type";
/// The annotation in which a Node records what its pool last gave it.
pub const RECORD: &str = "nodepool.openyurt.io/previous-attributes";

/// Keys with rules of their own, which a pool cannot hand to its Nodes.
pub const RESERVED: [&str; 5] = [MEMBERSHIP, DESIRED, HOST_NETWORK, EDGE_WORKER, RECORD];
