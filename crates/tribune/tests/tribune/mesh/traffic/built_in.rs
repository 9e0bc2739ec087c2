//! What only the built-in sidecar does.

use tribune_testkit::{Port, Process, Signal, eventually, eventually_eq, eventually_some, json};

use super::Kind::BuiltIn;
use super::Mesh;
use super::application::{Application, Call, reached};
use crate::fixtures::service_ids;
use crate::mesh::intend;

#[test]
fn a_connection_is_closed_once_an_intention_denies_it() {
    let mesh = Mesh::new();
    let ((upstream, _web), (db, _sidecar)) =
        (mesh.client(BuiltIn), mesh.start(BuiltIn, "db", json!({})));
    let mut call = eventually_some(|| Call::to(&upstream));
    intend(&mesh.agent, "web", "db", "deny");
    eventually(|| !call.is_open());
    eventually(|| {
        db.page("/metrics").contains("consul_proxy_inbound_failures{reason=\"denied\"} 1")
    });
}

#[test]
fn it_drains_before_it_stops() {
    let mesh = Mesh::new();
    let ((upstream, _web), (_db, mut sidecar)) =
        (mesh.client(BuiltIn), mesh.start(BuiltIn, "db", json!({})));
    let mut call = eventually_some(|| Call::to(&upstream));
    sidecar.signal(Signal::SIGTERM);
    eventually_eq(|| reached(&upstream), "nobody");
    assert!(call.is_open());
    assert_eq!(call.finish(b""), b"bye\n");
    sidecar.wait().ok();
}

#[test]
fn flags_can_take_the_place_of_a_registration() {
    let (mesh, db, [listen, upstream]) =
        (Mesh::new(), Application::start("db"), [(); 2].map(|()| Port::reserve()));
    let proxy = |flags: String| {
        Process::spawn(mesh.agent.command(&["connect", "proxy"]).args(flags.split(' ')))
    };
    let mut server = proxy(format!(
        "-service=db -service-addr={} -listen={} -register",
        db.port.addr(),
        listen.addr()
    ));
    let _client = proxy(format!("-service=web -upstream=db:{upstream}"));
    eventually_eq(|| reached(&upstream), "db");
    assert_eq!(service_ids(&mesh.agent), ["db-proxy"]);
    server.signal(Signal::SIGINT);
    server.wait().ok();
    assert_eq!(service_ids(&mesh.agent), [""; 0]);
    proxy("-sidecar-for=db".into()).wait().fails_with("No sidecar proxy registered for db");
}
