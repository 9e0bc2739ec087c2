//! The `kubernetes` method: the API server judges a service account's token.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use url::Url;

use crate::Identity;
use crate::Refusal::{self, Denied, Unavailable};
use crate::fetch::{self, Fetcher};
use crate::token::Token;

/// On a service account, the name that it logs in under.
const NAME_ANNOTATION: &str = "consul.hashicorp.com/service-name";
const MAX_REASON_CHARS: usize = 300;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Config {
    #[serde(rename = "Host")]
    host: String,
    #[serde(rename = "CACert")]
    ca_cert: String,
    #[serde(rename = "ServiceAccountJWT")]
    service_account_jwt: String,
}

pub(crate) struct Kubernetes {
    host: Url,
    fetcher: Fetcher,
    authorization: HeaderValue,
}

#[derive(Deserialize)]
struct TokenReview {
    status: Review,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Review {
    authenticated: bool,
    error: String,
    user: User,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    username: String,
    uid: String,
}

#[derive(Deserialize)]
struct ServiceAccount {
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    annotations: Option<BTreeMap<String, String>>,
}

impl Kubernetes {
    pub fn new(config: Config) -> Result<Self, String> {
        let (host, jwt) = (config.host.trim(), config.service_account_jwt.trim());
        for (setting, value, meaning) in [
            ("Host", host, "the address of the Kubernetes API server"),
            ("CACert", config.ca_cert.trim(), "the PEM of the API server's CA"),
            ("ServiceAccountJWT", jwt, "a token that may review tokens and get service accounts"),
        ] {
            if value.is_empty() {
                return Err(format!("Config.{setting} is required; set it to {meaning}"));
            }
        }
        Token::parse(jwt).map_err(|fault| format!("Config.ServiceAccountJWT {fault}"))?;
        let mut authorization = HeaderValue::try_from(format!("Bearer {jwt}"))
            .map_err(|_| "Config.ServiceAccountJWT has a control character in it")?;
        authorization.set_sensitive(true);
        let implied_scheme = if host.contains("://") { "" } else { "https://" };
        Ok(Self {
            host: fetch::parse_url("Config.Host", &format!("{implied_scheme}{host}"))?,
            fetcher: Fetcher::new("Config.CACert", &config.ca_cert)?,
            authorization,
        })
    }

    pub async fn verify(&self, bearer: &str) -> Result<Identity, Refusal> {
        // So that a secret of another kind, sent by mistake, goes no further.
        Token::parse(bearer).map_err(|fault| Denied(format!("the bearer token {fault}")))?;
        let user = self.review(bearer).await?;
        let ["system", "serviceaccount", namespace, name] =
            user.username.split(':').collect::<Vec<_>>()[..]
        else {
            return Err(Denied("the token is not a service account's".to_owned()));
        };
        let annotations = self.annotations(namespace, name).await?;
        let name = annotations.get(NAME_ANNOTATION).map_or(name, String::as_str);
        Ok(Identity::of_service_account(namespace, name, &user.uid))
    }

    async fn review(&self, bearer: &str) -> Result<User, Refusal> {
        let url =
            fetch::below(&self.host, &["apis", "authentication.k8s.io", "v1", "tokenreviews"]);
        let body = json!({
            "apiVersion": "authentication.k8s.io/v1",
            "kind": "TokenReview",
            "spec": { "token": bearer },
        });
        let reply = self.fetcher.call(&url, &self.authorization, Some(&body)).await;
        let TokenReview { status } =
            decode(&url, &reply.map_err(Unavailable)?, "create tokenreviews")?;
        if status.authenticated && status.error.is_empty() {
            return Ok(status.user);
        }
        let reason = match status.error.as_str() {
            "" => "it is not valid in this cluster".to_owned(),
            error => without_token(error, bearer),
        };
        Err(Denied(format!("Kubernetes refused the token: {reason}")))
    }

    async fn annotations(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<BTreeMap<String, String>, Refusal> {
        let path = ["api", "v1", "namespaces", namespace, "serviceaccounts", name];
        let url = fetch::below(&self.host, &path);
        let reply =
            self.fetcher.call(&url, &self.authorization, None).await.map_err(Unavailable)?;
        if reply.status() == StatusCode::NOT_FOUND {
            return Err(Denied(format!("the service account {namespace}/{name} no longer exists")));
        }
        let account: ServiceAccount = decode(&url, &reply, "get serviceaccounts")?;
        Ok(account.metadata.annotations.unwrap_or_default())
    }
}

/// The API server's refusals are about the auth method's own token, not the one being judged.
fn decode<T: DeserializeOwned>(
    url: &Url,
    reply: &Response<Bytes>,
    right: &str,
) -> Result<T, Refusal> {
    let own = "the auth method's ServiceAccountJWT";
    let decoded = match reply.status() {
        StatusCode::UNAUTHORIZED => Err(format!("Kubernetes does not accept {own}; replace it")),
        StatusCode::FORBIDDEN => {
            Err(format!("{own} may not {right}; bind its account to a ClusterRole that may"))
        }
        _ => fetch::decode(url, reply),
    };
    decoded.map_err(Unavailable)
}

/// An authentication webhook's message can echo the token.
fn without_token(message: &str, bearer: &str) -> String {
    let parts = bearer.split('.').filter(|part| !part.is_empty());
    let hidden = parts.fold(message.to_owned(), |message, part| message.replace(part, "…"));
    hidden.chars().take(MAX_REASON_CHARS).collect()
}
