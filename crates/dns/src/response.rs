//! Writes a reply, with as many of the chosen records as the client can take.

use std::sync::Arc;

use hickory_proto::op::{Header, HeaderCounts, Metadata, ResponseCode};
use hickory_proto::rr::RecordType;
use hickory_proto::serialize::binary::BinEncodable;
use rand::{Rng, RngExt};
use tribune_model::DnsSettings;

use crate::edns;
use crate::record::{Entry, Name, Record, Records, Section};
use crate::request::Request;

const HEADER_BYTES: usize = 12;
const POINTER_BYTES: usize = 2;
const POINTER_MARK: u16 = 0xC000;
/// A pointer reaches no further into the message.
const MAX_POINTER: usize = 0x3FFF;
/// An A record with a pointer for its owner.
const SMALLEST_ADDRESS_BYTES: usize = 16;
/// Holds most replies without growing.
const TYPICAL_BYTES: usize = 1500;

/// Records, and the order in which to send them.
#[derive(Default)]
pub struct Choice {
    pub records: Arc<Records>,
    order: Vec<usize>,
}

impl Choice {
    pub fn in_order(records: Records) -> Self {
        Self { order: (0..records.entries.len()).collect(), records: Arc::new(records) }
    }

    /// Shuffles each tier, but no further than the first `wanted` entries.
    pub fn shuffled(records: Arc<Records>, wanted: usize, rng: &mut impl Rng) -> Self {
        let mut order: Vec<usize> = (0..records.entries.len()).collect();
        let mut start = 0;
        for &end in &records.tier_ends {
            for at in start..end.min(wanted) {
                order.swap(at, rng.random_range(at..end));
            }
            start = end;
        }
        Self { records, order }
    }

    pub fn truncate(&mut self, length: usize) {
        self.order.truncate(length);
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.order.iter().map(|&at| &self.records.entries[at])
    }

    /// The name that this choice is an alias for.
    pub fn alias(&self) -> Option<Name> {
        let first = self.entries().next().filter(|entry| entry.record.kind == RecordType::CNAME)?;
        first.record.target_name()
    }
}

/// The most answers that the reply can have, not counting aliases.
pub fn answer_limit(request: &Request, settings: &DnsSettings) -> usize {
    match settings.udp_answer_limit {
        limit @ 1.. if request.is_plain_udp() => limit,
        _ => request.max_reply_bytes() / SMALLEST_ADDRESS_BYTES,
    }
}

pub struct Response {
    pub code: ResponseCode,
    pub authoritative: bool,
    /// Whether the real answer is too large to send at all.
    pub overflowed: bool,
    /// Whether a client elsewhere might be told otherwise, which caches need to know.
    pub tailored: bool,
    /// What went wrong, for the person who reads the reply.
    pub reason: Option<String>,
    /// Answers, and then authorities.
    pub choice: Choice,
}

impl Response {
    pub fn authoritative(code: ResponseCode, choice: Choice) -> Self {
        Self { code, authoritative: true, overflowed: false, tailored: false, reason: None, choice }
    }

    pub fn empty(code: ResponseCode) -> Self {
        Self { authoritative: false, ..Self::authoritative(code, Choice::default()) }
    }

    pub fn because(self, reason: &str) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    pub fn encode(&self, request: &Request, settings: &DnsSettings) -> Vec<u8> {
        let opt = edns::opt_record(request, self);
        let mut packet = Packet::new(request, opt.len(), !settings.disable_compression);
        let sent = packet.push_entries(&self.choice, answer_limit(request, settings));
        let unsent = self.choice.entries().nth(sent.len());
        let trimmed = unsent.is_some_and(|entry| entry.section == Section::Answer);
        packet.push_groups(&self.choice.records, &sent, |entry| entry.glue);
        if !trimmed {
            packet.push_groups(&self.choice.records, &sent, |entry| entry.meta);
        }
        packet.bytes.extend_from_slice(&opt);
        packet.counts.additionals += u16::from(!opt.is_empty());

        let mut metadata = Metadata::response_from_request(&request.header);
        metadata.response_code = self.code;
        metadata.authoritative = self.authoritative;
        metadata.recursion_available = !settings.recursors.is_empty();
        // Without the flag, a reply that had room for no answer would say that there is none.
        metadata.truncation =
            self.overflowed || trimmed && (settings.enable_truncate || sent.is_empty());
        packet.bytes.splice(..HEADER_BYTES, header(metadata, packet.counts));
        packet.bytes
    }
}

/// The reply to a request of which only the header could be used.
pub fn bare(request: &Metadata, code: ResponseCode) -> Vec<u8> {
    let mut metadata = Metadata::response_from_request(request);
    metadata.response_code = code;
    header(metadata, HeaderCounts::default())
}

fn header(metadata: Metadata, counts: HeaderCounts) -> Vec<u8> {
    Header { metadata, counts }.to_bytes().expect("a header has a fixed size")
}

/// A name that the packet already spells out.
#[derive(Clone, Copy)]
struct Mention<'a> {
    name: &'a [u8],
    at: usize,
}

/// An entry that was written, and where its target is.
type Sent<'a> = (&'a Entry, Option<Mention<'a>>);

struct Packet<'a> {
    bytes: Vec<u8>,
    counts: HeaderCounts,
    max_bytes: usize,
    compress: bool,
    question: Mention<'a>,
    /// Owners repeat the name before them if any, so no other is worth remembering.
    latest: Option<Mention<'a>>,
}

impl<'a> Packet<'a> {
    fn new(request: &'a Request, reserved_bytes: usize, compress: bool) -> Self {
        let mut bytes = Vec::with_capacity(TYPICAL_BYTES);
        bytes.resize(HEADER_BYTES, 0);
        bytes.extend_from_slice(request.name.bytes());
        bytes.extend(u16::from(request.kind).to_be_bytes());
        bytes.extend(u16::from(request.class).to_be_bytes());
        Self {
            bytes,
            counts: HeaderCounts { queries: 1, ..HeaderCounts::default() },
            max_bytes: request.max_reply_bytes() - reserved_bytes,
            compress,
            question: Mention { name: request.name.bytes(), at: HEADER_BYTES },
            latest: None,
        }
    }

    /// Stops at the first entry that would leave no room for the glue of those so far.
    fn push_entries(&mut self, choice: &'a Choice, mut limit: usize) -> Vec<Sent<'a>> {
        let groups = &choice.records.groups;
        let mut sent = Vec::with_capacity(limit.min(choice.order.len()));
        let mut counted = vec![false; groups.len()];
        let mut glue_bytes = 0;
        for entry in choice.entries() {
            if entry.section == Section::Answer && entry.record.kind != RecordType::CNAME {
                let Some(left) = limit.checked_sub(1) else { break };
                limit = left;
            }
            let start = self.bytes.len();
            self.push(&entry.record);
            if let Some(glue) = entry.glue.filter(|&glue| !counted[glue]) {
                counted[glue] = true;
                glue_bytes += groups[glue].iter().map(|record| self.size(record)).sum::<usize>();
            }
            // One answer without its glue is better than none.
            let needed = self.bytes.len() + if sent.is_empty() { 0 } else { glue_bytes };
            if needed > self.max_bytes {
                self.bytes.truncate(start);
                break;
            }
            match entry.section {
                Section::Answer => self.counts.answers += 1,
                Section::Authority => self.counts.authorities += 1,
            }
            sent.push((entry, self.latest));
        }
        sent
    }

    /// Adds the entries' groups of additional records, each whole and once, while they fit.
    fn push_groups(
        &mut self,
        records: &'a Records,
        sent: &[Sent<'a>],
        group_of: impl Fn(&Entry) -> Option<usize>,
    ) {
        let mut written = vec![false; records.groups.len()];
        for &(entry, target) in sent {
            let Some(at) = group_of(entry).filter(|&at| !written[at]) else { continue };
            written[at] = true;
            let (start, group) = (self.bytes.len(), &records.groups[at]);
            self.latest = target;
            group.iter().for_each(|record| self.push(record));
            if self.bytes.len() > self.max_bytes {
                return self.bytes.truncate(start);
            }
            self.counts.additionals += group.len() as u16;
        }
    }

    fn push(&mut self, record: &'a Record) {
        match self.pointer(record) {
            Some(at) => self.bytes.extend((POINTER_MARK | at as u16).to_be_bytes()),
            None => {
                let name = self.owner(record);
                self.latest = Some(Mention { name, at: self.bytes.len() });
                self.bytes.extend_from_slice(name);
            }
        }
        self.bytes.extend_from_slice(&record.body);
        if let Some(name) = record.target() {
            self.latest = Some(Mention { name, at: self.bytes.len() - name.len() });
        }
    }

    /// How many bytes `push` would write now.
    fn size(&self, record: &'a Record) -> usize {
        let owner = self.pointer(record).map_or(self.owner(record).len(), |_| POINTER_BYTES);
        owner + record.body.len()
    }

    fn owner(&self, record: &'a Record) -> &'a [u8] {
        record.owner.as_ref().map_or(self.question.name, Name::bytes)
    }

    fn pointer(&self, record: &Record) -> Option<usize> {
        let earlier = match &record.owner {
            None => self.question,
            Some(owner) => self.latest.filter(|latest| latest.name == owner.bytes())?,
        };
        (self.compress && earlier.at <= MAX_POINTER).then_some(earlier.at)
    }
}
