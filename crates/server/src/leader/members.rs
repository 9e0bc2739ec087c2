//! Keeping the catalog's picture of the datacenter's agents true. There is one: this server.

use tribune_model::{
    AGENT_ALIVE_CHECK, Answer, CONSUL_VERSION, Check, Instance, Meta, Node, Query, Registration,
    Request, Result, SERVER_SERVICE, Selection, Service, ServiceName, Status,
};
use tribune_seam::{Caller, Cluster};

use crate::{Server, Settings};

pub(super) async fn reconcile(server: &Server) -> Result<()> {
    let caller = Caller::default();
    let servers = Query::Instances {
        service: ServiceName::new(SERVER_SERVICE),
        tags: Vec::new(),
        worst: Status::Critical,
        selection: Selection::default(),
    };
    if let Answer::Instances(listed) = server.read(&caller, &servers).await?.answer() {
        for former in listed.iter().filter(|listed| is_former_self(listed, &server.settings)) {
            server.write(&caller, Request::DeregisterNode(former.node.key())).await?;
        }
    }
    server
        .write(&caller, Request::Register(Box::new(registration(&server.settings))))
        .await
        .map(drop)
}

/// Whether this is what the server registered before its node ID was changed.
fn is_former_self(listed: &Instance, this: &Settings) -> bool {
    let has_agent = listed.checks.iter().any(|check| check.id == AGENT_ALIVE_CHECK);
    has_agent && !listed.node.id.is_empty() && !listed.node.id.eq_ignore_ascii_case(&this.node_id)
}

fn registration(this: &Settings) -> Registration {
    let meta = [("raft_version", "3"), ("read_replica", "false"), ("version", CONSUL_VERSION)];
    Registration {
        node: Node {
            id: this.node_id.clone(),
            name: this.node_name.clone(),
            address: this.address.ip().to_string(),
            ..Node::default()
        },
        // The node's own agent knows its metadata.
        skip_node_update: true,
        service: Some(Service {
            name: SERVER_SERVICE.into(),
            port: this.address.port(),
            meta: Some(Meta::from(meta.map(|(key, value)| (key.into(), value.into())))),
            ..Service::default()
        }),
        checks: vec![Check {
            id: AGENT_ALIVE_CHECK.into(),
            name: "Serf Health Status".into(),
            status: Status::Passing,
            output: "Agent alive and reachable".into(),
            ..Check::default()
        }],
    }
}
