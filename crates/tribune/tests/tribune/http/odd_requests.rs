//! Whatever is sent to any route, the agent answers, explains a refusal, and goes on.

use tribune_testkit::{Agent, Value, exchange_tcp, json};

use crate::dev;
use crate::fixtures::{add_service, create_session};

/// Every route but those that stream, stop the agent, or make it dial an address.
/// `*` stands for an operand.
const ROUTES: &str = "
    GET kv/*  PUT kv/*  DELETE kv/*  PUT txn
    GET health/service/*  GET health/checks/*  GET health/node/*  GET health/state/*
    GET catalog/service/*  GET catalog/services  GET catalog/nodes  GET catalog/node/*
    GET catalog/node-services/*  GET catalog/datacenters
    PUT catalog/register  PUT catalog/deregister
    PUT session/create  PUT session/destroy/*  PUT session/renew/*
    GET session/info/*  GET session/node/*  GET session/list
    GET agent/checks  PUT agent/check/register  PUT agent/check/pass/*  PUT agent/check/warn/*
    PUT agent/check/fail/*  PUT agent/check/update/*  PUT agent/check/deregister/*
    GET agent/services  PUT agent/service/register  PUT agent/service/maintenance/*
    GET agent/service/*  GET agent/health/service/id/*  GET agent/health/service/name/*
    PUT agent/service/deregister/*
    GET agent/self  GET agent/version  GET agent/members  PUT agent/maintenance  GET agent/metrics
    GET query  POST query  GET query/*/execute  GET query/*/explain
    GET query/*  PUT query/*  DELETE query/*
    PUT event/fire/*  GET event/list
    GET coordinate/nodes  GET coordinate/node/*  GET coordinate/datacenters  PUT coordinate/update
    GET status/leader  GET status/peers  GET operator/raft/configuration  GET connect/ca/roots
    DELETE operator/raft/peer  POST operator/raft/transfer-leader  GET operator/usage
    GET operator/autopilot/configuration  PUT operator/autopilot/configuration
    GET operator/autopilot/health  GET operator/autopilot/state  PUT agent/force-leave/*
    GET operator/keyring  POST operator/keyring  PUT operator/keyring  DELETE operator/keyring
    GET acl/*  GET config/*  GET peering/*  GET internal/*
";

const PARAMETERS: &str = "
    index wait hash dc filter near node-meta tag passing cas flags acquire release separator limit
    enable reason note name node service format max_stale wan segment ns token
    id address prune global relay-factor local-only
";

fn routes() -> Vec<(&'static str, String)> {
    let words: Vec<_> = ROUTES.split_whitespace().collect();
    words.chunks(2).map(|route| (route[0], format!("/v1/{}", route[1]))).collect()
}

fn populated() -> Agent {
    let agent = dev().hcl(r#"log_level = "info""#).start();
    add_service(&agent, json!({"Name": "web", "Check": {"CheckID": "web", "TTL": "1h"}}));
    create_session(&agent, json!({}));
    agent.put("/v1/kv/web", "x").ok();
    agent.post("/v1/query", json!({"Name": "web", "Service": {"Service": "web"}})).ok();
    agent
}

#[track_caller]
fn check(agent: &Agent, method: &str, path: &str, body: &[u8]) {
    let reply = agent.request(method, path).body(body).send();
    // Consul's 404 for what is merely absent has an index and no text, and clients expect that.
    let is_absence = reply.status == 404 && reply.header("X-Consul-Index").is_some();
    let sent = String::from_utf8_lossy(body);
    assert!(reply.status < 400 || is_absence || !reply.body.is_empty(), "{reply:?} for {sent}");
}

#[track_caller]
fn assert_unharmed(agent: &Agent) {
    agent.put("/v1/kv/alive", "yes").ok();
    assert_eq!(agent.get("/v1/kv/alive?raw").text(), "yes");
    assert!(!agent.log().contains("panicked"));
}

#[test]
fn odd_operands_and_methods() {
    let agent = populated();
    let long = "%C3%A9".repeat(2000);
    for (method, route) in routes() {
        for operand in ["", "web", "%00", "%ff", "%", "a/b/", "%20", "%F0%9F%A6%80", &long] {
            check(&agent, method, &route.replace('*', operand), b"");
        }
        for method in ["PATCH", "OPTIONS", "BREW"] {
            check(&agent, method, &route.replace('*', "web"), b"");
        }
    }
    assert_unharmed(&agent);
}

#[test]
fn odd_parameters() {
    let agent = populated();
    for (method, route) in routes() {
        let path = route.replace('*', "web");
        let names = || PARAMETERS.split_whitespace();
        let all_bare = names().collect::<Vec<_>>().join("&");
        let garbled = names().map(|name| format!("{name}=-1%ff%00%0a(:"));
        let huge = ["index", "cas", "flags", "limit"].map(|name| format!("{name}={}", u64::MAX));
        for query in garbled.chain(huge).chain([all_bare]) {
            check(&agent, method, &format!("{path}?{query}&wait=1ms"), b"");
        }
    }
    assert_unharmed(&agent);
}

#[test]
fn odd_bodies() {
    let agent = populated();
    let bodies: [&[u8]; 10] =
        [b"", b"null", b"[]", b"[null]", b"[{}]", b"{}", b"{", b"1e999", b"\xff\0", br#""\ud800""#];
    for (method, route) in routes().into_iter().filter(|(method, _)| *method != "GET") {
        bodies.iter().for_each(|body| check(&agent, method, &route.replace('*', "web"), body));
    }
    assert_unharmed(&agent);
}

/// Sound requests, in none of which a changed field could name an address for the agent to dial.
fn sound_bodies() -> [(&'static str, &'static str, Value); 9] {
    let check = json!({
        "Name": "c", "TTL": "1h", "Timeout": "1s", "DeregisterCriticalServiceAfter": "1h",
        "Status": "passing", "OutputMaxSize": 9, "FailuresBeforeCritical": 1,
    });
    let service = json!({
        "ID": "s", "Port": 1, "Tags": ["t"], "Meta": {"k": "v"}, "Weights": {"Passing": 1},
    });
    let named = |key: &str| {
        let mut service = service.clone();
        service[key] = "s".into();
        service
    };
    let mut local = named("Name");
    local["Check"] = check.clone();
    let remote = json!({"Name": "c", "Status": "passing", "Definition": {"Interval": "1s"}});
    let registration =
        json!({"Node": "a", "Address": "a", "Service": named("Service"), "Checks": [remote]});
    let query = json!({
        "Name": "q", "DNS": {"TTL": "1s"},
        "Template": {"Type": "name_prefix_match", "Regexp": "(q)"},
        "Service": {"Service": "${match(1)}", "Tags": ["!t"], "Failover": {"NearestN": 1}},
    });
    let txn = json!([
        {"KV": {"Verb": "cas", "Key": "k", "Value": "eA==", "Index": 0, "Flags": 1}},
        {"Node": {"Verb": "set", "Node": {"Node": "b", "Address": "b"}}},
        {"Service": {"Verb": "set", "Node": "b", "Service": named("Service")}},
        {"Check": {"Verb": "set", "Check": {"Node": "b", "CheckID": "c", "Status": "passing"}}},
    ]);
    let coord = json!({"Vec": [0, 0, 0, 0, 0, 0, 0, 0], "Error": 1, "Height": 1});
    let autopilot = json!({
        "CleanupDeadServers": true, "LastContactThreshold": "1s", "MaxTrailingLogs": 1,
        "MinQuorum": 1, "ServerStabilizationTime": "1s",
    });
    [
        ("PUT", "operator/autopilot/configuration", autopilot),
        ("PUT", "agent/check/register", check),
        ("PUT", "agent/service/register", local),
        ("PUT", "catalog/register", registration),
        ("PUT", "coordinate/update", json!({"Node": "a", "Coord": coord})),
        ("PUT", "catalog/deregister", json!({"Node": "a", "ServiceID": "s"})),
        ("PUT", "session/create", json!({"TTL": "1h", "LockDelay": "1s", "NodeChecks": []})),
        ("PUT", "txn", txn),
        ("POST", "query", query),
    ]
}

/// The JSON pointer of every value within `value`.
fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(n, v)| (n.to_string(), v)).collect(),
        _ => Vec::new(),
    };
    let within = |(key, child): (String, &Value)| {
        let rest = pointers(child).into_iter().chain([String::new()]);
        rest.map(move |rest| format!("/{key}{rest}"))
    };
    children.into_iter().flat_map(within).collect()
}

#[test]
fn odd_fields() {
    let agent = populated();
    let odd =
        json!([null, "", "é\0", -1, 0, u64::MAX, i64::MAX, 1e308, "2562047h", "-1s", [null], {}]);
    for (method, route, sound) in sound_bodies() {
        let path = format!("/v1/{route}");
        agent.request(method, &path).body(&sound).send().ok();
        for pointer in pointers(&sound) {
            for value in odd.as_array().unwrap() {
                let mut body = sound.clone();
                *body.pointer_mut(&pointer).unwrap() = value.clone();
                check(&agent, method, &path, body.to_string().as_bytes());
            }
        }
        // What was accepted must also be fit to show.
        for read in ["health/service/s?near=a", "query/q/execute", "agent/checks", "session/list"] {
            check(&agent, "GET", &format!("/v1/{read}"), b"");
        }
    }
    assert_unharmed(&agent);
}

#[test]
fn what_is_not_http_is_refused() {
    let agent = populated();
    let requests: [&[u8]; 5] = [
        b"\x16\x03\x01\x02\x00\x01\r\n\r\n",
        b"GET\r\n\r\n",
        b"GET / HTTP/1.1\r\nno colon\r\n\r\n",
        b"PUT /v1/kv/a HTTP/1.1\r\nContent-Length: -1\r\n\r\n",
        b"PUT /v1/kv/a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\nzz\r\n",
    ];
    for request in requests {
        let reply = exchange_tcp(agent.http_addr(), request);
        assert!(reply.contains(" 400 "), "{}: {reply}", request.escape_ascii());
    }
    agent.get("/v1/kv/a").has_status(404);
    assert_unharmed(&agent);
}
