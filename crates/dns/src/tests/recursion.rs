//! Names that other servers answer for.

use std::sync::Arc;
use std::time::Duration;

use expect_test::expect;
use futures_util::FutureExt;
use hickory_proto::op::{Message, ResponseCode};
use hickory_proto::rr::rdata::CNAME;
use hickory_proto::rr::{RData, Record, RecordType};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, UdpSocket};
use tokio::task::JoinSet;
use tribune_model::RecursorStrategy;

use super::sockets::{ANY_PORT, read_message};
use super::{answers, ask, check, configured};
use crate::Dns;
use crate::recursor::MAX_EXCHANGES;
use crate::request::Transport;
use crate::tcp::framed;

const CATALOG: &str = "
    node n1 10.0.0.1
    service db 5432 address=alias.test
    service big 1 address=large.test
    service lost 1 address=broken.test
";
/// Longer than any test, so that a slow machine is not taken for a dead recursor.
const FOREVER: Duration = Duration::from_secs(3600);

/// A recursor on loopback. It stops when dropped.
struct Mock {
    address: String,
    _tasks: JoinSet<()>,
}

impl Mock {
    async fn start(
        behave: impl Fn(&Message, Transport) -> Vec<Message> + Send + Sync + 'static,
    ) -> Self {
        let (udp, tcp) = loop {
            let udp = UdpSocket::bind(ANY_PORT).await.unwrap();
            if let Ok(tcp) = TcpListener::bind(udp.local_addr().unwrap()).await {
                break (udp, tcp);
            }
        };
        let address = udp.local_addr().unwrap().to_string();
        let (behave, mut tasks) = (Arc::new(behave), JoinSet::new());
        let over_udp = behave.clone();
        tasks.spawn(async move {
            let mut packet = [0; 512];
            while let Ok((length, client)) = udp.recv_from(&mut packet).await {
                let query = Message::from_vec(&packet[..length]).unwrap();
                for reply in over_udp(&query, Transport::Udp) {
                    udp.send_to(&reply.to_vec().unwrap(), client).await.unwrap();
                }
            }
        });
        tasks.spawn(async move {
            while let Ok((mut stream, _)) = tcp.accept().await {
                for reply in behave(&read_message(&mut stream).await, Transport::Tcp) {
                    stream.write_all(&framed(&reply.to_vec().unwrap())).await.unwrap();
                }
            }
        });
        Self { address, _tasks: tasks }
    }

    async fn answering(ip: &'static str) -> Self {
        Self::start(move |query, _| vec![reply(query, vec![address(&asked(query), ip)])]).await
    }

    async fn silent() -> Self {
        Self::start(|_, _| Vec::new()).await
    }
}

fn asked(query: &Message) -> String {
    query.queries[0].name.to_string()
}

fn address(name: &str, ip: &str) -> Record {
    Record::from_rdata(name.parse().unwrap(), 60, ip.parse::<std::net::IpAddr>().unwrap().into())
}

fn reply(query: &Message, answers: Vec<Record>) -> Message {
    let mut reply = Message::response(query.metadata.id, query.metadata.op_code);
    reply.metadata.recursion_available = true;
    (reply.queries, reply.answers) = (query.queries.clone(), answers);
    reply
}

/// A few names, each of which behaves as it is called.
fn internet(query: &Message, transport: Transport) -> Vec<Message> {
    let (name, mut reply) = (asked(query), reply(query, Vec::new()));
    let ip = if query.queries[0].query_type == RecordType::AAAA { "fd00::9" } else { "10.9.0.1" };
    match name.as_str() {
        "host.test." => reply.answers = vec![address(&name, ip)],
        "alias.test." => {
            let target = RData::CNAME(CNAME("host.test.".parse().unwrap()));
            let alias = Record::from_rdata(name.parse().unwrap(), 60, target);
            reply.answers = vec![alias, address("stray.test.", ip), address("host.test.", ip)];
        }
        "large.test." if transport == Transport::Udp => reply.metadata.truncation = true,
        "large.test." | "oversized.test." => {
            reply.answers = (0..50).map(|n| address(&name, &format!("10.9.1.{n}"))).collect();
        }
        "broken.test." => reply.metadata.response_code = ResponseCode::ServFail,
        _ => reply.metadata.response_code = ResponseCode::NXDomain,
    }
    vec![reply]
}

fn through(recursors: &[&Mock], strategy: RecursorStrategy, timeout: Duration) -> Dns {
    configured(CATALOG, |settings| {
        settings.recursors = recursors.iter().map(|mock| mock.address.clone()).collect();
        (settings.recursor_strategy, settings.recursor_timeout) = (strategy, timeout);
    })
}

fn in_order(recursors: &[&Mock]) -> Dns {
    through(recursors, RecursorStrategy::Sequential, FOREVER)
}

#[tokio::test]
async fn replies_are_relayed_with_their_codes_and_flags() {
    let recursor = Mock::start(internet).await;
    let dns = in_order(&[&recursor]);
    let transcript = expect![[r#"
        > host.test A
        NoError ra
          answer host.test. 60 A 10.9.0.1
        > host.test AAAA +tcp
        NoError ra
          answer host.test. 60 AAAA fd00::9
        > missing.test A
        NXDomain ra
        > broken.test A +edns=1232
        ServFail ra
          reason None of the agent's `recursors` gave an answer
        > large.test A
        NoError tc ra
        > large.test A +tcp +count
        NoError ra, 50 answer
        > oversized.test A
        NoError tc ra
        > 9.0.0.10.in-addr.arpa PTR
        NXDomain ra
        > 1.0.0.10.in-addr.arpa PTR
        NoError aa ra
          answer 1.0.0.10.in-addr.arpa. 0 PTR n1.node.dc1.consul.
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn host_names_are_resolved_and_stray_records_dropped() {
    let recursor = Mock::start(internet).await;
    let dns = in_order(&[&recursor]);
    let transcript = expect![[r#"
        > db.service.consul A
        NoError aa ra
          answer db.service.consul. 0 CNAME alias.test.
          answer alias.test. 60 CNAME host.test.
          answer host.test. 60 A 10.9.0.1
        > db.service.consul AAAA
        NoError aa ra
          answer db.service.consul. 0 CNAME alias.test.
          answer alias.test. 60 CNAME host.test.
          answer host.test. 60 AAAA fd00::9
        > db.service.consul SRV
        NoError aa ra
          answer db.service.consul. 0 SRV 1 1 5432 alias.test.
          extra alias.test. 60 CNAME host.test.
          extra host.test. 60 A 10.9.0.1
        > big.service.consul A +count
        NoError aa ra, 4 answer
        > big.service.consul A +tcp +count
        NoError aa ra, 51 answer
        > lost.service.consul A
        NoError aa ra
          answer lost.service.consul. 0 CNAME broken.test.
    "#]];
    check(&dns, transcript).await;
}

#[tokio::test]
async fn settings_apply_to_what_a_recursor_says() {
    let recursor = Mock::start(internet).await;
    let dns = configured(CATALOG, |settings| {
        (settings.recursors, settings.recursor_timeout) = (vec![recursor.address.clone()], FOREVER);
        (settings.a_record_limit, settings.disable_compression) = (1, true);
    });
    assert_eq!(answers(&ask(&dns, "big.service.consul A").await), ["large.test.", "10.9.1.0"]);
    assert_eq!(answers(&ask(&dns, "db.service.consul A").await).last().unwrap(), "10.9.0.1");
    // Fifty addresses take about 830 bytes compressed, and 1,500 in full.
    assert!(ask(&dns, "oversized.test A +edns=1232").await.metadata.truncation);
    assert_eq!(ask(&dns, "oversized.test A +edns=4096").await.answers.len(), 50);
}

#[tokio::test]
async fn a_failure_moves_on_to_the_next_recursor_but_nxdomain_does_not() {
    let (first, second) = (Mock::start(internet).await, Mock::answering("10.9.0.2").await);
    let dns = in_order(&[&first, &second]);
    assert_eq!(answers(&ask(&dns, "host.test A").await), ["10.9.0.1"]);
    assert_eq!(answers(&ask(&dns, "broken.test A").await), ["10.9.0.2"]);
    assert_eq!(answers(&ask(&dns, "broken.test A +tcp").await), ["10.9.0.2"]);
    assert_eq!(ask(&dns, "missing.test A").await.metadata.response_code, ResponseCode::NXDomain);
}

#[tokio::test]
async fn a_silent_recursor_is_given_up_on() {
    let (silent, working) = (Mock::silent().await, Mock::answering("10.9.0.2").await);
    let dns =
        through(&[&silent, &working], RecursorStrategy::Sequential, Duration::from_millis(50));
    // On a loaded machine the working one may time out too.
    for _ in 0..200 {
        if answers(&ask(&dns, "host.test A").await) == ["10.9.0.2"] {
            return;
        }
    }
    panic!("the second recursor was never heard");
}

#[tokio::test]
async fn the_random_strategy_uses_every_recursor() {
    let (one, two) = (Mock::answering("10.9.0.1").await, Mock::answering("10.9.0.2").await);
    let dns = through(&[&one, &two], RecursorStrategy::Random, FOREVER);
    let mut heard = std::collections::BTreeSet::new();
    for _ in 0..64 {
        heard.extend(answers(&ask(&dns, "host.test A").await));
    }
    assert_eq!(Vec::from_iter(heard), ["10.9.0.1", "10.9.0.2"]);
}

#[tokio::test]
async fn replies_to_other_questions_are_ignored() {
    let recursor = Mock::start(|query, _| {
        let wrong = || reply(query, vec![address(&asked(query), "10.6.6.6")]);
        let (mut other_id, mut other_name) = (wrong(), wrong());
        other_id.metadata.id ^= 1;
        other_name.queries[0].name = "other.test.".parse().unwrap();
        vec![other_id, other_name, reply(query, vec![address(&asked(query), "10.9.0.1")])]
    })
    .await;
    assert_eq!(answers(&ask(&in_order(&[&recursor]), "host.test A").await), ["10.9.0.1"]);
}

#[tokio::test]
async fn waiting_recursions_are_bounded_and_leave_the_catalog_served() {
    let silent = Mock::silent().await;
    let dns = in_order(&[&silent]);
    let mut waiting: Vec<_> = (0..MAX_EXCHANGES).map(|_| ask(&dns, "a.test A").boxed()).collect();
    assert!(waiting.iter_mut().all(|reply| reply.now_or_never().is_none()));
    let transcript = expect![[r#"
        > host.test A +edns=1232
        ServFail ra
          reason 256 queries are already waiting for recursors
        > n1.node.consul A
        NoError aa ra
          answer n1.node.consul. 0 A 10.0.0.1
    "#]];
    check(&dns, transcript).await;
    waiting.pop();
    assert!(ask(&dns, "host.test A").now_or_never().is_none(), "there is room again");
}
