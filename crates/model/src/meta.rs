//! Key/value metadata on nodes and services, and Consul's limits on it.

use std::collections::BTreeMap;

use crate::Invalid;

pub type Meta = BTreeMap<String, String>;

const MAX_PAIRS: usize = 64;
const MAX_KEY_BYTES: usize = 128;
const MAX_VALUE_BYTES: usize = 512;

/// Whether keys that start with `consul-` are welcome: agents set them, users may not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReservedKeys {
    Allow,
    Refuse,
}

pub fn validate_meta(meta: &Meta, reserved: ReservedKeys) -> Result<(), Invalid> {
    if meta.len() > MAX_PAIRS {
        let message = format!("metadata cannot contain more than {MAX_PAIRS} key/value pairs");
        return Err(Invalid::new("meta", message));
    }
    meta.iter().try_for_each(|(key, value)| match fault(key, value, reserved) {
        Some(fault) => Err(Invalid::new("meta", format!("metadata key {key:.140}: {fault}"))),
        None => Ok(()),
    })
}

fn fault(key: &str, value: &str, reserved: ReservedKeys) -> Option<String> {
    if key.is_empty() {
        Some("Key cannot be blank".into())
    } else if !key.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_') {
        Some("Key contains invalid characters; use letters, digits, - and _".into())
    } else if key.len() > MAX_KEY_BYTES {
        Some(format!("Key is too long (limit: {MAX_KEY_BYTES} characters)"))
    } else if reserved == ReservedKeys::Refuse && key.starts_with("consul-") {
        Some("Key prefix 'consul-' is reserved for internal use; rename the key".into())
    } else if value.len() > MAX_VALUE_BYTES {
        Some(format!("Value is too long (limit: {MAX_VALUE_BYTES} characters)"))
    } else {
        None
    }
}

/// Whether `meta` has every one of the `wanted` pairs.
pub fn has_meta(meta: Option<&Meta>, wanted: &Meta) -> bool {
    wanted.iter().all(|(key, value)| meta.and_then(|meta| meta.get(key)) == Some(value))
}
