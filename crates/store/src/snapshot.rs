//! The whole state as a stream: a format byte, then MessagePack records up to an end marker.
//!
//! Secondary indexes are not written; inserting each record rebuilds them.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tribune_model::{
    AclRecord, AutopilotConfig, Check, ConfigEntry, Index, KvEntry, Node, NodeCoordinate, NodeName,
    PreparedQuery, Service, ServiceName, Session,
};

use crate::command::unknown_format;
use crate::receipts::Origin;
use crate::restore::Staged;
use crate::tables::Id;
use crate::{Authority, State, Topic};

const SNAPSHOT_FORMAT: u8 = 1;
/// A record of a user's snapshot must fit in one entry of the log, with its command.
const MAX_RECORD_BYTES: usize = (32 << 20) - 1024;
/// More than any of the model's types has.
const MAX_DEPTH: usize = 64;

#[derive(Serialize, Deserialize)]
enum Record {
    Indexes {
        index: Index,
        floor: Index,
    },
    Changed(Topic, Index),
    DeletedKey(Id, Index),
    Node(Arc<Node>),
    Service(NodeName, Arc<Service>),
    Check(Arc<Check>),
    Key(Arc<KvEntry>),
    LockDelay {
        key: Id,
        until_ms: u64,
    },
    Session(Arc<Session>),
    Query(Arc<PreparedQuery>),
    Coordinate(Arc<NodeCoordinate>),
    Authority(Arc<Authority>),
    Entry(Arc<ConfigEntry>),
    VirtualIp(ServiceName, Ipv4Addr),
    LastVirtualIp(Ipv4Addr),
    ManualIp(ServiceName, IpAddr),
    AllowsOthers,
    Autopilot(Arc<AutopilotConfig>),
    Acl(AclRecord),
    AclBootstrap(Index),
    Receipts(u64, Origin),
    RestoredAt(Index),
    /// The records that follow are those staged by the restore with this ID.
    Staged(String),
    End,
}

impl Record {
    /// For any reader, since each kind would need megabytes of code of its own.
    fn decode(input: &mut dyn Read) -> io::Result<Self> {
        let mut decoder = rmp_serde::Deserializer::new(input);
        decoder.set_max_depth(MAX_DEPTH);
        Self::deserialize(&mut decoder).map_err(unreadable)
    }

    /// What `snapshot inspect` calls it, which is Consul's word where Consul has one.
    fn kind(&self) -> &'static str {
        match self {
            Self::Indexes { .. } | Self::Changed(..) | Self::RestoredAt(_) => "Index",
            Self::DeletedKey(..) => "Tombstone",
            Self::Node(_) | Self::Service(..) | Self::Check(_) => "Register",
            Self::Key(_) => "KVS",
            Self::LockDelay { .. } => "LockDelay",
            Self::Session(_) => "Session",
            Self::Query(_) => "PreparedQuery",
            Self::Coordinate(_) => "CoordinateBatchUpdate",
            Self::Authority(_) => "ConnectCA",
            Self::Entry(_) => "ConfigEntry",
            Self::VirtualIp(..) | Self::ManualIp(..) => "ServiceVirtualIP",
            Self::LastVirtualIp(_) => "FreeVirtualIP",
            Self::AllowsOthers => "SystemMetadata",
            Self::Autopilot(_) => "Autopilot",
            Self::Acl(AclRecord::Token(_)) => "ACLToken",
            Self::Acl(AclRecord::Policy(_)) => "ACLPolicy",
            Self::Acl(AclRecord::Role(_)) => "ACLRole",
            Self::Acl(AclRecord::AuthMethod(_)) => "ACLAuthMethod",
            Self::Acl(AclRecord::BindingRule(_)) => "ACLBindingRule",
            Self::AclBootstrap(_) => "ACLBootstrap",
            Self::Receipts(..) | Self::Staged(_) | Self::End => "Internal",
        }
    }
}

/// Splits a user's snapshot into records, each of which is known to decode.
pub struct RecordReader<R> {
    input: R,
    last: Record,
    bytes: Vec<u8>,
}

pub struct RawRecord<'a> {
    pub kind: &'static str,
    /// For an entry of the key/value store.
    pub key: Option<&'a str>,
    pub bytes: &'a [u8],
}

impl<R: Read> RecordReader<R> {
    pub fn new(mut input: R) -> io::Result<Self> {
        read_format(&mut input)?;
        Ok(Self { input, last: Record::End, bytes: Vec::new() })
    }

    /// `None` at the end marker.
    pub fn read(&mut self) -> io::Result<Option<RawRecord<'_>>> {
        self.bytes.clear();
        self.last = Record::decode(&mut Copying { input: &mut self.input, copy: &mut self.bytes })?;
        let key = match &self.last {
            Record::End => return Ok(None),
            Record::Key(entry) => Some(entry.key.as_str()),
            _ => None,
        };
        Ok(Some(RawRecord { kind: self.last.kind(), key, bytes: &self.bytes }))
    }
}

struct Copying<'a, R> {
    input: R,
    copy: &'a mut Vec<u8>,
}

impl<R: Read> Read for Copying<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        if self.copy.len() + length > MAX_RECORD_BYTES {
            return Err(io::Error::other("a record is over the limit of 32 MiB"));
        }
        self.copy.extend_from_slice(&buffer[..length]);
        Ok(length)
    }
}

fn encode(
    mut records: impl Iterator<Item = Record>,
    mut each: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut encoded = Vec::new();
    records.try_for_each(|record| {
        encoded.clear();
        rmp_serde::encode::write_named(&mut encoded, &record).map_err(io::Error::other)?;
        each(&encoded)
    })
}

fn read_format(input: &mut dyn Read) -> io::Result<()> {
    let mut format = [0];
    input.read_exact(&mut format).map_err(unreadable)?;
    match format {
        [SNAPSHOT_FORMAT] => Ok(()),
        [other] => Err(unknown_format("the snapshot", other, SNAPSHOT_FORMAT)),
    }
}

fn unreadable(error: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("the snapshot is damaged or cut short: {:.200}", error.to_string()))
}

impl State {
    pub fn write_snapshot(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&[SNAPSHOT_FORMAT])?;
        let staged = self.staged.iter().flat_map(|staged| {
            std::iter::once(Record::Staged(staged.id.clone())).chain(staged.state.records())
        });
        encode(self.records().chain(staged).chain([Record::End]), |bytes| out.write_all(bytes))
    }

    /// As a [`RecordReader`] would give them.
    pub fn each_record(&self, each: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        encode(self.records(), each)
    }

    pub fn read_snapshot(input: &mut dyn Read) -> io::Result<Self> {
        read_format(input)?;
        let (mut state, mut staged) = (Self::default(), None);
        loop {
            match Record::decode(&mut *input)? {
                Record::End => return Ok(Self { staged: staged.map(Arc::new), ..state }),
                Record::Staged(id) => staged = Some(Staged { id, state: Self::default() }),
                record => staged.as_mut().map_or(&mut state, |it| &mut it.state).load(record),
            }
        }
    }

    pub(crate) fn load_batch(&mut self, mut records: &[u8]) -> io::Result<()> {
        while !records.is_empty() {
            self.load(Record::decode(&mut records)?);
        }
        Ok(())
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
            entries,
            virtual_ips,
            allows_others,
            autopilot,
            acl,
            receipts,
            staged: _,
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
            .chain(entries.all().cloned().map(Record::Entry))
            .chain(virtual_ips.all().map(|(name, ip)| Record::VirtualIp(name.clone(), *ip)))
            .chain(virtual_ips.last.map(Record::LastVirtualIp))
            .chain(virtual_ips.all_manual().map(|(ip, name)| Record::ManualIp(name.clone(), *ip)))
            .chain(allows_others.then_some(Record::AllowsOthers))
            .chain(autopilot.clone().map(Record::Autopilot))
            .chain(acl.all().cloned().map(Record::Acl))
            .chain(acl.bootstrapped_at.map(Record::AclBootstrap))
            .chain(receipts.0.iter().map(|(id, origin)| Record::Receipts(*id, origin.clone())))
            .chain((history.restored_at > 0).then_some(Record::RestoredAt(history.restored_at)))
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
            Record::Entry(entry) => self.entries.insert(entry),
            Record::VirtualIp(name, ip) => self.virtual_ips.insert(name, ip),
            Record::LastVirtualIp(ip) => self.virtual_ips.last = Some(ip),
            Record::ManualIp(name, ip) => drop(self.virtual_ips.insert_manual(name, ip)),
            Record::AllowsOthers => self.allows_others = true,
            Record::Acl(record) => self.acl.insert(record),
            Record::AclBootstrap(index) => self.acl.bootstrapped_at = Some(index),
            Record::Autopilot(config) => self.autopilot = Some(config),
            Record::Receipts(id, origin) => self.receipts.0.extend([(id, origin)]),
            Record::RestoredAt(index) => history.restored_at = index,
            Record::Staged(_) | Record::End => {}
        }
    }
}
