//! Transparent proxies: the addresses that lead to a service, and what one with no agent asks of
//! the servers, for which Consul has no endpoints.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use serde::Deserialize;
use serde_json::json;
use tribune_model::{Error, MeshQuery, MeshRequest, Outcome, Query, Request, ServiceName};

use crate::body::Limit;
use crate::exchange::Exchange;
use crate::response::{Format, Handled, Payload};

const PACKET: Limit = Limit { bytes: u16::MAX as usize, fix: "Send one DNS query." };

#[derive(Deserialize)]
struct Assignment {
    #[serde(rename = "Service")]
    service: String,
    #[serde(rename = "ManualVIPs", default)]
    addresses: BTreeSet<IpAddr>,
}

pub async fn assign_addresses(mut x: Exchange) -> Handled {
    let Assignment { service, addresses } = x.strict_json().await?;
    let request = MeshRequest::AssignAddresses { service: ServiceName::new(&service), addresses };
    let Outcome::TakenFrom(others) = x.write(Request::Mesh(Box::new(request))).await? else {
        return x.json(&json!({"Found": false, "UnassignedFrom": null}));
    };
    let others = others.iter().map(|name| json!({"ServiceName": {"Name": name}, "Peer": ""}));
    x.json(&json!({"Found": true, "UnassignedFrom": Vec::from_iter(others)}))
}

pub async fn destinations(x: Exchange) -> Handled {
    let source = ServiceName::new(x.name("service name")?);
    x.answer(Query::Mesh(MeshQuery::Destinations(source))).await
}

pub async fn dns(mut x: Exchange) -> Handled {
    // So that a sidecar learns that its token is gone, which SERVFAIL would not tell it.
    x.backend().guard.identify(&x.caller.token).await?;
    let packet = x.bytes(PACKET).await?;
    let client = x.client.unwrap_or(Ipv4Addr::LOCALHOST.into());
    let reply =
        x.backend().names.reply(&x.caller.token, &packet, client, x.params.has("udp")).await;
    let reply = reply.ok_or_else(|| Error::Invalid("The body is not a DNS query".into()))?;
    Ok(Payload::new("application/dns-message", reply.into(), Format::PLAIN)?.into_response())
}
