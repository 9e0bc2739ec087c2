//! The ways into the mesh and out of it.

use std::io::BufReader;
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::{fs, thread};

use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned,
};
use tribune_testkit::{Agent, Port, Process, Value, eventually, eventually_eq, json};

use super::Kind::{BuiltIn, Envoy};
use super::application::{Application, reached};
use super::web::{self, Browser, echo, who};
use super::{Mesh, envoy, page, server};
use crate::acl::{Holder, guarded};
use crate::fixtures::{add_service, status, text};
use crate::mesh::{intend, set_entry};

/// It is registered as `door`, at the first port. The second is its admin interface's.
fn gateway(agent: &Agent, kind: &str, flags: &[&str]) -> ([Port; 2], Process) {
    let [port, admin] = [(); 2].map(|()| Port::reserve());
    let own = [
        &format!("-gateway={kind}"),
        "-register",
        "-service=door",
        &format!("-address={}", port.addr()),
    ];
    let process = envoy(agent, &admin, &[&own, flags].concat());
    ([port, admin], process)
}

/// A certificate that signs itself, and its key.
fn certificate(host: &str) -> (String, String) {
    let made =
        rcgen::generate_simple_self_signed([host.into()]).expect("a valid certificate and name");
    (made.cert.pem(), made.signing_key.serialize_pem())
}

/// As [`who`], over TLS to a server that `authority` has certified for `host`.
fn who_securely(port: &Port, host: &str, authority: &str) -> String {
    let mut roots = RootCertStore::empty();
    roots
        .add(
            CertificateDer::from_pem_slice(authority.as_bytes())
                .expect("a valid certificate and name"),
        )
        .expect("a valid certificate and name");
    let config = ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .expect("a version")
        .with_root_certificates(roots)
        .with_no_client_auth();
    let session = ClientConnection::new(
        Arc::new(config),
        host.to_owned().try_into().expect("a valid certificate and name"),
    )
    .expect("a valid certificate and name");
    let browse = |socket| {
        Browser(BufReader::new(StreamOwned::new(session, socket)))
            .who(&format!("GET /, host: {host}:{port}"))
    };
    web::connect(port).map_or("nobody".into(), browse)
}

#[test]
#[ignore = "needs Envoy"]
fn an_ingress_gateway_leads_to_services_by_port_and_by_host() {
    let (mesh, [tcp, http, https]) = (Mesh::speaking("http"), [(); 3].map(|()| Port::reserve()));
    set_entry(&mesh.agent, json!({"Kind": "service-defaults", "Name": "db", "Protocol": "tcp"}));
    let (([own, _admin], _gateway), _db) =
        (gateway(&mesh.agent, "ingress", &[]), mesh.start(BuiltIn, "db", json!({})));
    let _shop = mesh.site("shop");
    eventually_eq(|| page(&own, "/ready"), "LIVE\n");
    mesh.agent.wait_for_log("carries nothing until the ingress-gateway entry \"door\" is written");
    let services =
        json!([{"Name": "*"}, {"Name": "shop", "Hosts": ["shop.test", "server.dc1.consul"]}]);
    let listeners = json!([
        {"Port": tcp.number(), "Services": [{"Name": "db"}]},
        {"Port": http.number(), "Protocol": "http", "Services": services},
        {"Port": https.number(), "Protocol": "http", "Services": services, "TLS": {"Enabled": true}},
    ]);
    set_entry(
        &mesh.agent,
        json!({"Kind": "ingress-gateway", "Name": "door", "Listeners": listeners}),
    );
    let _blog = mesh.site("blog");
    eventually_eq(|| reached(&tcp), "db");
    let hosts = ["shop.test:80", "blog.ingress.dc1.consul", "db.ingress.consul"];
    eventually_eq(
        || hosts.map(|host| who(&http, &format!("GET /, host: {host}"))),
        ["shop", "blog", "404"],
    );

    let root = text(&mesh.agent.get("/v1/connect/ca/roots").json()["Roots"][0]["RootCert"]);
    let hosts = ["shop.test", "blog.ingress.consul", "server.dc1.consul"];
    eventually_eq(
        || hosts.map(|host| who_securely(&https, host, &root)),
        ["shop", "blog", "nobody"],
    );
    intend(&mesh.agent, "door", "shop", "deny");
    eventually_eq(|| who(&http, "GET /, host: shop.test"), "403");
    eventually_eq(|| status(&mesh.agent, "service:door"), "passing");
}

#[test]
#[ignore = "needs Envoy"]
fn an_api_gateway_serves_its_routes_with_its_certificates() {
    let (mesh, [tcp, http, https]) = (Mesh::speaking("http"), [(); 3].map(|()| Port::reserve()));
    let (_gateway, _db) = (gateway(&mesh.agent, "api", &[]), mesh.start(BuiltIn, "db", json!({})));
    let _sites = ["shop", "cart"].map(|id| mesh.site(id));
    let secure = |host: &str, kind| {
        let tls = json!({"Certificates": [{"Kind": kind, "Name": host}]});
        json!({"Name": host, "Hostname": host, "Port": https.number(), "Protocol": "http", "TLS": tls})
    };
    let listeners = json!([
        {"Name": "tcp", "Port": tcp.number()},
        {"Name": "http", "Port": http.number(), "Protocol": "http"},
        secure("a.test", "inline-certificate"),
        secure("b.test", "file-system-certificate"),
    ]);
    let parents = json!([{"Name": "door"}]);
    let to_cart = json!({
        "Matches": [{"Path": {"Match": "segments", "Value": "/cart"}}],
        "Filters": {"URLRewrite": {"Path": "/"}},
        "Services": [{"Name": "cart"}],
    });
    set_entry(&mesh.agent, json!({"Kind": "api-gateway", "Name": "door", "Listeners": listeners}));
    set_entry(
        &mesh.agent,
        json!({"Kind": "tcp-route", "Name": "db", "Parents": parents, "Services": [{"Name": "db"}]}),
    );
    set_entry(
        &mesh.agent,
        json!({"Kind": "http-route", "Name": "shop", "Parents": parents, "Rules": [{"Services": [{"Name": "shop"}]}, to_cart]}),
    );
    eventually_eq(|| reached(&tcp), "db");
    eventually_eq(
        || ["GET /", "GET /cart", "GET /carts"].map(|it| who(&http, it)),
        ["shop", "cart", "shop"],
    );
    assert!(echo(&http, "GET /cart/7?a").contains("GET /7?a "));

    let accepted = || {
        mesh.agent.get("/v1/config/api-gateway/door").json()["Status"]["Conditions"][0]["Reason"]
            .clone()
    };
    assert_eq!(accepted(), "InvalidCertificates");
    let [(a, a_key), (b, b_key)] = ["a.test", "b.test"].map(certificate);
    let inline = |key: &str| json!({"Kind": "inline-certificate", "Name": "a.test", "Certificate": a, "PrivateKey": key});
    mesh.agent.put("/v1/config", inline(&b_key)).mentions("the key is not that of");
    set_entry(&mesh.agent, inline(&a_key));
    mesh.agent.write("b.pem", &b);
    mesh.agent.write("b.key", b_key);
    let [chain, key] = ["b.pem", "b.key"].map(|name| mesh.agent.path(name));
    set_entry(
        &mesh.agent,
        json!({"Kind": "file-system-certificate", "Name": "b.test", "Certificate": chain, "PrivateKey": key}),
    );
    eventually_eq(
        || [who_securely(&https, "a.test", &a), who_securely(&https, "b.test", &b)],
        ["shop", "shop"],
    );
    assert_eq!(accepted(), "Accepted");
}

#[test]
#[ignore = "needs Envoy"]
fn a_service_outside_the_mesh_is_reached_through_a_terminating_gateway() {
    let (mesh, outside) = (Mesh::new(), ["old", "new"].map(Application::start));
    for (id, application) in ["old", "new"].into_iter().zip(&outside) {
        add_service(
            &mesh.agent,
            json!({"ID": id, "Name": "db", "Port": application.port.number()}),
        );
    }
    let (_gateway, [(upstream, _web), (built_in, _other)]) = (
        gateway(&mesh.agent, "terminating", &[]),
        [mesh.client(Envoy), mesh.client_named(BuiltIn, "api")],
    );
    set_entry(
        &mesh.agent,
        json!({"Kind": "terminating-gateway", "Name": "door", "Services": [{"Name": "db"}]}),
    );
    for port in [&upstream, &built_in] {
        eventually_eq(|| super::application::all_reached(port), ["new", "old"]);
    }
    let subsets = json!({"new": {"Filter": "Service.ID == new"}});
    set_entry(
        &mesh.agent,
        json!({"Kind": "service-resolver", "Name": "db", "DefaultSubset": "new", "Subsets": subsets}),
    );
    eventually_eq(|| super::application::all_reached(&upstream), ["new"]);
    intend(&mesh.agent, "web", "db", "deny");
    eventually_eq(|| reached(&upstream), "nobody");
}

#[test]
#[ignore = "needs Envoy"]
fn a_terminating_gateway_outlasts_odd_names_and_never_falls_back_to_plaintext() {
    let (mesh, outside) = (Mesh::new(), Application::start("old"));
    for name in ["db", "a*b", "cache", "v1.cache"] {
        add_service(&mesh.agent, json!({"Name": name, "Port": outside.port.number()}));
    }
    set_entry(
        &mesh.agent,
        json!({"Kind": "service-resolver", "Name": "cache", "Subsets": {"v1": {}}}),
    );
    let link = |link| {
        set_entry(
            &mesh.agent,
            json!({"Kind": "terminating-gateway", "Name": "door", "Services": [link]}),
        )
    };
    link(json!({"Name": "*"}));
    let (_gateway, (upstream, _web)) =
        (gateway(&mesh.agent, "terminating", &[]), mesh.client(Envoy));
    eventually_eq(|| reached(&upstream), "old");
    link(json!({"Name": "db", "CAFile": mesh.agent.path("absent.pem"), "SNI": "db.test"}));
    eventually_eq(|| reached(&upstream), "nobody");
}

#[test]
#[ignore = "needs Envoy"]
fn a_terminating_gateway_verifies_the_service_that_it_speaks_tls_to() {
    let (mesh, port, (chain, key)) =
        (Mesh::speaking("http"), Port::reserve(), certificate("bank.test"));
    let identity = (
        CertificateDer::from_pem_slice(chain.as_bytes()).unwrap(),
        PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap(),
    );
    let config = Arc::new(
        ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![identity.0], identity.1)
            .unwrap(),
    );
    let listener = TcpListener::bind(port.addr()).unwrap();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
            thread::spawn(move || web::answer(&mut BufReader::new(stream), "bank"));
        }
    });
    mesh.agent.write("bank.pem", chain);
    let destination = json!({"Addresses": ["127.0.0.1"], "Port": port.number()});
    set_entry(
        &mesh.agent,
        json!({"Kind": "service-defaults", "Name": "db", "Destination": destination}),
    );
    let (_gateway, (upstream, _web)) =
        (gateway(&mesh.agent, "terminating", &[]), mesh.client(Envoy));
    for (name, expected) in [("bank.test", "bank"), ("other.test", "503")] {
        let link = json!({"Name": "db", "CAFile": mesh.agent.path("bank.pem"), "SNI": name});
        set_entry(
            &mesh.agent,
            json!({"Kind": "terminating-gateway", "Name": "door", "Services": [link]}),
        );
        eventually_eq(|| who(&upstream, "GET /"), expected);
    }
}

#[test]
#[ignore = "needs Envoy"]
fn a_terminating_gateway_stands_only_for_the_services_that_its_token_may_be() {
    let grpc = Port::reserve();
    let (agent, root) = guarded(server(&grpc));
    let rules = |more: &str| {
        format!(
            r#"service "door" {{ policy = "write" }} node_prefix "" {{ policy = "read" }} {more}"#
        )
    };
    let holder = Holder::new(&root, "door", &rules(r#"service "db" { policy = "write" }"#));
    set_entry(
        &root,
        json!({"Kind": "terminating-gateway", "Name": "door", "Services": [{"Name": "db"}, {"Name": "vault"}]}),
    );
    let ([_own, admin], _gateway) =
        gateway(&agent, "terminating", &[&format!("-token={}", holder.secret)]);
    agent.wait_for_log("give its token service:write on \"vault\"");
    eventually(|| page(&admin, "/certs").contains("/svc/db"));
    assert!(!page(&admin, "/config_dump").contains("vault"));
    holder.set_rules(&root, &rules(r#"service_prefix "" { policy = "write" }"#));
    eventually(|| page(&admin, "/certs").contains("/svc/vault"));
}

/// They are those of the snapshot tests in `crates/xds`.
#[test]
#[ignore = "needs Envoy"]
fn envoy_accepts_every_scenario() {
    let files =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../xds/scenarios")).unwrap();
    let paths = Vec::from_iter(
        files.map(|it| it.unwrap().path()).filter(|it| it.extension().unwrap() == "json"),
    );
    assert!(!paths.is_empty());
    for path in paths {
        let (mesh, [admin, ports @ ..]) = (Mesh::new(), [(); 4].map(|()| Port::reserve()));
        let on_free_ports = |text: String, (port, fixed): (&Port, u16)| {
            text.replace(&fixed.to_string(), &port.to_string())
        };
        let scenario: Value = ports
            .iter()
            .zip(10_001..)
            .fold(fs::read_to_string(&path).unwrap(), on_free_ports)
            .parse()
            .unwrap();
        for service in
            scenario["services"].as_array().into_iter().flatten().chain([&scenario["proxy"]])
        {
            mesh.agent
                .put(
                    "/v1/catalog/register",
                    json!({"Node": "far", "Address": "127.0.0.1", "Service": service}),
                )
                .ok();
        }
        scenario["entries"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|entry| set_entry(&mesh.agent, entry.clone()));
        let id = format!("-proxy-id={}", text(&scenario["proxy"]["Service"]));
        let _envoy = envoy(&mesh.agent, &admin, &[&id, "-node-name=far"]);
        eventually(|| page(&admin, "/ready") == "LIVE\n" || mesh.agent.log().contains("rejected"));
        let counts = page(
            &admin,
            "/stats?filter=(update_rejected|init_fetch_timeout|total_listeners_warming)$",
        );
        assert!(
            counts.contains("rejected") && counts.lines().all(|it| it.ends_with(": 0")),
            "{path:?}: {counts}{}",
            mesh.agent.log()
        );
        let expected =
            fs::read_to_string(path.with_extension("txt")).unwrap().matches("\nListener:").count();
        assert_eq!(page(&admin, "/listeners").lines().count(), expected, "{path:?}");
    }
}
