//! The built-in certificate authority. The active root signs leaves itself.

mod key;
mod leaf;
mod names;
mod root;

use std::time::Duration;

use rcgen::{CertificateParams, DistinguishedName, SerialNumber};
use tribune_model::Timestamp;

pub use key::new_key;
pub use leaf::{Order, Signer, signing_request};
pub use names::{key_id, subject};
pub use root::{Root, cross_sign};

/// Lets a machine whose clock is a little behind accept a new certificate.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum CaError {
    #[error("cannot make the certificate: {0}")]
    Encoding(#[from] rcgen::Error),
    /// What was supplied is at fault.
    #[error("{0}")]
    Refused(String),
}

fn refused(cause: impl Into<String>) -> CaError {
    CaError::Refused(cause.into())
}

/// In whole seconds, as a certificate has them.
fn validity(now: Timestamp, lifetime: Duration) -> (Timestamp, Timestamp) {
    let at = |offset: i64| Timestamp::from_second(now.as_second() + offset).unwrap_or(now);
    (at(-CLOCK_SKEW.as_secs().cast_signed()), at(lifetime.as_secs().cast_signed()))
}

fn params(serial: u64, (from, until): (Timestamp, Timestamp)) -> CertificateParams {
    let date = |time: Timestamp| {
        rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(time.as_second().unsigned_abs())
    };
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.serial_number = Some(SerialNumber::from(serial));
    (params.not_before, params.not_after) = (date(from), date(until));
    params.use_authority_key_identifier_extension = true;
    params
}

fn colon_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":")
}

#[cfg(test)]
mod tests;
