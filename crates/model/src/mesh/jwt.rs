//! Who issues the JSON web tokens that intentions ask of requests, and what they must claim.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{at, check_service};
use crate::encoding::{is_default, records, word_enum};
use crate::{Nanoseconds, NoCertificatePlugin};

/// Where Debian, Ubuntu, Alpine and Envoy's own images keep the public authorities.
pub const SYSTEM_ROOTS: &str = "/etc/ssl/certs/ca-certificates.crt";
const CLOCK_SKEW_SECONDS: u32 = 30;
const MAX_PROVIDERS: usize = 16;
const MAX_CLAIMS: usize = 64;

word_enum!(#[derive(Default)] JwksDiscovery, "discovery type" {
    #[default]
    StrictDns = "STRICT_DNS" | "",
    LogicalDns = "LOGICAL_DNS",
    Static = "STATIC",
});

records! {
    /// A token from any one of the providers will do.
    pub struct JwtRequirement {
        pub providers: Vec<RequiredJwt>,
    }

    pub struct RequiredJwt {
        pub name: String,
        pub verify_claims: Vec<Claim>,
    }

    pub struct Claim {
        pub path: Vec<String>,
        pub value: String,
    }

    pub struct JwtProvider {
        #[serde(rename = "JSONWebKeySet")]
        pub keys: KeySet,
        pub issuer: String,
        pub audiences: Vec<String>,
        pub locations: Vec<JwtLocation>,
        pub forwarding: JwtForwarding,
        pub clock_skew_seconds: u32,
        pub cache_config: Option<JwtCache>,
    }

    pub struct JwtLocation {
        pub header: Option<JwtHeader>,
        pub query_param: Option<JwtCarrier>,
        pub cookie: Option<JwtCarrier>,
    }

    pub struct JwtHeader {
        pub name: String,
        pub value_prefix: String,
        pub forward: bool,
    }

    pub struct JwtCarrier {
        pub name: String,
    }

    pub struct JwtForwarding {
        pub header_name: String,
        pub pad_forward_payload_header: bool,
    }

    pub struct JwtCache {
        pub size: u32,
    }

    pub struct KeySet {
        pub local: Option<LocalKeys>,
        pub remote: Option<RemoteKeys>,
    }

    pub struct LocalKeys {
        /// In base64.
        #[serde(rename = "JWKS")]
        pub jwks: String,
        pub filename: String,
    }

    pub struct RemoteKeys {
        #[serde(rename = "URI")]
        pub uri: String,
        pub request_timeout_ms: u32,
        pub cache_duration: Nanoseconds,
        pub fetch_asynchronously: bool,
        #[serde(rename = "UseSNI")]
        pub use_sni: bool,
        pub retry_policy: Option<KeysRetries>,
        #[serde(rename = "JWKSCluster")]
        pub cluster: KeysCluster,
    }

    pub struct KeysRetries {
        pub num_retries: u32,
        pub retry_policy_back_off: BackOff,
    }

    pub struct BackOff {
        pub base_interval: Nanoseconds,
        pub max_interval: Nanoseconds,
    }

    pub struct KeysCluster {
        pub discovery_type: JwksDiscovery,
        #[serde(rename = "TLSCertificates")]
        pub tls: KeysTls,
        pub connect_timeout: Nanoseconds,
    }

    pub struct KeysTls {
        pub ca_certificate_provider_instance: NoCertificatePlugin,
        #[serde(rename = "TrustedCA")]
        pub trusted_ca: TrustedCa,
    }

    pub struct TrustedCa {
        pub filename: String,
        pub environment_variable: String,
        pub inline_string: String,
        /// In base64.
        pub inline_bytes: String,
    }
}

/// The server that a provider's keys are fetched from.
pub struct KeyServer {
    pub host: String,
    pub port: u16,
    pub is_https: bool,
}

impl JwtRequirement {
    pub fn is_empty(&self) -> bool {
        self.providers.is_empty()
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        if self.providers.len() > MAX_PROVIDERS {
            return Err(format!("JWT may have {MAX_PROVIDERS} Providers"));
        }
        let mut providers = self.providers.iter().enumerate();
        providers
            .try_for_each(|(position, it)| it.validate().map_err(at("JWT.Providers", position)))
    }
}

impl RequiredJwt {
    fn validate(&self) -> Result<(), String> {
        let is_partial = |claim: &Claim| {
            claim.value.is_empty() || claim.path.is_empty() || claim.path.contains(&String::new())
        };
        if self.verify_claims.len() > MAX_CLAIMS {
            Err(format!("it may have {MAX_CLAIMS} VerifyClaims"))
        } else if self.verify_claims.iter().any(is_partial) {
            Err("each of VerifyClaims needs a Path and a Value".into())
        } else {
            check_service(&self.name)
        }
    }
}

impl JwtProvider {
    pub(super) fn normalize(&mut self) -> Result<(), String> {
        if self.clock_skew_seconds == 0 {
            self.clock_skew_seconds = CLOCK_SKEW_SECONDS;
        }
        match (&self.keys.local, &self.keys.remote) {
            (Some(local), None) => local.validate(),
            (None, Some(remote)) => remote.validate(),
            _ => Err("JSONWebKeySet needs exactly one of Local and Remote".into()),
        }?;
        if !is_default(&self.forwarding) {
            check_header("Forwarding.HeaderName", &self.forwarding.header_name)?;
        }
        let mut locations = self.locations.iter().enumerate();
        locations.try_for_each(|(position, it)| it.validate().map_err(at("Locations", position)))
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let Some(remote) = &self.keys.remote else { return Vec::new() };
        let Ok(KeyServer { host, is_https, .. }) = remote.server() else { return Vec::new() };
        let KeysCluster { discovery_type, tls, .. } = &remote.cluster;
        let is_name = host.parse::<IpAddr>().is_err();
        let warnings = [
            (is_name && *discovery_type == JwksDiscovery::Static)
                .then(|| format!("{host} is a name, so it is looked up as with STRICT_DNS")),
            (is_https && is_default(&tls.trusted_ca)).then(|| {
                format!("with no TrustedCA, {host} is verified by {SYSTEM_ROOTS}, which each proxy must have")
            }),
            (!is_https && !is_default(&tls.trusted_ca))
                .then(|| "TrustedCA has no effect, since the URI is not https".into()),
        ];
        warnings.into_iter().flatten().collect()
    }
}

impl JwtLocation {
    fn validate(&self) -> Result<(), String> {
        match (&self.header, &self.query_param, &self.cookie) {
            (Some(header), None, None) if header.value_prefix.contains(char::is_control) => {
                Err("ValuePrefix cannot have control characters".into())
            }
            (Some(header), None, None) => check_header("Header.Name", &header.name),
            (None, Some(it), None) | (None, None, Some(it)) if !it.name.is_empty() => Ok(()),
            _ => Err("give exactly one of Header, QueryParam and Cookie, with a Name".into()),
        }
    }
}

impl LocalKeys {
    /// The key set as JSON, unless it is in a file.
    pub fn text(&self) -> Result<String, String> {
        decode("Local.JWKS", &self.jwks)
    }

    fn validate(&self) -> Result<(), String> {
        if self.jwks.is_empty() == self.filename.is_empty() {
            return Err("Local needs exactly one of JWKS and Filename".into());
        }
        let keys = self.text()?.parse::<Value>().unwrap_or_default()["keys"].take();
        match keys.as_array().is_some_and(|keys| !keys.is_empty()) || self.jwks.is_empty() {
            true => Ok(()),
            false => Err(r#"Local.JWKS has no key: encode JSON like {"keys": [...]}"#.into()),
        }
    }
}

impl RemoteKeys {
    pub fn server(&self) -> Result<KeyServer, String> {
        let server = self.uri.parse().ok().and_then(|uri: http::Uri| {
            let is_https =
                uri.scheme_str().filter(|it| matches!(*it, "http" | "https"))? == "https";
            let host = uri.host()?.trim_matches(['[', ']']).to_owned();
            let port = uri.port_u16().unwrap_or(if is_https { 443 } else { 80 });
            (!host.is_empty()).then_some(KeyServer { host, port, is_https })
        });
        server.ok_or_else(|| format!("Remote.URI {:.200?} is no http or https URL", self.uri))
    }

    fn validate(&self) -> Result<(), String> {
        let TrustedCa { filename, environment_variable, inline_string, inline_bytes } =
            &self.cluster.tls.trusted_ca;
        let sources = [filename, environment_variable, inline_string, inline_bytes];
        let back_off = self.retry_policy.as_ref().map(|it| &it.retry_policy_back_off);
        let is_inverted = |it: &BackOff| {
            !is_default(it)
                && (it.base_interval.0.is_zero()
                    || it.max_interval.non_zero().is_some_and(|most| most < it.base_interval.0))
        };
        if sources.iter().filter(|it| !it.is_empty()).count() > 1 {
            Err("TrustedCA takes one of Filename, EnvironmentVariable, InlineString and InlineBytes".into())
        } else if back_off.is_some_and(is_inverted) {
            Err("RetryPolicyBackOff needs a BaseInterval, of at most its MaxInterval".into())
        } else {
            self.server().and(self.cluster.tls.trusted_ca.inline()).map(drop)
        }
    }
}

impl TrustedCa {
    /// As PEM. Empty if it is elsewhere.
    pub fn inline(&self) -> Result<String, String> {
        Ok(decode("InlineBytes", &self.inline_bytes)? + &self.inline_string)
    }
}

fn decode(field: &str, text: &str) -> Result<String, String> {
    let bytes = BASE64_STANDARD.decode(String::from_iter(text.split_whitespace())).ok();
    bytes.and_then(|it| String::from_utf8(it).ok()).ok_or(format!("{field} must be text in base64"))
}

fn check_header(field: &str, name: &str) -> Result<(), String> {
    let parsed = name.parse::<http::HeaderName>();
    parsed.map(drop).map_err(|_| format!("{field} must be a header's name, not {name:.80?}"))
}
