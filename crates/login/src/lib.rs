//! Auth methods: a bearer token to an identity that binding rules can select.

mod fetch;
mod identity;
mod jwt;
mod kubernetes;
mod token;

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tribune_gostyle::json::{self, Unknown};

pub use identity::Identity;
pub use token::MAX_TOKEN_BYTES;

use crate::jwt::Jwt;
use crate::kubernetes::Kubernetes;

/// It caches the keys that it fetches, so keep it for as long as its configuration stands.
pub struct Method(Kind);

enum Kind {
    Jwt(Box<Jwt>),
    Kubernetes(Box<Kubernetes>),
}

/// Why a login failed. It never quotes the token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The token is no good.
    #[error("{0}")]
    Denied(String),
    /// The token could not be judged.
    #[error("{0}")]
    Unavailable(String),
}

impl Method {
    /// Checks an auth method's `Type` and `Config`, without using the network.
    pub fn new(kind: &str, config: &Map<String, Value>) -> Result<Self, String> {
        match kind.to_ascii_lowercase().as_str() {
            "jwt" => Ok(Self(Kind::Jwt(Box::new(Jwt::new(decode(config)?)?)))),
            "kubernetes" => Ok(Self(Kind::Kubernetes(Box::new(Kubernetes::new(decode(config)?)?)))),
            "oidc" => Err("the auth method type \"oidc\" belongs to Consul Enterprise; \
                 use \"jwt\" with OIDCDiscoveryURL to accept the provider's ID tokens"
                .to_owned()),
            _ => Err(format!(
                "the auth method type {kind:?} is not supported; use \"jwt\" or \"kubernetes\""
            )),
        }
    }

    pub async fn verify(&self, bearer: &str) -> Result<Identity, Refusal> {
        // Tokens come from files, which often end in a line break.
        let bearer = bearer.trim_start_matches('\u{feff}').trim();
        match &self.0 {
            Kind::Jwt(jwt) => jwt.verify(bearer).await,
            Kind::Kubernetes(kubernetes) => kubernetes.verify(bearer).await,
        }
    }

    pub fn check_selector(&self, selector: &str) -> Result<(), String> {
        self.sample().matches(selector).map(drop)
    }

    /// The name with a sample value for each variable, to be checked as a name of its kind.
    pub fn check_bind_name(&self, bind_name: &str) -> Result<String, String> {
        self.sample().interpolate(bind_name)
    }

    fn sample(&self) -> Identity {
        const SAMPLE: &str = "sample";
        match &self.0 {
            Kind::Jwt(jwt) => jwt.mappings.sample(SAMPLE),
            Kind::Kubernetes(_) => Identity::of_service_account(SAMPLE, SAMPLE, SAMPLE),
        }
    }
}

/// Leaves out the configuration, which can hold a secret.
impl fmt::Debug for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self.0 {
            Kind::Jwt(_) => "Method(jwt)",
            Kind::Kubernetes(_) => "Method(kubernetes)",
        })
    }
}

fn decode<T: DeserializeOwned>(config: &Map<String, Value>) -> Result<T, String> {
    json::from_value(Value::Object(config.clone()), Unknown::Refuse)
        .map_err(|error| format!("invalid Config: {error}"))
}
