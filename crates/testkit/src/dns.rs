//! DNS queries, with replies as text to compare.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, UdpSocket};

use hickory_proto::op::{Edns, Message, Query, ResponseCode};
use hickory_proto::rr::{Name, Record};

use crate::wait::DEADLINE;

/// A client of one server: UDP without EDNS, unless told otherwise.
#[derive(Clone, Copy)]
pub struct Dns {
    server: SocketAddr,
    tcp: bool,
    max_payload: Option<u16>,
}

impl Dns {
    pub fn new(server: SocketAddr) -> Self {
        Self { server, tcp: false, max_payload: None }
    }

    pub fn tcp(self) -> Self {
        Self { tcp: true, ..self }
    }

    pub fn edns(self, max_payload: u16) -> Self {
        Self { max_payload: Some(max_payload), ..self }
    }

    /// Asks for the records of a type such as `"A"` or `"SRV"`.
    #[track_caller]
    pub fn query(self, name: &str, record_type: &str) -> DnsReply {
        let mut message = Message::query();
        message.metadata.recursion_desired = true;
        message.add_query(Query::query(
            Name::from_ascii(name).expect("a DNS name"),
            record_type.parse().expect("a record type"),
        ));
        if let Some(size) = self.max_payload {
            let mut edns = Edns::new();
            edns.set_max_payload(size);
            message.set_edns(edns);
        }
        let request = message.to_vec().expect("a query that encodes");
        let reply = if self.tcp { self.over_tcp(&request) } else { self.over_udp(&request) };
        let reply = Message::from_vec(&reply.expect("a DNS reply")).expect("a well-formed reply");
        assert_eq!(reply.metadata.id, message.metadata.id, "the reply's ID");
        DnsReply { message: reply }
    }

    fn over_udp(self, request: &[u8]) -> io::Result<Vec<u8>> {
        let socket = UdpSocket::bind(if self.server.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
        socket.set_read_timeout(Some(DEADLINE))?;
        socket.connect(self.server)?;
        socket.send(request)?;
        let mut reply = vec![0; u16::MAX.into()];
        let length = socket.recv(&mut reply)?;
        reply.truncate(length);
        Ok(reply)
    }

    fn over_tcp(self, request: &[u8]) -> io::Result<Vec<u8>> {
        let mut stream = TcpStream::connect(self.server)?;
        stream.set_read_timeout(Some(DEADLINE))?;
        let mut length = u16::try_from(request.len()).map_err(io::Error::other)?.to_be_bytes();
        stream.write_all(&[&length, request].concat())?;
        stream.read_exact(&mut length)?;
        let mut reply = vec![0; u16::from_be_bytes(length).into()];
        stream.read_exact(&mut reply)?;
        Ok(reply)
    }
}

#[derive(Debug)]
pub struct DnsReply {
    pub message: Message,
}

impl DnsReply {
    pub fn code(&self) -> ResponseCode {
        self.message.metadata.response_code
    }

    pub fn is_nxdomain(&self) -> bool {
        self.code() == ResponseCode::NXDomain
    }

    /// The data of each answer, sorted: `10.0.0.1`, or `1 1 80 n1.node.dc1.consul.`.
    pub fn answers(&self) -> Vec<String> {
        sorted_data(&self.message.answers)
    }

    pub fn additionals(&self) -> Vec<String> {
        sorted_data(&self.message.additionals)
    }
}

fn sorted_data(records: &[Record]) -> Vec<String> {
    let mut data: Vec<_> = records.iter().map(|record| record.data.to_string()).collect();
    data.sort();
    data
}
