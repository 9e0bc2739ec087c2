//! Which TLS versions and cipher suites a protocol allows.

use tribune_model::{CipherSuite, TlsVersion};

use super::Builder;
use crate::Bearing;
use crate::settings::Setting;

/// Consul's list. `None` marks the CBC suites, which rustls does not have.
const SUITES: &[(&str, Option<CipherSuite>)] = &[
    ("TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", Some(CipherSuite::EcdsaAes128Gcm)),
    ("TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", Some(CipherSuite::EcdsaAes256Gcm)),
    ("TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256", Some(CipherSuite::EcdsaChaCha20)),
    ("TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305", Some(CipherSuite::EcdsaChaCha20)),
    ("TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", Some(CipherSuite::RsaAes128Gcm)),
    ("TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", Some(CipherSuite::RsaAes256Gcm)),
    ("TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256", Some(CipherSuite::RsaChaCha20)),
    ("TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305", Some(CipherSuite::RsaChaCha20)),
    ("TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA", None),
    ("TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256", None),
    ("TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA", None),
    ("TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA", None),
    ("TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256", None),
    ("TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA", None),
];

impl Builder<'_> {
    pub(super) fn min_version(&mut self, section: &str) -> TlsVersion {
        let setting = self.inherited(section, "tls_min_version");
        if let Some(setting) = setting
            && matches!(setting.text(), "tlsv1_0" | "tlsv1_1" | "tls10" | "tls11")
        {
            let message =
                "`tls_min_version` allows versions before TLS 1.2, which tribune does not speak";
            self.findings.bearing(Bearing::Harmless).warn(
                &setting.at,
                message,
                "write \"TLSv1_2\"",
            );
        }
        version(setting)
    }

    pub(super) fn cipher_suites(&mut self, section: &str) -> Vec<CipherSuite> {
        let own = self.settings.get(&format!("tls.{section}.tls_cipher_suites"));
        let written = self.inherited(section, "tls_cipher_suites");
        let Some(setting) = written.filter(|setting| !setting.text().trim().is_empty()) else {
            return Vec::new();
        };
        // Suites in `defaults` may be meant for another protocol than one that demands TLS 1.3.
        let written_in = if own.is_some() { section } else { "defaults" };
        if version(self.inherited(written_in, "tls_min_version")) == TlsVersion::Tls13 {
            let message = "`tls_cipher_suites` is for TLS 1.2, which `tls_min_version` turns off";
            self.findings.error(&setting.at, message, "remove one of them");
        }
        let names: Vec<_> =
            setting.text().split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
        let suites: Vec<_> =
            names.iter().filter_map(|name| self.cipher_suite(name, setting)).collect();
        if suites.is_empty() {
            let message = "`tls_cipher_suites` allows no suite that tribune has";
            self.findings.error(
                &setting.at,
                message,
                "remove it, or list ECDHE suites with GCM or CHACHA20",
            );
        }
        suites
    }

    fn cipher_suite(&mut self, name: &str, setting: &Setting) -> Option<CipherSuite> {
        let known = SUITES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        match known {
            Some((_, Some(_))) => {}
            Some((_, None)) => self.findings.bearing(Bearing::Harmless).warn(
                &setting.at,
                "the CBC suites in `tls_cipher_suites` have no effect: tribune has only GCM and CHACHA20",
                "remove them to silence this",
            ),
            None => self.findings.error(
                &setting.at,
                format!("{name:?} in `tls_cipher_suites` is not a supported suite"),
                format!("separate names with commas, and write them like {}", SUITES[0].0),
            ),
        }
        known?.1
    }
}

fn version(setting: Option<&Setting>) -> TlsVersion {
    match setting.map(Setting::text) {
        Some("tlsv1_3" | "tls13") => TlsVersion::Tls13,
        _ => TlsVersion::Tls12,
    }
}
