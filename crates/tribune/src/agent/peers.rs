//! Gossip, as the HTTP API sees it.

use async_trait::async_trait;
use tribune_gossip::{Gossip, KeyError, KeyOp};
use tribune_model::{Error, Keyring, Member, Result, UserEvent};
use tribune_seam::{KeyOperation, Peers};

/// How many members' failures an error spells out.
const QUOTED_FAILURES: usize = 10;

pub struct GossipPeers {
    pub gossip: Gossip,
    pub datacenter: String,
}

fn rejected(error: impl ToString) -> Error {
    Error::Rejected(error.to_string())
}

#[async_trait]
impl Peers for GossipPeers {
    fn members(&self) -> Vec<Member> {
        let members = self.gossip.members().borrow().clone();
        members.values().map(|member| member.to_member()).collect()
    }

    async fn join(&self, host: &str) -> Result<()> {
        let own_port = self.gossip.bound_address().port();
        self.gossip.join_host(host, own_port).await.map(drop).map_err(rejected)
    }

    fn force_leave(&self, name: &str, prune: bool) -> Result<()> {
        self.gossip.force_leave(name, prune).map_err(rejected)
    }

    fn fire(&self, event: UserEvent) -> Result<UserEvent> {
        let event = tribune_agent::prepare_event(event)?;
        self.gossip.fire(event.clone()).map_err(rejected)?;
        Ok(event)
    }

    async fn keyring(&self, operation: KeyOperation) -> Result<Keyring> {
        let key = |text: String| text.parse().map_err(|error: KeyError| rejected(error));
        let operation = match operation {
            KeyOperation::List => KeyOp::List,
            KeyOperation::Install(text) => KeyOp::Install(key(text)?),
            KeyOperation::Use(text) => KeyOp::Use(key(text)?),
            KeyOperation::Remove(text) => KeyOp::Remove(key(text)?),
        };
        let report = self.gossip.keyring(operation).await.map_err(rejected)?;
        if !report.messages.is_empty() {
            let quoted = report.messages.iter().take(QUOTED_FAILURES);
            let quoted: String = quoted.map(|(name, cause)| format!("\n{name}: {cause}")).collect();
            let (failed, asked) = (report.messages.len(), report.num_nodes);
            return Err(rejected(format!("{failed}/{asked} nodes reported failure{quoted}")));
        }
        Ok(Keyring {
            datacenter: self.datacenter.clone(),
            keys: report.keys,
            primary_keys: report.primary_keys,
            num_nodes: report.num_nodes,
            ..Keyring::default()
        })
    }
}
