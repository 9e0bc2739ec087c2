//! Fields that clients send, and that tribune accepts only when they ask for nothing.
//!
//! Refusing while decoding means that no endpoint can forget to.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;
use tribune_gostyle::json::is_zero;

use crate::mesh::unbuilt;

const ENTERPRISE: &str = "namespaces and partitions are Consul Enterprise features; leave this out";

macro_rules! only_when {
    ($(#[$meta:meta])* $name:ident, $acceptable:expr, $refusal:expr) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name;

        crate::encoding::schema!($name, {});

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

macro_rules! only_empty {
    ($($name:ident => $feature:literal,)+) => {$(
        only_when!(
            #[doc = concat!("A field that asks for ", $feature, ": only an empty one.")]
            $name,
            is_zero,
            unbuilt($feature, "leave this out")
        );
    )+};
}

only_empty! {
    NoExtensions => "Envoy extensions",
    NoExternalSni => "meshes of other makes",
    NoCertificatePlugin => "certificate provider plugins",
    NoGatewayJwt => "JWT checks at gateways, which are Consul Enterprise's",
    NoLocality => "routing by locality",
    NoNamedPorts => "several ports behind one sidecar",
    NoRateLimits => "rate limits in the mesh",
    NoRouteCertificate => "certificates on routes",
}

only_when!(
    /// A `SidecarService` in the catalog: only none.
    NoSidecar,
    Value::is_null,
    "only an agent adds a sidecar; in the catalog, register it as a service of its own"
);
only_when!(
    /// A `Namespace` or `Partition`: only the default one.
    DefaultTenant,
    |value| is_zero(value) || value.as_str().is_some_and(|name| Self::require(name).is_ok()),
    ENTERPRISE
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

impl DefaultTenant {
    pub fn as_str(&self) -> &'static str {
        "default"
    }

    pub fn require(name: &str) -> Result<(), String> {
        let is_default = name.is_empty() || name.eq_ignore_ascii_case(Self.as_str());
        if is_default { Ok(()) } else { Err(format!("{name:.80?}: {ENTERPRISE}")) }
    }
}

macro_rules! written_as_null {
    ($($name:ident),+) => {$(
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_none()
            }
        }
    )+};
}
written_as_null!(
    Ignored,
    NoCertificatePlugin,
    NoExtensions,
    NoGatewayJwt,
    NoLocality,
    NoRouteCertificate,
    NotRemote
);

impl Serialize for DefaultTenant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}
