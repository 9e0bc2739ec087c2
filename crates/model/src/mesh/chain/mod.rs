//! The entries that steer a service's traffic. A request passes its router, then its splitter, then
//! its resolver.

mod balancer;
mod resolver;
mod router;
mod splitter;

pub use balancer::*;
pub use resolver::*;
pub use router::*;
pub use splitter::*;
