//! `/v1/catalog`

use serde::Deserialize;
use tribune_model::{
    Check, DefaultTenant, Ignored, Locality, MeshQuery, Meta, Node, NodeName, NotRemote, Query,
    Registration, Request, Selection, Service, ServiceName, Via,
};

use crate::exchange::Exchange;
use crate::response::Handled;
use crate::views::Shape;

pub async fn datacenters(x: Exchange) -> Handled {
    x.json(&[&x.backend().datacenter])
}

pub async fn nodes(x: Exchange) -> Handled {
    let query = Query::Nodes(x.selection());
    x.for_discovery().answer(query).await
}

pub async fn services(x: Exchange) -> Handled {
    let query = Query::Services(x.selection());
    x.for_discovery().answer(query).await
}

pub async fn service(x: Exchange) -> Handled {
    placements(x, Via::Direct).await
}

pub async fn in_mesh(x: Exchange) -> Handled {
    placements(x, Via::Mesh).await
}

pub async fn behind_gateway(x: Exchange) -> Handled {
    let gateway = ServiceName::new(x.name("gateway name")?);
    x.for_discovery().answer(Query::Mesh(MeshQuery::GatewayServices(gateway))).await
}

async fn placements(x: Exchange, via: Via) -> Handled {
    let service = ServiceName::new(x.name("service name")?);
    let selection = Selection { via, ..x.selection() };
    let query = Query::Placements { service, tags: x.tags(), selection };
    x.for_discovery().answer(query).await
}

pub async fn node(x: Exchange) -> Handled {
    services_of_node(x.for_discovery(), Shape::ServicesById).await
}

pub async fn node_services(x: Exchange) -> Handled {
    services_of_node(x.for_discovery(), Shape::Plain).await
}

async fn services_of_node(mut x: Exchange, shape: Shape) -> Handled {
    let node = NodeName::new(x.name("node name")?);
    let (filter, central_defaults) = (x.params.text("filter").into(), x.merges_defaults());
    let query = Query::NodeServices { node, filter, central_defaults };
    let reply = x.read(&query).await?;
    x.show(&reply, shape)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct RegisterBody {
    #[serde(rename = "ID")]
    id: String,
    node: String,
    address: String,
    tagged_addresses: Option<Meta>,
    node_meta: Option<Meta>,
    locality: Option<Box<Locality>>,
    skip_node_update: bool,
    service: Option<Service>,
    check: Option<Check>,
    checks: Vec<Check>,
    datacenter: String,
    token: String,
    write_request: WriteRequest,
    namespace: DefaultTenant,
    partition: DefaultTenant,
    peer_name: NotRemote,
    create_index: Ignored,
    modify_index: Ignored,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct DeregisterBody {
    node: String,
    #[serde(rename = "ServiceID")]
    service_id: String,
    #[serde(rename = "CheckID")]
    check_id: String,
    datacenter: String,
    token: String,
    write_request: WriteRequest,
    address: Ignored,
    namespace: DefaultTenant,
    partition: DefaultTenant,
    peer_name: NotRemote,
}

/// Where old clients put their token.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WriteRequest {
    token: String,
}

pub async fn register(mut x: Exchange) -> Handled {
    let body: RegisterBody = x.strict_json().await?;
    adopt_caller(&mut x, body.datacenter, [body.token, body.write_request.token]).await;
    x.audit_subject("node", &body.node);
    body.service.iter().for_each(|service| x.audit_subject("service", &service.name));
    let node = Node {
        id: body.id,
        name: body.node,
        address: body.address,
        tagged_addresses: body.tagged_addresses,
        meta: body.node_meta,
        locality: body.locality,
        ..Node::default()
    };
    let checks = body.checks.into_iter().chain(body.check).collect();
    let registration = Registration {
        node,
        skip_node_update: body.skip_node_update,
        service: body.service,
        checks,
    };
    x.write(Request::Register(Box::new(registration))).await?;
    x.json(&true)
}

pub async fn deregister(mut x: Exchange) -> Handled {
    let body: DeregisterBody = x.strict_json().await?;
    adopt_caller(&mut x, body.datacenter, [body.token, body.write_request.token]).await;
    x.audit_subject("node", &body.node);
    let node = NodeName::new(&body.node);
    // As in Consul, a service is all that goes when both are named; its checks go with it.
    let request = if !body.service_id.is_empty() {
        x.audit_subject("service", &body.service_id);
        Request::DeregisterService { node, id: body.service_id }
    } else if !body.check_id.is_empty() {
        x.audit_subject("check", &body.check_id);
        Request::DeregisterCheck { node, id: body.check_id }
    } else {
        Request::DeregisterNode(node)
    };
    x.write(request).await?;
    x.json(&true)
}

/// Takes from the body what the URL and the headers left out.
async fn adopt_caller(x: &mut Exchange, datacenter: String, tokens: [String; 2]) {
    let caller = &mut x.caller;
    caller.datacenter = caller.datacenter.take().or(Some(datacenter).filter(|dc| !dc.is_empty()));
    x.adopt_token(tokens.into_iter().find(|token| !token.is_empty())).await;
}

pub async fn summaries(x: Exchange) -> Handled {
    x.answer(Query::Summaries).await
}
