//! Services and checks as people write them, in config files and over HTTP, and what they mean.
//!
//! Both ways in go through `resolve`, so `validate` refuses exactly what the agent would.

mod check;
mod probe;
mod service;
mod sidecar;
mod spec;
#[cfg(test)]
mod tests;

pub use check::*;
pub use probe::*;
pub use service::*;
pub use sidecar::sidecar_id;
pub use spec::*;
