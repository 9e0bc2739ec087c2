//! What can be asked of the servers about the mesh.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::{CaConfig, ConfigEntry, EntryKind, Index, Intention, ServiceName};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MeshQuery {
    /// [`crate::Answer::ConfigEntries`], with one entry or none.
    Entry(EntryKind, ServiceName),
    /// [`crate::Answer::ConfigEntries`].
    Entries {
        kind: EntryKind,
        filter: String,
    },
    /// The `proxy-defaults` and `mesh` entries, and the `service-defaults` of these services:
    /// [`crate::Answer::ConfigEntries`].
    Defaults(BTreeSet<ServiceName>),
    /// All that these services' discovery chains are compiled from:
    /// [`crate::Answer::ConfigEntries`].
    Chains(BTreeSet<ServiceName>),
    /// A gateway's entry, with its routes and certificates: [`crate::Answer::ConfigEntries`].
    Gateway(EntryKind, ServiceName),
    /// Where the gateways of this name lead: [`crate::Answer::GatewayServices`].
    GatewayServices(ServiceName),
    /// [`crate::Answer::Intentions`], as are the next three.
    Intentions {
        filter: String,
    },
    Intention(IntentionKey),
    /// Those that apply to connections to any of these services.
    Inbound(BTreeSet<ServiceName>),
    /// Those that apply to connections from any of them.
    Outbound(BTreeSet<ServiceName>),
    /// [`crate::Answer::Allowed`].
    Allowed {
        source: ServiceName,
        destination: ServiceName,
    },
    /// What a transparent proxy of this service may call: [`crate::Answer::Destinations`].
    Destinations(ServiceName),
    /// [`crate::Answer::VirtualIp`].
    VirtualIp(ServiceName),
    /// [`crate::Answer::CaConfig`].
    CaConfig,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum IntentionKey {
    Id(String),
    Names { source: ServiceName, destination: ServiceName },
}

/// `expected` is the `ModifyIndex` that a compare-and-set must find, or 0 for no entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum MeshRequest {
    SetEntry {
        entry: ConfigEntry,
        expected: Option<Index>,
    },
    DeleteEntry {
        kind: EntryKind,
        name: ServiceName,
        expected: Option<Index>,
    },
    /// The leader chooses the ID.
    CreateIntention(Intention),
    /// By its ID.
    UpdateIntention(Intention),
    /// Creates or replaces it, by its names.
    SetIntention(Intention),
    DeleteIntention(IntentionKey),
    ConfigureCa(CaConfig),
    /// Replaces the addresses that lead to a service besides its virtual IP. Declined if it has none.
    AssignAddresses {
        service: ServiceName,
        addresses: BTreeSet<IpAddr>,
    },
}

/// Whom a certificate is for. The servers build its names from this.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Subject {
    Service(ServiceName),
    /// A client agent under `auto_encrypt`.
    Agent(String),
    /// An ingress gateway, which is a service with DNS names too.
    Ingress {
        service: ServiceName,
        hosts: BTreeSet<String>,
    },
}
