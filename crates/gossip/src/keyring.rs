//! Gossip keys, and the rules by which they are rotated.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use aws_lc_rs::aead::{AES_128_GCM, AES_192_GCM, AES_256_GCM, LessSafeKey, UnboundKey};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::KeyError;

/// A packet under a wrong key is tried against every key, so there cannot be many.
const MAX_KEYS: usize = 32;

/// A new 32-byte key in base64.
pub fn generate_key() -> String {
    BASE64_STANDARD.encode(rand::random::<[u8; 32]>())
}

/// An AES-GCM key, parsed from base64.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Key {
    base64: String,
    pub(crate) cipher: Arc<LessSafeKey>,
}

impl FromStr for Key {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let bytes = BASE64_STANDARD.decode(text.trim()).map_err(|_| KeyError::Malformed)?;
        let algorithm = match bytes.len() {
            16 => &AES_128_GCM,
            24 => &AES_192_GCM,
            _ => &AES_256_GCM,
        };
        let key = UnboundKey::new(algorithm, &bytes).map_err(|_| KeyError::Malformed)?;
        Ok(Self { base64: text.trim().into(), cipher: Arc::new(LessSafeKey::new(key)) })
    }
}

impl TryFrom<String> for Key {
    type Error = KeyError;

    fn try_from(text: String) -> Result<Self, KeyError> {
        text.parse()
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        key.base64
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.base64 == other.base64
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(hidden)")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum KeyOp {
    List,
    Install(Key),
    Use(Key),
    Remove(Key),
}

/// What the live members said to a [`KeyOp`]. It succeeded everywhere if `messages` is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyringReport {
    /// Each key in base64, and how many members hold it afterwards.
    pub keys: BTreeMap<String, usize>,
    pub primary_keys: BTreeMap<String, usize>,
    /// How many members were asked.
    pub num_nodes: usize,
    /// The error of each member that refused or did not answer, by name.
    pub messages: BTreeMap<String, String>,
}

impl KeyringReport {
    pub(crate) fn add(&mut self, member: &str, answer: Result<Keyring, String>) {
        self.num_nodes += 1;
        match answer {
            Ok(Keyring(keys)) => {
                for (position, key) in keys.into_iter().enumerate() {
                    if position == 0 {
                        *self.primary_keys.entry(key.base64.clone()).or_default() += 1;
                    }
                    *self.keys.entry(key.base64).or_default() += 1;
                }
            }
            Err(message) => drop(self.messages.insert(member.into(), message)),
        }
    }
}

/// The primary key comes first. Empty when gossip is not encrypted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Keyring(pub Vec<Key>);

impl Keyring {
    pub fn primary(&self) -> Option<&Key> {
        self.0.first()
    }

    pub fn after(&self, op: &KeyOp) -> Result<Self, KeyError> {
        let primary = self.primary().ok_or(KeyError::NotEncrypted)?;
        let mut keys = self.0.clone();
        match op {
            KeyOp::List => {}
            KeyOp::Install(key) if keys.contains(key) => {}
            KeyOp::Install(_) if keys.len() >= MAX_KEYS => return Err(KeyError::Full),
            KeyOp::Install(key) => keys.push(key.clone()),
            KeyOp::Use(key) => {
                let position = keys.iter().position(|held| held == key);
                keys[..=position.ok_or(KeyError::NotInstalled)?].rotate_right(1);
            }
            KeyOp::Remove(key) if key == primary => return Err(KeyError::Primary),
            KeyOp::Remove(key) => keys.retain(|held| held != key),
        }
        Ok(Self(keys))
    }
}
