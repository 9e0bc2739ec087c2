//! The service mesh's certificate authority. So far it makes the root, and signs nothing else.

use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, KeyPair, KeyUsagePurpose,
    SanType,
};
use sha2::{Digest, Sha256};
use tribune_model::{CaRoot, CaRoots};

const ROOT_LIFETIME: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);
/// Lets a machine whose clock is a little behind accept a new certificate.
const CLOCK_SKEW: Duration = Duration::from_secs(60);
const ROOT_SERIAL: u64 = 1;
/// Of a key identifier or a root's ID, as for SHA-1, from which their format comes.
const FINGERPRINT_BYTES: usize = 20;

pub struct NewRoot {
    pub roots: CaRoots,
    /// PEM.
    pub private_key: String,
}

/// A self-signed P-256 root for the SPIFFE trust domain `<cluster_id>.consul`.
pub fn generate_root(cluster_id: &str, since_epoch: Duration) -> Result<NewRoot, rcgen::Error> {
    let trust_domain = format!("{cluster_id}.consul");
    let not_before = Duration::from_secs(since_epoch.saturating_sub(CLOCK_SKEW).as_secs());
    let not_after = not_before + ROOT_LIFETIME;
    let epoch = rcgen::date_time_ymd(1970, 1, 1);

    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, format!("tribune CA {cluster_id}"));
    params.subject_alt_names = vec![SanType::URI(format!("spiffe://{trust_domain}").try_into()?)];
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![
        KeyUsagePurpose::DigitalSignature,
        KeyUsagePurpose::KeyCertSign,
        KeyUsagePurpose::CrlSign,
    ];
    params.serial_number = Some(ROOT_SERIAL.into());
    (params.not_before, params.not_after) = (epoch + not_before, epoch + not_after);
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let certificate = params.self_signed(&key)?;

    let root = CaRoot {
        id: colon_hex(&Sha256::digest(certificate.der())[..FINGERPRINT_BYTES]),
        name: "Consul CA Primary Cert".into(),
        serial_number: ROOT_SERIAL,
        signing_key_id: colon_hex(&params.key_identifier(&key)),
        external_trust_domain: cluster_id.into(),
        not_before: (jiff::Timestamp::UNIX_EPOCH + not_before).to_string(),
        not_after: (jiff::Timestamp::UNIX_EPOCH + not_after).to_string(),
        root_cert: certificate.pem(),
        active: true,
        private_key_type: "ec".into(),
        private_key_bits: 256,
        ..CaRoot::default()
    };
    Ok(NewRoot {
        roots: CaRoots { active_root_id: root.id.clone(), trust_domain, roots: vec![root] },
        private_key: key.serialize_pem(),
    })
}

fn colon_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":")
}

#[cfg(test)]
mod tests {
    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{CertificateDer, PrivateKeyDer};

    use super::*;

    #[test]
    fn the_root_matches_its_key_and_names_its_trust_domain() {
        let new = generate_root("c1", Duration::from_secs(1_800_000_060)).unwrap();
        let root = &new.roots.roots[0];
        assert_eq!(new.roots.trust_domain, "c1.consul");
        assert_eq!(root.not_before, "2027-01-15T08:00:00Z");

        let certificate = CertificateDer::from_pem_slice(root.root_cert.as_bytes()).unwrap();
        assert!(String::from_utf8_lossy(&certificate).contains("spiffe://c1.consul"));
        let key = PrivateKeyDer::from_pem_slice(new.private_key.as_bytes()).unwrap();
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let pair = rustls::sign::CertifiedKey::from_der(vec![certificate], key, &provider).unwrap();
        assert_eq!(pair.keys_match(), Ok(()));
    }
}
