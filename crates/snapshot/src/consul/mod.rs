//! Consul's `state.bin`: a header, then records, each a type byte and one MessagePack value.

mod acl;
mod authority;
mod catalog;
mod document;
mod entries;
mod losses;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead};

use serde_json::Value;
use tribune_model::{ConfigEntry, Index, KvEntry};
use tribune_store::{Import, State};

use self::document::{Packed, decode, text};
pub use self::losses::Losses;
use crate::Row;
use crate::read::damaged;

/// `state.bin` opens with a small MessagePack map, where tribune's has a format number.
pub(crate) const OPENINGS: std::ops::RangeInclusive<u8> = 0x80..=0x8f;

const BOOTSTRAP_INDEX: &str = "acl-token-bootstrap";

/// What tribune makes of a snapshot of Consul's.
pub(crate) struct Converted {
    pub state: State,
    /// Empty if no node names one.
    pub datacenter: String,
    pub losses: Losses,
}

#[derive(Default)]
pub(crate) struct Reader {
    import: Import,
    last_index: Index,
    authority: authority::Parts,
    intentions: entries::Intentions,
    /// They take the place of any other intentions for their services.
    closed: Vec<ConfigEntry>,
    binding_rules: Vec<Value>,
    losses: Losses,
}

/// Why a record is left out.
type Verdict = Result<(), String>;

/// A record's name in Consul's own `snapshot inspect`.
fn kind_of(code: u8) -> &'static str {
    match code {
        0 => "Register",
        2 => "KVS",
        3 => "Session",
        4 => "ACL",
        5 => "Tombstone",
        6 => "CoordinateBatchUpdate",
        7 => "PreparedQuery",
        9 => "Autopilot",
        11 => "ACLBootstrap",
        12 => "Intention",
        13 => "ConnectCA",
        14 => "ConnectCAProviderState",
        15 => "ConnectCAConfig",
        16 => "Index",
        17 => "ACLToken",
        19 => "ACLPolicy",
        22 => "ConfigEntry",
        23 => "ACLRole",
        25 => "ACLBindingRule",
        27 => "ACLAuthMethod",
        29 => "ChunkingState",
        30 => "FederationState",
        31 => "SystemMetadata",
        32 => "ServiceVirtualIP",
        33 => "FreeVirtualIP",
        35 => "Peering",
        38 => "PeeringTrustBundle",
        40 => "PeeringSecret",
        42 => "Resource",
        64.. => "Enterprise",
        _ => "Unknown",
    }
}

impl Reader {
    pub fn read(mut state: &mut dyn BufRead, each: &mut dyn FnMut(Row<'_>)) -> io::Result<Self> {
        let header = Packed::read(&mut state)?.0.into_json();
        let last_index = header["LastIndex"].as_u64().ok_or_else(|| damaged("it has no index"))?;
        let mut reader = Self { last_index, ..Self::default() };
        while let Some(&code) = state.fill_buf().map_err(damaged)?.first() {
            state.consume(1);
            let (kind, (record, size)) = (kind_of(code), Packed::read(&mut state)?);
            each(Row { kind, key: record.text("Key").filter(|_| kind == "KVS"), size: size + 1 });
            reader.take(kind, record);
        }
        Ok(reader)
    }

    fn take(&mut self, kind: &'static str, mut record: Packed) {
        // Bytes, which JSON cannot hold.
        let bytes = record.take_bytes(if kind == "KVS" { "Value" } else { "IP" });
        let has_text_key = record.text("Key").is_some();
        let record = match kind {
            "ConfigEntry" => record.into_entry(),
            _ => record.into_json(),
        };
        let name = name_of(kind, &record);
        let verdict = match kind {
            "Register" => return self.registration(record),
            "KVS" if !has_text_key => Err("its name is not UTF-8".into()),
            "KVS" => {
                decode(record).map(|it| self.import.key(KvEntry { value: bytes.into(), ..it }))
            }
            "Session" => catalog::session(record).and_then(|it| self.import.session(it)),
            "CoordinateBatchUpdate" => return self.coordinates(record),
            "PreparedQuery" => decode(record).and_then(|it| self.import.query(it)),
            "Autopilot" => decode(record).map(|it| self.import.autopilot(it)),
            "ACLToken" => acl::token(record).and_then(|it| self.import.acl(it)),
            "ACLPolicy" => acl::policy(record).and_then(|it| self.import.acl(it)),
            "ACLRole" => acl::role(record).and_then(|it| self.import.acl(it)),
            "ACLAuthMethod" => acl::method(record).and_then(|it| self.import.acl(it)),
            // They come before their methods.
            "ACLBindingRule" => return self.binding_rules.push(record),
            "ACLBootstrap" => return self.bootstrapped(&record["ModifyIndex"]),
            "Index" if name == BOOTSTRAP_INDEX => return self.bootstrapped(&record["Value"]),
            "Intention" => self.intentions.add(record),
            "ConfigEntry" => self.entry(record),
            "ConnectCA" | "ConnectCAProviderState" | "ConnectCAConfig" => {
                return self.authority.add(kind, record);
            }
            "ServiceVirtualIP" => self.virtual_ip(&record, &bytes),
            "FederationState" if name == self.import.datacenter() => Ok(()),
            // Consul's own bookkeeping.
            "Index" | "Tombstone" | "ChunkingState" | "SystemMetadata" | "FreeVirtualIP" => Ok(()),
            "ACL" => Err(acl::LEGACY.into()),
            "FederationState" | "Peering" | "PeeringTrustBundle" | "PeeringSecret" => {
                Err("tribune does not reach other datacenters or peers".into())
            }
            _ => Err("tribune has no such records".into()),
        };
        self.losses.note(kind, &name, verdict);
    }

    fn bootstrapped(&mut self, index: &Value) {
        self.import.acl_bootstrap(index.as_u64().unwrap_or(self.last_index));
    }

    /// `index` is the archive's, which may be above that of every record.
    pub fn finish(self, index: Index) -> Converted {
        let Self {
            mut import,
            last_index,
            authority,
            mut intentions,
            closed,
            binding_rules,
            mut losses,
        } = self;
        for rule in binding_rules {
            let name = name_of("ACLBindingRule", &rule);
            let verdict = acl::binding_rule(rule, &import).and_then(|it| import.acl(it));
            losses.note("ACLBindingRule", &name, verdict);
        }
        for name in intentions.drop_outranked() {
            losses.note("Intention", &name, Err("it never applied, and here it would".into()));
        }
        intentions.into_entries().chain(closed).for_each(|entry| import.entry(entry));
        let verdict =
            authority.assemble().map(|it| it.into_iter().for_each(|it| import.authority(it)));
        losses.note("ConnectCA", "", verdict);
        let datacenter = import.datacenter().to_owned();
        let state = import.finish(index.max(last_index), |entry, fault| {
            losses.note("ConfigEntry", &format!("{}/{}", entry.kind(), entry.name), Err(fault));
        });
        Converted { state, datacenter, losses }
    }
}

/// What a person knows the record by. It is never a secret.
fn name_of(kind: &str, record: &Value) -> String {
    let fields: &[&str] = match kind {
        "KVS" | "Index" => &["/Key"],
        "ACLToken" => &["/AccessorID"],
        "Intention" => &["/SourceName", "/DestinationName"],
        "ConfigEntry" => &["/Kind", "/Name"],
        "FederationState" => &["/State/Datacenter"],
        "ServiceVirtualIP" => &["/Service/ServiceName/Name"],
        "Session" | "ACLBindingRule" => &["/ID"],
        "PreparedQuery" if record["Name"] == "" => &["/ID"],
        _ => &["/Name"],
    };
    Vec::from_iter(fields.iter().filter_map(|field| record.pointer(field)).map(text)).join("/")
}
