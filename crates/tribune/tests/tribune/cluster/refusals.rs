//! Agents that must not get in, and bytes that are not RPC.

use std::io::{Read, Write};
use std::net::TcpStream;

use tokio::runtime::Runtime;
use tribune_testkit::{Agent, DEADLINE, Port, exchange_tcp};

use super::{client, cluster, nodes};

const KEY: &str = r#"encrypt = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=""#;
const OTHER_KEY: &str = r#"encrypt = "BBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBBA=""#;
const SEAM: &[u8] = b"tribune\x01\x01\x00\x03dc1";
const RAFT: &[u8] = b"tribune\x01\x02\x00\x03dc1";

#[test]
fn each_mistake_in_joining_is_named_on_both_sides() {
    let cluster = cluster(1, 0).hcl(KEY).start();
    let (server, closed) = (&cluster.servers[0], Port::reserve());
    let mistakes = [
        ("a", OTHER_KEY.into(), "different gossip keys"),
        ("b", format!("{KEY}\ndatacenter = \"dc2\""), "different datacenters"),
        ("s1", KEY.into(), "the node name \"s1\" belongs to the live member"),
        (
            "c",
            format!("{KEY}\nadvertise_addr = \"127.0.0.2\"\nports {{ serf_lan = {closed} }}"),
            "where it cannot be reached",
        ),
    ];
    for (name, settings, cause) in mistakes {
        client(&cluster, name).hcl(settings).spawn().wait_for_log(cause);
        server.wait_for_log(cause);
    }
    assert_eq!(nodes(server), ["s1"]);
}

#[test]
fn garbage_on_the_rpc_port_harms_nothing() {
    let cluster = cluster(1, 1).start();
    let (server, client) = (&cluster.servers[0], &cluster.clients[0]);
    let before = peak_megabytes(server);
    let noise: Vec<u8> =
        (0..4u32 << 20).map(|n| (n.wrapping_mul(2_654_435_761) >> 13) as u8).collect();
    for opening in [&b""[..], b"\x16\x03\x01", SEAM, RAFT] {
        for garbage in [&noise[..], &[0xff; 1 << 16], &[0; 1 << 16]] {
            (0..4).for_each(|_| drop(exchange_tcp(server.rpc_addr(), [opening, garbage].concat())));
        }
    }
    assert!(exchange_tcp(server.rpc_addr(), "GET / HTTP/1.0\r\n\r\n").contains("not the HTTP API"));

    let mut stream = TcpStream::connect(server.rpc_addr()).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream.write_all(SEAM).and_then(|()| stream.read_exact(&mut [0; 2])).unwrap();
    stream.set_nonblocking(true).unwrap();
    let runtime = Runtime::new().unwrap();
    let promises = runtime.block_on(async {
        let stream = tokio::net::TcpStream::from_std(stream).unwrap();
        let (mut sender, connection) = h2::client::handshake(stream).await.unwrap();
        tokio::spawn(connection);
        let mut open = |length: usize| {
            let request = http::Request::post("http://server/").header("content-length", length);
            sender.send_request(request.body(()).unwrap(), false).unwrap()
        };
        // Requests that announce the largest size, and never come.
        let promises: Vec<_> = (0..16).map(|_| open(32 << 20)).collect();
        // A string of 4 GiB, a list of 4 billion, and lists nested 60,000 deep.
        for body in [&b"\x81\xdb\xff\xff\xff\xff"[..], b"\xdd\xff\xff\xff\xff", &[0x91; 60_000]] {
            let (response, mut request) = open(body.len());
            request.send_data(body.to_vec().into(), true).unwrap();
            let reply = response.await.unwrap().into_body().data().await.unwrap().unwrap();
            assert!(String::from_utf8_lossy(&reply).contains("Cannot decode"), "{reply:?}");
        }
        promises
    });
    client.put("/v1/kv/large", vec![b'x'; 256 << 10]).ok();
    drop(promises);
    assert!(peak_megabytes(server) < before + 64);
    let log = server.log();
    assert!(log.lines().count() < 50 && !log.contains("panicked"), "{log}");
}

/// Zero where there is no `/proc`.
fn peak_megabytes(agent: &Agent) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", agent.pid()));
    let Ok(status) = status else { return 0 };
    let mut words = status.split_whitespace().skip_while(|word| *word != "VmHWM:");
    words.nth(1).and_then(|kilobytes| kilobytes.parse::<u64>().ok()).expect("a peak") >> 10
}
