//! What the peer of an incoming RPC connection is allowed to be.

use rustls::pki_types::{CertificateDer, ServerName};

use crate::failure::list;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PeerRole {
    refusal: Option<String>,
}

impl PeerRole {
    pub(crate) fn unrestricted() -> Self {
        Self { refusal: None }
    }

    /// The handshake has already verified `chain`.
    pub(crate) fn of(chain: Option<&[CertificateDer<'_>]>, server: &ServerName<'_>) -> Self {
        let leaf = chain.and_then(|chain| webpki::EndEntityCert::try_from(chain.first()?).ok());
        if leaf.as_ref().is_some_and(|leaf| leaf.verify_is_valid_for_subject_name(server).is_ok()) {
            return Self::unrestricted();
        }
        let names = list(leaf.iter().flat_map(|leaf| leaf.valid_dns_names()));
        let refusal = format!(
            "the peer may not act as a server: its certificate names {names}, not {}; if it is a server, give it one from `tls cert create -server` for this datacenter and domain",
            server.to_str()
        );
        Self { refusal: Some(refusal) }
    }

    /// False only under `verify_incoming` with `verify_server_hostname`, for a certificate that lacks
    /// the name `server.<datacenter>.<domain>`.
    pub fn may_act_as_server(&self) -> bool {
        self.refusal.is_none()
    }

    pub fn why_not_a_server(&self) -> Option<&str> {
        self.refusal.as_deref()
    }
}
