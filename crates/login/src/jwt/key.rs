//! Public keys, and the algorithms that they verify.

use aws_lc_rs::signature::{ECDSA_P521_SHA512_FIXED, UnparsedPublicKey};
use jsonwebtoken::crypto::aws_lc::DEFAULT_PROVIDER;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm as Library, AlgorithmFamily, DecodingKey};
use serde_json::Value;

use crate::token::Token;

#[derive(Clone, Copy)]
pub(crate) struct Algorithm {
    pub name: &'static str,
    /// `None` for ES512, which jsonwebtoken lacks.
    library: Option<Library>,
}

impl Algorithm {
    /// No HMAC: with a public key for its secret, anyone could sign.
    pub const ALL: [Self; 10] = [
        Self { name: "RS256", library: Some(Library::RS256) },
        Self { name: "RS384", library: Some(Library::RS384) },
        Self { name: "RS512", library: Some(Library::RS512) },
        Self { name: "PS256", library: Some(Library::PS256) },
        Self { name: "PS384", library: Some(Library::PS384) },
        Self { name: "PS512", library: Some(Library::PS512) },
        Self { name: "ES256", library: Some(Library::ES256) },
        Self { name: "ES384", library: Some(Library::ES384) },
        Self { name: "ES512", library: None },
        Self { name: "EdDSA", library: Some(Library::EdDSA) },
    ];

    pub fn named(name: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|known| known.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            format!(
                "JWTSupportedAlgs cannot have {name:?}; use any of: {}",
                Self::names(&Self::ALL)
            )
        })
    }

    pub fn names(algorithms: &[Self]) -> String {
        algorithms.iter().map(|algorithm| algorithm.name).collect::<Vec<_>>().join(", ")
    }
}

pub(crate) struct Key {
    pub id: Option<String>,
    /// The only one that its publisher means it for.
    algorithm: Option<String>,
    material: DecodingKey,
}

impl Key {
    /// The error follows the key's name in a sentence.
    pub fn from_pem(text: &str) -> Result<Self, String> {
        let fix = "give the text from -----BEGIN PUBLIC KEY----- to its end";
        let blocks =
            pem::parse_many(text).map_err(|cause| format!("is not PEM: {cause}; {fix}"))?;
        match blocks.iter().map(pem::Pem::tag).collect::<Vec<_>>()[..] {
            ["PUBLIC KEY" | "RSA PUBLIC KEY"] | ["CERTIFICATE", ..] => {}
            [] => return Err(format!("is not PEM; {fix}")),
            [tag] => return Err(format!("is a {tag} block, not a public key; {fix}")),
            _ => return Err("holds several PEM blocks; list each key by itself".to_owned()),
        }
        let material = DecodingKey::from_rsa_pem(text.as_bytes())
            .or_else(|_| DecodingKey::from_ec_pem(text.as_bytes()))
            .or_else(|_| DecodingKey::from_ed_pem(text.as_bytes()))
            .map_err(|_| "is not an RSA, ECDSA or Ed25519 public key")?;
        Ok(Self { id: None, algorithm: None, material })
    }

    /// `None` unless it is a public key for signatures, of a known type. Sets hold others too.
    pub fn from_jwk(mut jwk: Value) -> Option<Self> {
        let algorithm = jwk.as_object_mut()?.remove("alg");
        let algorithm = algorithm.as_ref().and_then(Value::as_str).map(str::to_owned);
        if jwk["use"].as_str().is_some_and(|purpose| purpose != "sig") {
            return None;
        }
        let jwk: Jwk = serde_json::from_value(jwk).ok()?;
        let material = DecodingKey::from_jwk(&jwk).ok()?;
        let is_public = material.family() != AlgorithmFamily::Hmac;
        is_public.then_some(Self { id: jwk.common.key_id, algorithm, material })
    }

    pub fn verifies(&self, token: &Token, algorithm: &Algorithm) -> bool {
        if self.algorithm.as_ref().is_some_and(|only| only != algorithm.name) {
            return false;
        }
        let (message, signature) = (token.signed.as_bytes(), &token.signature);
        match algorithm.library {
            Some(algorithm) => (DEFAULT_PROVIDER.verifier_factory)(&algorithm, &self.material)
                .is_ok_and(|verifier| verifier.verify(message, signature).is_ok()),
            None => self.material.try_get_as_bytes().is_ok_and(|point| {
                let key = UnparsedPublicKey::new(&ECDSA_P521_SHA512_FIXED, point);
                key.verify(message, signature).is_ok()
            }),
        }
    }
}
