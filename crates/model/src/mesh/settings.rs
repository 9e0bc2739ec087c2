//! What the `mesh` entry says of TLS and HTTP between proxies, and what an agent is told of the mesh.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::encoding::{is_default, word_enum};

/// The TLS 1.2 suites that Envoy has: Go's name, and OpenSSL's.
pub const MESH_CIPHER_SUITES: [(&str, &str); 14] = [
    ("TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "ECDHE-ECDSA-AES128-GCM-SHA256"),
    ("TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", "ECDHE-ECDSA-AES256-GCM-SHA384"),
    ("TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256", "ECDHE-ECDSA-CHACHA20-POLY1305"),
    ("TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA", "ECDHE-ECDSA-AES128-SHA"),
    ("TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA", "ECDHE-ECDSA-AES256-SHA"),
    ("TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "ECDHE-RSA-AES128-GCM-SHA256"),
    ("TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", "ECDHE-RSA-AES256-GCM-SHA384"),
    ("TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256", "ECDHE-RSA-CHACHA20-POLY1305"),
    ("TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA", "ECDHE-RSA-AES128-SHA"),
    ("TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA", "ECDHE-RSA-AES256-SHA"),
    ("TLS_RSA_WITH_AES_128_GCM_SHA256", "AES128-GCM-SHA256"),
    ("TLS_RSA_WITH_AES_256_GCM_SHA384", "AES256-GCM-SHA384"),
    ("TLS_RSA_WITH_AES_128_CBC_SHA", "AES128-SHA"),
    ("TLS_RSA_WITH_AES_256_CBC_SHA", "AES256-SHA"),
];

word_enum!(#[derive(Default)] MeshTlsVersion, "TLS version" {
    #[default]
    Unset = "",
    Auto = "TLS_AUTO",
    Tls10 = "TLSv1_0",
    Tls11 = "TLSv1_1",
    Tls12 = "TLSv1_2",
    Tls13 = "TLSv1_3",
});

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct MeshTls {
    #[serde(skip_serializing_if = "is_default")]
    pub incoming: TlsLimits,
    #[serde(skip_serializing_if = "is_default")]
    pub outgoing: TlsLimits,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TlsLimits {
    #[serde(rename = "TLSMinVersion", skip_serializing_if = "is_default")]
    pub min_version: MeshTlsVersion,
    #[serde(rename = "TLSMaxVersion", skip_serializing_if = "is_default")]
    pub max_version: MeshTlsVersion,
    /// By Go's names. Empty allows the proxy's own choice.
    #[serde(rename = "CipherSuites", skip_serializing_if = "is_default")]
    pub cipher_suites: Vec<String>,
}

impl TlsLimits {
    /// Unless told otherwise, 1.2 and 1.3.
    pub fn versions(&self) -> RangeInclusive<MeshTlsVersion> {
        use MeshTlsVersion::{Auto, Tls12, Tls13};
        let or = |version, default| if version > Auto { version } else { default };
        or(self.min_version, Tls12)..=or(self.max_version, Tls13)
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        let is_known = |suite: &&String| MESH_CIPHER_SUITES.iter().any(|(known, _)| known == suite);
        match self.cipher_suites.iter().find(|suite| !is_known(suite)) {
            Some(suite) => Err(format!(
                "{suite:?} is not a cipher suite that proxies have: name one such as {}",
                MESH_CIPHER_SUITES[0].0
            )),
            None if self.versions().is_empty() => {
                Err("the least version of TLS, by default TLSv1_2, is above the greatest".into())
            }
            None => Ok(()),
        }
    }
}

impl MeshTls {
    pub(super) fn validate(&self) -> Result<(), String> {
        let (incoming, outgoing) = (self.incoming.versions(), self.outgoing.versions());
        if incoming.start().max(outgoing.start()) > incoming.end().min(outgoing.end()) {
            return Err("TLS.Incoming and TLS.Outgoing have no version in common, so no proxy \
                        could reach another"
                .into());
        }
        let admits_leaves = |it: &TlsLimits| {
            it.cipher_suites.is_empty() || it.cipher_suites.iter().any(|it| it.contains("ECDSA"))
        };
        let needs_suites = incoming.end().min(outgoing.end()) < &MeshTlsVersion::Tls13;
        if needs_suites && !(admits_leaves(&self.incoming) && admits_leaves(&self.outgoing)) {
            return Err("proxies have ECDSA keys, so none could reach another: add an ECDSA \
                        suite to CipherSuites, or allow TLSv1_3"
                .into());
        }
        self.incoming.validate().and(self.outgoing.validate())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct MeshHttp {
    pub sanitize_x_forwarded_client_cert: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub incoming: IncomingHttp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct IncomingHttp {
    pub request_normalization: RequestNormalization,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct RequestNormalization {
    #[serde(skip_serializing_if = "is_default")]
    pub insecure_disable_path_normalization: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub merge_slashes: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub path_with_escaped_slashes_action: EscapedSlashes,
    #[serde(skip_serializing_if = "is_default")]
    pub headers_with_underscores_action: Underscores,
}

word_enum!(#[derive(Default)] EscapedSlashes, "PathWithEscapedSlashesAction" {
    #[default]
    Default = "IMPLEMENTATION_SPECIFIC_DEFAULT" | "",
    Keep = "KEEP_UNCHANGED",
    Reject = "REJECT_REQUEST",
    Redirect = "UNESCAPE_AND_REDIRECT",
    Forward = "UNESCAPE_AND_FORWARD",
});

word_enum!(#[derive(Default)] Underscores, "HeadersWithUnderscoresAction" {
    #[default]
    Allow = "ALLOW" | "",
    Reject = "REJECT_REQUEST",
    Drop = "DROP_HEADER",
});

/// What an agent's own configuration says of the proxies that it serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MeshSettings {
    /// `enable_central_service_config`.
    pub central_defaults: bool,
    /// Denies what no intention names, even if the servers would allow it.
    pub denies_by_default: bool,
}
