//! Questions and replies as text.

use expect_test::Expect;
use hickory_proto::op::{Edns, Message, Query, ResponseCode};
use hickory_proto::rr::rdata::opt::{EdnsCode, EdnsOption};
use hickory_proto::rr::{DNSClass, Name, RData, Record};

use super::ask;
use crate::Dns;
use crate::request::Transport;

/// Asks each question, a line that starts with `>`, and compares the replies with the lines
/// below it. `UPDATE_EXPECT=1` writes them.
pub async fn check(dns: &Dns, transcript: Expect) {
    let mut actual = String::new();
    for line in transcript.data().lines().filter_map(|line| line.trim().strip_prefix("> ")) {
        let reply = ask(dns, line).await;
        actual += &format!("> {line}\n{}", describe(&reply, line.contains("+count")));
    }
    assert!(!actual.is_empty(), "the transcript has no questions");
    transcript.assert_eq(&actual);
}

/// `NAME TYPE`, then any of `+tcp`, `+edns=BYTES`, `+version=N`, `+subnet=CIDR`, `+chaos`, and
/// `+count`, which leaves the records out of the transcript.
pub fn question(line: &str) -> (Message, Transport) {
    let mut words = line.split_whitespace();
    let name = Name::from_labels(words.next().unwrap().split('.').map(str::as_bytes)).unwrap();
    let mut query = Query::query(name, words.next().unwrap().parse().unwrap());
    let (mut message, mut transport) = (Message::query(), Transport::Udp);
    for word in words {
        let (option, value) = word.split_once('=').unwrap_or((word, ""));
        let edns = &mut message.edns;
        match option {
            "+tcp" => transport = Transport::Tcp,
            "+chaos" => query.query_class = DNSClass::CH,
            "+count" => {}
            "+edns" => _ = edns.insert(Edns::new()).set_max_payload(value.parse().unwrap()),
            "+version" => _ = edns.insert(Edns::new()).set_version(value.parse().unwrap()),
            "+subnet" => {
                let subnet = EdnsOption::Subnet(value.parse().unwrap());
                edns.get_or_insert_with(Edns::new).options_mut().insert(subnet);
            }
            _ => panic!("not an option: {word}"),
        }
    }
    message.metadata.recursion_desired = true;
    message.add_query(query);
    (message, transport)
}

fn describe(reply: &Message, count: bool) -> String {
    let header = &reply.metadata;
    let flags = [
        (header.authoritative, " aa"),
        (header.truncation, " tc"),
        (header.recursion_available, " ra"),
    ];
    let mut text = match header.response_code {
        // They share a number.
        ResponseCode::BADSIG => "BADVERS".into(),
        code => format!("{code:?}"),
    };
    text.extend(flags.iter().filter(|(set, _)| *set).map(|(_, name)| *name));
    let sections =
        [("answer", &reply.answers), ("auth", &reply.authorities), ("extra", &reply.additionals)];
    for (section, records) in sections.into_iter().filter(|(_, records)| !records.is_empty()) {
        if count {
            text += &format!(", {} {section}", records.len());
            continue;
        }
        let mut lines: Vec<_> = records.iter().map(describe_record).collect();
        // Records of one name and type are shuffled, and so is what they bring along.
        match section {
            "extra" => lines.sort(),
            _ => lines.chunk_by_mut(|a, b| a.0 == b.0).for_each(<[_]>::sort),
        }
        text.extend(lines.iter().map(|(set, data)| format!("\n  {section} {set} {data}")));
    }
    let option = |code| reply.edns.as_ref()?.option(code);
    if let Some(EdnsOption::Subnet(subnet)) = option(EdnsCode::Subnet) {
        let (source, scope) = (subnet.source_prefix(), subnet.scope_prefix());
        text += &format!("\n  subnet {}/{source}/{scope}", subnet.addr());
    }
    if let Some(EdnsOption::Unknown(_, error)) = option(EdnsCode::from(15)) {
        text += &format!("\n  reason {}", str::from_utf8(&error[2..]).unwrap());
    }
    text + "\n"
}

fn describe_record(record: &Record) -> (String, String) {
    let data = match &record.data {
        // The serial is the time.
        RData::SOA(soa) => {
            let timers = format!("{} {} {} {}", soa.refresh, soa.retry, soa.expire, soa.minimum);
            format!("{} {} {timers}", soa.mname, soa.rname)
        }
        data => data.to_string(),
    };
    (format!("{} {} {}", record.name.to_ascii(), record.ttl, record.record_type()), data)
}
