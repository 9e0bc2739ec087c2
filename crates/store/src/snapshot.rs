//! The whole state as a stream: a format byte, then MessagePack records up to an end marker.
//!
//! Secondary indexes are not written; inserting each record rebuilds them.

use std::io::{self, Read, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tribune_model::{
    AutopilotConfig, Check, Index, KvEntry, Node, NodeCoordinate, NodeName, PreparedQuery, Service,
    Session,
};

use crate::command::unknown_format;
use crate::receipts::Origin;
use crate::tables::Id;
use crate::{Authority, State, Topic};

const SNAPSHOT_FORMAT: u8 = 1;

#[derive(Serialize, Deserialize)]
enum Record {
    Indexes { index: Index, floor: Index },
    Changed(Topic, Index),
    DeletedKey(Id, Index),
    Node(Arc<Node>),
    Service(NodeName, Arc<Service>),
    Check(Arc<Check>),
    Key(Arc<KvEntry>),
    LockDelay { key: Id, until_ms: u64 },
    Session(Arc<Session>),
    Query(Arc<PreparedQuery>),
    Coordinate(Arc<NodeCoordinate>),
    Authority(Arc<Authority>),
    Autopilot(Arc<AutopilotConfig>),
    Receipts(u64, Origin),
    End,
}

fn unreadable(error: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("the snapshot is damaged or cut short: {error}"))
}

impl State {
    pub fn write_snapshot(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&[SNAPSHOT_FORMAT])?;
        let mut encoded = Vec::new();
        self.records().try_for_each(|record| {
            encoded.clear();
            rmp_serde::encode::write_named(&mut encoded, &record).map_err(io::Error::other)?;
            out.write_all(&encoded)
        })
    }

    pub fn read_snapshot(input: &mut dyn Read) -> io::Result<Self> {
        let mut format = [0];
        input.read_exact(&mut format).map_err(unreadable)?;
        if format != [SNAPSHOT_FORMAT] {
            return Err(unknown_format("the snapshot", format[0], SNAPSHOT_FORMAT));
        }
        let mut state = Self::default();
        let mut decoder = rmp_serde::Deserializer::new(input);
        loop {
            match Record::deserialize(&mut decoder).map_err(unreadable)? {
                Record::End => return Ok(state),
                record => state.load(record),
            }
        }
    }

    fn records(&self) -> impl Iterator<Item = Record> {
        let Self {
            history,
            catalog,
            kv,
            sessions,
            queries,
            coordinates,
            authority,
            autopilot,
            receipts,
        } = self;
        let services = catalog.nodes().flat_map(|node| {
            let name = node.key();
            catalog
                .services_on(&name)
                .map(move |service| Record::Service(name.clone(), service.clone()))
        });
        let lock_delay =
            |(key, until): (&Id, &u64)| Record::LockDelay { key: key.clone(), until_ms: *until };
        std::iter::once(Record::Indexes { index: history.index, floor: history.floor })
            .chain(history.changes.iter().map(|(topic, at)| Record::Changed(topic.clone(), *at)))
            .chain(
                history.deleted_keys.iter().map(|(key, at)| Record::DeletedKey(key.clone(), *at)),
            )
            .chain(catalog.nodes().cloned().map(Record::Node))
            .chain(services)
            .chain(catalog.checks().cloned().map(Record::Check))
            .chain(kv.tree("").cloned().map(Record::Key))
            .chain(kv.lock_delays.iter().map(lock_delay))
            .chain(sessions.all().cloned().map(Record::Session))
            .chain(queries.all().cloned().map(Record::Query))
            .chain(coordinates.values().cloned().map(Record::Coordinate))
            .chain(authority.clone().map(Record::Authority))
            .chain(autopilot.clone().map(Record::Autopilot))
            .chain(receipts.0.iter().map(|(id, origin)| Record::Receipts(*id, origin.clone())))
            .chain([Record::End])
    }

    fn load(&mut self, record: Record) {
        let history = &mut self.history;
        match record {
            Record::Indexes { index, floor } => (history.index, history.floor) = (index, floor),
            Record::Changed(topic, at) => history.changes.extend([(topic, at)]),
            Record::DeletedKey(key, at) => history.deleted_keys.extend([(key, at)]),
            Record::Node(node) => self.catalog.insert_node(node),
            Record::Service(node, service) => self.catalog.insert_service(&node, service),
            Record::Check(check) => self.catalog.insert_check(check),
            Record::Key(entry) => self.kv.insert(entry),
            Record::LockDelay { key, until_ms } => self.kv.lock_delays.extend([(key, until_ms)]),
            Record::Session(session) => self.sessions.insert(session),
            Record::Query(query) => self.queries.insert(query),
            Record::Coordinate(at) => self.coordinates.extend([(NodeName::new(&at.node), at)]),
            Record::Authority(authority) => self.authority = Some(authority),
            Record::Autopilot(config) => self.autopilot = Some(config),
            Record::Receipts(id, origin) => self.receipts.0.extend([(id, origin)]),
            Record::End => {}
        }
    }
}
