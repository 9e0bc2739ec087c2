//! Routers, splitters, resolvers and gateways in the API.

use tribune_testkit::{Value, eventually_eq, json};

use super::set_entry;
use crate::acl::{Holder, guarded, lacks};
use crate::fixtures::{add_service, column};
use crate::{dev, on_disk};

#[test]
fn a_chain_is_shown_as_consul_shows_it() {
    let agent = dev().start();
    set_entry(&agent, json!({"Kind": "proxy-defaults", "Config": {"protocol": "http"}}));
    let watch = agent.watch("/v1/discovery-chain/web");
    agent.write(
        "resolver.hcl",
        "kind = \"service-resolver\"\r\nname = \"web\"\r\nsubsets \"v2\" { filter = \"Service.Meta.v == 2\" }\r\n\
         failover = { \"*\" = { datacenters = [\"dc2\"] } }\r\n",
    );
    agent
        .cli(&["config", "write", "resolver.hcl"])
        .ok()
        .mentions("does not reach the datacenter \"dc2\"");
    assert_eq!(watch.wait().json()["Chain"]["Default"], false);
    let retrying = json!({"Kind": "service-router", "Name": "db", "Routes": [{"Destination": {"NumRetries": 3}}]});
    agent.write("router.json", retrying.to_string());
    agent.cli(&["config", "write", "router.json"]).ok().mentions("NumRetries retries nothing");
    let splits = json!([{"Weight": 90}, {"Weight": 10, "ServiceSubset": "v2"}]);
    set_entry(&agent, json!({"Kind": "service-splitter", "Name": "web", "Splits": splits}));
    let route =
        json!({"Match": {"HTTP": {"PathPrefix": "/admin"}}, "Destination": {"Service": "admin"}});
    set_entry(&agent, json!({"Kind": "service-router", "Name": "web", "Routes": [route]}));

    let chain = &agent.get("/v1/discovery-chain/web").ok().json()["Chain"];
    let node = |key: &Value| &chain["Nodes"][key.as_str().unwrap()];
    let routes = &node(&chain["StartNode"])["Routes"];
    assert_eq!(
        routes[0],
        json!({"Definition": route, "NextNode": "resolver:admin.default.default.dc1"})
    );
    let split = &node(&routes[1]["NextNode"])["Splits"][1];
    assert_eq!(*split, json!({"Weight": 10.0, "NextNode": "resolver:v2.web.default.default.dc1"}));
    assert_eq!(
        node(&split["NextNode"])["Resolver"]["Failover"]["Targets"],
        json!(["v2.web.default.default.dc2"])
    );
}

#[test]
fn a_mistake_is_named_with_its_place() {
    let agent = dev().start();
    let entry =
        |kind: &str, key: &str, value: Value| json!({"Kind": kind, "Name": "web", key: value});
    let routing = |http: Value, to: Value| {
        entry("service-router", "Routes", json!([{}, {"Match": {"HTTP": http}, "Destination": to}]))
    };
    let listening = |listener: Value| entry("ingress-gateway", "Listeners", json!([listener]));
    let permitting = |http: Value| {
        entry(
            "service-intentions",
            "Sources",
            json!([{"Name": "a", "Permissions": [{"Action": "allow", "HTTP": http}]}]),
        )
    };
    let setting = |name: &str, value: &str| json!({"RequestHeaders": {"Set": {name: value}}});
    for (entry, phrase) in [
        (
            entry(
                "service-splitter",
                "Splits",
                json!([{"Weight": 90}, {"Weight": 9.99, "Service": "a"}]),
            ),
            "must be 100, not 99.99",
        ),
        (
            entry("service-splitter", "Splits", json!([{"Weight": 100}])),
            "must have the Protocol http",
        ),
        (
            routing(json!({"PathPrefix": "admin"}), json!({})),
            "Routes[1]: the path \"admin\" must start with a slash",
        ),
        (routing(json!({"PathPrefix": "/café"}), json!({})), "with escapes"),
        (routing(json!({"PathRegex": "/(?=a)"}), json!({})), "look-around"),
        (
            entry(
                "http-route",
                "Rules",
                json!([{"Matches": vec![json!({}); 512], "Services": vec![json!({"Name": "a"}); 33]}]),
            ),
            "may be 16384",
        ),
        (routing(json!({"Header": [{"Name": "a"}]}), json!({})), "exactly one of Present"),
        (routing(json!({}), json!({"PrefixRewrite": "/"})), "needs a PathExact or a PathPrefix"),
        (routing(json!({}), json!({"RetryOn": ["5XX"]})), "cannot retry on \"5XX\""),
        (routing(json!({}), setting("Host", "a")), "does not let a rule change"),
        (routing(json!({}), setting("a", "5%")), "write %% for one"),
        (routing(json!({}), setting("a", "b\r\nc: d")), "one line"),
        (
            entry("service-resolver", "Subsets", json!({"v1": {"Filter": "Service.Metta.v == 1"}})),
            "Filter of the subset \"v1\"",
        ),
        (entry("service-resolver", "DefaultSubset", json!("v1")), "not one of its Subsets"),
        (
            entry(
                "service-resolver",
                "LoadBalancer",
                json!({"HashPolicies": [{"SourceIP": true}]}),
            ),
            "ring_hash or maglev",
        ),
        (listening(json!({"Port": 1, "Services": [{"Name": "*"}]})), "whose Protocol is HTTP"),
        (
            listening(json!({"Port": 1, "Protocol": "http", "Services": [{"Name": "a"}]})),
            "service-defaults \"a\" must agree",
        ),
        (permitting(json!({"PathExact": "/"})), "incompatible with L7 intentions"),
        (permitting(json!({"Methods": ["FETCH"]})), "Permissions[0]: \"FETCH\" is no method"),
        (
            entry("terminating-gateway", "Services", json!([{"Name": "a", "CertFile": "c"}])),
            "CAFile alone",
        ),
        (
            entry(
                "api-gateway",
                "Listeners",
                json!([{"Name": "a", "Port": 1}, {"Name": "b", "Port": 1}]),
            ),
            "another has its Port",
        ),
        (
            entry(
                "http-route",
                "Rules",
                json!([{"Filters": {"JWT": {"Providers": [{"Name": "a"}]}}}]),
            ),
            "Consul Enterprise",
        ),
        (
            json!({"Kind": "inline-certificate", "Name": "a", "Certificate": "a", "PrivateKey": "b"}),
            "is not PEM",
        ),
        (json!({"Kind": "exported-services", "Name": "default"}), "does not have"),
    ] {
        assert!(agent.put("/v1/config", entry).mentions(phrase).status >= 400);
    }
}

#[test]
fn bootstrap_entries_may_come_in_any_order_and_must_agree() {
    let entries = |protocol| {
        format!(
            r#"config_entries {{ bootstrap = [
                {{ kind = "service-splitter", name = "web", splits = [{{ weight = 100 }}] }},
                {{ kind = "service-resolver", name = "a", redirect {{ service = "b", service_subset = "v1" }} }},
                {{ kind = "service-resolver", name = "b", subsets {{ v1 {{}} }} }},
                {{ kind = "service-defaults", name = "web", protocol = "{protocol}" }},
            ] }}"#
        )
    };
    let mut agent = on_disk().hcl(entries("http")).start();
    agent.restart();
    assert_eq!(column(agent.get("/v1/config/service-resolver"), "/Name"), ["a", "b"]);
    assert_eq!(column(agent.get("/v1/config/service-splitter"), "/Name"), ["web"]);
    on_disk().hcl(entries("tcp")).start_fails().mentions("service-splitter \"web\"");
}

#[test]
fn an_ingress_gateway_is_found_by_the_services_behind_it() {
    let agent = dev().start();
    add_service(
        &agent,
        json!({"Name": "door", "Kind": "ingress-gateway", "Address": "10.0.0.9", "Port": 8443}),
    );
    let listener = json!({"Port": 5432, "Services": [{"Name": "db"}]});
    set_entry(&agent, json!({"Kind": "ingress-gateway", "Name": "door", "Listeners": [listener]}));
    eventually_eq(|| agent.dns("db.ingress.consul", "A").answers(), ["10.0.0.9"]);
    assert!(agent.dns("web.ingress.dc1.consul", "A").is_nxdomain());
    assert_eq!(column(agent.get("/v1/health/ingress/db"), "/Service/ID"), ["door"]);
    assert_eq!(column(agent.get("/v1/catalog/gateway-services/door"), "/Service/Name"), ["db"]);
    let usage = &agent.get("/v1/operator/usage").json()["Usage"]["dc1"];
    assert_eq!(usage["ConnectServiceInstances"]["ingress-gateway"], 1);
}

#[test]
fn a_service_steers_only_its_own_traffic_and_the_mesh_owns_the_gateways() {
    let (_agent, root) = guarded(dev());
    let web = Holder::new(&root, "web", r#"service "web" { policy = "write" }"#);
    let redirect =
        |from, to| json!({"Kind": "service-resolver", "Name": from, "Redirect": {"Service": to}});
    lacks(web.put("/v1/config", redirect("db", "web")), "service:write");
    lacks(web.put("/v1/config", redirect("web", "db")), "service:read");
    lacks(
        web.put("/v1/config", json!({"Kind": "terminating-gateway", "Name": "web"})),
        "mesh:write",
    );
    set_entry(
        &root,
        json!({"Kind": "file-system-certificate", "Name": "web", "Certificate": "a", "PrivateKey": "b"}),
    );
    lacks(web.get("/v1/config/file-system-certificate/web"), "mesh:read");
    assert_eq!(web.get("/v1/config/file-system-certificate").json(), json!([]));
    web.get("/v1/discovery-chain/web").ok();
    lacks(web.get("/v1/discovery-chain/db"), "service:read");
}
