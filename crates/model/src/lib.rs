//! Domain types, and the requests and queries made of them.
//!
//! Records carry Consul's field names, so one type serves the HTTP API, the log and the wire.
//! Nothing here knows of sockets, clocks or storage.

mod acl;
mod agent;
mod check;
mod coordinate;
mod definition;
mod encoding;
mod error;
mod join;
mod kv;
mod mesh;
mod meta;
mod name;
mod node;
mod operator;
mod prepared;
mod query;
mod request;
mod selectors;
mod service;
mod session;
mod settings;
mod summary;
mod txn;
mod unsupported;
mod watch;

pub use acl::*;
pub use agent::*;
pub use check::*;
pub use coordinate::*;
pub use definition::*;
pub use encoding::Blob;
pub use error::*;
pub use join::*;
pub use kv::*;
pub use mesh::*;
pub use meta::*;
pub use name::*;
pub use node::*;
pub use operator::*;
pub use prepared::*;
pub use query::*;
pub use request::*;
pub use selectors::compile_filter;
pub use service::*;
pub use session::*;
pub use settings::*;
pub use summary::*;
pub use txn::*;
pub use unsupported::*;
pub use watch::*;

/// A position in the store's history. It is the store's own counter, not Raft's.
pub type Index = u64;

/// The release of Consul whose API tribune speaks.
pub const CONSUL_VERSION: &str = "1.22.0";

/// The version that clients see: Consul's, with tribune's as build metadata.
pub const VERSION: &str = concat!("1.22.0+tribune.", env!("CARGO_PKG_VERSION"));
