//! The wrapping of every packet and frame: magic, version, mode, and the body, plain or sealed.

use aws_lc_rs::aead::{Aad, NONCE_LEN, Nonce};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::keyring::Keyring;
use crate::{Key, Refusal};

pub const VERSION: u8 = 1;

/// Consul reads this as the start of an encrypted stream of absurd length, and answers with an
/// error, by which we know it. To most other first bytes it hangs up without a word.
pub const MAGIC: [u8; 5] = *b"\nTRIB";

pub const HEADER_BYTES: usize = MAGIC.len() + 2;

const PLAIN: u8 = 0;
const SEALED: u8 = 1;
/// A plain [`Refusal`], for a peer with which no key or version is shared.
const REFUSAL: u8 = 2;

/// Wraps `value`, sealed if there is a key. `nonce` must be fresh and unpredictable.
pub fn wrap(value: &impl Serialize, key: Option<&Key>, nonce: [u8; NONCE_LEN]) -> Vec<u8> {
    let mut body = postcard::to_allocvec(value).expect("wire types always encode");
    let Some(key) = key else { return [&header(PLAIN)[..], &body].concat() };
    let header = header(SEALED);
    key.cipher
        .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(header), &mut body)
        .expect("frames are far below AES-GCM's limit");
    [&header[..], &nonce, &body].concat()
}

pub fn wrap_refusal(refusal: &Refusal) -> Vec<u8> {
    postcard::to_extend(refusal, header(REFUSAL).to_vec()).expect("wire types always encode")
}

/// The value, and the key that opened it.
pub fn unwrap<'k, T: DeserializeOwned>(
    bytes: &[u8],
    keyring: &'k Keyring,
    verify_incoming: bool,
) -> Result<(T, Option<&'k Key>), Refusal> {
    let Some(&[version, mode, ref body @ ..]) = bytes.strip_prefix(&MAGIC) else {
        return Err(if is_consul_packet(bytes) { Refusal::Consul } else { Refusal::NotGossip });
    };
    if version != VERSION {
        return Err(Refusal::Version { older: version.min(VERSION), newer: version.max(VERSION) });
    }
    let encrypted = keyring.primary().is_some();
    match mode {
        PLAIN if encrypted && verify_incoming => Err(Refusal::EncryptionMismatch),
        PLAIN => Ok((decode(body)?, None)),
        SEALED if !encrypted => Err(Refusal::EncryptionMismatch),
        SEALED => {
            let (nonce, sealed) = body.split_first_chunk().ok_or(Refusal::NotGossip)?;
            for key in &keyring.0 {
                let (nonce, aad) = (Nonce::assume_unique_for_key(*nonce), Aad::from(header(mode)));
                if let Ok(plain) = key.cipher.open_in_place(nonce, aad, &mut sealed.to_vec()) {
                    return Ok((decode(plain)?, Some(key)));
                }
            }
            Err(Refusal::WrongKey)
        }
        // Anybody can send these, so only reasons without free text are believed.
        REFUSAL => Err(match decode(body)? {
            refusal @ (Refusal::WrongKey
            | Refusal::EncryptionMismatch
            | Refusal::Version { .. }
            | Refusal::NotAllowed(_)) => refusal,
            _ => Refusal::NotGossip,
        }),
        _ => Err(Refusal::NotGossip),
    }
}

fn header(mode: u8) -> [u8; HEADER_BYTES] {
    let [a, b, c, d, e] = MAGIC;
    [a, b, c, d, e, VERSION, mode]
}

fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    postcard::from_bytes(body).map_err(|_| Refusal::NotGossip)
}

/// Consul opens a stream with a message type: a ping (0), a state (6), a compressed message (9)
/// or an error (13), each followed by a MessagePack map; or an encrypted one (10), followed by
/// its length and a cipher version.
pub fn is_consul_stream(start: &[u8]) -> bool {
    matches!(start, [0 | 6 | 9 | 13, 0x81..=0x8f, 0xa1..=0xbf, ..] | [10, 0, _, _, _, 0 | 1, ..])
}

/// Consul's plain packets are a message type and a MessagePack map, or a compound (7), mostly
/// behind a checksum (12). Its encrypted ones look random.
fn is_consul_packet(packet: &[u8]) -> bool {
    let ([12, _, _, _, _, message @ ..] | message) = packet;
    matches!(message, [0..=11, 0x81..=0x8f, 0xa1..=0xbf, ..] | [7, 1..=255, 0, ..])
}
