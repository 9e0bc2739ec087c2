//! Leaves. A signing request gives its key, and nothing else that has not been checked.

use std::sync::Arc;
use std::time::Duration;

use rcgen::{
    CertificateParams, CertificateSigningRequestParams, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, SanType,
};
use tribune_model::{AutoEncrypt, CaRoots, Issued, Secret, Subject, Timestamp};

use super::{CaError, colon_hex, params, refused, validity};
use crate::Realm;

const MAX_REQUEST_BYTES: usize = 16 << 10;

/// A new P-256 key, and the request that it be certified for these DNS names and addresses.
pub fn signing_request(hosts: &[String]) -> Result<(Secret, String), CaError> {
    let (key, pem) = super::new_key()?;
    let request = CertificateParams::new(hosts)?.serialize_request(&key)?;
    Ok((Secret(pem), request.pem()?))
}

pub struct Signer {
    roots: Arc<CaRoots>,
    issuer: Issuer<'static, KeyPair>,
    links: String,
    root_expiry: Timestamp,
}

/// A request that has been authorized.
pub struct Order<'a> {
    pub subject: &'a Subject,
    pub request: &'a str,
    pub datacenter: &'a str,
    pub lifetime: Duration,
    pub serial: u64,
    pub now: Timestamp,
}

impl Signer {
    /// `private_key` is that of the active root.
    pub fn new(roots: Arc<CaRoots>, private_key: &Secret) -> Result<Self, CaError> {
        let active = roots.roots.iter().find(|root| root.active);
        let active = active.ok_or_else(|| refused("there is no active root"))?;
        let issuer =
            Issuer::from_ca_cert_pem(&active.root_cert, KeyPair::from_pem(&private_key.0)?)?;
        let links = active.intermediate_certs.concat();
        Ok(Self { issuer, links, root_expiry: active.not_after, roots })
    }

    pub fn sign(&self, order: &Order) -> Result<Issued, CaError> {
        if order.now >= self.root_expiry {
            let expiry = self.root_expiry;
            return Err(refused(format!(
                "the root expired at {expiry}: supply another with `connect ca set-config`"
            )));
        } else if order.request.len() > MAX_REQUEST_BYTES {
            return Err(refused("a signing request may have 16 KiB"));
        }
        let asked = CertificateSigningRequestParams::from_pem(order.request)
            .map_err(|error| refused(format!("the signing request is not valid: {error}")))?;
        let (name, hosts) = match order.subject {
            Subject::Service(name) => (name.as_str(), Vec::new()),
            Subject::Ingress { service, hosts } => {
                let hosts = hosts.iter().filter(|host| !may_name_server(host, order.datacenter));
                (
                    service.as_str(),
                    CertificateParams::new(Vec::from_iter(hosts.cloned()))?.subject_alt_names,
                )
            }
            Subject::Agent(node) => (node.as_str(), agent_hosts(asked.params.subject_alt_names)?),
        };
        if !crate::is_certifiable(name) {
            return Err(refused(
                "a certificate is for one name, of at most 256 bytes and with no *",
            ));
        }
        let trust_domain = self.roots.trust_domain.clone();
        let uri = Realm { trust_domain, datacenter: order.datacenter.into() }.uri(order.subject);

        let (valid_after, until) = validity(order.now, order.lifetime);
        let valid_before = until.min(self.root_expiry);
        let mut params = params(order.serial, (valid_after, valid_before));
        // Not the subject's name, which some clients would take for a host's.
        params.distinguished_name.push(DnType::OrganizationName, "tribune");
        params.subject_alt_names = [vec![SanType::URI(uri.as_str().try_into()?)], hosts].concat();
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages =
            vec![ExtendedKeyUsagePurpose::ClientAuth, ExtendedKeyUsagePurpose::ServerAuth];
        Ok(Issued {
            serial_number: colon_hex(&order.serial.to_be_bytes()),
            chain: params.signed_by(&asked.public_key, &self.issuer)?.pem() + &self.links,
            uri,
            valid_after,
            valid_before,
            roots: self.roots.clone(),
            index: 0,
        })
    }
}

/// Agents under `auto_encrypt` trust the mesh's roots, and know a server by its name.
fn may_name_server(host: &str, datacenter: &str) -> bool {
    let labels: Vec<_> = host.split('.').collect();
    labels.windows(2).any(|pair| {
        let is_first = ["server", "*"].iter().any(|it| pair[0].eq_ignore_ascii_case(it));
        is_first && pair[1].eq_ignore_ascii_case(datacenter)
    })
}

fn agent_hosts(asked: Vec<SanType>) -> Result<Vec<SanType>, CaError> {
    let check = |name: SanType| match &name {
        SanType::IpAddress(_) => Ok(name),
        SanType::DnsName(host) if !AutoEncrypt::refuses_name(host.as_str()) => Ok(name),
        _ => Err(refused(format!(
            "an agent's certificate cannot have the name {name:?}: remove it from auto_encrypt.dns_san"
        ))),
    };
    asked.into_iter().map(check).collect()
}
