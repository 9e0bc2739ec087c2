//! The three parts of a JWT. Nothing here is verified.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;
use serde::de::IgnoredAny;

/// The longest bearer token that is looked at.
pub const MAX_TOKEN_BYTES: usize = 64 << 10;

pub(crate) struct Token<'a> {
    pub header: Header,
    pub payload: Vec<u8>,
    /// The header and payload as they were sent, which is what the signature covers.
    pub signed: &'a str,
    pub signature: Vec<u8>,
}

#[derive(Deserialize)]
pub(crate) struct Header {
    pub alg: String,
    pub kid: Option<String>,
    pub crit: Option<IgnoredAny>,
}

impl<'a> Token<'a> {
    /// The error follows the token's name in a sentence. Decoders' errors quote their input, and
    /// so are dropped.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        if text.len() > MAX_TOKEN_BYTES {
            return Err(format!("is longer than {MAX_TOKEN_BYTES} bytes"));
        }
        let token = Self::split(text)
            .ok_or("is not a JWT, which is a header, claims and a signature, joined by dots")?;
        if token.signature.is_empty() || token.header.alg.eq_ignore_ascii_case("none") {
            return Err("is unsigned".to_owned());
        }
        Ok(token)
    }

    fn split(text: &'a str) -> Option<Self> {
        let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
        let (signed, signature) = text.rsplit_once('.')?;
        let (header, payload) = signed.split_once('.')?;
        let header = serde_json::from_slice(&decode(header)?).ok()?;
        Some(Self { header, payload: decode(payload)?, signed, signature: decode(signature)? })
    }
}
