//! The `jwt` method: a signature by a known key, then the claims.

mod config;
mod key;
mod mappings;
mod remote;
mod validity;

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;

use self::key::{Algorithm, Key};
use self::mappings::Mappings;
use self::remote::RemoteKeys;
use self::validity::Validity;
use crate::Identity;
use crate::Refusal::{self, Denied, Unavailable};
use crate::token::Token;

pub(crate) struct Jwt {
    keys: Keys,
    algorithms: Vec<Algorithm>,
    validity: Validity,
    pub mappings: Mappings,
}

enum Keys {
    Static(Vec<Key>),
    Remote(Box<RemoteKeys>),
}

impl Jwt {
    pub async fn verify(&self, bearer: &str) -> Result<Identity, Refusal> {
        let token =
            Token::parse(bearer).map_err(|fault| Denied(format!("the bearer token {fault}")))?;
        let discovered_issuer = self.check_signature(&token).await?;
        let Ok(claims @ Value::Object(_)) = serde_json::from_slice(&token.payload) else {
            return Err(Denied("the token's claims are not a JSON object".to_owned()));
        };
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        let now = now.map_err(|_| Unavailable("the server's clock is before 1970".to_owned()))?;
        self.validity.check(&claims, discovered_issuer.as_deref(), now).map_err(Denied)?;
        self.mappings.apply(&claims).map_err(Denied)
    }

    /// Returns the issuer that the keys belong to, if they were discovered.
    async fn check_signature(&self, token: &Token<'_>) -> Result<Option<String>, Refusal> {
        if token.header.crit.is_some() {
            return Err(Denied(
                "the token needs an extension (`crit`) that is not supported".into(),
            ));
        }
        let accepted = self.algorithms.iter().find(|known| known.name == token.header.alg);
        let algorithm = accepted.ok_or_else(|| {
            let accepted = Algorithm::names(&self.algorithms);
            Denied(format!("the token is signed with the wrong algorithm; use one of: {accepted}"))
        })?;
        let signed_by = |key: &Key| key.verifies(token, algorithm);
        let (is_valid, issuer) = match &self.keys {
            Keys::Static(keys) => (keys.iter().any(signed_by), None),
            Keys::Remote(remote) => {
                let id = token.header.kid.as_deref().filter(|id| !id.is_empty());
                let is_named = |key: &Key| id.is_some() && key.id.as_deref() == id;
                let is_ours = |key: &Key| is_named(key) || (id.is_none() && signed_by(key));
                let set = remote.get(is_ours).await.map_err(Unavailable)?;
                if id.is_some() && !set.keys.iter().any(is_named) {
                    let reason = "the token's signature is by a key ID that is not in the JWKS";
                    return Err(Denied(reason.to_owned()));
                }
                (set.keys.iter().any(|key| is_ours(key) && signed_by(key)), set.issuer.clone())
            }
        };
        let wrong = || Denied("the token's signature matches none of the method's keys".to_owned());
        is_valid.then_some(issuer).ok_or_else(wrong)
    }
}
