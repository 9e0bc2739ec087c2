//! Routing, splitting, failover and intentions on requests, through Envoy.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use tribune_testkit::{Port, Process, Value, eventually, eventually_eq, eventually_some, json};

use super::Kind::{BuiltIn, Envoy};
use super::application::reached;
use super::web::{self, Browser, echo, who};
use super::{Member, Mesh};
use crate::mesh::set_entry;

impl Mesh {
    pub fn speaking(protocol: &str) -> Self {
        let mesh = Self::new();
        set_entry(&mesh.agent, json!({"Kind": "proxy-defaults", "Config": {"protocol": protocol}}));
        mesh
    }

    /// An HTTP application behind Envoy.
    pub fn site(&self, id: &str) -> (Member, Process, Port) {
        let port = web::serve(id);
        let (member, sidecar) = self.start(Envoy, id, json!({"LocalServicePort": port.number()}));
        (member, sidecar, port)
    }

    /// Each subset of `db` is the instance of its name.
    fn name_subsets(&self) {
        let subset = |id| json!({"Filter": format!("Service.Proxy.DestinationServiceID == {id}")});
        let subsets = json!({"db1": subset("db1"), "db2": subset("db2")});
        set_entry(
            &self.agent,
            json!({"Kind": "service-resolver", "Name": "db", "DefaultSubset": "db1", "Subsets": subsets}),
        );
    }

    fn split(&self, first: u8) {
        let splits = json!([{"Weight": first, "ServiceSubset": "db1"}, {"Weight": 100 - first, "ServiceSubset": "db2"}]);
        set_entry(&self.agent, json!({"Kind": "service-splitter", "Name": "db", "Splits": splits}));
    }

    fn route(&self, routes: Value) {
        set_entry(&self.agent, json!({"Kind": "service-router", "Name": "db", "Routes": routes}));
    }

    fn permit(&self, permissions: Value) {
        let sources = json!([{"Name": "web", "Permissions": permissions}]);
        set_entry(
            &self.agent,
            json!({"Kind": "service-intentions", "Name": "db", "Sources": sources}),
        );
    }
}

#[test]
#[ignore = "needs Envoy"]
fn a_tenth_of_requests_goes_to_the_canary() {
    let mesh = Mesh::speaking("http");
    mesh.name_subsets();
    mesh.split(90);
    let ((upstream, _web), _sites) = (mesh.client(Envoy), ["db1", "db2"].map(|id| mesh.site(id)));
    ["db1", "db2"].into_iter().for_each(|id| eventually_eq(|| who(&upstream, "GET /"), id));
    let mut browser = Browser::to(&upstream).unwrap();
    let answers = Vec::from_iter((0..2000).map(|_| browser.who("GET /")));
    let [stable, canary] = ["db1", "db2"].map(|id| answers.iter().filter(|it| *it == id).count());
    // Six standard deviations either way.
    assert!(stable + canary == 2000 && (120..=280).contains(&canary), "{stable} and {canary}");
}

#[test]
#[ignore = "needs Envoy"]
fn requests_are_routed_by_path_header_method_and_query() {
    let mesh = Mesh::speaking("http");
    mesh.name_subsets();
    let ((upstream, _web), _sites) =
        (mesh.client(Envoy), ["db1", "db2", "admin"].map(|id| mesh.site(id)));
    let when = |http: Value, to: &Value| json!({"Match": {"HTTP": http}, "Destination": to});
    let canary = json!({"ServiceSubset": "db2"});
    let admin = json!({"Service": "admin", "PrefixRewrite": "/", "RequestHeaders": {"Set": {"x-via": "router"}, "Remove": ["x-secret"]}});
    mesh.route(json!([
        when(json!({"PathPrefix": "/admin/"}), &admin),
        when(json!({"Header": [{"Name": "X-Canary", "Exact": "yes"}]}), &canary),
        when(json!({"PathRegex": "/users/[0-9]+", "Methods": ["delete"]}), &canary),
        when(json!({"QueryParam": [{"Name": "beta", "Present": true}]}), &canary),
    ]));
    let cases = [
        ("GET /admin/users", "admin"),
        ("GET /administer", "db1"),
        ("GET /, x-canary: yes", "db2"),
        ("GET /, x-canary: no", "db1"),
        ("DELETE /users/7", "db2"),
        ("GET /users/7", "db1"),
        ("DELETE /users/me", "db1"),
        ("GET /?beta", "db2"),
    ];
    eventually_eq(
        || cases.map(|(request, _)| who(&upstream, request)),
        cases.map(|(_, expected)| expected),
    );
    let head = echo(&upstream, "GET /admin/users, x-secret: 1");
    assert!(
        head.contains("GET /users ")
            && head.contains("x-via: router")
            && !head.contains("x-secret"),
        "{head}"
    );
}

#[test]
#[ignore = "needs Envoy"]
fn another_service_takes_over_when_the_last_instance_dies() {
    let mesh = Mesh::new();
    set_entry(
        &mesh.agent,
        json!({"Kind": "service-resolver", "Name": "db", "Failover": {"*": {"Service": "spare"}}}),
    );
    let (upstream, _web) = mesh.client(Envoy);
    let _all = ["db1", "db2", "spare"].map(|id| mesh.start(BuiltIn, id, json!({})));
    let mark = |id: &str, verdict: &str| {
        mesh.agent.put(&format!("/v1/agent/check/{verdict}/service:{id}-sidecar-proxy"), "").ok()
    };
    mark("db1", "fail");
    eventually_eq(|| super::application::all_reached(&upstream), ["db2"]);
    mark("db2", "fail");
    eventually_eq(|| reached(&upstream), "spare");
    mark("db1", "pass");
    eventually_eq(|| reached(&upstream), "db1");
}

#[test]
#[ignore = "needs Envoy"]
fn a_grpc_call_is_routed_and_judged_by_its_method() {
    let mesh = Mesh::speaking("grpc");
    let route = json!({"Match": {"HTTP": {"PathPrefix": "/grpc.health.v1.Health/"}}, "Destination": {"Service": "health"}});
    mesh.route(json!([route]));
    let (upstream, _web) = mesh.client(Envoy);
    let (application, runtime) = (Port::reserve(), tokio::runtime::Runtime::new().unwrap());
    crate::grpc::serve_grpc(&runtime, application.addr());
    let _health = mesh.start(Envoy, "health", json!({"LocalServicePort": application.number()}));
    // The agent's own gRPC check is the client.
    let check = json!({"CheckID": "call", "GRPC": upstream.addr(), "Interval": "1s"});
    crate::fixtures::add_service(&mesh.agent, json!({"Name": "caller", "Check": check}));
    let success = format!("gRPC check {}: success", upstream.addr());
    eventually_eq(|| crate::fixtures::output(&mesh.agent, "call"), success);
    let denial = json!({"Action": "deny", "HTTP": {"PathExact": "/grpc.health.v1.Health/Check"}});
    let sources = json!([{"Name": "web", "Permissions": [denial]}]);
    set_entry(
        &mesh.agent,
        json!({"Kind": "service-intentions", "Name": "health", "Sources": sources}),
    );
    eventually(|| crate::fixtures::output(&mesh.agent, "call").contains("access denied"));
}

#[test]
#[ignore = "needs Envoy"]
fn each_request_is_judged_by_the_first_permission_that_matches() {
    let mesh = Mesh::speaking("http");
    let ((upstream, _web), _db) = (mesh.client(Envoy), mesh.site("db"));
    eventually_eq(|| who(&upstream, "GET /admin"), "db");
    let (allow, deny) = (
        |http: Value| json!({"Action": "allow", "HTTP": http}),
        |http: Value| json!({"Action": "deny", "HTTP": http}),
    );
    mesh.permit(json!([
        allow(json!({"PathExact": "/admin/health"})),
        deny(json!({"PathPrefix": "/admin"})),
        deny(json!({"PathExact": "/db:drop"})),
        deny(json!({"PathPrefix": "/caf%C3%A9"})),
        deny(json!({"Methods": ["DELETE", "TRACE"]})),
        deny(json!({"PathRegex": "/users/[0-9]+/key", "Header": [{"Name": "x-role", "Exact": "root", "Invert": true}]})),
    ]));
    let cases = [
        ("GET /public", "db"),
        ("GET /admin/health?full", "db"),
        ("GET /admin", "403"),
        ("GET /admin/users", "403"),
        ("GET /;a/admin", "403"),
        ("GET /db%3adrop", "403"),
        ("GET /caf%c3%A9", "403"),
        ("GET /mail/a%40b", "db"),
        ("GET /public/../admin", "403"),
        ("GET /public/%2e%2e/admin", "403"),
        ("GET /public/..%2Fadmin", "403"),
        ("GET /public/..;/admin", "403"),
        ("GET /public\\..\\admin", "403"),
        ("GET //admin", "403"),
        ("GET /%61dmin", "403"),
        ("GET /./admin", "403"),
        ("GET /a%20b?next=//admin%2f", "db"),
        ("DELETE /public", "403"),
        ("GET /users/7/key, x-role: root", "db"),
        ("GET /users/7/key, x-role: guest", "403"),
        ("GET /users/7/key", "403"),
    ];
    eventually_eq(
        || cases.map(|(request, _)| who(&upstream, request)),
        cases.map(|(_, expected)| expected),
    );

    mesh.agent.put("/v1/connect/intentions/exact?source=web&destination=db", json!({"Permissions": [
        allow(json!({"PathPrefix": "/admin", "Header": [{"Name": "x-role", "Prefix": "ro"}]})),
        deny(json!({"PathPrefix": "/"})),
    ]})).ok();
    let cases = [
        "GET //admin, x-role: root",
        "GET /admin",
        "GET /public, x-role: root",
        "GET /admin/../public, x-role: root",
    ];
    eventually_eq(|| cases.map(|request| who(&upstream, request)), ["db", "403", "403", "403"]);
}

#[test]
#[ignore = "needs Envoy"]
fn no_request_fails_while_the_rules_change() {
    let mesh = Mesh::speaking("http");
    let ((upstream, _web), _sites) =
        (mesh.client(Envoy), ["db1", "db2", "next"].map(|id| mesh.site(id)));
    mesh.route(
        json!([{"Match": {"HTTP": {"PathExact": "/next"}}, "Destination": {"Service": "next"}}]),
    );
    for (request, id) in [("GET /", "db1"), ("GET /", "db2"), ("GET /next", "next")] {
        eventually_eq(|| who(&upstream, request), id);
    }
    let is_over = AtomicBool::new(false);
    let load = || {
        let (mut browser, mut count) = (eventually_some(|| Browser::to(&upstream)), 0);
        while !is_over.load(Ordering::Relaxed) {
            let answer = browser.who("GET /");
            assert!(["db1", "db2", "next"].contains(&answer.as_str()), "{answer} after {count}");
            count += 1;
        }
        count
    };
    let only = |id| eventually(|| (0..20).all(|_| who(&upstream, "GET /") == id));
    let changes = || {
        for round in 0..3 {
            mesh.name_subsets();
            mesh.split(0);
            only("db2");
            mesh.permit(json!([{"Action": "deny", "HTTP": {"Header": [{"Name": format!("x-{round}"), "Present": true}]}}]));
            eventually_eq(|| who(&upstream, &format!("GET /, x-{round}: 1")), "403");
            mesh.route(json!([{"Destination": {"Service": "next"}}]));
            only("next");
            for kind in ["service-splitter", "service-router"] {
                mesh.agent.delete(&format!("/v1/config/{kind}/db")).ok();
            }
            only("db1");
            let resolver = json!({"Kind": "service-resolver", "Name": "db", "ConnectTimeout": "9s", "Failover": {"*": {"Service": "next"}}});
            set_entry(&mesh.agent, resolver);
            eventually_eq(|| who(&upstream, "GET /"), "db2");
        }
    };
    thread::scope(|scope| {
        let (workers, changed) =
            ([scope.spawn(load), scope.spawn(load)], scope.spawn(changes).join());
        is_over.store(true, Ordering::Relaxed);
        assert!(
            changed.is_ok()
                && workers.into_iter().all(|worker| worker.join().is_ok_and(|count| count > 0))
        );
    });
    assert!(!mesh.agent.log().contains("rejected"), "{}", mesh.agent.log());
}

#[test]
#[ignore = "needs Envoy"]
fn requests_are_logged_and_counted_by_subset() {
    let mesh = Mesh::new();
    let path = mesh.agent.path("access.log");
    let logs = json!({"Enabled": true, "Type": "file", "Path": path});
    set_entry(
        &mesh.agent,
        json!({"Kind": "proxy-defaults", "Config": {"protocol": "http"}, "AccessLogs": logs}),
    );
    mesh.name_subsets();
    let ((upstream, (web, _sidecar)), _db) = (mesh.client(Envoy), mesh.site("db1"));
    eventually_eq(|| who(&upstream, "GET /logged"), "db1");
    let lines = || {
        Vec::from_iter(
            mesh.agent.read("access.log").lines().filter_map(|it| it.parse::<Value>().ok()),
        )
    };
    eventually(|| lines().iter().any(|it| it["path"] == "/logged" && it["response_code"] == 200));
    let tags = ["service=\"db\"", "service_subset=\"db1\"", "target=\"db1.db.default.dc1\""]
        .map(|it| format!("consul_destination_{it}"));
    let is_count = |line: &str| {
        line.starts_with("envoy_cluster_upstream_rq_total{")
            && tags.iter().all(|tag| line.contains(tag))
    };
    assert!(web.page("/stats/prometheus").lines().any(is_count));
}

#[test]
#[ignore = "needs Envoy"]
fn access_logs_that_cannot_be_written_close_no_listener() {
    let mesh = Mesh::new();
    let logs =
        json!({"Enabled": true, "Type": "file", "Path": mesh.agent.path("absent/access.log")});
    set_entry(&mesh.agent, json!({"Kind": "proxy-defaults", "AccessLogs": logs}));
    let ((upstream, _web), _db) = (mesh.client(Envoy), mesh.start(Envoy, "db1", json!({})));
    eventually_eq(|| reached(&upstream), "db1");
    mesh.agent.wait_for_log("it runs without its AccessLogs");
}

#[test]
fn the_built_in_sidecar_denies_what_only_envoy_could_judge_or_steer() {
    let mesh = Mesh::speaking("http");
    let ((upstream, (_web, client)), (_db, server)) =
        (mesh.client(BuiltIn), mesh.start(BuiltIn, "db1", json!({})));
    eventually_eq(|| reached(&upstream), "db1");
    mesh.permit(json!([{"Action": "allow", "HTTP": {"PathPrefix": "/"}}]));
    eventually(|| {
        reached(&upstream) == "nobody"
            && server.log().contains("denies every source whose intention has Permissions")
    });
    mesh.agent.delete("/v1/config/service-intentions/db").ok();
    set_entry(
        &mesh.agent,
        json!({"Kind": "service-resolver", "Name": "db", "ConnectTimeout": "1s"}),
    );
    eventually(|| {
        reached(&upstream) == "db1" && client.log().contains("ignores a service-resolver's")
    });
    mesh.name_subsets();
    eventually(|| reached(&upstream) == "nobody" && client.log().contains("needs Envoy"));
}
