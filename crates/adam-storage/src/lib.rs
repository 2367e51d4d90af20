//! The workspace, record store, run lake, bundles and cluster shards.

pub mod bundle;
pub mod cluster;
pub mod lake;
pub mod store;
pub mod workspace;
