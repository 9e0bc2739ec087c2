//! The JSON shapes that differ from the model's own.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::json;
use tribune_model::{
    AclRecord, Answer, Index, Locality, Meta, Node, Placement, PreparedQuery, Proxy, Service,
    ServiceAddress, ServiceConnect, ServicePort, Weights,
};

/// Which of an answer's forms an endpoint gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    Plain,
    /// A node's services as a map by ID, instead of a list.
    ServicesById,
    /// One prepared query, under `Query`.
    Explained,
    /// One record, whole, instead of a list.
    OneRecord,
}

pub(crate) struct Shown<'a>(pub &'a Answer, pub Shape);

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match (self.0, self.1) {
            (Answer::NodeServices(listed), Shape::ServicesById) => (listed.as_ref())
                .map(|listed| ServicesById {
                    node: &listed.node,
                    services: listed.services.iter().map(|s| (s.id.as_str(), &**s)).collect(),
                })
                .serialize(out),
            (Answer::NodeServices(None), _) => {
                json!({"Node": null, "Services": null}).serialize(out)
            }
            (Answer::NodeServices(Some(listed)), _) => listed.serialize(out),
            (Answer::PreparedQueries(queries), Shape::Explained) => {
                Explained { query: queries.first().map(AsRef::as_ref) }.serialize(out)
            }
            (Answer::PreparedQueries(queries), _) => queries.serialize(out),
            (Answer::Placements(placements), _) => {
                out.collect_seq(placements.iter().map(Flat::from))
            }
            (Answer::Nodes(nodes), _) => nodes.serialize(out),
            (Answer::ServiceTags(tags), _) => tags.serialize(out),
            (Answer::Summaries(rows), _) => rows.serialize(out),
            (Answer::Instances(instances), _) => instances.serialize(out),
            (Answer::Checks(checks), _) => checks.serialize(out),
            (Answer::AddressOwner(owner), _) => owner.serialize(out),
            (Answer::Entries(entries), _) => entries.serialize(out),
            (Answer::Keys(keys), _) => keys.serialize(out),
            (Answer::Sessions(sessions), _) => sessions.serialize(out),
            (Answer::QueryResult(result), _) => result.serialize(out),
            (Answer::Coordinates(coordinates), _) => coordinates.serialize(out),
            (Answer::CaRoots(roots), _) => roots.serialize(out),
            (Answer::Acl(records), Shape::OneRecord) => records.first().map(Whole).serialize(out),
            (Answer::Acl(records), _) => out.collect_seq(records.iter().map(Summary)),
            (Answer::ConfigEntries(entries), Shape::OneRecord) => {
                entries.first().map(|entry| entry.document()).serialize(out)
            }
            (Answer::ConfigEntries(entries), _) => {
                out.collect_seq(entries.iter().map(|entry| entry.document()))
            }
            (Answer::Intentions(found), Shape::OneRecord) => found.rows.first().serialize(out),
            (Answer::Intentions(found), _) => found.rows.serialize(out),
            (Answer::Allowed(allowed), _) => json!({"Allowed": allowed}).serialize(out),
            (Answer::Destinations(found), _) => found.serialize(out),
            (Answer::VirtualIp(ip), _) => ip.serialize(out),
            (Answer::GatewayServices(rows), _) => rows.serialize(out),
            (Answer::CaConfig(config), _) => config.serialize(out),
            (Answer::Grants(grants), _) => grants.as_ref().map(|it| &it.token).serialize(out),
        }
    }
}

pub(crate) struct Whole<'a>(pub &'a AclRecord);

impl Serialize for Whole<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            AclRecord::Token(token) => token.serialize(out),
            AclRecord::Policy(policy) => policy.serialize(out),
            AclRecord::Role(role) => role.serialize(out),
            AclRecord::AuthMethod(method) => method.serialize(out),
            AclRecord::BindingRule(rule) => rule.serialize(out),
        }
    }
}

/// An entry of a list: a policy without its rules, or an auth method without its config.
struct Summary<'a>(&'a AclRecord);

impl Serialize for Summary<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let left_out = match self.0 {
            AclRecord::Policy(_) => "Rules",
            AclRecord::AuthMethod(_) => "Config",
            _ => return Whole(self.0).serialize(out),
        };
        let whole = json!(Whole(self.0));
        out.collect_map(whole.as_object().into_iter().flatten().filter(|(key, _)| *key != left_out))
    }
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct ServicesById<'a> {
    node: &'a Node,
    services: BTreeMap<&'a str, &'a Service>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Explained<'a> {
    query: Option<&'a PreparedQuery>,
}

/// A row of `/v1/catalog/service`: a node and a service in one object.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Flat<'a> {
    #[serde(rename = "ID")]
    id: &'a str,
    node: &'a str,
    address: &'a str,
    datacenter: &'a str,
    tagged_addresses: &'a Option<Meta>,
    node_meta: &'a Option<Meta>,
    service_kind: &'a str,
    #[serde(rename = "ServiceID")]
    service_id: &'a str,
    service_name: &'a str,
    service_tags: &'a [String],
    service_address: &'a str,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    service_tagged_addresses: &'a BTreeMap<String, ServiceAddress>,
    service_weights: Weights,
    service_meta: &'a Meta,
    service_port: u16,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    service_ports: &'a [ServicePort],
    service_socket_path: &'a str,
    service_enable_tag_override: bool,
    service_proxy: Cow<'a, Proxy>,
    service_connect: ServiceConnect,
    service_locality: &'a Option<Box<Locality>>,
    create_index: Index,
    modify_index: Index,
}

static NO_META: Meta = Meta::new();

impl<'a> From<&'a Placement> for Flat<'a> {
    fn from(Placement { node, service }: &'a Placement) -> Self {
        Self {
            id: &node.id,
            node: &node.name,
            address: &node.address,
            datacenter: &node.datacenter,
            tagged_addresses: &node.tagged_addresses,
            node_meta: &node.meta,
            service_kind: service.kind.as_str(),
            service_id: &service.id,
            service_name: &service.name,
            service_tags: &service.tags,
            service_address: &service.address,
            service_tagged_addresses: &service.tagged_addresses,
            service_weights: service.weights,
            service_meta: service.meta.as_ref().unwrap_or(&NO_META),
            service_port: service.port,
            service_ports: &service.ports,
            service_socket_path: &service.socket_path,
            service_enable_tag_override: service.enable_tag_override,
            service_proxy: service.proxy.as_deref().map(Cow::Borrowed).unwrap_or_default(),
            service_connect: service.connect,
            service_locality: &service.locality,
            create_index: service.create_index,
            modify_index: service.modify_index,
        }
    }
}

/// A service as its own agent reports it.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct LocalService<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    kind: &'a str,
    #[serde(rename = "ID")]
    id: &'a str,
    service: &'a str,
    tags: &'a [String],
    meta: &'a Meta,
    port: u16,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    ports: &'a [ServicePort],
    address: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    socket_path: &'a str,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    tagged_addresses: &'a BTreeMap<String, ServiceAddress>,
    weights: Weights,
    enable_tag_override: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    proxy: Option<&'a Proxy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    connect: Option<ServiceConnect>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_hash: Option<&'a str>,
    datacenter: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    locality: &'a Option<Box<Locality>>,
}

impl<'a> LocalService<'a> {
    pub fn new(service: &'a Service, datacenter: &'a str) -> Self {
        Self {
            id: &service.id,
            service: &service.name,
            tags: &service.tags,
            meta: service.meta.as_ref().unwrap_or(&NO_META),
            port: service.port,
            ports: &service.ports,
            address: &service.address,
            socket_path: &service.socket_path,
            tagged_addresses: &service.tagged_addresses,
            weights: service.weights,
            enable_tag_override: service.enable_tag_override,
            kind: service.kind.as_str(),
            proxy: service.proxy.as_deref(),
            connect: service.connect.native.then_some(service.connect),
            content_hash: None,
            datacenter,
            locality: &service.locality,
        }
    }
}
