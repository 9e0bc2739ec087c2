use tokio::net::UdpSocket;
use tribune_model::Probe;
use tribune_model::Status::{Critical, Passing};

use crate::{BRIEF, assert_critical, outcome, prober, run, servers};

fn tcp(address: impl ToString) -> Probe {
    Probe::Tcp { address: address.to_string(), tls: None }
}

#[tokio::test]
async fn tcp_passes_if_it_connects() {
    let port = servers::silent().await.port();
    for host in ["127.0.0.1", "localhost", ""] {
        let expected = outcome(Passing, format!("TCP connect {host}:{port}: Success"));
        assert_eq!(run(tcp(format!("{host}:{port}"))).await, expected);
    }
    let (_reserved, closed) = servers::closed_port();
    assert_eq!(
        run(tcp(closed)).await,
        outcome(Critical, format!("dial tcp {closed}: connect: connection refused"))
    );
}

#[tokio::test]
async fn a_malformed_address_is_explained() {
    assert_eq!(
        run(tcp("localhost")).await,
        outcome(Critical, "dial tcp: address localhost: missing port in address")
    );
    for (address, phrase) in
        [("[::1]", "missing port"), ("::1:80", "too many colons"), ("localhost:65536", "65535")]
    {
        assert_critical(run(tcp(address)).await, phrase);
    }
}

#[tokio::test]
async fn udp_fails_only_if_refused() {
    let server = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let address = server.local_addr().unwrap();
    let probe = Probe::Udp { address: address.to_string() };
    let success = outcome(Passing, format!("UDP connect {address}: Success"));

    let answer = async {
        server.send_to(b"pong", server.recv_from(&mut [0]).await.unwrap().1).await.unwrap()
    };
    assert_eq!(tokio::join!(run(probe.clone()), answer).0, success);
    assert_eq!(prober().run(&probe, BRIEF).await, success);

    // A connected socket keeps its port and refuses everyone but its peer.
    server.connect(address).await.unwrap();
    assert_eq!(
        run(probe).await,
        outcome(Critical, format!("read udp {address}: connection refused"))
    );
}
