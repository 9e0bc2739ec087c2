//! One protocol's files, turned into rustls configurations.

use std::sync::Arc;

use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::server::NoServerSessionStorage;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ServerConfig, SupportedProtocolVersion};
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tribune_model::{CipherSuite, TlsProtocol, TlsVersion};

use crate::verifier::{ClientVerifier, ServerVerifier};
use crate::{Error, PROVIDER, Roots, files};

#[derive(Clone)]
pub(crate) struct Protocol {
    /// As in the `tls` block.
    name: &'static str,
    settings: TlsProtocol,
    pub roots: Option<Arc<Roots>>,
    pub identity: Option<Arc<CertifiedKey>>,
}

/// Whose certificates a listener accepts from its clients.
pub(crate) enum Clients {
    Anyone,
    SignedBy(Arc<Roots>),
    /// One that shows none gets in too, and its role says for what.
    AnonymousOrSignedBy(Arc<Roots>),
}

impl Protocol {
    pub(crate) fn load(name: &'static str, settings: &TlsProtocol) -> Result<Self, Error> {
        let roots = files::roots(settings.ca_file.as_deref(), settings.ca_path.as_deref())?;
        let identity =
            files::identity(settings.cert_file.as_deref(), settings.key_file.as_deref())?;
        Ok(Self { name, settings: settings.clone(), roots, identity })
    }

    /// With `identity`, if it has none of its own.
    pub(crate) fn or(&self, identity: Option<&Arc<CertifiedKey>>) -> Self {
        Self { identity: self.identity.as_ref().or(identity).cloned(), ..self.clone() }
    }

    /// As `verify_incoming` has it. A certificate may be `on_its_way`.
    pub(crate) fn clients(&self, on_its_way: bool) -> Result<Clients, Error> {
        match self.settings.verify_incoming {
            false => Ok(Clients::Anyone),
            true if self.identity.is_none() && !on_its_way => {
                Err(self.lacks("verify_incoming", "cert_file and key_file"))
            }
            true => self.roots("verify_incoming").map(Clients::SignedBy),
        }
    }

    /// `None` without a certificate.
    pub(crate) fn acceptor(&self, clients: Clients, alpn: &[&str]) -> Option<TlsAcceptor> {
        let identity = self.identity.clone()?;
        let builder = ServerConfig::builder_with_provider(self.provider())
            .with_protocol_versions(self.versions())
            .expect("the provider has suites for each version");
        let verifier = match clients {
            Clients::Anyone => None,
            Clients::SignedBy(roots) => Some(ClientVerifier::new(roots, true)),
            Clients::AnonymousOrSignedBy(roots) => Some(ClientVerifier::new(roots, false)),
        };
        let verifies = verifier.is_some();
        let builder = match verifier {
            Some(verifier) => builder.with_client_cert_verifier(Arc::new(verifier)),
            None => builder.with_no_client_auth(),
        };
        let mut config = builder.with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
        config.alpn_protocols = alpn.iter().map(|&name| name.into()).collect();
        if verifies {
            // A resumed session would hide a certificate that has expired since.
            config.session_storage = Arc::new(NoServerSessionStorage {});
        }
        Some(Arc::new(config).into())
    }

    pub(crate) fn connector(
        &self,
        verify_name: bool,
        identity: Option<&Arc<CertifiedKey>>,
    ) -> Result<TlsConnector, Error> {
        let verifier = if verify_name {
            ServerVerifier::ChainAndName(self.roots("verify_server_hostname")?)
        } else {
            ServerVerifier::Chain(self.roots("verify_outgoing")?)
        };
        let builder = ClientConfig::builder_with_provider(self.provider())
            .with_protocol_versions(self.versions())
            .expect("the provider has suites for each version")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match identity.cloned() {
            Some(identity) => {
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
            None => builder.with_no_client_auth(),
        };
        config.resumption = Resumption::disabled();
        Ok(Arc::new(config).into())
    }

    fn roots(&self, wanted_by: &str) -> Result<Arc<Roots>, Error> {
        self.roots.clone().ok_or_else(|| self.lacks(wanted_by, "ca_file or ca_path"))
    }

    fn lacks(&self, setting: &str, needed: &str) -> Error {
        Error::Settings(format!("{setting} needs {needed}, in tls.{} or tls.defaults", self.name))
    }

    fn versions(&self) -> &'static [&'static SupportedProtocolVersion] {
        static ONLY_TLS13: [&SupportedProtocolVersion; 1] = [&rustls::version::TLS13];
        match self.settings.min_version {
            TlsVersion::Tls12 => rustls::ALL_VERSIONS,
            TlsVersion::Tls13 => &ONLY_TLS13,
        }
    }

    /// As in Go, the list of suites restricts TLS 1.2 only.
    fn provider(&self) -> Arc<CryptoProvider> {
        let allowed = &self.settings.cipher_suites;
        let mut provider = CryptoProvider::clone(&PROVIDER);
        provider.cipher_suites.retain(|suite| {
            allowed.is_empty()
                || suite.tls13().is_some()
                || allowed.iter().any(|&allowed| code_point(allowed) == suite.suite())
        });
        Arc::new(provider)
    }
}

fn code_point(suite: CipherSuite) -> rustls::CipherSuite {
    use rustls::CipherSuite as Iana;
    match suite {
        CipherSuite::EcdsaAes128Gcm => Iana::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
        CipherSuite::EcdsaAes256Gcm => Iana::TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
        CipherSuite::EcdsaChaCha20 => Iana::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
        CipherSuite::RsaAes128Gcm => Iana::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
        CipherSuite::RsaAes256Gcm => Iana::TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
        CipherSuite::RsaChaCha20 => Iana::TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
    }
}
