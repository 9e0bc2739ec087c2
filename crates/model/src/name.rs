//! Names as keys. Nodes and services keep the case they were given, but match in any case.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

macro_rules! folded_name {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn new(name: &str) -> Self {
                Self(name.to_lowercase().into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

folded_name!(
    /// The key of a service, wherever one is looked up.
    ServiceName
);
folded_name!(
    /// The key of a node.
    NodeName
);

/// Whether `name` can be asked for as one DNS label.
pub fn is_dns_label(name: &str) -> bool {
    (1..=63).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
}

/// Whether `text` has the form of a UUID, which is all that Consul asks of an ID.
pub fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|b| b == b'-' || b.is_ascii_hexdigit())
}
