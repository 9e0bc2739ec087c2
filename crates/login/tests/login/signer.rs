//! An issuer of tokens, which shares no code with the verifier's JWT library.

use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{self as lc, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

static RSA: LazyLock<RsaKeyPair> =
    LazyLock::new(|| RsaKeyPair::generate(KeySize::Rsa2048).unwrap());

pub struct Signer {
    algorithm: &'static str,
    id: &'static str,
    key: Key,
}

enum Key {
    Rsa(&'static dyn lc::RsaEncoding),
    Ecdsa(EcdsaKeyPair, &'static str),
    Ed25519(Ed25519KeyPair),
}

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

pub fn from_now(seconds: i64) -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs().cast_signed() + seconds
}

pub fn current() -> Value {
    json!({"iat": from_now(0), "exp": from_now(3600)})
}

impl Signer {
    /// RSA signers share a key, because making one is slow.
    pub fn new(algorithm: &'static str, id: &'static str) -> Self {
        let ecdsa = |how, curve| Key::Ecdsa(EcdsaKeyPair::generate(how).unwrap(), curve);
        let key = match algorithm {
            "RS256" => Key::Rsa(&lc::RSA_PKCS1_SHA256),
            "RS384" => Key::Rsa(&lc::RSA_PKCS1_SHA384),
            "RS512" => Key::Rsa(&lc::RSA_PKCS1_SHA512),
            "PS256" => Key::Rsa(&lc::RSA_PSS_SHA256),
            "PS384" => Key::Rsa(&lc::RSA_PSS_SHA384),
            "PS512" => Key::Rsa(&lc::RSA_PSS_SHA512),
            "ES256" => ecdsa(&lc::ECDSA_P256_SHA256_FIXED_SIGNING, "P-256"),
            "ES384" => ecdsa(&lc::ECDSA_P384_SHA384_FIXED_SIGNING, "P-384"),
            "ES512" => ecdsa(&lc::ECDSA_P521_SHA512_FIXED_SIGNING, "P-521"),
            _ => Key::Ed25519(Ed25519KeyPair::generate().unwrap()),
        };
        Self { algorithm, id, key }
    }

    pub fn token(&self, claims: &Value) -> String {
        self.sign(&json!({"alg": self.algorithm, "kid": self.id}), claims)
    }

    pub fn sign(&self, header: &Value, claims: &Value) -> String {
        let signed = format!("{}.{}", base64(header.to_string()), base64(claims.to_string()));
        let (message, random) = (signed.as_bytes(), SystemRandom::new());
        let signature = match &self.key {
            Key::Rsa(padding) => {
                let mut signature = vec![0; RSA.public_modulus_len()];
                RSA.sign(*padding, &random, message, &mut signature).unwrap();
                base64(signature)
            }
            Key::Ecdsa(key, _) => base64(key.sign(&random, message).unwrap()),
            Key::Ed25519(key) => base64(key.sign(message)),
        };
        format!("{signed}.{signature}")
    }

    pub fn pem(&self) -> String {
        let der: aws_lc_rs::encoding::PublicKeyX509Der = match &self.key {
            Key::Rsa(_) => RSA.public_key().as_der(),
            Key::Ecdsa(key, _) => key.public_key().as_der(),
            Key::Ed25519(key) => key.public_key().as_der(),
        }
        .unwrap();
        pem::encode(&pem::Pem::new("PUBLIC KEY", der.as_ref().to_vec()))
    }

    pub fn certificate(&self) -> String {
        let private = match &self.key {
            Key::Rsa(_) => RSA.as_der().unwrap().as_ref().to_vec(),
            Key::Ecdsa(key, _) => key.to_pkcs8v1().unwrap().as_ref().to_vec(),
            Key::Ed25519(key) => key.to_pkcs8v1().unwrap().as_ref().to_vec(),
        };
        let subject = rcgen::KeyPair::try_from(private).unwrap();
        let params = rcgen::CertificateParams::default();
        let issuer = rcgen::Issuer::from_params(&params, rcgen::KeyPair::generate().unwrap());
        params.signed_by(&subject, &issuer).unwrap().pem()
    }

    pub fn jwk(&self) -> Value {
        let material = match &self.key {
            Key::Rsa(_) => {
                let n = base64(RSA.public_key().modulus().big_endian_without_leading_zero());
                json!({"kty": "RSA", "n": n, "e": "AQAB"})
            }
            Key::Ecdsa(key, curve) => {
                let point = &key.public_key().as_ref()[1..];
                let (x, y) = point.split_at(point.len() / 2);
                json!({"kty": "EC", "crv": curve, "x": base64(x), "y": base64(y)})
            }
            Key::Ed25519(key) => {
                json!({"kty": "OKP", "crv": "Ed25519", "x": base64(key.public_key())})
            }
        };
        crate::with(material, json!({"kid": self.id, "alg": self.algorithm, "use": "sig"}))
    }
}
