//! `operator raft`

use anyhow::{Context, bail, ensure};
use clap::{Args, Subcommand};
use tribune_model::{RaftServer, ServerRef};

use crate::cli::api::{ServerFlags, non_empty};
use crate::cli::output::{self, FormatFlag};
use crate::cli::{Outcome, SUCCESS};

#[derive(Subcommand)]
pub enum Raft {
    /// Lists the servers in Raft's configuration; with -stale, even if there is no leader
    ListPeers(ListPeers),
    /// Removes a server from Raft's configuration
    RemovePeer(RemovePeer),
    /// Has the leader hand over to another server
    TransferLeader(TransferLeader),
}

impl Raft {
    pub async fn run(self) -> Outcome {
        match self {
            Self::ListPeers(command) => command.run().await,
            Self::RemovePeer(command) => command.run().await,
            Self::TransferLeader(command) => command.run().await,
        }
    }
}

#[derive(Args)]
pub struct ListPeers {
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    server: ServerFlags,
}

const HEADER: [&str; 8] =
    ["Node", "ID", "Address", "State", "Voter", "RaftProtocol", "Commit Index", "Trails Leader By"];

impl ListPeers {
    async fn run(self) -> Outcome {
        let configuration = self.server.client()?.raft_configuration().await;
        let servers = configuration.context("Error getting peers")?.servers;
        if self.format.is_json() {
            return output::json(&servers).and(SUCCESS);
        }
        let leader = servers.iter().find(|server| server.leader);
        output::table(&HEADER, servers.iter().map(|server| row(server, leader))).and(SUCCESS)
    }
}

fn row(server: &RaftServer, leader: Option<&RaftServer>) -> Vec<String> {
    // A follower, answering a stale read, gives 0 for the indexes that it does not know.
    let leader = leader.filter(|leader| !server.leader && leader.last_index > 0);
    let lag = match leader.map(|leader| leader.last_index.saturating_sub(server.last_index)) {
        None => "-".into(),
        Some(1) => "1 commit".into(),
        Some(count) => format!("{count} commits"),
    };
    vec![
        server.node.clone(),
        server.id.clone(),
        server.address.clone(),
        if server.leader { "leader" } else { "follower" }.into(),
        server.voter.to_string(),
        server.protocol_version.clone(),
        server.last_index.to_string(),
        lag,
    ]
}

#[derive(Args)]
pub struct RemovePeer {
    /// The server's ID, as list-peers shows it
    #[arg(long)]
    id: Option<String>,
    /// The server's address, as list-peers shows it
    #[arg(long, value_name = "IP:PORT")]
    address: Option<String>,
    #[command(flatten)]
    server: ServerFlags,
}

impl RemovePeer {
    async fn run(self) -> Outcome {
        const FAILED: &str = "Error removing peer";
        let (named, peer) = match (non_empty(self.id), non_empty(self.address)) {
            (Some(id), None) => (format!("id {id:?}"), ServerRef::Id(id)),
            (None, Some(address)) => (format!("address {address:?}"), ServerRef::Address(address)),
            (None, None) => bail!("{FAILED}: an address or id is required: give -address or -id"),
            (Some(_), Some(_)) => bail!("{FAILED}: give -address or -id, not both"),
        };
        self.server.client()?.remove_peer(&peer).await.context(FAILED)?;
        output::line(format_args!("Removed peer with {named}")).and(SUCCESS)
    }
}

#[derive(Args)]
pub struct TransferLeader {
    /// The ID of the voter that is to lead; by default the leader chooses
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    server: ServerFlags,
}

impl TransferLeader {
    async fn run(self) -> Outcome {
        const FAILED: &str = "Error transferring leadership";
        let moved = self.server.client()?.transfer_leader(self.id.as_deref()).await;
        ensure!(moved.context(FAILED)?, "{FAILED}: no other server took over");
        output::line("Success").and(SUCCESS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lag_is_counted_from_the_leader_and_never_below_zero() {
        let at = |last_index| RaftServer { last_index, ..RaftServer::default() };
        let leader = RaftServer { leader: true, ..at(10) };
        let lags =
            [at(7), at(9), at(11), leader.clone()].map(|it| row(&it, Some(&leader)).remove(7));
        assert_eq!(lags, ["3 commits", "1 commit", "0 commits", "-"]);
        assert_eq!(row(&at(7), None)[7], "-");
        assert_eq!(row(&at(0), Some(&RaftServer { last_index: 0, ..leader }))[7], "-");
    }
}
