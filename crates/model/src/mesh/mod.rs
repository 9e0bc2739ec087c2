//! The service mesh: proxies, config entries, intentions, gateways and the certificate authority.

mod address;
mod ca;
mod central;
mod chain;
mod defaults;
mod destination;
mod entry;
mod gateway;
mod http;
mod intention;
mod jwt;
mod logs;
mod options;
mod proxy;
mod requests;
mod settings;
mod syntax;

pub use address::*;
pub use ca::*;
pub use chain::*;
pub use defaults::*;
pub use destination::*;
pub use entry::*;
pub use gateway::*;
pub use http::*;
pub use intention::*;
pub use jwt::*;
pub use logs::*;
pub use options::*;
pub use proxy::*;
pub use requests::*;
pub use settings::*;

use crate::Error;

const UNBUILT: &str = "this version of tribune does not have";

/// No certificate has a longer one.
pub const MAX_SERVICE_NAME_BYTES: usize = 256;

/// Says which item of a list a fault is in.
fn at(list: &str, position: usize) -> impl Fn(String) -> String {
    move |fault| format!("{list}[{position}]: {fault}")
}

/// A service's, or the wildcard.
fn check_name(name: &str) -> Result<(), String> {
    match name {
        "" => Err("a name is required, or * for all services".into()),
        _ if name.len() > MAX_SERVICE_NAME_BYTES => {
            Err(format!("a name may have {MAX_SERVICE_NAME_BYTES} bytes"))
        }
        _ if name.contains('/') => {
            Err(format!("{name:?} would match no service: leave out the namespace and its /"))
        }
        _ if name != WILDCARD && name.contains(WILDCARD) => {
            Err("wildcard character '*' cannot be used with partial values".into())
        }
        _ => Ok(()),
    }
}

fn check_service(name: &str) -> Result<(), String> {
    match name {
        "" | WILDCARD => Err("a name is required, and cannot be *".into()),
        _ => check_name(name),
    }
}

/// Empty stands for the entry's own service.
fn check_reference(name: &str) -> Result<(), String> {
    if name.is_empty() { Ok(()) } else { check_service(name) }
}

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
