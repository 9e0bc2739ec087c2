//! Names and records in their wire form (RFC 1035, section 4.1.3), ready to be copied.

use std::net::IpAddr;
use std::sync::Arc;

use hickory_proto::rr::{self, DNSClass, RecordType};
use tribune_model::Soa;

const MAX_LABEL_BYTES: usize = 63;
const MAX_NAME_BYTES: usize = 255;
const MAX_STRING_BYTES: usize = 255;
/// Type, class, TTL and the length of the data.
const FIXED_BYTES: usize = 10;
/// Priority, weight and port.
const SRV_FIXED_BYTES: usize = 6;
const SRV_PRIORITY: u16 = 1;

/// A domain name, uncompressed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name(Arc<[u8]>);

impl Name {
    /// `None` if a label is empty or too long, or the whole is too long.
    pub fn new(dotted: &str) -> Option<Self> {
        let labels = dotted.strip_suffix('.').unwrap_or(dotted).split('.').map(str::as_bytes);
        let name = Self::from_labels(labels.clone());
        let fits = |label: &[u8]| (1..=MAX_LABEL_BYTES).contains(&label.len());
        (labels.into_iter().all(fits) && name.0.len() <= MAX_NAME_BYTES).then_some(name)
    }

    fn from_labels<'a>(labels: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut bytes = Vec::with_capacity(MAX_NAME_BYTES);
        for label in labels {
            bytes.push(label.len() as u8);
            bytes.extend_from_slice(label);
        }
        bytes.push(0);
        Self(bytes.into())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn labels(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = self.bytes();
        std::iter::from_fn(move || {
            let (&length, after) = rest.split_first().filter(|(length, _)| **length > 0)?;
            let (label, after) = after.split_at_checked(length.into())?;
            rest = after;
            Some(label)
        })
    }

    /// No length byte is large enough to be taken for a letter.
    pub fn to_lowercase(&self) -> Self {
        Self(self.0.iter().map(u8::to_ascii_lowercase).collect())
    }

    /// Equality as DNS means it.
    pub fn matches(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

impl From<&rr::Name> for Name {
    fn from(name: &rr::Name) -> Self {
        Self::from_labels(name.iter())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Record {
    /// `None` for the name that was asked for, so that one record serves all its spellings.
    pub owner: Option<Name>,
    pub kind: RecordType,
    /// All that follows the owner.
    pub body: Box<[u8]>,
}

impl Record {
    fn new(kind: RecordType, ttl: u32, data: &[&[u8]]) -> Self {
        let length: usize = data.iter().map(|part| part.len()).sum();
        let mut body = Vec::with_capacity(FIXED_BYTES + length);
        body.extend(u16::from(kind).to_be_bytes());
        body.extend(u16::from(DNSClass::IN).to_be_bytes());
        body.extend(ttl.to_be_bytes());
        body.extend((length as u16).to_be_bytes());
        data.iter().for_each(|part| body.extend_from_slice(part));
        Self { owner: None, kind, body: body.into() }
    }

    pub fn address(ip: IpAddr, ttl: u32) -> Self {
        match ip {
            IpAddr::V4(ip) => Self::new(RecordType::A, ttl, &[&ip.octets()]),
            IpAddr::V6(ip) => Self::new(RecordType::AAAA, ttl, &[&ip.octets()]),
        }
    }

    /// A CNAME, NS or PTR.
    pub fn link(kind: RecordType, target: &Name, ttl: u32) -> Self {
        Self::new(kind, ttl, &[target.bytes()])
    }

    pub fn srv(weight: u16, port: u16, target: &Name, ttl: u32) -> Self {
        let numbers = [SRV_PRIORITY, weight, port].map(u16::to_be_bytes);
        Self::new(RecordType::SRV, ttl, &[numbers.as_flattened(), target.bytes()])
    }

    pub fn txt(text: &str, ttl: u32) -> Self {
        let mut strings = Vec::new();
        for string in text.as_bytes().chunks(MAX_STRING_BYTES) {
            strings.push(string.len() as u8);
            strings.extend_from_slice(string);
        }
        Self::new(RecordType::TXT, ttl, &[if text.is_empty() { &[0] } else { &strings }])
    }

    pub fn soa(server: &Name, mailbox: &Name, serial: u32, soa: Soa) -> Self {
        let numbers = [serial, soa.refresh, soa.retry, soa.expire, soa.min_ttl];
        let numbers = numbers.map(u32::to_be_bytes);
        let data = [server.bytes(), mailbox.bytes(), numbers.as_flattened()];
        Self::new(RecordType::SOA, soa.min_ttl, &data)
    }

    pub fn owned_by(self, owner: &Name) -> Self {
        Self { owner: Some(owner.clone()), ..self }
    }

    /// The name that the record leads to, with which its body ends.
    pub fn target(&self) -> Option<&[u8]> {
        match self.kind {
            RecordType::SRV => self.body.get(FIXED_BYTES + SRV_FIXED_BYTES..),
            RecordType::CNAME | RecordType::NS => self.body.get(FIXED_BYTES..),
            _ => None,
        }
    }

    pub fn target_name(&self) -> Option<Name> {
        self.target().map(|target| Name(target.into()))
    }
}

/// Records to choose a reply from.
#[derive(Clone, Debug, Default)]
pub struct Records {
    pub entries: Vec<Entry>,
    /// Where each run of equally good entries ends. The best come first.
    pub tier_ends: Vec<usize>,
    /// Groups of additional records. Entries share them, and a reply has each at most once.
    pub groups: Vec<Vec<Record>>,
}

/// A record, and the groups of additional records that go wherever it goes.
#[derive(Clone, Debug)]
pub struct Entry {
    pub record: Record,
    pub section: Section,
    /// The addresses of the record's target. Empty if that is a host name, yet to be resolved.
    pub glue: Option<usize>,
    /// The metadata of a node, sent only if there is room to spare.
    pub meta: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Answer,
    Authority,
}

impl Entry {
    pub fn answer(record: Record) -> Self {
        Self { record, section: Section::Answer, glue: None, meta: None }
    }

    pub fn authority(record: Record) -> Self {
        Self { section: Section::Authority, ..Self::answer(record) }
    }
}

impl FromIterator<Entry> for Records {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        Self { entries: entries.into_iter().collect(), ..Self::default() }
    }
}
