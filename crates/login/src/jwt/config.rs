//! A `jwt` method's `Config`, checked.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tribune_gostyle::duration;

use super::key::{Algorithm, Key};
use super::remote::{RemoteKeys, Source};
use super::{Jwt, Keys, Mappings, Validity};
use crate::fetch::{Fetcher, parse_url};

const DEFAULT_LEEWAY: Duration = Duration::from_secs(150);
const DEFAULT_CLOCK_SKEW: Duration = Duration::from_secs(60);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Config {
    #[serde(rename = "JWTValidationPubKeys")]
    public_keys: Strings,
    #[serde(rename = "JWKSURL")]
    jwks_url: String,
    #[serde(rename = "JWKSCACert")]
    jwks_ca: String,
    #[serde(rename = "OIDCDiscoveryURL")]
    discovery_url: String,
    #[serde(rename = "OIDCDiscoveryCACert")]
    discovery_ca: String,
    #[serde(rename = "JWTSupportedAlgs")]
    algorithms: Strings,
    bound_issuer: String,
    bound_audiences: Strings,
    claim_mappings: BTreeMap<String, String>,
    list_claim_mappings: BTreeMap<String, String>,
    expiration_leeway: Value,
    not_before_leeway: Value,
    clock_skew_leeway: Value,

    // These belong to the type `oidc`, but Go clients send them, empty, for both.
    #[serde(rename = "OIDCClientID")]
    client_id: String,
    #[serde(rename = "OIDCClientSecret")]
    client_secret: String,
    #[serde(rename = "OIDCScopes")]
    scopes: Vec<String>,
    #[serde(rename = "OIDCACRValues")]
    acr_values: Vec<String>,
    #[serde(rename = "AllowedRedirectURIs")]
    redirect_uris: Vec<String>,
    #[serde(rename = "VerboseOIDCLogging")]
    verbose: bool,
}

/// Consul takes a lone string for a list of one.
#[derive(Default, Deserialize)]
#[serde(untagged, expecting = "expected a list of strings")]
enum Strings {
    #[default]
    None,
    One(String),
    Many(Vec<String>),
}

impl Strings {
    fn as_slice(&self) -> &[String] {
        match self {
            Self::One(one) if !one.is_empty() => std::slice::from_ref(one),
            Self::Many(many) => many,
            _ => &[],
        }
    }
}

impl Jwt {
    pub fn new(config: Config) -> Result<Self, String> {
        config.refuse_oidc_settings()?;
        let algorithms = match config.algorithms.as_slice() {
            // Consul's manual says RS256, but it takes whatever suits the key.
            [] => Algorithm::ALL.to_vec(),
            names => names.iter().map(|name| Algorithm::named(name)).collect::<Result<_, _>>()?,
        };
        Ok(Self {
            keys: config.keys()?,
            algorithms,
            validity: Validity {
                audiences: config.bound_audiences.as_slice().to_vec(),
                issuer: Some(config.bound_issuer).filter(|issuer| !issuer.is_empty()),
                after_start: leeway("ExpirationLeeway", &config.expiration_leeway, DEFAULT_LEEWAY)?,
                before_end: leeway("NotBeforeLeeway", &config.not_before_leeway, DEFAULT_LEEWAY)?,
                clock_skew: leeway(
                    "ClockSkewLeeway",
                    &config.clock_skew_leeway,
                    DEFAULT_CLOCK_SKEW,
                )?,
            },
            mappings: Mappings::new(config.claim_mappings, config.list_claim_mappings)?,
        })
    }
}

impl Config {
    fn refuse_oidc_settings(&self) -> Result<(), String> {
        let settings = [
            ("OIDCClientID", !self.client_id.is_empty()),
            ("OIDCClientSecret", !self.client_secret.is_empty()),
            ("OIDCScopes", !self.scopes.is_empty()),
            ("OIDCACRValues", !self.acr_values.is_empty()),
            ("AllowedRedirectURIs", !self.redirect_uris.is_empty()),
            ("VerboseOIDCLogging", self.verbose),
        ];
        match settings.into_iter().find(|&(_, is_set)| is_set) {
            Some((name, _)) => Err(format!("{name} is only for the type \"oidc\"; remove it")),
            None => Ok(()),
        }
    }

    fn keys(&self) -> Result<Keys, String> {
        for (url, ca, name) in [
            (&self.jwks_url, &self.jwks_ca, "JWKS"),
            (&self.discovery_url, &self.discovery_ca, "OIDCDiscovery"),
        ] {
            if url.is_empty() && !ca.is_empty() {
                return Err(format!("{name}CACert has no use without {name}URL; remove it"));
            }
        }
        let remote = |source, fetcher| Ok(Keys::Remote(Box::new(RemoteKeys::new(source, fetcher))));
        match (self.public_keys.as_slice(), self.jwks_url.as_str(), self.discovery_url.as_str()) {
            (pems @ [_, ..], "", "") => {
                let keys = pems.iter().enumerate().map(|(index, pem)| {
                    Key::from_pem(pem)
                        .map_err(|fault| format!("JWTValidationPubKeys[{index}] {fault}"))
                });
                keys.collect::<Result<_, _>>().map(Keys::Static)
            }
            ([], url, "") if !url.is_empty() => remote(
                Source::Jwks(parse_url("JWKSURL", url)?),
                Fetcher::new("JWKSCACert", &self.jwks_ca)?,
            ),
            ([], "", url) if url.contains("/.well-known/openid-configuration") => {
                Err("OIDCDiscoveryURL is the issuer's URL; remove the /.well-known part".to_owned())
            }
            ([], "", url) if !url.is_empty() => remote(
                Source::Discovery(parse_url("OIDCDiscoveryURL", url)?),
                Fetcher::new("OIDCDiscoveryCACert", &self.discovery_ca)?,
            ),
            _ => {
                Err("set exactly one of JWTValidationPubKeys, JWKSURL and OIDCDiscoveryURL".into())
            }
        }
    }
}

/// Zero means the default, and a negative value means none.
fn leeway(setting: &str, value: &Value, default: Duration) -> Result<Duration, String> {
    let text = match value {
        Value::Null => return Ok(default),
        Value::String(text) => text.trim().to_owned(),
        Value::Number(nanoseconds) => format!("{nanoseconds}ns"),
        _ => return Err(format!("{setting} must be a duration, such as \"30s\"")),
    };
    let (is_negative, magnitude) = match text.as_str() {
        "" => return Ok(default),
        "-1" => return Ok(Duration::ZERO),
        text => text.strip_prefix('-').map_or((false, text), |magnitude| (true, magnitude)),
    };
    match duration::parse(magnitude).map_err(|error| format!("{setting}: {error}"))? {
        Duration::ZERO => Ok(default),
        _ if is_negative => Ok(Duration::ZERO),
        // Whoever wrote 300 meant seconds, and Consul would silently give them none.
        tiny if value.is_number() && tiny < Duration::from_millis(1) => {
            Err(format!("{setting}: a bare number counts nanoseconds; write \"{value}s\""))
        }
        leeway => Ok(leeway),
    }
}
