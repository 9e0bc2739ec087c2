//! Roots: made here or supplied by an operator, and linked to their successors.

use rcgen::{
    BasicConstraints, DnType, IsCa, Issuer, KeyIdMethod, KeyPair, KeyUsagePurpose, PublicKeyData,
    RsaKeySize, SanType, SubjectPublicKeyInfo,
};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use sha2::{Digest, Sha256};
use tribune_model::{CaRoot, CaSettings, KeyType, Secret, Timestamp};
use x509_parser::prelude::{FromDer, X509Certificate};

use super::{CaError, colon_hex, names, params, refused, validity};

/// Of a root's ID, as for SHA-1, from which its format comes.
const FINGERPRINT_BYTES: usize = 20;

pub struct Root {
    pub public: CaRoot,
    /// PEM.
    pub private_key: Secret,
}

impl Root {
    /// Makes the key and the certificate, unless `settings` has them.
    pub fn new(
        settings: &CaSettings,
        trust_domain: &str,
        serial: u64,
        now: Timestamp,
    ) -> Result<Self, CaError> {
        let key = match settings.private_key.0.as_str() {
            "" => generate_key(settings)?,
            pem => KeyPair::from_pem(pem).map_err(|_| {
                refused("PrivateKey is not an unencrypted RSA, P-256 or P-384 key in PEM")
            })?,
        };
        let certificate = match settings.root_cert.as_str() {
            "" => self_signed(&key, settings, trust_domain, serial, now)?,
            pem => format!("{}\n", pem.trim().replace('\r', "")),
        };
        let public = describe(certificate, &key, trust_domain, serial)?;
        if !(public.not_before..public.not_after).contains(&now) {
            let (from, until) = (public.not_before, public.not_after);
            return Err(refused(format!("RootCert is valid only from {from} until {until}")));
        }
        Ok(Self { public, private_key: Secret(key.serialize_pem()) })
    }
}

fn generate_key(settings: &CaSettings) -> Result<KeyPair, rcgen::Error> {
    let rsa = |size| KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, size);
    match (settings.private_key_type, settings.private_key_bits) {
        (KeyType::Ec, 384) => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384),
        (KeyType::Ec, _) => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256),
        (KeyType::Rsa, 4096) => rsa(RsaKeySize::_4096),
        (KeyType::Rsa, _) => rsa(RsaKeySize::_2048),
    }
}

fn ca_params(serial: u64, validity: (Timestamp, Timestamp)) -> rcgen::CertificateParams {
    use KeyUsagePurpose::{CrlSign, DigitalSignature, KeyCertSign};
    let mut params = params(serial, validity);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![DigitalSignature, KeyCertSign, CrlSign];
    params
}

fn self_signed(
    key: &KeyPair,
    settings: &CaSettings,
    trust_domain: &str,
    serial: u64,
    now: Timestamp,
) -> Result<String, rcgen::Error> {
    let mut params = ca_params(serial, validity(now, settings.root_ttl.0));
    // Each root has a name of its own, so that a verifier never takes one for another.
    params.distinguished_name.push(DnType::CommonName, format!("tribune CA {serial}"));
    params.subject_alt_names = vec![SanType::URI(format!("spiffe://{trust_domain}").try_into()?)];
    Ok(params.self_signed(key)?.pem())
}

fn der(pem: &str) -> Result<CertificateDer<'static>, CaError> {
    match &mut CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Vec<_>>()[..] {
        [Ok(only)] => Ok(only.clone()),
        _ => Err(refused("RootCert must be exactly one certificate, in PEM")),
    }
}

fn parse(der: &[u8]) -> Result<X509Certificate<'_>, CaError> {
    let parsed = X509Certificate::from_der(der);
    Ok(parsed.map_err(|error| refused(format!("RootCert cannot be read: {error}")))?.1)
}

fn key_id(certificate: &X509Certificate) -> Result<Vec<u8>, CaError> {
    names::key_id(certificate).ok_or_else(|| refused("RootCert needs a subject key identifier"))
}

fn describe(
    pem: String,
    key: &KeyPair,
    trust_domain: &str,
    serial: u64,
) -> Result<CaRoot, CaError> {
    let der = der(&pem)?;
    let certificate = parse(&der)?;
    let may_sign =
        certificate.key_usage().is_ok_and(|it| it.is_none_or(|it| it.value.key_cert_sign()));
    if !certificate.is_ca() || !may_sign {
        return Err(refused("RootCert is not a CA's: it needs CA:TRUE, and the use keyCertSign"));
    } else if certificate.public_key().raw != key.subject_public_key_info() {
        return Err(refused("PrivateKey is not the key of RootCert"));
    } else if certificate.name_constraints().is_ok_and(|constraints| constraints.is_some()) {
        return Err(refused("RootCert has name constraints, which proxies refuse: leave them out"));
    }
    subject(&certificate)?;
    let time = |time: x509_parser::time::ASN1Time| {
        Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX)
    };
    let (key_type, bits) = match certificate.public_key().parsed() {
        Ok(x509_parser::public_key::PublicKey::RSA(key)) => (KeyType::Rsa, key.key_size()),
        Ok(x509_parser::public_key::PublicKey::EC(key)) => (KeyType::Ec, key.key_size()),
        _ => return Err(refused("RootCert's key must be RSA, P-256 or P-384")),
    };
    Ok(CaRoot {
        id: colon_hex(&Sha256::digest(&der)[..FINGERPRINT_BYTES]),
        name: "Consul CA Primary Cert".into(),
        serial_number: u64::try_from(&certificate.serial).unwrap_or(serial),
        signing_key_id: colon_hex(&key_id(&certificate)?),
        external_trust_domain: trust_domain.trim_end_matches(".consul").into(),
        not_before: time(certificate.validity().not_before),
        not_after: time(certificate.validity().not_after),
        root_cert: pem,
        active: true,
        private_key_type: key_type.to_string(),
        private_key_bits: bits.try_into().unwrap_or_default(),
        ..CaRoot::default()
    })
}

fn subject(certificate: &X509Certificate) -> Result<rcgen::DistinguishedName, CaError> {
    names::subject(certificate).ok_or_else(|| {
        refused("RootCert's subject repeats an attribute or has an unusual encoding: simplify it")
    })
}

/// `new`, as an intermediate of `old`. With it, a proxy that knows only `old` accepts new leaves.
pub fn cross_sign(
    new: &CaRoot,
    old: &Root,
    serial: u64,
    now: Timestamp,
) -> Result<String, CaError> {
    let (old_der, new_der) = (der(&old.public.root_cert)?, der(&new.root_cert)?);
    let (parent, certificate) = (parse(&old_der)?, parse(&new_der)?);
    let is_end =
        |limit: &x509_parser::extensions::BasicConstraints| limit.path_len_constraint == Some(0);
    if parent.basic_constraints().is_ok_and(|found| found.is_some_and(|it| is_end(it.value))) {
        return Err(refused(
            "the present root has a path length of 0, so it cannot cross-sign; set \
             ForceWithoutCrossSigning, and expect failed connections until every proxy has renewed",
        ));
    }
    let (from, _) = validity(now, std::time::Duration::ZERO);
    let mut params = ca_params(serial, (from, new.not_after.min(old.public.not_after)));
    params.distinguished_name = subject(&certificate)?;
    params.key_identifier_method = KeyIdMethod::PreSpecified(key_id(&certificate)?);
    let issuer = Issuer::from_ca_cert_der(&old_der, KeyPair::from_pem(&old.private_key.0)?)?;
    let key = SubjectPublicKeyInfo::from_der(certificate.public_key().raw)?;
    Ok(params.signed_by(&key, &issuer)?.pem())
}
