//! The sidecar's certificate, whom it trusts, and the sessions that are made from them.

mod session;
mod verify;

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use rustls::client::{Resumption, UnbufferedClientConnection};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::{NoServerSessionStorage, UnbufferedServerConnection};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{CipherSuite, ClientConfig, ServerConfig, SupportedCipherSuite};
use tribune_mesh::Realm;
use tribune_model::{CaRoots, Leaf, MeshTls, MeshTlsVersion, ServiceName, TlsLimits};
use tribune_tls::PROVIDER;

pub use self::session::{Buffer, Outgoing, Output, Session};
use self::verify::{Expecting, Trust, explain};
use crate::Error;

const NO_SUITE: &str =
    "the mesh entry allows no TLS version and cipher suite that this sidecar has";

/// No session is ever resumed, since that would outlast a certificate's expiry or its root's removal.
pub struct Credentials {
    trust: Arc<Trust>,
    identity: Arc<SingleCertAndKey>,
    /// Either is `None` if the mesh entry leaves nothing to speak.
    incoming: Option<Arc<ServerConfig>>,
    outgoing: Option<Arc<CryptoProvider>>,
}

impl Credentials {
    pub fn new(realm: &Realm, roots: &CaRoots, leaf: &Leaf, tls: &MeshTls) -> Result<Self, Error> {
        let unusable = |what, cause| Error(format!("the agent gave unusable {what}: {cause}"));
        let trust = Arc::new(Trust::new(realm, roots).map_err(|it| unusable("roots", it))?);
        let identity = Arc::new(identity(leaf).map_err(|it| unusable("certificates", it))?);
        let incoming = provider(&tls.incoming).and_then(|provider| {
            let versions = versions(&provider);
            let builder = ServerConfig::builder_with_provider(provider);
            let mut config = (builder.with_protocol_versions(&versions).ok()?)
                .with_client_cert_verifier(trust.clone())
                .with_cert_resolver(identity.clone());
            config.session_storage = Arc::new(NoServerSessionStorage {});
            config.send_tls13_tickets = 0;
            Some(Arc::new(config))
        });
        Ok(Self { trust, identity, incoming, outgoing: provider(&tls.outgoing) })
    }

    /// A session with any service of this realm.
    pub fn accept(&self) -> io::Result<Session> {
        let config = self.incoming.clone().ok_or_else(|| io::Error::other(NO_SUITE))?;
        Ok(Session::server(UnbufferedServerConnection::new(config).map_err(explain)?))
    }

    /// A session with `service` and no other.
    pub fn connect(&self, service: &ServiceName, server_name: String) -> io::Result<Session> {
        let provider = self.outgoing.clone().ok_or_else(|| io::Error::other(NO_SUITE))?;
        let versions = versions(&provider);
        let verifier = Expecting { trust: self.trust.clone(), service: service.clone() };
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions)
            .map_err(explain)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_client_cert_resolver(self.identity.clone());
        config.resumption = Resumption::disabled();
        // A service's name need not be a host's. An address is not sent, and sidecars need none.
        let name = ServerName::try_from(server_name).unwrap_or(Ipv4Addr::UNSPECIFIED.into());
        let connection = UnbufferedClientConnection::new(Arc::new(config), name);
        Ok(Session::client(connection.map_err(explain)?))
    }

    /// The service at the other end, once the handshake is over.
    pub fn peer_of(&self, session: &Session) -> io::Result<ServiceName> {
        let leaf = session.peer_certificate().ok_or(rustls::Error::NoCertificatesPresented);
        leaf.and_then(|leaf| self.trust.service_named_in(leaf)).map_err(explain)
    }
}

fn identity(leaf: &Leaf) -> Result<SingleCertAndKey, verify::Unusable> {
    let chain = CertificateDer::pem_slice_iter(leaf.chain.as_bytes()).collect::<Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_slice(leaf.private_key.0.as_bytes())?;
    Ok(CertifiedKey::from_der(chain, key, &PROVIDER)?.into())
}

fn provider(limits: &TlsLimits) -> Option<Arc<CryptoProvider>> {
    let cipher_suites = suites(limits);
    let is_usable = !cipher_suites.is_empty();
    is_usable
        .then(|| Arc::new(CryptoProvider { cipher_suites, ..CryptoProvider::clone(&PROVIDER) }))
}

/// Only those for which it has a suite.
fn versions(provider: &CryptoProvider) -> Vec<&'static rustls::SupportedProtocolVersion> {
    let has_suite = |version: &&_| provider.cipher_suites.iter().any(|it| it.version() == *version);
    [&TLS13, &TLS12].into_iter().filter(has_suite).collect()
}

/// As in Envoy, the entry's list restricts TLS 1.2 only, and AES-128 comes first for its speed.
fn suites(limits: &TlsLimits) -> Vec<SupportedCipherSuite> {
    use CipherSuite::*;
    use MeshTlsVersion::{Tls12, Tls13};
    // A leaf's key is never RSA.
    let known = [
        (TLS13_AES_128_GCM_SHA256, Tls13),
        (TLS13_AES_256_GCM_SHA384, Tls13),
        (TLS13_CHACHA20_POLY1305_SHA256, Tls13),
        (TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, Tls12),
        (TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, Tls12),
        (TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, Tls12),
    ];
    let listed = &limits.cipher_suites;
    let is_listed = |suite: CipherSuite| listed.iter().any(|name| suite.as_str() == Some(name));
    (known.into_iter().filter(|(_, version)| limits.versions().contains(version)))
        .filter(|(suite, version)| *version == Tls13 || listed.is_empty() || is_listed(*suite))
        .filter_map(|(suite, _)| PROVIDER.cipher_suites.iter().find(|it| it.suite() == suite))
        .copied()
        .collect()
}

/// What to warn of in one direction of the mesh entry.
pub fn caveat(direction: &str, limits: &TlsLimits) -> Option<String> {
    if suites(limits).is_empty() {
        Some(format!(
            "Refusing every connection that TLS.{direction} applies to: {NO_SUITE}; allow TLS 1.3, \
             or TLS 1.2 with an ECDSA suite that is not CBC"
        ))
    } else {
        (*limits.versions().start() < MeshTlsVersion::Tls12).then(|| {
            format!("The mesh entry's TLS.{direction} allows versions below 1.2, which this sidecar lacks")
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn allowed(limits: Value) -> (Vec<&'static str>, bool) {
        let limits = serde_json::from_value(limits).unwrap();
        let names = suites(&limits).iter().filter_map(|it| it.suite().as_str()).collect();
        (names, caveat("Incoming", &limits).is_some())
    }

    #[test]
    fn the_mesh_entry_narrows_versions_and_suites() {
        let chacha = "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256";
        assert_eq!(allowed(json!({})).0.len(), 6);
        assert_eq!(allowed(json!({"CipherSuites": [chacha]})).0.len(), 4);
        let newest = allowed(json!({"TLSMinVersion": "TLSv1_3"})).0;
        assert!(newest.len() == 3 && newest.iter().all(|name| name.starts_with("TLS13")));
        let older = |suite| allowed(json!({"TLSMaxVersion": "TLSv1_2", "CipherSuites": [suite]}));
        assert_eq!(older(chacha), (vec![chacha], false));
        assert_eq!(older("TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA"), (vec![], true));
        let ancient = json!({"TLSMinVersion": "TLSv1_0", "TLSMaxVersion": "TLSv1_1"});
        assert_eq!(allowed(ancient), (vec![], true));
    }
}
