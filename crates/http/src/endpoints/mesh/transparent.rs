//! What a transparent proxy with no agent asks of the servers. Consul has neither endpoint.

use std::net::Ipv4Addr;

use tribune_model::{Error, MeshQuery, Query, ServiceName};

use crate::body::Limit;
use crate::exchange::Exchange;
use crate::response::{Format, Handled, Payload};

const PACKET: Limit = Limit { bytes: u16::MAX as usize, fix: "Send one DNS query." };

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
    let plain = Format { pretty: false, gzip: false };
    Ok(Payload::new("application/dns-message", reply.into(), plain)?.into_response())
}
