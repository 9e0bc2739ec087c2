//! What tokens and roles link to: policies, roles and identities.

use anyhow::Result;
use clap::Args;
use tribune_client::{AclResource, Client};
use tribune_model::{AclPolicy, Link, NodeIdentity, ServiceIdentity, TemplatedPolicy};

use super::lookup::Target;
use super::sheet::{INDENT, Sheet};

#[derive(Args)]
pub struct LinkFlags {
    /// A policy's ID, or a prefix of it; may be repeated
    #[arg(long, value_name = "ID")]
    policy_id: Vec<String>,
    /// A policy's name; may be repeated
    #[arg(long, value_name = "NAME")]
    policy_name: Vec<String>,
    /// What a service needs, in all datacenters or in some; may be repeated
    #[arg(long, value_name = "NAME[:DC,...]", value_parser = service_identity)]
    pub service_identity: Vec<ServiceIdentity>,
    /// What a node's agent needs; may be repeated
    #[arg(long, value_name = "NAME:DC", value_parser = node_identity)]
    pub node_identity: Vec<NodeIdentity>,
}

impl LinkFlags {
    pub async fn policies(&self, client: &Client) -> Result<Vec<Link>> {
        links::<AclPolicy>(client, &self.policy_id, &self.policy_name).await
    }
}

/// The server looks names up itself.
pub async fn links<R: AclResource>(
    client: &Client,
    prefixes: &[String],
    names: &[String],
) -> Result<Vec<Link>> {
    let by_name = |name: &String| Link { name: name.clone(), ..Link::default() };
    let mut links: Vec<_> = names.iter().map(by_name).collect();
    for prefix in prefixes {
        links.push(Link { id: Target::Prefix(prefix).id::<R>(client).await?, ..Link::default() });
    }
    Ok(links)
}

/// An identity replaces that of the same service, so that its datacenters can be narrowed.
pub fn merge_services(identities: &mut Vec<ServiceIdentity>, new: Vec<ServiceIdentity>) {
    identities.retain(|old| new.iter().all(|it| it.service_name != old.service_name));
    identities.extend(new);
}

pub fn service_identity(text: &str) -> Result<ServiceIdentity, &'static str> {
    let identity =
        |name: &str, datacenters| ServiceIdentity { service_name: name.into(), datacenters };
    match text.split(':').collect::<Vec<_>>()[..] {
        [name] => Ok(identity(name, Vec::new())),
        [name, list] if !list.is_empty() => {
            Ok(identity(name, list.split(',').map(|it| it.trim().into()).collect()))
        }
        _ => Err("write it as NAME, or NAME:DATACENTER,DATACENTER"),
    }
}

pub fn node_identity(text: &str) -> Result<NodeIdentity, &'static str> {
    match text.split([':', ',']).collect::<Vec<_>>()[..] {
        [name, datacenter] if text.contains(':') => {
            Ok(NodeIdentity { node_name: name.into(), datacenter: datacenter.into() })
        }
        _ => Err("write it as NAME:DATACENTER"),
    }
}

pub fn describe_links(sheet: &mut Sheet, label: &str, links: &[Link]) {
    sheet.section(label, links.iter().map(|Link { id, name }| format!("{id} - {name}")));
}

pub fn describe_identities(
    sheet: &mut Sheet,
    services: &[ServiceIdentity],
    nodes: &[NodeIdentity],
    templates: &[TemplatedPolicy],
) {
    sheet.section("Service Identities", services.iter().map(service_line));
    sheet.section("Node Identities", nodes.iter().map(node_line));
    let lines = templates.iter().flat_map(|template| {
        let details = template_details(template).map(|line| format!("{INDENT}{line}"));
        std::iter::once(template.template_name.clone()).chain(details)
    });
    sheet.section("Templated Policies", lines);
}

pub fn service_line(identity: &ServiceIdentity) -> String {
    format!("{} (Datacenters: {})", identity.service_name, scope(&identity.datacenters))
}

pub fn node_line(identity: &NodeIdentity) -> String {
    format!("{} (Datacenter: {})", identity.node_name, identity.datacenter)
}

pub fn template_details(template: &TemplatedPolicy) -> impl Iterator<Item = String> {
    let name = template.template_variables.iter().filter(|it| !it.name.is_empty());
    let name = name.map(|variables| format!("Name: {}", variables.name));
    name.chain([format!("Datacenters: {}", scope(&template.datacenters))])
}

fn scope(datacenters: &[String]) -> String {
    if datacenters.is_empty() { "all".into() } else { datacenters.join(", ") }
}
