//! Every way in which gossip says no, each as one line with its cause and its fix.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use thiserror::Error;

use crate::wire::{MAX_EVENT_BYTES, MAX_TAG_BYTES};

/// Why two agents cannot gossip. The words are true on both sides, so one is logged by the agent
/// that refuses and returned to the agent that tried to join.
#[derive(Clone, Debug, PartialEq, Eq, Error, Serialize, Deserialize)]
pub enum Refusal {
    #[error(
        "the two agents have different gossip keys: give both the same `encrypt` key; a keyring \
         saved in the data directory overrides that setting"
    )]
    WrongKey,
    #[error(
        "one agent encrypts gossip and the other does not: give both the same `encrypt` key, or \
         turn off `encrypt_verify_incoming` and `encrypt_verify_outgoing` while rolling it out"
    )]
    EncryptionMismatch,
    #[error(
        "the agents are in different datacenters, {0:?} and {1:?}: correct `datacenter` or the \
         address to join"
    )]
    Datacenter(String, String),
    #[error(
        "the node name {name:?} belongs to the live member at {address}: give each agent its own \
         `node_name`, or stop that member"
    )]
    DuplicateName { name: String, address: SocketAddr },
    #[error(
        "the node ID {id:?} belongs to the live member {name:?} at {address}: give each agent \
         its own `node_id`, or delete the file node-id from a copied data directory"
    )]
    DuplicateId { id: String, name: String, address: SocketAddr },
    #[error(
        "{name:?} advertises {address}, where it cannot be reached ({}): set its \
         `advertise_addr` to an address that other members can reach, and open that port for TCP \
         and UDP",
        cause.escape_debug()
    )]
    Unreachable { name: String, address: SocketAddr, cause: String },
    #[error(
        "one agent speaks gossip version {newer} and the other only version {older}: upgrade \
         tribune on the older one"
    )]
    Version { older: u8, newer: u8 },
    #[error(
        "the peer is HashiCorp Consul, and a datacenter is all tribune or all Consul: correct the \
         address to join, and move the data with `snapshot save` and `snapshot restore`"
    )]
    Consul,
    #[error("{0} is outside `serf_lan_allowed_cidrs`: add its network there if it should join")]
    NotAllowed(IpAddr),
    #[error(
        "the peer does not speak tribune's gossip: check that the port is `ports.serf_lan`, 8301 \
         by default"
    )]
    NotGossip,
    #[error("the address now belongs to another member")]
    SomeoneElse,
    #[error("one of the agents has left the cluster: restart it to join again")]
    Left,
}

#[derive(Debug, Error)]
pub enum JoinError {
    #[error("cannot join {address}: {refusal}")]
    Refused { address: SocketAddr, refusal: Refusal },
    #[error(
        "cannot join {address}: {cause}; check that an agent runs there, and that this is its \
         `ports.serf_lan` and open for TCP"
    )]
    Connection { address: SocketAddr, cause: io::Error },
    #[error(
        "cannot join {host:?}: {cause}; give an IP address or a DNS name, with or without a port"
    )]
    Resolve { host: String, cause: io::Error },
    #[error("cannot list the addresses of provider {provider:?}: {cause}")]
    Discover { provider: String, cause: String },
}

#[derive(Debug, Error)]
pub enum RetryJoinError {
    #[error(
        "`retry_join` names the provider {0:?}, which tribune does not have: list addresses or a \
         DNS name instead"
    )]
    UnknownProvider(String),
    #[error("gave up joining after {attempts} attempts (`retry_max`): {last}")]
    GaveUp { attempts: u32, last: JoinError },
}

#[derive(Debug, Error)]
pub enum StartError {
    #[error(
        "cannot listen for gossip on {address}: {cause}; change `ports.serf_lan` or `bind_addr`"
    )]
    Bind { address: SocketAddr, cause: io::Error },
    #[error("{0}")]
    Setting(String),
    #[error(transparent)]
    Tags(#[from] TagsTooLarge),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Error)]
pub enum KeyError {
    #[error("a gossip key is 16, 24 or 32 bytes in base64: make one with `tribune keygen`")]
    Malformed,
    #[error("gossip encryption is not enabled: set `encrypt` and restart the agent")]
    NotEncrypted,
    #[error("the key is not in the keyring: install it first")]
    NotInstalled,
    #[error("removing the primary key is not allowed: use another key first")]
    Primary,
    #[error("the keyring is full: remove a key first")]
    Full,
    #[error("cannot save the keyring: {0}")]
    Save(String),
}

#[derive(Debug, PartialEq, Eq, Error)]
#[error("gossip tags exceed the limit of {MAX_TAG_BYTES} bytes, at {0}")]
pub struct TagsTooLarge(pub usize);

#[derive(Debug, PartialEq, Eq, Error)]
#[error("user event exceeds the limit of {MAX_EVENT_BYTES} bytes, at {0}")]
pub struct EventTooLarge(pub usize);

#[derive(Debug, PartialEq, Eq, Error)]
#[error("No node found with name '{0}'")]
pub struct UnknownMember(pub String);
