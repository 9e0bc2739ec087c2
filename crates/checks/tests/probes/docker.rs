//! Against a stand-in for the daemon, with the replies of Docker 20.10.

use std::convert::Infallible;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tribune_checks::{DockerDaemon, Outcome, Prober};
use tribune_model::{Probe, Status};

use crate::{BRIEF, PATIENT, assert_critical, outcome, prober, servers};

/// It has the container `web`, where a script's one argument is its exit code, and so its ID.
async fn daemon(request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let body: Value =
        serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap_or_default();
    let path = Vec::from_iter(head.uri.path().split('/').skip(1));
    let (status, reply) = match (head.method.as_str(), &path[..]) {
        ("POST", ["containers", "web", "exec"]) => (201, json!({"Id": body["Cmd"][1]}).to_string()),
        ("POST", ["containers", name, "exec"]) => {
            (404, json!({"message": format!("No such container: {name}")}).to_string())
        }
        ("POST", ["exec", _, "start"]) => (200, "\x01\0\0\0\0\0\0\x04ran\n".into()),
        ("GET", ["exec", code, "json"]) => {
            let code = code.parse::<u8>().ok();
            (200, json!({"Running": code.is_none(), "ExitCode": code}).to_string())
        }
        _ => (404, "page not found".into()),
    };
    Ok(Response::builder().status(status).body(reply.into()).unwrap())
}

async fn host() -> String {
    let serve = |stream| async {
        drop(
            http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(daemon)).await,
        );
    };
    format!("tcp://{}", servers::serve(serve).await)
}

fn exit(container: &str, code: &str) -> Probe {
    Probe::Docker { container: container.into(), args: vec!["exit".into(), code.into()] }
}

fn through(host: &str) -> Prober {
    prober().with_docker(DockerDaemon { host: Some(host.into()), needs_tls: false })
}

async fn run(host: &str, probe: Probe) -> Outcome {
    through(host).run(&probe, PATIENT).await
}

#[tokio::test]
async fn the_exit_code_is_the_status() {
    let host = host().await;
    for (code, status) in [("0", Status::Passing), ("1", Status::Warning), ("2", Status::Critical)]
    {
        assert_eq!(run(&host, exit("web", code)).await, outcome(status, "ran\n"));
    }
    let endless = through(&host).run(&exit("web", "never"), BRIEF).await;
    assert_critical(endless, "Timed out (50ms) running check");
}

#[tokio::test]
async fn a_failure_names_its_cause() {
    let host = host().await;
    assert_critical(run(&host, exit("db", "0")).await, "No such container: db");
    assert_critical(run(&host, exit("web/kill?", "0")).await, "No such container: web%2Fkill%3F");
    let directory = tempfile::tempdir().unwrap();
    let socket = format!("unix://{}/docker.sock", directory.path().display());
    assert_critical(run(&socket, exit("web", "0")).await, "docker.sock: no such file");
    assert_critical(run("ssh://host", exit("web", "0")).await, "set DOCKER_HOST to");
}
