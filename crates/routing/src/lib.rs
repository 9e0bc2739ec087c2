//! What config entries mean together: a service's discovery chain, and a gateway with its routes.
//!
//! The store refuses a write by the same functions that proxies are configured by.

mod binding;
mod chain;
mod compile;
mod conflict;
mod entries;
mod status;
#[cfg(test)]
mod tests;

pub use binding::*;
pub use chain::*;
pub use compile::*;
pub use conflict::*;
pub use entries::*;
pub use status::*;
