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
    each_pair(meta, |key, value| key_fault(key, reserved).or_else(|| size_fault(key, value)))
}

/// For config entries and intentions, whose keys may be any text, such as `example.com/owner`.
pub(crate) fn validate_meta_size(meta: &Meta) -> Result<(), Invalid> {
    each_pair(meta, size_fault)
}

fn each_pair(meta: &Meta, fault: impl Fn(&str, &str) -> Option<String>) -> Result<(), Invalid> {
    if meta.len() > MAX_PAIRS {
        let message = format!("metadata cannot contain more than {MAX_PAIRS} key/value pairs");
        return Err(Invalid::new("meta", message));
    }
    meta.iter().try_for_each(|(key, value)| match fault(key, value) {
        Some(fault) => Err(Invalid::new("meta", format!("metadata key {key:.140}: {fault}"))),
        None => Ok(()),
    })
}

fn key_fault(key: &str, reserved: ReservedKeys) -> Option<String> {
    if key.is_empty() {
        Some("Key cannot be blank".into())
    } else if !key.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_') {
        Some("Key contains invalid characters; use letters, digits, - and _".into())
    } else if reserved == ReservedKeys::Refuse && key.starts_with("consul-") {
        Some("Key prefix 'consul-' is reserved for internal use; rename the key".into())
    } else {
        None
    }
}

fn size_fault(key: &str, value: &str) -> Option<String> {
    if key.len() > MAX_KEY_BYTES {
        Some(format!("Key is too long (limit: {MAX_KEY_BYTES} characters)"))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_entry_may_have_a_key_with_a_domain() {
        let meta = |value: &str| Meta::from([("example.com/owner".into(), value.into())]);
        assert!(validate_meta_size(&meta("shop")).is_ok());
        assert!(validate_meta_size(&meta(&"x".repeat(MAX_VALUE_BYTES + 1))).is_err());
        assert!(validate_meta(&meta("shop"), ReservedKeys::Allow).is_err());
    }
}
