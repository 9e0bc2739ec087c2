//! The operator's files and what `auto_encrypt` has brought, made into one acceptor or connector
//! for each use.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::CertifiedKey;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tribune_model::{AutoEncrypt, CaRoots, Leaf, TlsSettings};

use crate::protocol::{Clients, Protocol};
use crate::{Error, HandshakeError, PROVIDER, PeerRole};

#[derive(Clone)]
pub(crate) struct Files {
    pub settings: TlsSettings,
    https: Protocol,
    grpc: Protocol,
    rpc: Protocol,
}

#[derive(Clone, Default)]
pub(crate) struct FromMesh {
    roots: Vec<CertificateDer<'static>>,
    identity: Option<Arc<CertifiedKey>>,
}

pub(crate) struct Identities {
    pub files: Files,
    pub mesh: FromMesh,
    pub https: Option<TlsAcceptor>,
    pub grpc: Option<TlsAcceptor>,
    /// For a gRPC port that takes plaintext too.
    pub optional_grpc: Option<TlsAcceptor>,
    pub incoming_rpc: Option<TlsAcceptor>,
    pub outgoing_rpc: Option<TlsConnector>,
    pub anonymous_rpc: Option<TlsConnector>,
    /// What a server's certificate must name under `verify_server_hostname`, and else only SNI.
    pub peer_name: ServerName<'static>,
}

impl Files {
    pub fn read(settings: &TlsSettings) -> Result<Self, Error> {
        Ok(Self {
            settings: settings.clone(),
            https: Protocol::load("https", &settings.https)?,
            grpc: Protocol::load("grpc", &settings.grpc)?,
            rpc: Protocol::load("internal_rpc", &settings.internal_rpc)?,
        })
    }
}

impl FromMesh {
    pub fn new(roots: &CaRoots, own: Option<&Leaf>) -> Result<Self, Error> {
        let certificates =
            |pem: &str| CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect();
        let identity = |leaf: &Leaf| {
            let key = PrivateKeyDer::from_pem_slice(leaf.private_key.0.as_bytes()).ok()?;
            CertifiedKey::from_der(certificates(&leaf.chain), key, &PROVIDER).ok().map(Arc::new)
        };
        let unusable =
            || Error::Settings("the servers' certificate is not for this agent's key".into());
        let identity = own.map(|leaf| identity(leaf).ok_or_else(unusable)).transpose()?;
        Ok(Self { roots: certificates(&roots.bundle()), identity })
    }
}

impl Identities {
    pub fn new(files: Files, mesh: FromMesh) -> Result<Self, Error> {
        let (settings, automatic) = (&files.settings, mesh.identity.as_ref());
        let asks = matches!(settings.auto_encrypt, AutoEncrypt::Asks(_));
        let (https, rpc) = (files.https.or(automatic), files.rpc.or(automatic));
        let grpc = files.grpc.or(automatic.filter(|_| settings.grpc_uses_auto_cert));
        let optional_grpc = if grpc.identity.is_some() { &grpc } else { &https };
        let rpc_clients = match rpc.clients(asks)? {
            Clients::SignedBy(roots) if settings.auto_encrypt == AutoEncrypt::Grants => {
                Clients::AnonymousOrSignedBy(roots.with(&mesh.roots))
            }
            clients => clients,
        };
        let verifies_name = settings.verify_server_hostname;
        let connector = |identity| {
            (verifies_name || settings.verify_outgoing)
                .then(|| rpc.connector(verifies_name, identity))
                .transpose()
        };
        Ok(Self {
            https: https.acceptor(https.clients(asks)?, &["h2", "http/1.1"]),
            grpc: grpc.acceptor(grpc.clients(asks)?, &["h2"]),
            optional_grpc: optional_grpc.acceptor(Clients::Anyone, &["h2"]),
            incoming_rpc: rpc.acceptor(rpc_clients, &[]),
            outgoing_rpc: connector(rpc.identity.as_ref())?,
            anonymous_rpc: connector(None)?,
            peer_name: if verifies_name { server_name(settings)? } else { own_name(settings) },
            files,
            mesh,
        })
    }

    pub fn awaits_certificate(&self) -> bool {
        matches!(self.files.settings.auto_encrypt, AutoEncrypt::Asks(_))
            && self.mesh.identity.is_none()
    }

    /// Why `protocol` has no certificate.
    pub fn lack(&self, protocol: &'static str) -> HandshakeError {
        match self.awaits_certificate() {
            true => HandshakeError::AwaitingCertificate,
            false => HandshakeError::NoIdentity(protocol),
        }
    }

    /// Of a peer whose `chain` the handshake has accepted.
    pub fn role_of(&self, chain: &[CertificateDer<'_>]) -> PeerRole {
        let Files { settings, rpc, .. } = &self.files;
        let Some(roots) = rpc.roots.as_ref().filter(|_| settings.internal_rpc.verify_incoming)
        else {
            return PeerRole::Unrestricted;
        };
        match chain.split_first() {
            None => PeerRole::anonymous(),
            Some((leaf, links))
                if settings.auto_encrypt == AutoEncrypt::Grants
                    && !roots.accepts_client(leaf, links) =>
            {
                PeerRole::from_mesh(leaf)
            }
            Some((leaf, _)) if settings.verify_server_hostname => {
                PeerRole::of(leaf, &self.peer_name)
            }
            Some(_) => PeerRole::Unrestricted,
        }
    }

    /// A certificate with no CA beside it is its own.
    pub fn grpc_ca(&self) -> String {
        let Files { settings, grpc, https, .. } = &self.files;
        let is_automatic = settings.grpc_uses_auto_cert;
        let own = [Some(grpc), (!is_automatic).then_some(https)].into_iter().flatten();
        let certificates =
            match own.filter_map(|it| Some((it.identity.as_ref()?, &it.roots))).next() {
                Some((identity, roots)) => match roots {
                    Some(roots) if roots.accepts_server(&identity.cert) => &roots.certificates,
                    _ => &identity.cert,
                },
                None => &self.mesh.roots,
            };
        crate::roots::to_pem(certificates)
    }
}

fn server_name(settings: &TlsSettings) -> Result<ServerName<'static>, Error> {
    let name = format!("server.{}.{}", settings.datacenter, settings.domain.trim_end_matches('.'));
    ServerName::try_from(name.clone()).map_err(|_| {
        Error::Settings(format!(
            "verify_server_hostname needs {name:?} to be a DNS name; change datacenter or domain"
        ))
    })
}

/// Only ever sent as SNI. A node's name need not be a DNS name, and an address sends no SNI.
fn own_name(settings: &TlsSettings) -> ServerName<'static> {
    let name = settings.server_name.as_ref().unwrap_or(&settings.node_name);
    ServerName::try_from(name.clone()).unwrap_or(std::net::Ipv4Addr::UNSPECIFIED.into())
}
