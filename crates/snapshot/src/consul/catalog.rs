//! Nodes, services, checks and what hangs on them.

use std::net::Ipv4Addr;

use serde_json::Value;
use tribune_model::{Node, NodeCoordinate, NotRemote, Session, VIRTUAL_NETWORK};

use super::document::{decode, take, text};
use super::{Reader, Verdict};

impl Reader {
    /// Each repeats its node, and has at most one service or one check besides.
    pub(super) fn registration(&mut self, mut record: Value) {
        let (mut service, check) = (take(&mut record, "Service"), take(&mut record, "Check"));
        let node = text(&record["Node"]).to_owned();
        // An imported node may have the name of a local one.
        let is_local = self.import.has_node(&node) && text(&record["PeerName"]).is_empty();
        if service.is_null() && check.is_null() {
            let verdict = self.node(record);
            self.losses.note("Node", &node, verdict);
        } else if check.is_null() && is_local {
            let name = format!("{node}/{}", text(&service["ID"]));
            take(&mut service, "LocallyRegisteredAsSidecar");
            // A copy of what its config entries say.
            service.get_mut("Proxy").map(|proxy| take(proxy, "MutualTLSMode"));
            let verdict = decode(service).and_then(|it| self.import.service(&node, it));
            self.losses.note("Service", &name, verdict);
        } else if is_local {
            let name = format!("{node}/{}", text(&check["CheckID"]));
            let verdict = decode(check).and_then(|it| self.import.check(it));
            self.losses.note("Check", &name, verdict);
        }
    }

    fn node(&mut self, mut record: Value) -> Verdict {
        let meta = decode_meta(take(&mut record, "NodeMeta"))?;
        let mut node = Node { meta, ..decode(record)? };
        // Older versions did not save a node's indexes.
        if node.create_index == 0 {
            (node.create_index, node.modify_index) = (self.last_index, self.last_index);
        }
        self.import.node(node);
        Ok(())
    }

    /// Agents measure them again, so one that cannot be read is no loss.
    pub(super) fn coordinates(&mut self, record: Value) {
        let batch: Vec<NodeCoordinate> = decode(record).unwrap_or_default();
        batch.into_iter().for_each(|at| self.import.coordinate(at));
    }

    /// `offset` counts from the start of the virtual network, in its last four bytes.
    pub(super) fn virtual_ip(&mut self, record: &Value, offset: &[u8]) -> Verdict {
        let service = &record["Service"];
        decode::<NotRemote>(service["Peer"].clone())?;
        // Before peering, the name was one level up.
        let name = text(&service.get("ServiceName").unwrap_or(service)["Name"]);
        let offset = u32::from_be_bytes(*offset.last_chunk().ok_or("it has no address")?);
        self.import.virtual_ip(name, Ipv4Addr::from_bits(VIRTUAL_NETWORK.to_bits() | offset));
        let manual: Option<_> = decode(record["ManualIPs"].clone())?;
        self.import.manual_ips(name, &manual.unwrap_or_default())
    }
}

/// Its keys are the user's, so `decode` must not take any for a field.
fn decode_meta(meta: Value) -> Result<Option<tribune_model::Meta>, String> {
    serde_json::from_value(meta).map_err(|error| error.to_string())
}

pub(super) fn session(mut record: Value) -> Result<Session, String> {
    let older: Option<Vec<String>> = decode(take(&mut record, "Checks"))?;
    let mut session: Session = decode(record)?;
    for check in older.into_iter().flatten() {
        if !session.node_checks.contains(&check) {
            session.node_checks.push(check);
        }
    }
    Ok(session)
}
