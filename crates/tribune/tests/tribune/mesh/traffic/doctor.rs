//! The doctor on real sidecars. Each fix is the one that it prints.

use std::io::Write;
use std::net::TcpListener;

use tribune_testkit::{Doctor, Port, Process, eventually_eq, json};

use super::Kind::{BuiltIn, Envoy};
use super::application::reached;
use super::{Member, Mesh, envoy, server};
use crate::TRIBUNE;

#[test]
fn a_path_is_mended_link_by_link() {
    let grpc = Port::reserve();
    let mesh =
        Mesh { agent: server(&grpc).hcl(r#"default_intention_policy = "deny""#).start(), grpc };
    let (agent, (web, _sidecar)) = (&mesh.agent, mesh.start(BuiltIn, "web", json!({})));
    let doctor = Doctor::of(TRIBUNE, agent).args(&["-from", "web", "-to", "db"]);

    doctor.run(&[]).exits(2).mentions("Not checked: Health: an earlier link is broken");
    doctor.apply(&doctor.finds("path-registration", r#"no service "db""#));
    agent.cli(&["maint", "-enable", "-service=db", "-reason=moving"]).ok();
    doctor.run(&["-skip=path-health"]).exits(2).mentions("[path-intention]");
    doctor.apply(&doctor.finds("path-health", "moving"));
    doctor.apply(&doctor.finds("path-intention", "the default is to deny"));
    doctor.finds("path-sidecar", "connect { sidecar_service {} }");
    let db = Member::register(agent, "db", json!({}));
    doctor.finds("path-sidecar", "-proxy-id=db-sidecar-proxy");

    let squatter = TcpListener::bind(db.port.addr()).expect("a reserved port");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let (mut caller, _) = squatter.accept().expect("the doctor");
            caller.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").expect("a connection");
            std::io::copy(&mut caller, &mut std::io::sink()).ok();
        });
        doctor.run(&[]).exits(2).mentions("does not speak TLS");
    });
    drop(squatter);

    // The sidecar of another datacenter's service of that name has the port.
    let other = Mesh::new();
    db.update(&other.agent, json!({}));
    let stranger = db.run(&other.agent, BuiltIn, &[]);
    doctor.finds("path-certificates", "not from any of this mesh's roots");
    drop(stranger);
    let _sidecar = db.run(agent, BuiltIn, &[]);

    doctor.finds(
        "path-upstream",
        r#"upstreams = [{ destination_name = "db", local_bind_port = 9191 }]"#,
    );
    let upstream = Port::reserve();
    web.update(
        agent,
        json!({"Upstreams": [{"DestinationName": "db", "LocalBindPort": upstream.number()}]}),
    );
    doctor.finds_nothing();
    eventually_eq(|| reached(&upstream), "db");
    Doctor::of(TRIBUNE, agent).finds_nothing();

    let resolver = |more: &str| {
        agent.write("entry.hcl", format!("kind = \"service-resolver\"\nname = \"db\"\n{more}"));
        agent.cli(&["config", "write", "entry.hcl"]).ok();
    };
    let subset =
        r#"default_subset = "new", subsets { new { filter = "Service.Port == 1" }, any {} }"#;
    resolver(subset);
    doctor.finds("path-registration", "Service.Port == 1");
    resolver(&format!(r#"{subset}, failover {{ "*" {{ service_subset = "any" }} }}"#));
    doctor.finds_nothing();

    agent.cli(&["intention", "create", "-replace", "-deny", "web", "db"]).ok();
    doctor.apply(&doctor.finds("path-intention", "web => db (deny)"));
    doctor.finds_nothing();
}

#[test]
fn the_meshs_root_is_near_its_end() {
    let agent = crate::dev().start();
    let key = rcgen::KeyPair::generate().expect("a key");
    let mut root = rcgen::CertificateParams::default();
    root.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let now = std::time::UNIX_EPOCH.elapsed().expect("a clock");
    root.not_after = rcgen::date_time_ymd(1970, 1, 9) + now;
    let root = root.self_signed(&key).expect("a certificate").pem();
    let config = json!({"PrivateKey": key.serialize_pem(), "RootCert": root});
    agent.put("/v1/connect/ca/configuration", json!({"Provider": "consul", "Config": config})).ok();

    let doctor = Doctor::of(TRIBUNE, &agent);
    doctor.apply(&doctor.finds("mesh-root", "valid only until"));
    doctor.finds_nothing();
}

#[test]
#[ignore = "needs Envoy"]
fn envoy_never_connects_and_then_rejects_a_listener() {
    let (mesh, [taken, free]) = (Mesh::new(), [(); 2].map(|()| Port::reserve()));
    let _other_program = TcpListener::bind(taken.addr()).expect("a reserved port");
    let upstream = |port: &Port| json!({"Upstreams": [{"DestinationName": "db", "LocalBindPort": port.number()}]});
    let web = Member::register(&mesh.agent, "web", upstream(&taken));
    let doctor = Doctor::of(TRIBUNE, &mesh.agent);

    let finding = doctor.finds("proxy-not-connected", "no Envoy has connected");
    let flag = finding.code()[0].strip_prefix("tribune connect envoy ").expect("the command");
    mesh.agent.cli(&["tls", "ca", "create"]).ok();
    let over_tls = [
        flag,
        "-grpc-ca-file=consul-agent-ca.pem",
        &format!("-grpc-addr=https://localhost:{}", mesh.grpc),
    ];
    let mistaken: Process = envoy(&mesh.agent, &web.admin, &over_tls);
    doctor.finds("proxy-not-connected", "it spoke TLS to a plaintext port");
    drop(mistaken);

    let _sidecar = web.run(&mesh.agent, Envoy, &[flag]);
    doctor.finds("proxy-rejected", "Address already in use").mentions("another port");
    web.update(&mesh.agent, upstream(&free));
    doctor.finds_nothing();
}
