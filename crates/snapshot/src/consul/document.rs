//! From Go's MessagePack to the JSON that the API would have shown, and on to the model's types.

use std::io::{self, Read};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tribune_gostyle::json::{Unknown, from_value};
use tribune_model::{DefaultTenant, Timestamp};

use crate::read::damaged;

const MAX_RECORD_BYTES: u64 = 16 << 20;
/// The decoder counts each level twice.
const MAX_DEPTH: usize = 128;
/// From the year 1, where Go's times start, to the Unix epoch.
const SECONDS_BEFORE_UNIX: i64 = 62_135_596_800;
const TIME_FIELDS: [&str; 9] = [
    "CreateTime",
    "ExpirationTime",
    "CreatedAt",
    "UpdatedAt",
    "LegacyCreateTime",
    "LegacyUpdateTime",
    "NotBefore",
    "NotAfter",
    "RotatedOutAt",
];

/// One value, in which text, bytes and times are all strings.
pub(super) struct Packed(rmpv::Value);

impl Packed {
    /// With its size in bytes.
    pub fn read(input: &mut impl Read) -> io::Result<(Self, usize)> {
        let mut input = input.take(MAX_RECORD_BYTES);
        match rmpv::decode::read_value_with_max_depth(&mut input, MAX_DEPTH) {
            Ok(value) => Ok((Self(value), (MAX_RECORD_BYTES - input.limit()) as usize)),
            Err(_) if input.limit() == 0 => Err(damaged("a record is over the limit of 16 MiB")),
            Err(error) => Err(damaged(error)),
        }
    }

    pub fn text(&self, field: &str) -> Option<&str> {
        self.0[field].as_str()
    }

    pub fn take_bytes(&mut self, field: &str) -> Vec<u8> {
        let rmpv::Value::Map(fields) = &mut self.0 else { return Vec::new() };
        let is_bytes = |(key, value): &(rmpv::Value, rmpv::Value)| {
            key.as_str() == Some(field) && value.as_slice().is_some()
        };
        let value = fields.iter().position(is_bytes).map(|at| fields.swap_remove(at).1);
        value.as_ref().and_then(rmpv::Value::as_slice).map(Vec::from).unwrap_or_default()
    }

    pub fn into_json(self) -> Value {
        json(self.0)
    }

    /// A config entry is bytes that hold its kind and a request. In that, `proxy-defaults` is bytes
    /// once more. Null if it is none of this.
    pub fn into_entry(self) -> Value {
        let unpack = || {
            let mut bytes = self.0.as_slice()?;
            let (kind, request) = (Self::read(&mut bytes).ok()?.0, Self::read(&mut bytes).ok()?.0);
            let mut entry = match &request.0["Entry"] {
                entry @ rmpv::Value::Map(_) => json(entry.clone()),
                packed => Self::read(&mut packed.as_slice()?).ok()?.0.into_json(),
            };
            entry.as_object_mut()?.insert("Kind".into(), kind.into_json());
            Some(entry)
        };
        unpack().unwrap_or_default()
    }
}

fn json(value: rmpv::Value) -> Value {
    use rmpv::Value as Packed;
    match value {
        Packed::Nil | Packed::Ext(..) => Value::Null,
        Packed::Boolean(value) => value.into(),
        Packed::Integer(number) => number.as_u64().map_or(number.as_i64().into(), Value::from),
        // By their digits: widened, a weight of 33.33 would gain more, and in a free-form `Config`
        // Go keeps whole numbers as floats too.
        Packed::F32(number) => number.to_string().parse().unwrap_or_default(),
        Packed::F64(number) => number.to_string().parse().unwrap_or_default(),
        Packed::String(text) => String::from_utf8_lossy(text.as_bytes()).into(),
        Packed::Binary(bytes) => String::from_utf8_lossy(&bytes).into(),
        Packed::Array(items) => items.into_iter().map(json).collect(),
        Packed::Map(fields) => fields.into_iter().map(field).collect(),
    }
}

fn field((key, value): (rmpv::Value, rmpv::Value)) -> (String, Value) {
    let key = text(&json(key)).to_owned();
    let time = value.as_slice().filter(|_| TIME_FIELDS.contains(&key.as_str())).and_then(time);
    (key, time.unwrap_or_else(|| json(value)))
}

/// A version, seconds, nanoseconds and a zone. Go's zero time, which stands for none, gives null.
fn time(bytes: &[u8]) -> Option<Value> {
    let rest = bytes.strip_prefix(&[1]).or(bytes.strip_prefix(&[2]))?;
    let (seconds, rest) = rest.split_first_chunk()?;
    let (seconds, nanos) = (i64::from_be_bytes(*seconds), i32::from_be_bytes(*rest.first_chunk()?));
    let time = Timestamp::new(seconds.checked_sub(SECONDS_BEFORE_UNIX)?, nanos).ok()?;
    Some((seconds != 0).then(|| time.to_string()).into())
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Null if there is no such field.
pub(super) fn take(record: &mut Value, field: &str) -> Value {
    record.as_object_mut().and_then(|fields| fields.remove(field)).unwrap_or_default()
}

/// A field that tribune does not know is an error, unless it asks for nothing.
pub(super) fn decode<T: DeserializeOwned>(mut record: Value) -> Result<T, String> {
    take(&mut record, "Hash");
    for tenant in ["Namespace", "Partition", "AuthMethodNamespace"] {
        DefaultTenant::require(text(&take(&mut record, tenant)))?;
    }
    from_value(record, Unknown::RefuseUnlessZero).map_err(|error| error.to_string())
}
