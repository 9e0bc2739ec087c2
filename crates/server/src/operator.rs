//! What an operator asks of the servers themselves.

use std::time::Duration;

use tribune_consensus::Member;
use tribune_gostyle::GoDuration;
use tribune_model::{
    AutopilotConfig, Call, ClusterHealth, Error, RaftConfiguration, RaftServer, Response, Result,
    ServerRef, Stats, figures,
};
use tribune_seam::{Caller, Cluster};

use crate::{Bootstrap, Server, consensus_error, roster};

impl Server {
    pub(crate) fn raft_configuration(&self) -> RaftConfiguration {
        let status = self.consensus.status();
        let leader = self.leader.borrow().as_ref().map(|leader| leader.raft_id);
        let describe = |member: &Member| RaftServer {
            id: member.peer.id.clone(),
            node: member.peer.name.clone(),
            address: self.address_of(member),
            leader: leader == Some(member.raft_id),
            protocol_version: "3".into(),
            voter: member.voter,
            last_index: member.progress.map_or(0, |progress| progress.matched_index),
        };
        let mut servers: Vec<_> = status.members.iter().map(describe).collect();
        servers.sort_by(|one, other| one.node.cmp(&other.node));
        RaftConfiguration { servers, index: status.membership_index }
    }

    /// A server that has been removed is the last to hear of it, so this asks the leader.
    pub(crate) async fn is_still_a_voter(&self) -> bool {
        let own = self.settings.address.to_string();
        let status = self.call(&Caller::default(), Call::Status).await;
        matches!(status, Ok(Response::Status { voters, .. }) if voters.contains(&own))
    }

    pub(crate) fn status(&self) -> Response {
        let servers = self.raft_configuration().servers;
        let leader = servers.iter().find(|server| server.leader).map(|it| it.address.clone());
        let voters = servers.into_iter().filter(|server| server.voter).map(|it| it.address);
        Response::Status { leader, voters: voters.collect() }
    }

    pub(crate) async fn remove_server(&self, wanted: &ServerRef) -> Result<Response> {
        let member = self.member(wanted)?;
        self.consensus.remove(member.raft_id).await.map_err(consensus_error)?;
        tracing::warn!(
            server = member.peer.name,
            "removed a server from Raft, as an operator asked"
        );
        Ok(Response::Done)
    }

    pub(crate) async fn transfer_leadership(&self, to: Option<&str>) -> Result<Response> {
        let to = to.map(|id| self.member(&ServerRef::Id(id.into()))).transpose()?;
        let transferred = self.consensus.transfer_leadership(to.map(|member| member.raft_id)).await;
        transferred.map(|()| Response::Done).map_err(consensus_error)
    }

    fn member(&self, wanted: &ServerRef) -> Result<Member> {
        let mut members = self.consensus.status().members.into_iter();
        let (found, kind, value) = match wanted {
            ServerRef::Id(id) => (members.find(|it| it.peer.id.eq_ignore_ascii_case(id)), "id", id),
            ServerRef::Address(at) => {
                (members.find(|it| self.address_of(it) == *at), "address", at)
            }
        };
        found.ok_or_else(|| {
            Error::Rejected(format!(
                "{kind} {value:?} was not found in the Raft configuration: `operator raft \
                 list-peers` shows it"
            ))
        })
    }

    fn address_of(&self, member: &Member) -> String {
        let current = roster::address_of(&member.peer, &self.roster.borrow());
        current.map_or_else(|| member.peer.address.clone(), |address| address.to_string())
    }

    pub(crate) fn autopilot_config(&self) -> AutopilotConfig {
        self.published.state.load().autopilot().unwrap_or(&self.settings.autopilot).clone()
    }

    pub(crate) fn cluster_health(&self) -> Result<ClusterHealth> {
        self.health.borrow().clone().ok_or(Error::NoLeader)
    }

    /// The `consul` and `raft` sections of `info`.
    pub fn stats(&self) -> Stats {
        let status = self.consensus.status();
        let mut servers = self.raft_configuration().servers.into_iter();
        let leader_address = servers.find(|server| server.leader).map(|leader| leader.address);
        let voters = status.members.iter().filter(|member| member.voter).count();
        let last_contact = match self.consensus.last_contact() {
            None => "never".into(),
            Some(Duration::ZERO) => "0".into(),
            Some(elapsed) => GoDuration(elapsed).to_string(),
        };
        let consul = [
            ("acl", if self.settings.acl.is_some() { "enabled" } else { "disabled" }.to_owned()),
            ("bootstrap", (self.settings.bootstrap == Bootstrap::Alone).to_string()),
            ("known_datacenters", "1".into()),
            ("leader", self.is_leader().to_string()),
            ("leader_addr", leader_address.unwrap_or_default()),
            ("server", "true".into()),
        ];
        let raft = [
            ("applied_index", status.applied_index.to_string()),
            ("commit_index", status.commit_index.to_string()),
            ("last_contact", last_contact),
            ("last_log_index", status.last_log_index.to_string()),
            ("last_snapshot_index", status.last_snapshot_index.to_string()),
            ("latest_configuration_index", status.membership_index.to_string()),
            ("num_peers", voters.saturating_sub(1).to_string()),
            ("state", status.state.to_string()),
            ("term", status.term.to_string()),
        ];
        Stats::from([("consul".into(), figures(consul)), ("raft".into(), figures(raft))])
    }
}
