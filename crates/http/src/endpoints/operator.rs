//! `/v1/operator`

use serde_json::json;
use tribune_model::{Call, Error, RaftConfiguration, Response, Result, ServerRef};

use crate::exchange::Exchange;
use crate::response::{self, Handled};

pub async fn raft_configuration(mut x: Exchange) -> Handled {
    x.choose_freshness()?;
    x.json(&configuration(&x).await?)
}

pub async fn configuration(x: &Exchange) -> Result<RaftConfiguration> {
    match x.call(Call::RaftConfiguration).await? {
        Response::Raft(configuration) => Ok(configuration),
        _ => Err(Error::unexpected()),
    }
}

pub async fn remove_peer(x: Exchange) -> Handled {
    let server = match (x.params.given("id"), x.params.given("address")) {
        (Some(id), None) => ServerRef::Id(id.into()),
        (None, Some(address)) => ServerRef::Address(address.into()),
        _ => {
            let reason = "Must specify either ?id with the server's ID or ?address with its \
                          IP:port, and not both";
            return Err(Error::Invalid(reason.into()));
        }
    };
    x.call(Call::RemoveServer(server)).await?;
    Ok(response::done())
}

pub async fn transfer_leader(x: Exchange) -> Handled {
    x.call(Call::TransferLeadership(x.params.given("id").map(String::from))).await?;
    x.json(&json!({"Success": true}))
}

pub async fn usage(mut x: Exchange) -> Handled {
    x.choose_freshness()?;
    // With one datacenter, the global count is its own.
    x.params.switch("global")?;
    let Response::Usage(usage) = x.call(Call::Usage).await? else {
        return Err(Error::unexpected());
    };
    let mesh = json!({
        "connect-native": usage.native_instances,
        "connect-proxy": usage.proxy_instances,
        "api-gateway": usage.api_gateways,
        "ingress-gateway": usage.ingress_gateways,
        "terminating-gateway": usage.terminating_gateways,
        // Clients expect a count, though the catalog refuses them.
        "mesh-gateway": 0,
    });
    let gateways = usage.api_gateways + usage.ingress_gateways + usage.terminating_gateways;
    let counts = json!({
        "Nodes": usage.nodes,
        "Services": usage.services,
        "ServiceInstances": usage.service_instances,
        "ConnectServiceInstances": mesh,
        "BillableServiceInstances": usage.service_instances.saturating_sub(usage.server_instances + usage.proxy_instances + gateways),
    });
    x.json(&json!({"Usage": {&x.backend().datacenter: counts}}))
}
