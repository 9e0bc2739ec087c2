//! Fields that clients send, and that tribune accepts only when they ask for nothing.
//!
//! Refusing while decoding means that no endpoint can forget to.

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Map, Value};

const NO_MESH: &str = "the service mesh is not available in this version of tribune; \
                       register the service without Kind, Proxy and Connect";

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(set) => !set,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_zero),
    }
}

macro_rules! only_when {
    ($(#[$meta:meta])* $name:ident, $acceptable:expr, $refusal:expr) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name;

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let acceptable: fn(&Value) -> bool = $acceptable;
                if acceptable(&Value::deserialize(deserializer)?) {
                    Ok(Self)
                } else {
                    Err(de::Error::custom($refusal))
                }
            }
        }
    };
}

only_when!(
    /// A service's `Kind`: only a plain service.
    PlainKind,
    |value| is_zero(value) || value == "typical",
    NO_MESH
);
only_when!(
    /// A service's `Proxy`: only an empty one.
    NoProxy,
    is_zero,
    NO_MESH
);
only_when!(
    /// A definition's `Connect`: only an empty one. An empty `SidecarService` asks for a sidecar.
    NoConnect,
    |value| match value {
        Value::Object(fields) => fields.values().all(|field| is_zero(field) && !field.is_object()),
        other => is_zero(other),
    },
    NO_MESH
);
only_when!(
    /// A `SidecarService`: only none.
    NoSidecar,
    Value::is_null,
    NO_MESH
);
only_when!(
    /// A `Namespace` or `Partition`: only the default one.
    DefaultTenant,
    |value| is_zero(value) || value.as_str().is_some_and(|s| s.eq_ignore_ascii_case("default")),
    "namespaces and partitions are Consul Enterprise features; leave this out"
);
only_when!(
    /// A field that names something outside this datacenter: only an empty one.
    NotRemote,
    is_zero,
    "tribune does not reach other datacenters or peers; leave this out"
);
only_when!(
    /// A field that is output only, but that clients send back with what they read.
    Ignored,
    |_| true,
    ""
);

impl PlainKind {
    pub fn as_str(&self) -> &'static str {
        ""
    }
}

impl Serialize for NoProxy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(3))?;
        map.serialize_entry("Mode", "")?;
        map.serialize_entry("MeshGateway", &Map::new())?;
        map.serialize_entry("Expose", &Map::new())?;
        map.end()
    }
}
