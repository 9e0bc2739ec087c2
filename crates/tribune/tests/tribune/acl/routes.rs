//! Every route in the table, asked by callers who have no right to anything that is there.

use std::collections::BTreeSet;

use tribune_http::{Endpoint, Rule, endpoints};
use tribune_testkit::{Agent, Http, NODE, Port, Response, Value, eventually, json};

use super::{Holder, ROOT, UNKNOWN, guarded};
use crate::dev;
use crate::fixtures::{add_check, add_service, create_session, text};

/// What anyone may ask.
const PUBLIC: [&str; 10] = [
    "GET /",
    "GET /ui*",
    "GET /v1/acl/replication",
    "GET /v1/agent/connect/ca/roots",
    "GET /v1/agent/connect/grpc",
    "GET /v1/agent/version",
    "GET /v1/catalog/datacenters",
    "GET /v1/connect/ca/roots",
    "GET /v1/status/leader",
    "GET /v1/status/peers",
];
/// What any known token may ask about itself.
const INTROSPECTIVE: [&str; 3] =
    ["GET /v1/acl/explain", "GET /v1/acl/token/self", "POST /v1/internal/acl/authorize"];
/// No permission opens these, so they refuse the management token too.
const BEYOND_PERMISSIONS: [&str; 3] =
    ["POST /v1/acl/login", "POST /v1/acl/logout", "PUT /v1/acl/bootstrap"];

/// In the content of everything that is seeded, and in no request.
const MARK: &str = "classified";
const GOSSIP_KEY: &str = "pUqJrVyVRj5jsiYEkM/tFQYfWyJIv4s3XkvDwy7Cu5s=";
const SPARE_KEY: &str = "3lg9DxVfKNzI8O+IQ5Ek+Q3lg9DxVfKNzI8O+IQ5Ek0=";
const NEW_KEY: &str = "T9jncgl9mbLus+baTTa7q7nPSUrXwbDi2dhbtqir37s=";

#[test]
fn no_route_changes_or_reveals_anything_without_permission() {
    let world = World::new();
    let unrelated = Holder::new(
        &world.root,
        "unrelated",
        &["agent", "event", "key", "node", "query", "service", "session"]
            .map(|resource| format!("{resource}_prefix \"unrelated\" {{ policy = \"write\" }}\n"))
            .concat(),
    );
    for (who, caller) in [("no token", &*world.agent), ("an unrelated token", &*unrelated)] {
        assert_eq!(world.breaches(caller, Token::Known), [""; 0], "with {who}");
    }
    assert_eq!(world.breaches(&world.agent.with_token(UNKNOWN), Token::Unknown), [""; 0]);
}

/// This also shows that each request is one that would have done or found something.
#[test]
fn the_walk_reports_every_guarded_route_when_the_caller_is_let_in() {
    let world = World::new();
    let breaches = world.breaches(&world.root, Token::Known);
    let is_reported =
        |title: &String| breaches.iter().any(|it| it.starts_with(&format!("{title}:")));
    let guarded = endpoints().into_iter().filter(|endpoint| endpoint.rule != Rule::Public);
    let unreported: BTreeSet<_> =
        guarded.map(|it| title(&it)).filter(|it| !is_reported(it)).collect();
    // Asked about itself, the management token gives away its own secret.
    let expected = ["GET /v1/acl/explain", "POST /v1/internal/acl/authorize"];
    assert_eq!(
        unreported,
        expected.into_iter().chain(BEYOND_PERMISSIONS).map(String::from).collect()
    );
    for found in
        ["GET /v1/kv/*: reveals", "PUT /v1/kv/*: changes", "PUT /v1/agent/check/fail/*: changes"]
    {
        assert!(breaches.iter().any(|it| it.starts_with(found)), "no {found:?} in {breaches:#?}");
    }
    let malformed: Vec<_> = breaches.iter().filter(|it| it.contains("decode failed")).collect();
    assert_eq!(malformed, [""; 0]);
}

fn title(endpoint: &Endpoint) -> String {
    format!("{} {}", endpoint.method, endpoint.pattern)
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Known,
    Unknown,
}

/// An agent with one of everything.
struct World {
    agent: Agent,
    root: Http,
    session: String,
    query: String,
    victim: Holder,
    role: String,
    rule: String,
    intention: String,
    /// Where the auth method's keys would be.
    issuer: Port,
}

impl World {
    fn new() -> Self {
        let (agent, root) = guarded(dev().hcl(format!("encrypt = {GOSSIP_KEY:?}")));
        let create = |path, body| text(&root.put(path, body).ok().json()["ID"]);
        root.put("/v1/kv/plans", MARK).ok();
        root.put(&format!("/v1/kv/{MARK}"), "").ok();
        add_service(
            &root,
            json!({"Name": "web", "Tags": [MARK], "Connect": {"Native": true}, "Check": {"TTL": "1h", "Status": "passing", "Notes": MARK}}),
        );
        add_check(&root, json!({"Name": "disk", "TTL": "1h", "Status": "passing", "Notes": MARK}));
        root.put(
            "/v1/catalog/register",
            json!({"Node": "far", "Address": "127.0.0.2", "NodeMeta": {"a": MARK}}),
        )
        .ok();
        for node in [NODE, "far"] {
            root.put("/v1/coordinate/update", coordinate(node, 0.1)).ok();
        }
        root.put("/v1/event/fire/deploy", MARK).ok();
        root.post("/v1/operator/keyring", json!({"Key": SPARE_KEY})).ok();
        let query = json!({"Name": "find-web", "Service": {"Service": "web", "Tags": [MARK]}});
        root.put(
            "/v1/config",
            json!({"Kind": "service-defaults", "Name": "web", "Meta": {"a": MARK}}),
        )
        .ok();
        add_service(&root, json!({"Name": "door", "Kind": "ingress-gateway", "Tags": [MARK]}));
        let listeners = json!([{"Port": 1, "Services": [{"Name": "web"}]}, {"Port": 2, "Services": [{"Name": MARK}]}]);
        root.put(
            "/v1/config",
            json!({"Kind": "ingress-gateway", "Name": "door", "Listeners": listeners}),
        )
        .ok();
        let intention =
            text(&root.post("/v1/connect/intentions", intention("api", MARK)).ok().json()["ID"]);
        root.post("/v1/connect/intentions", self::intention("cache", MARK)).ok();
        let issuer = Port::reserve();
        root.put("/v1/acl/auth-method", method("issuer", MARK, &issuer)).ok();
        eventually(|| {
            let has = |path, phrase| root.get(path).text().contains(phrase);
            has("/v1/health/service/web", "service:web")
                && has("/v1/health/service/web", "disk")
                // The agent may have tried to describe its node before its token existed.
                && has("/v1/catalog/nodes", "lan_ipv4")
                && has("/v1/event/list", "deploy")
                && has("/v1/coordinate/nodes", "far")
        });
        Self {
            session: create_session(&root, json!({"Name": MARK})),
            query: text(&root.post("/v1/query", query).ok().json()["ID"]),
            victim: Holder::new(&root, "victim", &format!("key {MARK:?} {{ policy = \"read\" }}")),
            role: create("/v1/acl/role", json!({"Name": "crew", "Description": MARK})),
            rule: create("/v1/acl/binding-rule", binding_rule(MARK)),
            intention,
            issuer,
            agent,
            root,
        }
    }

    /// What went wrong, each starting with the endpoint's title.
    fn breaches(&self, caller: &Http, token: Token) -> Vec<String> {
        let mut endpoints = endpoints();
        endpoints.sort_by_key(destructiveness);
        let (mut breaches, mut state) = (Vec::new(), self.state());
        for endpoint in endpoints {
            let title = title(&endpoint);
            for (path, body) in self.requests(&endpoint) {
                let body = match body {
                    Value::Null => String::new(),
                    Value::String(raw) => raw,
                    json => json.to_string(),
                };
                let response = caller.request(endpoint.method.as_str(), &path).body(body).send();
                if [MARK, ROOT, GOSSIP_KEY, &self.victim.secret]
                    .iter()
                    .any(|it| response.text().contains(it))
                {
                    breaches.push(format!("{title}: reveals {response:?}"));
                }
                if !is_allowed(&endpoint, &response, token) {
                    breaches.push(format!("{title}: answers {response:?}"));
                }
                if endpoint.pattern == "/v1/agent/leave" && response.status == 200 {
                    return breaches;
                }
            }
            // What a read had changed would show at the first write.
            if endpoint.method != "GET" {
                let before = std::mem::replace(&mut state, self.state());
                let changed = before.iter().zip(&state).filter(|(before, after)| before != after);
                breaches.extend(
                    changed.map(|(before, after)| format!("{title}: changes {before} to {after}")),
                );
            }
        }
        breaches
    }

    fn state(&self) -> Vec<String> {
        let paths = "kv/?recurse catalog/nodes health/state/any catalog/services session/list query \
                     agent/services agent/checks event/list coordinate/node/far acl/tokens \
                     acl/policies acl/roles acl/auth-methods acl/binding-rules operator/keyring \
                     operator/autopilot/configuration config/service-defaults connect/intentions \
                     connect/ca/configuration";
        let read = |path| format!("{path} {}", self.root.get(&format!("/v1/{path}")).text());
        paths.split_whitespace().map(read).collect()
    }

    /// Paths and bodies. An endpoint that needs more than the default fails the second test.
    fn requests(&self, endpoint: &Endpoint) -> Vec<(String, Value)> {
        let pattern = endpoint.pattern.trim_start_matches("/v1/");
        let operands = [
            ("/debug/pprof/", "heap"),
            ("kv/", "plans"),
            ("health/node/", NODE),
            ("health/state/", "any"),
            ("catalog/node", NODE),
            ("catalog/gateway-services/", "door"),
            ("session/node/", NODE),
            ("session/", &self.session),
            ("agent/check/", "disk"),
            ("agent/join/", &self.agent.gossip_addr().to_string()),
            ("agent/force-leave/", "far"),
            ("agent/token/", "dns"),
            ("query/", &self.query),
            ("event/", "deploy"),
            ("config/", "service-defaults/web"),
            ("connect/intentions/", &self.intention),
            ("connect/destinations/", "api"),
            ("coordinate/", "far"),
            ("acl/token/", &self.victim.accessor),
            ("acl/policy/name/", "victim"),
            ("acl/policy/", &self.victim.policy),
            ("acl/role/name/", "crew"),
            ("acl/role/", &self.role),
            ("acl/auth-method/", "issuer"),
            ("acl/binding-rule/", &self.rule),
            ("acl/templated-policy/", "builtin/service"),
        ];
        let operand = operands.iter().find(|(prefix, _)| pattern.starts_with(prefix));
        let path = endpoint.pattern.replace('*', operand.map_or("web", |(_, operand)| operand));
        let with = |queries: &[&str]| {
            queries.iter().map(|it| (format!("{path}?{it}"), Value::Null)).collect()
        };
        let sending =
            |bodies: &[Value]| bodies.iter().map(|body| (path.clone(), body.clone())).collect();
        match (endpoint.method.as_str(), pattern) {
            ("GET", "kv/*") => ["plans", "plans?raw", "?recurse", "?keys"]
                .map(|it| (format!("/v1/kv/{it}"), Value::Null))
                .into(),
            ("DELETE", "kv/*") => with(&["", "recurse"]),
            ("GET", "acl/token/*") => with(&["", "expanded"]),
            (_, "acl/explain") => with(&["permission=service:write&name=web"]),
            (_, "agent/maintenance" | "agent/service/maintenance/*") => with(&["enable=true"]),
            (_, "agent/metrics") => with(&["", "format=prometheus"]),
            // So that it ends if it is let in.
            (_, "agent/monitor") => with(&["loglevel=loud"]),
            (_, "operator/raft/peer") => with(&["address=127.0.0.1:1"]),
            (_, "connect/intentions/match") => {
                with(&["by=source&name=api", "by=destination&name=web"])
            }
            (_, "connect/intentions/check" | "connect/intentions/exact") => {
                vec![(
                    format!("{path}?source=cache&destination=web"),
                    self.body(endpoint.method.as_str(), pattern),
                )]
            }
            ("GET", "config/*") => {
                vec![(path.clone(), Value::Null), (path.replace("/web", ""), Value::Null)]
            }
            ("GET", _) => with(&[""]),
            (_, "txn") => sending(&[
                json!([{"KV": {"Verb": "get", "Key": "plans"}}]),
                json!([{"KV": {"Verb": "set", "Key": "forged"}}]),
                json!([{"Node": {"Verb": "get", "Node": {"Node": "far"}}}]),
                json!([{"Service": {"Verb": "get", "Node": NODE, "Service": {"ID": "web"}}}]),
                json!([{"Check": {"Verb": "get", "Check": {"Node": NODE, "CheckID": "disk"}}}]),
            ]),
            (_, "catalog/register") => sending(&[
                json!({"Node": "near", "Address": "127.0.0.3"}),
                json!({"Node": "far", "SkipNodeUpdate": true, "Service": {"Service": "web"}}),
            ]),
            (_, "agent/service/register") => sending(&[
                json!({"Name": "forged"}),
                json!({"Name": "unrelated", "ID": "web"}),
                json!({"Name": "unrelated", "Check": {"CheckID": "service:web", "TTL": "1h"}}),
                json!({"Name": "unrelated", "Check": {"CheckID": "_node_maintenance", "TTL": "1h"}}),
            ]),
            (_, "agent/check/register") => sending(&[
                json!({"Name": "forged", "TTL": "1h"}),
                json!({"Name": "forged", "TTL": "1h", "ServiceID": "web"}),
            ]),
            (method, _) => sending(&[self.body(method, pattern)]),
        }
    }

    fn body(&self, http_method: &str, pattern: &str) -> Value {
        match (http_method, pattern) {
            ("POST", "operator/keyring") => json!({"Key": NEW_KEY}),
            ("PUT", "operator/keyring") => json!({"Key": SPARE_KEY}),
            ("DELETE", "operator/keyring") => json!({"Key": GOSSIP_KEY}),
            ("GET" | "DELETE", _) => Value::Null,
            (_, "config") => json!({"Kind": "service-defaults", "Name": "web"}),
            (_, "internal/service-virtual-ip") => {
                json!({"Service": "web", "ManualVIPs": ["10.0.0.1"]})
            }
            (_, "connect/intentions") => intention("forged", ""),
            (_, "connect/intentions/*" | "connect/intentions/exact") => intention("api", "forged"),
            (_, "connect/ca/configuration") => json!({"Provider": "consul", "Config": {}}),
            (_, "agent/connect/authorize") => {
                json!({"Target": "web", "ClientCertURI": "spiffe://a.consul/ns/default/dc/dc1/svc/api"})
            }
            (_, "agent/dns") => {
                json!("\0\0\0\0\0\x01\0\0\0\0\0\0\x03far\x04node\x06consul\0\0\x10\0\x01")
            }
            (_, "kv/*" | "event/fire/*") => json!("forged"),
            (_, "catalog/deregister") => json!({"Node": "far"}),
            (_, "agent/check/update/*") => json!({"Status": "warning"}),
            (_, "agent/token/*") => json!({"Token": UNKNOWN}),
            (_, "query" | "query/*") => json!({"Service": {"Service": "web"}}),
            (_, "coordinate/update") => coordinate("far", 0.2),
            (_, "operator/autopilot/configuration") => {
                json!({"MaxTrailingLogs": 7, "LastContactThreshold": "1s", "ServerStabilizationTime": "1s"})
            }
            (_, "acl/login") => json!({"AuthMethod": "issuer", "BearerToken": "forged"}),
            (_, "acl/token" | "acl/token/*") => {
                json!({"Policies": [{"Name": "global-management"}]})
            }
            (_, "acl/policy" | "acl/role" | "acl/templated-policy/preview/*") => {
                json!({"Name": "forged"})
            }
            (_, "acl/policy/*" | "acl/role/*") => json!({"Name": "renamed"}),
            (_, "acl/auth-method") => method("forged", "forged", &self.issuer),
            (_, "acl/auth-method/*") => method("issuer", "forged", &self.issuer),
            (_, "acl/binding-rule" | "acl/binding-rule/*") => binding_rule("forged"),
            (_, "internal/acl/authorize") => json!([{"Resource": "acl", "Access": "write"}]),
            _ => Value::Null,
        }
    }
}

/// What removes goes after what needs it to be there.
fn destructiveness(endpoint: &Endpoint) -> u8 {
    let has = |word| endpoint.pattern.contains(word);
    match endpoint.method.as_str() {
        "GET" => 0,
        _ if has("agent/leave") => 3,
        method if method == "DELETE" || has("deregister") || has("destroy") => 2,
        _ => 1,
    }
}

fn is_allowed(endpoint: &Endpoint, response: &Response, token: Token) -> bool {
    let title = title(endpoint);
    let is_absent = endpoint.rule == Rule::Public && matches!(response.status, 410 | 501);
    if is_absent || PUBLIC.contains(&title.as_str()) {
        return true;
    }
    let text = response.text();
    let is_refusal = text.contains("Permission denied") || text.contains("ACL not found");
    match response.status {
        _ if endpoint.rule == Rule::Public => false,
        403 => is_refusal,
        _ if token == Token::Unknown => false,
        409 => is_refusal && response.json()["Results"].is_null(),
        200 if INTROSPECTIVE.contains(&title.as_str()) => true,
        // Its count of answers.
        200 if title == "POST /v1/agent/dns" => response.body[6..8] == [0, 0],
        200 => {
            endpoint.method == "GET" && serde_json::from_str(&text).is_ok_and(|it| is_empty(&it))
        }
        404 => endpoint.method == "GET" && ["", "Query not found"].contains(&text.as_str()),
        _ => false,
    }
}

fn is_empty(answer: &Value) -> bool {
    let none = json!([]);
    let bare = [Value::Null, json!([]), json!({}), json!({"Node": null, "Services": null})];
    // A prepared query's result and a datacenter's coordinates keep their wrapping.
    bare.contains(answer) || answer["Nodes"] == none || answer[0]["Coordinates"] == none
}

fn coordinate(node: &str, offset: f64) -> Value {
    json!({"Node": node, "Coord": {"Vec": vec![offset; 8], "Error": 1.0, "Adjustment": 0.0, "Height": 0.001}})
}

fn method(name: &str, description: &str, issuer: &Port) -> Value {
    let config = json!({"JWKSURL": format!("http://{}/keys", issuer.addr())});
    json!({"Name": name, "Type": "jwt", "Description": description, "Config": config})
}

fn intention(source: &str, description: &str) -> Value {
    json!({"SourceName": source, "DestinationName": "web", "Action": "allow", "Description": description})
}

fn binding_rule(description: &str) -> Value {
    json!({"AuthMethod": "issuer", "BindType": "service", "BindName": "web", "Description": description})
}
