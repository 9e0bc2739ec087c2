//! Packets that are not well-formed questions.

use hickory_proto::op::{Message, ResponseCode};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{CLIENT, question, server};
use crate::request::Transport;

#[tokio::test]
async fn each_fault_has_its_code() {
    use ResponseCode::{FormErr, NXDomain, NotImp};
    let cases = [
        ("the root", "0007 0000 0001 0000 0000 0000 00 0001 0001", Some(ResponseCode::Refused)),
        ("nothing", "", None),
        ("half a header", "0007 0000 0001", None),
        ("a reply", "0007 8000 0001 0000 0000 0000 00 0001 0001", None),
        ("an update", "0007 2800 0001 0000 0000 0000 00 0006 0001", Some(NotImp)),
        ("no question", "0007 0000 0000 0000 0000 0000", Some(FormErr)),
        ("two questions", "0007 0000 0002 0000 0000 0000 0000010001 0000010001", Some(FormErr)),
        ("a cut name", "0007 0000 0001 0000 0000 0000 0561", Some(FormErr)),
        ("a pointer to itself", "0007 0000 0001 0000 0000 0000 c00c 0001 0001", Some(FormErr)),
        ("false counts", "0007 0000 0001 ffff ffff ffff 00 0001 0001", Some(FormErr)),
        (
            "not text",
            "0007 0000 0001 0000 0000 0000 01ff 06636f6e73756c00 00010001",
            Some(NXDomain),
        ),
    ];
    let dns = server("");
    for (fault, packet, expected) in cases {
        let packet = hex::decode(packet.replace(' ', "")).unwrap();
        let reply = dns.reply(&packet, CLIENT, Transport::Udp).await;
        let header = reply.map(|reply| Message::from_vec(&reply).unwrap().metadata);
        let found = header.map(|header| (header.id, header.response_code));
        assert_eq!(found, expected.map(|code| (7, code)), "{fault}");
    }
}

#[tokio::test]
async fn damaged_questions_get_a_well_formed_reply_or_none() {
    let dns = server("node n1 10.0.0.1 meta.a=b\nservice web 80 tags=v1 port.http=80");
    let longest = format!("web.service.{}.consul A +subnet=fd00::1/128", "\u{1}".repeat(63));
    let seeds = [
        "v1.web.service.http.port.dc1.dc.consul SRV +edns=1232 +subnet=10.1.2.0/24",
        "_q._tcp.query.consul ANY +subnet=fd00::/64",
        "0a000001.addr.consul A",
        "1.0.0.10.in-addr.arpa PTR",
        &longest,
    ];
    let seeds = seeds.map(|line| question(line).0.to_vec().unwrap());
    let mut rng = StdRng::seed_from_u64(1);
    for seed in seeds.iter().cycle().take(20_000) {
        let mut packet = seed.clone();
        for _ in 0..rng.random_range(1..4) {
            packet[rng.random_range(0..seed.len())] = rng.random();
        }
        packet.truncate(rng.random_range(0..seed.len() * 8));
        if let Some(reply) = dns.reply(&packet, CLIENT, Transport::Udp).await {
            let parsed = Message::from_vec(&reply);
            assert!(parsed.is_ok() && reply.len() <= 512, "{}: {parsed:?}", hex::encode(packet));
        }
    }
}
