use tribune_model::Probe;
use tribune_model::Status::{Critical, Passing};

use crate::servers::{self, serve};
use crate::{BRIEF, assert_critical, outcome, prober, run};

fn grpc(target: String) -> Probe {
    Probe::Grpc { target, tls: None }
}

#[tokio::test]
async fn grpc_passes_only_when_serving() {
    let address = serve(servers::http2).await;
    let cases = [
        ("", Passing, "gRPC check TARGET: success"),
        ("/a/b", Passing, "gRPC check TARGET: success"),
        ("/down", Critical, "gRPC TARGET serving status: NOT_SERVING"),
        ("/other", Critical, "rpc error: code = NotFound desc = unknown service"),
        (
            "/torn",
            Critical,
            "rpc error: code = Internal desc = the reply is not one uncompressed message",
        ),
        (
            "/huge",
            Critical,
            "rpc error: code = Unavailable desc = the reply is longer than 16384 bytes",
        ),
    ];
    for (service, status, output) in cases {
        let target = format!("{address}{service}");
        assert_eq!(
            run(grpc(target.clone())).await,
            outcome(status, output.replace("TARGET", &target))
        );
    }
}

#[tokio::test]
async fn a_ping_needs_its_answer() {
    let address = serve(servers::http2).await.to_string();
    assert_eq!(
        run(Probe::H2Ping { address, tls: None }).await,
        outcome(Passing, "HTTP2 ping was successful")
    );
}

#[tokio::test]
async fn other_servers_are_critical() {
    let (_reserved, closed) = servers::closed_port();
    let (http1, silent) = (serve(servers::http1).await, servers::silent().await);
    let ping = |address| Probe::H2Ping { address, tls: None };
    for (probe, phrase) in
        [(grpc as fn(String) -> Probe, "code = Unavailable"), (ping, "HTTP2 ping failed")]
    {
        assert_critical(run(probe(closed.to_string())).await, "connection refused");
        assert_critical(run(probe(http1.to_string())).await, phrase);
        assert_critical(run(probe(format!("http://{http1}"))).await, "without a scheme");
        assert_critical(prober().run(&probe(silent.to_string()), BRIEF).await, "i/o timeout");
    }
}
