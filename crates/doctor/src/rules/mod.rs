//! From facts to findings, in plain functions.

pub mod agent;
pub mod catalog;
pub mod files;
pub mod gossip;
pub mod kubernetes;
pub mod nomad;
pub mod proxies;
pub mod servers;
pub mod tokens;

/// How soon a certificate must expire to be a finding.
const RENEWAL_NOTICE: jiff::SignedDuration = jiff::SignedDuration::from_hours(30 * 24);
