//! A packet from a client, checked and reduced to what shapes the reply.

use std::net::IpAddr;

use hickory_proto::op::{Edns, Header, Message, MessageType, Metadata, OpCode, ResponseCode};
use hickory_proto::rr::rdata::opt::{ClientSubnet, EdnsCode, EdnsOption};
use hickory_proto::rr::{DNSClass, RecordType};
use hickory_proto::serialize::binary::BinDecodable;
use tribune_seam::Token;

use crate::record::Name;

/// All that a client without EDNS accepts over UDP.
const PLAIN_UDP_BYTES: usize = 512;
/// The most that a datagram over IPv4 can carry.
const MAX_UDP_BYTES: usize = 65_507;
const MAX_TCP_BYTES: usize = u16::MAX as usize;
/// No query needs more than an OPT record and a signature.
const MAX_SECTION_RECORDS: u16 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Udp,
    Tcp,
}

pub struct Request {
    pub header: Metadata,
    /// In the client's own letter case, which the reply repeats.
    pub name: Name,
    pub kind: RecordType,
    pub class: DNSClass,
    pub edns: Option<Edns>,
    pub client: IpAddr,
    pub transport: Transport,
    /// As it arrived, for a recursor.
    pub packet: Vec<u8>,
    /// Set if it came over HTTP. Otherwise the agent's own applies.
    pub token: Option<Token>,
}

/// A packet that holds no question to answer.
pub enum Unanswerable {
    /// Too short to reply to, or itself a reply: answering those lets two servers loop for ever.
    Ignored,
    Rejected(Metadata, ResponseCode),
}

impl Request {
    pub fn parse(
        packet: &[u8],
        client: IpAddr,
        transport: Transport,
    ) -> Result<Self, Unanswerable> {
        let Header { metadata: header, counts } =
            Header::from_bytes(packet).map_err(|_| Unanswerable::Ignored)?;
        if header.message_type == MessageType::Response {
            return Err(Unanswerable::Ignored);
        } else if header.op_code != OpCode::Query {
            return Err(Unanswerable::Rejected(header, ResponseCode::NotImp));
        }
        let malformed = || Unanswerable::Rejected(header, ResponseCode::FormErr);
        // Checked first, because the parser sets aside memory for as many as the header claims.
        let records = [counts.answers, counts.authorities, counts.additionals];
        if counts.queries != 1 || records.iter().any(|&count| count > MAX_SECTION_RECORDS) {
            return Err(malformed());
        }
        let message = Message::from_vec(packet).map_err(|_| malformed())?;
        let [question] = message.queries.as_slice() else { return Err(malformed()) };
        Ok(Self {
            header,
            name: Name::from(&question.name),
            kind: question.query_type,
            class: question.query_class,
            edns: message.edns,
            client: client.to_canonical(),
            transport,
            packet: packet.to_vec(),
            token: None,
        })
    }

    /// Why the question cannot be answered, whatever its name.
    pub fn objection(&self) -> Option<ResponseCode> {
        if self.edns.as_ref().is_some_and(|edns| edns.version() > 0) {
            Some(ResponseCode::BADVERS)
        } else if !matches!(self.class, DNSClass::IN | DNSClass::ANY) {
            Some(ResponseCode::Refused)
        } else if matches!(self.kind, RecordType::AXFR | RecordType::IXFR) {
            Some(ResponseCode::NotImp)
        } else {
            None
        }
    }

    pub fn max_reply_bytes(&self) -> usize {
        match (self.transport, &self.edns) {
            (Transport::Tcp, _) => MAX_TCP_BYTES,
            (Transport::Udp, None) => PLAIN_UDP_BYTES,
            (Transport::Udp, Some(edns)) => {
                usize::from(edns.max_payload()).clamp(PLAIN_UDP_BYTES, MAX_UDP_BYTES)
            }
        }
    }

    /// Whether `udp_answer_limit` applies.
    pub fn is_plain_udp(&self) -> bool {
        self.max_reply_bytes() == PLAIN_UDP_BYTES
    }

    pub fn subnet(&self) -> Option<&ClientSubnet> {
        match self.edns.as_ref()?.option(EdnsCode::Subnet)? {
            EdnsOption::Subnet(subnet) => Some(subnet),
            _ => None,
        }
    }

    /// Whom the answer is for: the subnet that a forwarder names, or else the sender.
    pub fn origin(&self) -> IpAddr {
        let subnet = self.subnet().filter(|subnet| subnet.source_prefix() > 0);
        subnet.map_or(self.client, ClientSubnet::addr)
    }
}
