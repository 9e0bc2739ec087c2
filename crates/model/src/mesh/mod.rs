//! The service mesh: proxies, config entries, intentions and the certificate authority.

mod address;
mod ca;
mod central;
mod destination;
mod entry;
mod intention;
mod options;
mod proxy;
mod requests;
mod settings;

pub use address::*;
pub use ca::*;
pub use destination::*;
pub use entry::*;
pub use intention::*;
pub use options::*;
pub use proxy::*;
pub use requests::*;
pub use settings::*;

use crate::Error;

const UNBUILT: &str = "this version of tribune does not have";

/// For whatever would rely on a missing feature to guard access or route traffic.
pub(crate) fn unbuilt(feature: &str, fix: &str) -> String {
    format!("{UNBUILT} {feature}: {fix}")
}

/// Whether a refusal is of something that Consul accepts, and so no mistake in the input.
pub fn is_unbuilt(refusal: &impl std::fmt::Display) -> bool {
    refusal.to_string().contains(UNBUILT)
}

impl Error {
    /// Clients match its start.
    pub fn mesh_disabled() -> Self {
        Self::Rejected(
            "Connect must be enabled in order to use this endpoint: remove `connect { enabled = \
             false }` from the servers"
                .into(),
        )
    }
}
