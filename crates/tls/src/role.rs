//! What the peer of an incoming RPC connection is allowed to be.

use rustls::pki_types::{CertificateDer, ServerName};
use webpki::EndEntityCert;

use crate::failure::list;

/// Each restriction comes with its reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PeerRole {
    Unrestricted,
    Client(String),
    /// It may only ask for a certificate.
    Applicant(String),
}

impl PeerRole {
    /// For a certificate from the operator's CA.
    pub(crate) fn of(leaf: &CertificateDer<'_>, server: &ServerName<'_>) -> Self {
        let leaf = EndEntityCert::try_from(leaf).ok();
        if leaf.as_ref().is_some_and(|leaf| leaf.verify_is_valid_for_subject_name(server).is_ok()) {
            return Self::Unrestricted;
        }
        let names = list(leaf.iter().flat_map(|leaf| leaf.valid_dns_names()));
        Self::Client(format!(
            "the peer may not act as a server: its certificate names {names}, not {}; if it is a server, give it one from `tls cert create -server` for this datacenter and domain",
            server.to_str()
        ))
    }

    /// The mesh's authority certifies services too, and never servers.
    pub(crate) fn from_mesh(leaf: &CertificateDer<'_>) -> Self {
        let is_agent = |uri: &str| uri.split('/').nth(3) == Some("agent");
        match EndEntityCert::try_from(leaf).is_ok_and(|leaf| leaf.valid_uri_names().any(is_agent)) {
            true => Self::Client(
                "the peer may not act as a server: its certificate is from auto_encrypt".into(),
            ),
            false => {
                Self::Applicant("the peer's certificate is a service's, not an agent's".into())
            }
        }
    }

    pub(crate) fn anonymous() -> Self {
        Self::Applicant(
            "the peer showed no certificate, which verify_incoming demands; give it one, or set auto_encrypt.tls there".into(),
        )
    }

    pub fn may_act_as_server(&self) -> bool {
        *self == Self::Unrestricted
    }

    pub fn why_not_a_server(&self) -> Option<&str> {
        match self {
            Self::Unrestricted => None,
            Self::Client(reason) | Self::Applicant(reason) => Some(reason),
        }
    }
}
