//! A CA for agents, and the certificates that it signs: what `tls ca create` and `tls cert create` make.

mod issuer;

use std::net::{IpAddr, Ipv4Addr};
use std::path::Path;
use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose,
    GeneralSubtree, IsCa, Issuer, KeyPair, KeyUsagePurpose, NameConstraints, PublicKeyData,
    SanType,
};
use rustls::pki_types::{CertificateDer, UnixTime};
use tribune_model::TlsProtocol;

use crate::Roots;
use crate::failure::explain_certificate;
use crate::files::{FileError, Source};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Lets a machine whose clock is a little behind accept a new certificate.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum IssueError {
    #[error("cannot make the certificate: {0}")]
    Encoding(#[from] rcgen::Error),
    #[error("the certificate would be useless: it {0}")]
    Unverifiable(String),
}

/// In PEM.
#[derive(Clone)]
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

#[derive(Clone, Copy, Debug)]
pub struct Validity {
    pub from: SystemTime,
    pub until: SystemTime,
}

impl Validity {
    pub fn days(days: u16) -> Self {
        let now = SystemTime::now();
        Self { from: now - CLOCK_SKEW, until: now + DAY * days.into() }
    }
}

#[derive(Clone, Debug)]
pub struct CaRequest {
    /// By default, a name that holds the serial number.
    pub common_name: Option<String>,
    /// The only DNS names, with their subdomains, that the CA may certify. Empty allows all.
    pub permitted_names: Vec<String>,
    pub uri: Option<String>,
    pub validity: Validity,
}

impl Default for CaRequest {
    fn default() -> Self {
        let validity = Validity::days(1825);
        Self { common_name: None, permitted_names: Vec::new(), uri: None, validity }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Server,
    Client,
    Cli,
}

impl Holder {
    pub fn label(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::Client => "client",
            Self::Cli => "cli",
        }
    }
}

#[derive(Clone, Debug)]
pub struct CertRequest {
    pub common_name: String,
    pub dns_names: Vec<String>,
    pub addresses: Vec<IpAddr>,
    pub validity: Validity,
    holder: Holder,
}

impl CertRequest {
    /// For a year, with the names `<holder>.<datacenter>.<domain>` and `localhost`, and for an agent 127.0.0.1.
    pub fn new(holder: Holder, datacenter: &str, domain: &str) -> Self {
        let name = format!("{}.{datacenter}.{}", holder.label(), domain.trim_end_matches('.'));
        Self {
            dns_names: vec![name.clone(), "localhost".into()],
            addresses: Vec::from_iter(
                (holder != Holder::Cli).then_some(Ipv4Addr::LOCALHOST.into()),
            ),
            common_name: name,
            validity: Validity::days(365),
            holder,
        }
    }
}

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    certificate: CertificateDer<'static>,
}

impl Authority {
    /// A new self-signed P-256 CA, and its files' contents.
    pub fn generate(request: &CaRequest) -> Result<(Self, Pair), IssueError> {
        let serial = serial_number();
        let name = request.common_name.clone().unwrap_or(format!("tribune Agent CA {serial}"));
        let mut params = params(&name, serial, request.validity);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages.extend([KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign]);
        params.name_constraints = (!request.permitted_names.is_empty()).then(|| NameConstraints {
            permitted_subtrees: Vec::from_iter(
                request.permitted_names.iter().cloned().map(GeneralSubtree::DnsName),
            ),
            excluded_subtrees: Vec::new(),
        });
        if let Some(uri) = &request.uri {
            params.subject_alt_names.push(SanType::URI(uri.as_str().try_into()?));
        }
        let (key, key_pem) = tribune_mesh::ca::new_key()?;
        let certificate = params.self_signed(&key)?;
        let pair = Pair { certificate: certificate.pem(), key: key_pem };
        Ok((Self { issuer: Issuer::new(params, key), certificate: certificate.into() }, pair))
    }

    /// Errors name the files by the flags of `tls cert create`.
    pub fn load(certificate: &Path, key: &Path) -> Result<Self, FileError> {
        let (ca_source, key_source) = (Source("-ca", certificate), Source("-key", key));
        let certificate = ca_source.certificates()?.swap_remove(0);
        let found = issuer::parse(&certificate).map_err(|cause| ca_source.error(cause))?;
        let key = KeyPair::try_from(&key_source.private_key()?)
            .map_err(|_| key_source.unsupported_key())?;
        if key.subject_public_key_info() != found.public_key {
            let cause =
                format!("it is not the key of the CA {:?}; name that CA's key", ca_source.1);
            return Err(key_source.error(cause));
        }
        Ok(Self { issuer: Issuer::new(found.params, key), certificate })
    }

    /// Signs a new P-256 key, and checks that whoever trusts this CA will accept the result.
    pub fn issue(&self, request: &CertRequest) -> Result<Pair, IssueError> {
        let mut params = params(&request.common_name, serial_number(), request.validity);
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages.push(KeyUsagePurpose::KeyEncipherment);
        if request.holder != Holder::Cli {
            params.extended_key_usages =
                vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        }
        for name in &request.dns_names {
            params.subject_alt_names.push(SanType::DnsName(name.as_str().try_into()?));
        }
        params.subject_alt_names.extend(request.addresses.iter().copied().map(SanType::IpAddress));
        let (key, key_pem) = tribune_mesh::ca::new_key()?;
        let certificate = params.signed_by(&key, &self.issuer)?;
        self.verify(certificate.der(), request.validity.from)?;
        Ok(Pair { certificate: certificate.pem(), key: key_pem })
    }

    fn verify(&self, leaf: &CertificateDer<'_>, at: SystemTime) -> Result<(), IssueError> {
        let roots = Roots::new(vec![self.certificate.clone()])
            .ok_or_else(|| IssueError::Unverifiable("has a CA that cannot be parsed".into()))?;
        let at = UnixTime::since_unix_epoch(since_epoch(at));
        roots.verify_server(leaf, &[], at).map_err(|error| {
            IssueError::Unverifiable(match &error {
                rustls::Error::InvalidCertificate(cause) => explain_certificate(cause),
                _ => format!("fails verification: {error}"),
            })
        })
    }
}

impl Pair {
    /// For tests: writes `<name>-ca.pem`, `<name>.pem` and `<name>-key.pem`, with ordinary
    /// permissions, and returns the settings that use them.
    pub fn install(&self, ca: &Self, directory: &Path, name: &str) -> std::io::Result<TlsProtocol> {
        let write = |suffix: &str, text: &str| {
            let path = directory.join(format!("{name}{suffix}.pem"));
            std::fs::write(&path, text).map(|()| Some(path))
        };
        Ok(TlsProtocol {
            ca_file: write("-ca", &ca.certificate)?,
            cert_file: write("", &self.certificate)?,
            key_file: write("-key", &self.key)?,
            ..TlsProtocol::default()
        })
    }
}

fn params(common_name: &str, serial: u128, validity: Validity) -> CertificateParams {
    let epoch = rcgen::date_time_ymd(1970, 1, 1);
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.serial_number = Some(serial.to_be_bytes().to_vec().into());
    params.not_before = epoch + since_epoch(validity.from);
    params.not_after = epoch + since_epoch(validity.until);
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.use_authority_key_identifier_extension = true;
    params
}

fn serial_number() -> u128 {
    rand::random::<u128>().max(1)
}

fn since_epoch(time: SystemTime) -> Duration {
    Duration::from_secs(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs())
}
