//! Prepared queries: a service lookup stored under a name.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::encoding::null_if_empty;
use crate::{DefaultTenant, Index, Instance, Meta, NotRemote};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct PreparedQuery {
    #[serde(rename = "ID")]
    pub id: String,
    /// For a template, the prefix of the names that it answers to.
    pub name: String,
    /// A session with which the query ends, or empty.
    pub session: String,
    pub token: String,
    pub template: QueryTemplate,
    pub service: ServiceQuery,
    #[serde(rename = "DNS")]
    pub dns: QueryDns,
    pub create_index: Index,
    pub modify_index: Index,
}

impl PreparedQuery {
    pub fn is_template(&self) -> bool {
        !self.template.kind.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct QueryTemplate {
    #[serde(rename = "Type")]
    pub kind: String,
    pub regexp: String,
    pub remove_empty_tags: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ServiceQuery {
    pub service: String,
    pub failover: Failover,
    pub only_passing: bool,
    #[serde(rename = "IgnoreCheckIDs", with = "null_if_empty")]
    pub ignore_check_ids: Vec<String>,
    /// A node's name, `_agent` or `_ip`.
    pub near: String,
    /// Each is required, or forbidden if it starts with `!`.
    #[serde(with = "null_if_empty")]
    pub tags: Vec<String>,
    #[serde(with = "null_if_empty")]
    pub node_meta: Meta,
    #[serde(with = "null_if_empty")]
    pub service_meta: Meta,
    pub connect: bool,
    #[serde(skip_serializing)]
    pub peer: NotRemote,
    #[serde(skip_serializing)]
    pub sameness_group: NotRemote,
    #[serde(skip_serializing)]
    pub namespace: DefaultTenant,
    #[serde(skip_serializing)]
    pub partition: DefaultTenant,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Failover {
    pub nearest_n: u32,
    #[serde(with = "null_if_empty")]
    pub datacenters: Vec<String>,
    #[serde(skip_serializing)]
    pub targets: NotRemote,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueryDns {
    #[serde(rename = "TTL")]
    pub ttl: String,
}

impl QueryDns {
    pub fn time_to_live(&self) -> Option<Duration> {
        tribune_gostyle::duration::parse(&self.ttl).ok()
    }
}

/// Who is asking, for `Near` and for a template's `${agent.segment}`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct QuerySource {
    /// The node whose agent took the request.
    pub agent: String,
    /// Overrides the query's own `Near` unless empty.
    pub near: String,
    /// The client's address, for `_ip`.
    pub ip: Option<std::net::IpAddr>,
    /// Asks for the instances at which the mesh reaches the service, as a query's `Connect` does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub mesh: bool,
}

/// The healthy instances that a prepared query found. It is shared, so each reader shuffles it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueryResult {
    pub service: String,
    /// Nearest first. Instances in one tier are equally near.
    pub tiers: Vec<Vec<Instance>>,
    pub dns: QueryDns,
}

impl QueryResult {
    /// Nearest first, with `shuffle` applied to each tier.
    pub fn arrange(&self, mut shuffle: impl FnMut(&mut [&Instance])) -> Vec<&Instance> {
        let mut arranged = Vec::new();
        for tier in &self.tiers {
            let start = arranged.len();
            arranged.extend(tier);
            shuffle(&mut arranged[start..]);
        }
        arranged
    }
}
