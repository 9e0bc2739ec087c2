//! The writes that make one node's entry agree with what gossip says of its agent.

use std::time::Duration;

use tribune_gossip::{Peer, Status as Membership};
use tribune_model::{
    AGENT_ALIVE_CHECK, CONSUL_VERSION, Check, Meta, Node, NodeName, Registration, Request,
    SERVER_SERVICE, Service, Status,
};
use tribune_store::State;

use crate::Announced;

/// Servers that have all restarted know no clients at first, so a stranger is given time to
/// rejoin before it loses its sessions, and more before it loses its services.
const STRANGER_FAILS_AFTER: Duration = Duration::from_secs(30);
const STRANGER_GOES_AFTER: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Failed,
    Gone,
}

impl Fate {
    /// Of an agent that is in the catalog, and that gossip has not known for this long.
    pub fn of_stranger(unknown_for: Duration) -> Option<Self> {
        let fates = [(STRANGER_GOES_AFTER, Self::Gone), (STRANGER_FAILS_AFTER, Self::Failed)];
        fates.into_iter().find(|(after, _)| unknown_for >= *after).map(|(_, fate)| fate)
    }
}

/// The nodes that have an agent, unlike those written straight to the catalog.
pub(super) fn agents(state: &State) -> impl Iterator<Item = NodeName> {
    state
        .nodes()
        .map(|node| node.key())
        .filter(|node| state.check(node, AGENT_ALIVE_CHECK).is_some())
}

pub(super) fn for_member(state: &State, member: &Peer) -> Vec<Request> {
    let name = NodeName::new(&member.name);
    match member.status {
        Membership::Alive => for_alive(state, name, member),
        Membership::Leaving => Vec::new(),
        Membership::Failed => for_absent(state, &name, Some(&member.id), Fate::Failed),
        Membership::Left => for_absent(state, &name, Some(&member.id), Fate::Gone),
    }
}

/// With `id`, a node that has since taken over the name is left alone.
pub(super) fn for_absent(
    state: &State,
    name: &NodeName,
    id: Option<&str>,
    fate: Fate,
) -> Vec<Request> {
    let is_same = |node: &&Node| id.is_none_or(|id| node.id.eq_ignore_ascii_case(id));
    let Some(node) = state.node(name).filter(is_same) else { return Vec::new() };
    match fate {
        Fate::Gone => vec![Request::DeregisterNode(name.clone())],
        Fate::Failed if liveness(state, name) == Some(Status::Critical) => Vec::new(),
        Fate::Failed => vec![register(node.clone(), None, Status::Critical)],
    }
}

fn for_alive(state: &State, name: NodeName, member: &Peer) -> Vec<Request> {
    let node = Node {
        id: member.id.clone(),
        name: member.name.clone(),
        address: member.address.ip().to_string(),
        ..Node::default()
    };
    let service = Announced::by(member).map(|server| server_service(&server));
    let is_replaced = |old: &Node| !old.id.is_empty() && !old.id.eq_ignore_ascii_case(&member.id);
    if state.node(&name).is_some_and(is_replaced) {
        return vec![Request::DeregisterNode(name), register(node, service, Status::Passing)];
    }
    let listed = state.service(&name, SERVER_SERVICE);
    let is_listed = |wanted: &Service| {
        listed.is_some_and(|it| (it.port, &it.meta) == (wanted.port, &wanted.meta))
    };
    let mut requests = Vec::new();
    if listed.is_some() && service.is_none() {
        requests.push(Request::DeregisterService { node: name.clone(), id: SERVER_SERVICE.into() });
    }
    if liveness(state, &name) != Some(Status::Passing) || !service.as_ref().is_none_or(is_listed) {
        requests.push(register(node, service, Status::Passing));
    }
    requests
}

fn liveness(state: &State, node: &NodeName) -> Option<Status> {
    state.check(node, AGENT_ALIVE_CHECK).map(|check| check.status)
}

fn server_service(server: &Announced) -> Service {
    let version = server.version.split('+').next().unwrap_or(CONSUL_VERSION);
    let meta = [("raft_version", "3"), ("read_replica", "false"), ("version", version)];
    Service {
        name: SERVER_SERVICE.into(),
        port: server.address.port(),
        meta: Some(Meta::from(meta.map(|(key, value)| (key.into(), value.into())))),
        ..Service::default()
    }
}

fn register(node: Node, service: Option<Service>, status: Status) -> Request {
    let output = match status {
        Status::Passing => "Agent alive and reachable",
        Status::Warning | Status::Critical => "Agent not live or unreachable",
    };
    let check = Check {
        id: AGENT_ALIVE_CHECK.into(),
        name: "Serf Health Status".into(),
        status,
        output: output.into(),
        ..Check::default()
    };
    // The node's own agent knows its metadata.
    Request::Register(Box::new(Registration {
        node,
        skip_node_update: true,
        service,
        checks: vec![check],
    }))
}

#[cfg(test)]
mod tests {
    use tribune_store::{Admission, Change, Command, admit};

    use super::*;

    const ID: &str = "11111111-1111-1111-1111-111111111111";
    const OTHER_ID: &str = "22222222-2222-2222-2222-222222222222";

    /// Tells the catalog of the member, and returns the node's ID, health and server port.
    fn tell(
        state: &mut State,
        id: &str,
        status: Membership,
        port: Option<u16>,
    ) -> Option<(String, Status, Option<u16>)> {
        let tags = port.into_iter().flat_map(|port| [("port", port), ("raft_id", 1)]);
        let member = Peer {
            name: "N1".into(),
            id: id.into(),
            address: ([10, 0, 0, 1], 8301).into(),
            tags: tags.map(|(name, value)| (name.into(), value.to_string())).collect(),
            status,
        };
        let admission =
            Admission { datacenter: "dc1", session_ttl_min: Duration::ZERO, new_id: String::new };
        for mut request in for_member(state, &member) {
            admit(&mut request, &admission).unwrap();
            state.apply(Command::new(0, Change::Request(request))).outcome.unwrap();
        }
        assert_eq!(for_member(state, &member), [], "a second pass has nothing to write");
        let name = NodeName::new("n1");
        let port = state.service(&name, SERVER_SERVICE).map(|service| service.port);
        Some((state.node(&name)?.id.clone(), liveness(state, &name)?, port))
    }

    #[test]
    fn the_catalog_follows_a_member_through_its_life() {
        use Membership::{Alive, Failed, Left};
        use Status::{Critical, Passing};
        let state = &mut State::default();
        assert_eq!(tell(state, ID, Failed, None), None);
        assert_eq!(tell(state, ID, Alive, Some(8300)), Some((ID.into(), Passing, Some(8300))));
        assert_eq!(tell(state, ID, Failed, Some(8300)), Some((ID.into(), Critical, Some(8300))));
        assert_eq!(tell(state, ID, Alive, None), Some((ID.into(), Passing, None)));
        assert_eq!(tell(state, OTHER_ID, Alive, None), Some((OTHER_ID.into(), Passing, None)));
        assert_eq!(tell(state, ID, Left, None), Some((OTHER_ID.into(), Passing, None)));
        assert_eq!(tell(state, OTHER_ID, Left, None), None);
    }

    #[test]
    fn a_stranger_fails_and_later_goes() {
        let fates = [29, 30, 300].map(|seconds| Fate::of_stranger(Duration::from_secs(seconds)));
        assert_eq!(fates, [None, Some(Fate::Failed), Some(Fate::Gone)]);
    }
}
