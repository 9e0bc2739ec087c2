//! The mesh's certificate authority: its roots, its settings, and what it issues.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tribune_gostyle::GoDuration;
use tribune_gostyle::json::{Unknown, from_document};

use super::options::{self, is_same_key};
use super::unbuilt;
use crate::encoding::{null_if_empty, word_enum};
use crate::{Ignored, Index, Meta, Opaque, Secret, Timestamp, is_uuid};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct CaRoots {
    #[serde(rename = "ActiveRootID")]
    pub active_root_id: String,
    pub trust_domain: String,
    pub roots: Vec<CaRoot>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct CaRoot {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    pub serial_number: u64,
    #[serde(rename = "SigningKeyID")]
    pub signing_key_id: String,
    pub external_trust_domain: String,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    pub root_cert: String,
    /// This root, signed by the one before it.
    #[serde(with = "null_if_empty")]
    pub intermediate_certs: Vec<String>,
    pub active: bool,
    /// When it stopped signing. It is trusted until its leaves have expired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rotated_out_at: Option<Timestamp>,
    pub private_key_type: String,
    pub private_key_bits: u32,
    pub create_index: Index,
    pub modify_index: Index,
}

impl CaRoots {
    /// Every root that is trusted, as PEM.
    pub fn bundle(&self) -> String {
        self.roots.iter().map(|root| format!("{}\n", root.root_cert.trim_end())).collect()
    }
}

/// What the servers answer a signing request with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Issued {
    pub serial_number: String,
    /// The certificate, and then whatever links it to earlier roots.
    pub chain: String,
    pub uri: String,
    pub valid_after: Timestamp,
    pub valid_before: Timestamp,
    /// As they were when it was signed, by the active one.
    pub roots: Arc<CaRoots>,
    /// When they had last changed.
    pub index: Index,
}

/// A service's certificate, with its key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Leaf {
    pub serial_number: String,
    #[serde(rename = "CertPEM")]
    pub chain: String,
    #[serde(rename = "PrivateKeyPEM")]
    pub private_key: Secret,
    pub service: String,
    #[serde(rename = "ServiceURI")]
    pub service_uri: String,
    pub valid_after: Timestamp,
    pub valid_before: Timestamp,
    pub create_index: Index,
    pub modify_index: Index,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct CaConfig {
    pub provider: String,
    /// [`CaSettings`] reads it.
    pub config: Opaque,
    #[serde(with = "null_if_empty")]
    pub state: Meta,
    #[serde(alias = "force_without_cross_signing")]
    pub force_without_cross_signing: bool,
    pub create_index: Index,
    pub modify_index: Index,
}

/// Its `config` may hold a private key.
impl fmt::Debug for CaConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CaConfig").field("keys", &self.config.keys().collect::<Vec<_>>()).finish()
    }
}

/// The only provider.
pub const BUILT_IN_CA: &str = "consul";

const HOUR: Duration = Duration::from_secs(3600);
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

word_enum!(#[derive(Default)] KeyType, "PrivateKeyType" {
    #[default]
    Ec = "ec" | "",
    Rsa = "rsa",
});

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct CaSettings {
    /// The root's key as PEM, if the operator supplies it, as with `root_cert`.
    pub private_key: Secret,
    pub root_cert: String,
    pub private_key_type: KeyType,
    pub private_key_bits: u32,
    #[serde(rename = "LeafCertTTL")]
    pub leaf_ttl: GoDuration,
    #[serde(rename = "RootCertTTL")]
    pub root_ttl: GoDuration,
    /// The first label of the trust domain. Only a new cluster takes it.
    #[serde(rename = "ClusterID")]
    pub cluster_id: String,
    /// Lifts the least `leaf_ttl`.
    pub skip_validate: bool,
    /// Comes back as the configuration's `State`.
    pub test_state: Meta,
    /// Leaves are signed by the root itself, and as fast as they are asked for.
    #[serde(rename = "IntermediateCertTTL")]
    intermediate_ttl: Ignored,
    #[serde(rename = "CSRMaxPerSecond")]
    csr_max_per_second: Ignored,
    #[serde(rename = "CSRMaxConcurrent")]
    csr_max_concurrent: Ignored,
    rotation_period: Ignored,
}

impl Default for CaSettings {
    fn default() -> Self {
        Self {
            private_key: Secret::default(),
            root_cert: String::new(),
            private_key_type: KeyType::Ec,
            private_key_bits: 0,
            leaf_ttl: GoDuration(72 * HOUR),
            root_ttl: GoDuration(10 * YEAR),
            cluster_id: String::new(),
            skip_validate: false,
            test_state: Meta::new(),
            intermediate_ttl: Ignored,
            csr_max_per_second: Ignored,
            csr_max_concurrent: Ignored,
            rotation_period: Ignored,
        }
    }
}

impl CaConfig {
    /// With Consul's defaults written out, for whatever `config` leaves unsaid.
    pub fn built_in(mut config: Opaque) -> Self {
        let defaults =
            [("LeafCertTTL", "72h"), ("IntermediateCertTTL", "8760h"), ("RootCertTTL", "87600h")];
        for (key, default) in defaults {
            let given = config.keys().find(|given| is_same_key(given, key)).cloned();
            let value = given.and_then(|given| config.remove(&given));
            config.insert(key.into(), value.unwrap_or(default.into()));
        }
        Self { provider: BUILT_IN_CA.into(), config, ..Self::default() }
    }

    /// A warning about the keys that were given and do nothing.
    pub fn unused(&self) -> Option<String> {
        let idle = ["IntermediateCertTTL", "CSRMaxPerSecond", "CSRMaxConcurrent", "RotationPeriod"];
        let defaults = Self::built_in(Opaque::new()).config;
        let given = self.config.iter().filter(|(key, value)| defaults.get(*key) != Some(value));
        let unused = given.filter(|(key, _)| idle.iter().any(|it| is_same_key(it, key)));
        let keys = Vec::from_iter(unused.map(|(key, _)| key.as_str())).join(", ");
        let reason = "the root signs leaves itself, as fast as they are asked for";
        (!keys.is_empty()).then(|| format!("the CA makes no use of {keys}: {reason}"))
    }

    pub fn settings(&self) -> Result<CaSettings, String> {
        if self.provider != BUILT_IN_CA {
            let provider = format!("the CA provider {:.80?}", self.provider);
            return Err(unbuilt(&provider, "use \"consul\", which is built in"));
        }
        options::require_shallow(&self.config)?;
        let mut settings: CaSettings = from_document(self.config.clone().into(), Unknown::Refuse)
            .map_err(|error| error.to_string())?;
        settings.private_key_bits = match (settings.private_key_type, settings.private_key_bits) {
            (KeyType::Ec, 0) => 256,
            (KeyType::Rsa, 0) => 2048,
            (KeyType::Ec, bits @ (256 | 384)) | (KeyType::Rsa, bits @ (2048 | 4096)) => bits,
            _ => {
                return Err(
                    "PrivateKeyBits must be 256 or 384 for ec, or 2048 or 4096 for rsa".into()
                );
            }
        };
        let (leaf, root) = (settings.leaf_ttl.0, settings.root_ttl.0);
        let least = if settings.skip_validate { Duration::from_secs(1) } else { HOUR };
        if !(least..=YEAR).contains(&leaf) {
            Err("LeafCertTTL must be between 1h and 8760h".into())
        } else if !(3 * leaf..=100 * YEAR).contains(&root) {
            Err("RootCertTTL must be at least three times LeafCertTTL, and at most 100 years"
                .into())
        } else if !settings.root_cert.is_empty() && settings.private_key.0.is_empty() {
            Err("RootCert needs its PrivateKey".into())
        } else if !settings.cluster_id.is_empty() && !is_uuid(&settings.cluster_id) {
            Err("cluster_id must be a UUID".into())
        } else {
            Ok(settings)
        }
    }
}
