//! How a gateway speaks TLS to its callers.

use crate::encoding::{or_if_unset, records};
use crate::{MeshTlsVersion, Secret, TlsLimits};

records! {
    pub struct GatewayTls {
        /// With a certificate from the mesh's own authority, unless there is `sds`.
        pub enabled: bool,
        #[serde(rename = "SDS")]
        pub sds: ExternalSecret,
        #[serde(rename = "TLSMinVersion")]
        pub min_version: MeshTlsVersion,
        #[serde(rename = "TLSMaxVersion")]
        pub max_version: MeshTlsVersion,
        pub cipher_suites: Vec<String>,
    }

    /// A certificate that Envoy fetches itself, from a cluster in its bootstrap.
    pub struct ExternalSecret {
        pub cluster_name: String,
        pub cert_resource: String,
    }

    /// As PEM in an `inline-certificate`, and as paths in a `file-system-certificate`.
    pub struct CertificatePair {
        pub certificate: String,
        #[schemars(with = "String")]
        pub private_key: Secret,
    }
}

impl GatewayTls {
    pub fn is_on(&self) -> bool {
        self.enabled || !self.sds.cert_resource.is_empty()
    }

    pub fn limits(&self) -> TlsLimits {
        let Self { min_version, max_version, cipher_suites, .. } = self.clone();
        TlsLimits { min_version, max_version, cipher_suites }
    }

    /// With all that it leaves unset, but for `enabled`, taken from `defaults`.
    pub fn or(&self, defaults: &Self) -> Self {
        Self {
            enabled: self.enabled,
            sds: self.sds.or(&defaults.sds),
            min_version: or_if_unset(&self.min_version, &defaults.min_version),
            max_version: or_if_unset(&self.max_version, &defaults.max_version),
            cipher_suites: or_if_unset(&self.cipher_suites, &defaults.cipher_suites),
        }
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        self.sds.validate()?;
        self.limits().validate()
    }
}

impl ExternalSecret {
    pub fn or(&self, defaults: &Self) -> Self {
        Self {
            cluster_name: or_if_unset(&self.cluster_name, &defaults.cluster_name),
            cert_resource: or_if_unset(&self.cert_resource, &defaults.cert_resource),
        }
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        match self.cluster_name.is_empty() && !self.cert_resource.is_empty() {
            true => Err("TLS.SDS.CertResource needs a ClusterName to fetch it from".into()),
            false => Ok(()),
        }
    }
}

impl CertificatePair {
    pub(crate) fn validate(&self) -> Result<(), String> {
        match self.certificate.is_empty() || self.private_key.0.is_empty() {
            true => Err("give both a Certificate and a PrivateKey".into()),
            false => Ok(()),
        }
    }
}
