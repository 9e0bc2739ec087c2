//! A case is a catalog as text, and a transcript of questions with their replies.

mod catalog;
mod lookups;
mod malformed;
mod recursion;
mod sizes;
mod sockets;
mod transcript;

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use hickory_proto::op::Message;
use tribune_access::AgentGuard;
use tribune_model::{AccessSettings, DnsSettings};

use self::catalog::Catalog;
use self::transcript::{check, question};
use crate::{Dns, Identity};

const CLIENT: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

fn server(catalog: &str) -> Dns {
    configured(catalog, |_| {})
}

fn configured(catalog: &str, configure: impl FnOnce(&mut DnsSettings)) -> Dns {
    let identity = Identity { datacenter: "dc1".into(), node_name: "n1".into() };
    let mut settings = DnsSettings::default();
    configure(&mut settings);
    let catalog = Arc::new(Catalog::parse(catalog));
    let guard = AgentGuard::new(&AccessSettings::default(), "n1", None, catalog.clone()).unwrap();
    Dns::new(catalog, Arc::new(guard), identity, settings)
}

async fn ask(dns: &Dns, line: &str) -> Message {
    let (query, transport) = question(line);
    let reply = dns.reply(&query.to_vec().unwrap(), CLIENT, transport).await.unwrap();
    let limit = crate::Request::parse(&query.to_vec().unwrap(), CLIENT, transport).ok().unwrap();
    assert!(reply.len() <= limit.max_reply_bytes(), "{} bytes for {line}", reply.len());
    let reply = Message::from_vec(&reply).unwrap();
    assert_eq!(reply.metadata.id, query.metadata.id);
    assert!(reply.queries[0].name.eq_case(&query.queries[0].name));
    reply
}

/// The data of each answer, in the order sent.
fn answers(reply: &Message) -> Vec<String> {
    reply.answers.iter().map(|record| record.data.to_string()).collect()
}
