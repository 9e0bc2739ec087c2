//! The service mesh's decisions: who a certificate names, how one is made, and what a proxy does.
//!
//! Nothing here reads a clock or opens a socket, and nothing knows of Envoy.

pub mod ca;
mod identity;
mod plan;
pub mod redirection;
mod renewal;

pub use identity::*;
pub use plan::*;
pub use renewal::*;
