//! What a token may see and do, wherever it asks and for as long as its request stays open.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use tribune_testkit::{Cluster, DEADLINE, Http, NODE, eventually, eventually_eq, json};

use super::{Holder, ROOT, UNKNOWN, deny_by_default, guarded, is_filtered, lacks};
use crate::fixtures::{
    add_check, add_service, column, create_session, keys, register, service_ids, text,
};
use crate::{TRIBUNE, dev};

const APP: &str = r#"key_prefix "app/" { policy = "write" }  key "app/secret" { policy = "deny" }"#;
const WEB: &str = r#"service "web" { policy = "write" }"#;

fn put_keys(root: &Http) {
    for key in ["app/a", "app/secret", "ops/a"] {
        root.put(&format!("/v1/kv/{key}"), "1").ok();
    }
}

#[test]
fn a_transaction_is_refused_whole_and_its_trees_are_filtered() {
    let (_agent, root) = guarded(dev());
    put_keys(&root);
    let app = Holder::new(&root, "app", APP);
    let op = |verb, key| json!({"KV": {"Verb": verb, "Key": key}});
    let refused =
        app.put("/v1/txn", json!([op("set", "app/b"), op("set", "ops/b")])).has_status(409);
    assert_eq!(refused.mentions("key:write").json()["Errors"][0]["OpIndex"], 1);
    root.get("/v1/kv/app/b").has_status(404);
    for verb in ["get", "check-not-exists", "delete"] {
        app.put("/v1/txn", json!([op(verb, "app/secret")]))
            .has_status(409)
            .mentions("Permission denied");
    }
    app.put("/v1/txn", json!([op("delete-tree", "app/")])).has_status(409);
    for ops in [json!([op("get-tree", "")]), json!([op("get-tree", ""), op("delete", "app/b")])] {
        let found = app.put("/v1/txn", ops).ok().mentions("app/a").json();
        assert_eq!(found["Results"].as_array().unwrap().len(), 1, "{found}");
    }
    assert!(is_filtered(&app.put("/v1/txn", json!([op("get-tree", "")]))));
}

#[test]
fn a_prepared_query_runs_as_its_own_token_or_else_the_callers() {
    let (agent, root) = guarded(dev());
    register(&root, "far", "web", &[]);
    let reader =
        Holder::new(&root, "reader", &format!(r#"{WEB} node_prefix "" {{ policy = "read" }}"#));
    let author = Holder::new(&root, "author", r#"query_prefix "web" { policy = "write" }"#);
    let query = |name, token| json!({"Name": name, "Token": token, "Service": {"Service": "web"}});
    lacks(author.post("/v1/query", query("db", "")), "'query:write'");
    author.post("/v1/query", query("web-plain", "")).ok();
    author.post("/v1/query", query("web-lent", &reader.secret)).ok();

    let found = |caller: &Http, name| {
        caller.get(&format!("/v1/query/{name}/execute")).ok().json()["Nodes"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(
        [found(&reader, "web-plain"), found(&agent, "web-plain"), found(&agent, "web-lent")],
        [1, 0, 1]
    );
    assert!(!author.get("/v1/query").ok().mentions("<hidden>").text().contains(&reader.secret));
    reader.revoke(&root);
    agent.get("/v1/query/web-lent/execute").has_status(403);
}

#[test]
fn a_session_goes_by_its_node() {
    let (_agent, root) = guarded(dev());
    let owner = Holder::new(&root, "owner", &format!("session {NODE:?} {{ policy = \"write\" }}"));
    let other = Holder::new(&root, "other", r#"session "far" { policy = "write" }"#);
    lacks(other.put("/v1/session/create", ""), "'session:write'");
    let id = create_session(&owner, json!({"TTL": "1h"}));
    let listed = other.get("/v1/session/list").ok();
    assert!(is_filtered(&listed) && listed.json() == json!([]));
    lacks(owner.put(&format!("/v1/kv/lock?acquire={id}"), ""), "'key:write'");
    for action in ["renew", "destroy"] {
        lacks(other.put(&format!("/v1/session/{action}/{id}"), ""), "'session:write'");
        owner.put(&format!("/v1/session/{action}/{id}"), "").ok();
    }
}

#[test]
fn a_snapshot_takes_the_right_to_write_acls() {
    let (_agent, root) = guarded(dev());
    let reader = Holder::new(&root, "reader", r#"acl = "read"  operator = "write""#);
    let archive = root.get("/v1/snapshot").ok().body;
    lacks(reader.get("/v1/snapshot"), "'acl:write'");
    lacks(reader.put("/v1/snapshot", archive.clone()), "'acl:write'");

    let later = Holder::new(&root, "later", r#"agent_prefix "" { policy = "read" }"#);
    later.get("/v1/agent/self").ok();
    root.put("/v1/snapshot", archive).ok();
    eventually_eq(|| later.get("/v1/agent/self").status, 403);
}

#[test]
fn the_key_list_policy_makes_listing_its_own_right() {
    let (_agent, root) = guarded(dev().hcl("acl { enable_key_list_policy = true }"));
    put_keys(&root);
    let rules = r#"key_prefix "app/" { policy = "list" }  key_prefix "ops/" { policy = "read" }"#;
    let app = Holder::new(&root, "app", rules);
    app.get("/v1/kv/ops/a").ok();
    for how in ["keys", "recurse"] {
        app.get(&format!("/v1/kv/app/?{how}")).ok();
        lacks(app.get(&format!("/v1/kv/ops/?{how}")), "'key:list'");
    }
}

#[test]
fn replacing_a_local_service_or_check_takes_the_right_to_write_it() {
    let (agent, root) = guarded(dev());
    add_service(&root, json!({"Name": "db", "Check": {"TTL": "1h"}}));
    add_check(&root, json!({"Name": "disk", "TTL": "1h"}));
    let web = Holder::new(&root, "web", WEB);
    add_service(&web, json!({"Name": "web", "Check": {"TTL": "1h"}}));
    web.put("/v1/agent/check/pass/service:web", "").ok();
    for (id, missing) in
        [("service:db", "\"db\""), ("disk", "'node:write'"), ("_service_maintenance:db", "\"db\"")]
    {
        let within = json!({"Name": "web", "Check": {"CheckID": id, "TTL": "1h"}});
        lacks(web.put("/v1/agent/service/register", within), missing);
        let alone = json!({"ID": id, "Name": "mine", "ServiceID": "web", "TTL": "1h"});
        lacks(web.put("/v1/agent/check/register", alone), missing);
    }
    let mirror = json!({"Name": "mirror", "ServiceID": "web", "AliasService": "db"});
    lacks(web.put("/v1/agent/check/register", mirror), "'service:read'");
    web.put("/v1/agent/service/deregister/none", "").has_status(404).mentions("Unknown service ID");
    web.put("/v1/agent/check/pass/none", "").has_status(404).mentions("Unknown check ID");

    add_service(&agent, json!({"Name": "web", "ID": "web-2", "Token": web.secret}));
    lacks(
        root.put("/v1/agent/service/register", json!({"Name": "api", "Token": web.secret})),
        &web.accessor,
    );
    eventually_eq(|| column(root.get("/v1/catalog/service/web"), "/ServiceID"), ["web", "web-2"]);
    assert_eq!(service_ids(&root), ["db", "web", "web-2"]);
}

#[test]
fn the_agents_lists_are_filtered_before_the_callers_own_filter() {
    let (agent, root) = guarded(dev());
    for name in ["db", "web"] {
        add_service(&root, json!({"Name": name, "Check": {"TTL": "1h"}}));
    }
    root.put("/v1/event/fire/deploy", "").ok();
    eventually(|| root.get("/v1/event/list").text().contains("deploy"));
    let web = Holder::new(&root, "web", WEB);
    assert_eq!(service_ids(&web), ["web"]);
    assert_eq!(keys(&web.get("/v1/agent/checks").json()), ["service:web"]);
    for path in [
        r#"/v1/agent/services?filter=Service == "none""#,
        r#"/v1/agent/checks?filter=Name == "none""#,
        r#"/v1/agent/members?filter=Name == "none""#,
        r#"/v1/catalog/nodes?filter=Node == "none""#,
        "/v1/event/list?name=none",
    ] {
        let told = [&*web, &*agent, &root].map(|caller| is_filtered(&caller.get(path).ok()));
        assert_eq!(told, [true, false, false], "{path}");
    }
}

#[test]
fn open_requests_follow_their_token() {
    let (agent, root) = guarded(dev());
    open_requests_follow_their_token_on(&agent, agent.http_addr(), &root, "a");
}

#[test]
fn a_shared_reply_never_crosses_permissions() {
    let (agent, root) = guarded(dev());
    replies_stay_apart_on(&agent, &root, "a");
}

#[test]
fn a_follower_and_a_client_agent_enforce_the_same() {
    let cluster = Cluster::of(TRIBUNE, 3, 1).hcl(deny_by_default()).token(ROOT).start();
    for agent in [&cluster.servers[cluster.follower()], &cluster.clients[0]] {
        let root = agent.with_token(ROOT);
        replies_stay_apart_on(agent, &root, agent.name());
        open_requests_follow_their_token_on(agent, agent.http_addr(), &root, agent.name());
        agent
            .with_token(UNKNOWN)
            .get("/v1/agent/services")
            .has_status(403)
            .mentions("ACL not found");
        lacks(agent.put("/v1/kv/app/a", "2"), "'key:write'");
    }
}

fn replies_stay_apart_on(agent: &Http, root: &Http, run: &str) {
    put_keys(root);
    let app = Holder::new(root, &format!("app-{run}"), APP);
    let ops = Holder::new(root, &format!("ops-{run}"), r#"key_prefix "ops/" { policy = "read" }"#);
    let callers: [(&Http, &[&str]); 3] =
        [(root, &["app/a", "app/secret", "ops/a"]), (&app, &["app/a"]), (&ops, &["ops/a"])];
    for how in ["", "&stale", "&cached", "&consistent"].repeat(2) {
        let path = format!("/v1/kv/?recurse{how}");
        for (caller, visible) in callers {
            eventually(|| {
                caller.get(&path).status == 200
                    && column(caller.get(&path), "/Key").len() >= visible.len()
            });
            assert_eq!(is_filtered(&caller.get(&path)), visible.len() == 1);
            assert_eq!(column(caller.get(&path), "/Key"), visible);
        }
        assert!(!is_filtered(&agent.get(&path).has_status(404)));
    }
    let watches = callers.map(|(caller, _)| caller.watch("/v1/kv/?recurse"));
    let set = |key| json!({"KV": {"Verb": "set", "Key": key}});
    root.put("/v1/txn", json!([set("app/a"), set("ops/a")])).ok();
    for (watch, (_, visible)) in watches.into_iter().zip(callers) {
        assert_eq!(column(watch.wait(), "/Key"), visible);
    }
}

fn open_requests_follow_their_token_on(agent: &Http, address: SocketAddr, root: &Http, run: &str) {
    put_keys(root);
    add_service(root, json!({"Name": "web"}));
    let rules = format!(r#"{APP} {WEB} agent_prefix "" {{ policy = "read" }}"#);
    let holder = Holder::new(root, &format!("watcher-{run}"), &rules);

    let event = format!("deploy-{run}");
    root.put(&format!("/v1/event/fire/{event}"), "").ok();
    eventually(|| root.get("/v1/event/list").text().contains(&event));
    let (tree, events) = (holder.watch("/v1/kv/?recurse"), holder.watch("/v1/event/list"));
    let more = r#"key_prefix "ops/" { policy = "read" }  event_prefix "" { policy = "read" }"#;
    holder.set_rules(root, &format!("{rules} {more}"));
    assert_eq!(column(tree.wait(), "/Key"), ["app/a", "ops/a"]);
    events.wait().ok().mentions(&event);

    let hash = text(&holder.get("/v1/agent/service/web").ok().json()["ContentHash"]);
    let watches = [
        holder.watch("/v1/kv/app/a"),
        holder.watch("/v1/kv/app/a?stale"),
        holder.watch("/v1/acl/token/self"),
        holder.watch("/v1/event/list"),
        holder.request("GET", &format!("/v1/agent/service/web?hash={hash}")).background(),
    ];
    let mut monitor = follow_log(address, &holder.secret).expect("the log's start");
    assert!(watches.iter().all(|watch| !watch.is_answered()));
    holder.revoke(root);
    for watch in watches {
        watch.wait().has_status(403).mentions("ACL not found");
    }
    monitor.read_to_end(&mut Vec::new()).expect("the log's end");

    // The indexes are read first: on a slow machine the token may not last until its first request.
    let paths = ["/v1/kv/app/a", "/v1/event/list"]
        .map(|path| format!("{path}?index={}", root.get(path).index()));
    let brief = json!({"Policies": [{"ID": holder.policy}], "ExpirationTTL": "1s"});
    let brief = agent.with_token(&text(&root.put("/v1/acl/token", brief).ok().json()["SecretID"]));
    for watch in paths.map(|path| brief.request("GET", &path).background()) {
        watch.wait().has_status(403).mentions("ACL not found");
    }
}

fn follow_log(address: SocketAddr, secret: &str) -> io::Result<impl Read + use<>> {
    let mut monitor = BufReader::new(TcpStream::connect(address)?);
    monitor.get_ref().set_read_timeout(Some(DEADLINE))?;
    let head = format!("Host: a\r\nConnection: close\r\nX-Consul-Token: {secret}");
    write!(monitor.get_mut(), "GET /v1/agent/monitor HTTP/1.1\r\n{head}\r\n\r\n")?;
    let mut status = String::new();
    monitor.read_line(&mut status)?;
    assert_eq!(status.trim(), "HTTP/1.1 200 OK");
    Ok(monitor)
}

#[test]
fn no_secret_is_logged_measured_described_or_quoted() {
    let audit = r#"audit { enabled = true  sink "a" { path = "audit.json" } }"#;
    let telemetry = r#"log_level = "trace"  telemetry { prometheus_retention_time = "1m" }"#;
    let (mut agent, root) = guarded(dev().hcl(audit).hcl(telemetry));
    let web = Holder::new(&root, "web", WEB);
    let secret = &web.secret;
    add_service(&web, json!({"Name": "web", "Token": secret, "Check": {"TTL": "1h"}}));
    let mut said = vec![
        root.put("/v1/agent/token/default", json!({"Token": secret})).ok(),
        agent.get(&format!("/v1/agent/services?token={secret}&token={secret}")).ok(),
        agent.get(&format!("/v1/agent//services?token={secret}")).ok(),
        agent.put(&format!("/v1/kv//a?token={secret}"), "").has_status(400),
        agent.get(&format!("/v1/agent/services?{secret}")).ok(),
        agent.get(&format!("/v1/kv/a&token={secret}")).has_status(403),
        agent.get(&format!("/v1/kv/a?index=1&wait=1s?token={secret}")).has_status(400),
        agent.get(&format!("/v1/kv/a?dc=dc1?token={secret}")),
        root.put("/v1/acl/token", json!({"Policies": secret})).has_status(400),
        root.put("/v1/acl/token", json!({"Policies": [{"ID": secret}]})).has_status(400),
        root.put("/v1/acl/token", json!({"ExpirationTTL": secret})).has_status(400),
        root.put("/v1/acl/token", json!({"SecretID": secret})).has_status(400),
        root.put("/v1/agent/token/dns", json!({secret: "", "Token": ""})).ok(),
        root.put("/v1/agent/check/register", json!({"Header": {"X-Consul-Token": secret}}))
            .has_status(400),
    ];
    for path in [
        "acl/token",
        "acl//token",
        "acl/tokn",
        "acls/token",
        "acl/info",
        "acl/destroy",
        "agent/token",
    ] {
        for (method, caller) in
            ["GET", "PUT", "DELETE"].into_iter().flat_map(|it| [(it, &root), (it, &*web)])
        {
            said.push(caller.request(method, &format!("/v1/{path}/{secret}")).body("{}").send());
        }
    }
    for path in
        ["self", "metrics", "metrics?format=prometheus", "services", "service/web", "checks"]
    {
        said.push(root.get(&format!("/v1/agent/{path}")).ok());
    }
    agent.stop();
    assert!(
        agent.log().contains("request refused")
            && agent.read("audit.json").contains("/v1/acl/token/*")
    );
    let replies = said.iter().map(|it| format!("{:?} {}", it.headers, it.text()));
    for text in replies.chain([agent.log(), agent.read("audit.json")]) {
        let leak = text.lines().find(|line| line.contains(secret) || line.contains(ROOT));
        assert_eq!(leak, None);
    }
}
