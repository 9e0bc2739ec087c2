//! `/v1/acl` and `/v1/agent/token`.

use tribune_testkit::{Port, Value, eventually, json};

use super::{Holder, ROOT, UNKNOWN, guarded, lacks};
use crate::dev;
use crate::fixtures::{column, keys, text};

const READ_APP: &str = r#"key_prefix "app/" { policy = "read" }"#;

#[test]
fn with_acls_off_the_endpoints_say_so() {
    let agent = dev().start();
    for path in ["acl/tokens", "acl/token/self", "acl/templated-policies", "acl/explain"] {
        agent.get(&format!("/v1/{path}")).has_status(401).mentions("ACL support disabled");
    }
    agent.put("/v1/acl/bootstrap", "").has_status(401);
    agent.put("/v1/agent/token/default", json!({"Token": ROOT})).has_status(401);
    agent.get("/v1/acl/list").has_status(410);
    assert_eq!(agent.get("/").header("X-Consul-Default-ACL-Policy"), Some("allow"));
}

#[test]
fn bootstrap_takes_a_secret_and_works_once() {
    let mut agent = dev().hcl(r#"acl { enabled = true  default_policy = "deny" }"#).spawn();
    agent.wait_until_listening();
    let refusal =
        agent.put("/v1/acl/bootstrap", json!({"BootstrapSecret": "hunter2"})).has_status(400);
    assert!(!refusal.text().contains("hunter2"));
    let made = agent.put("/v1/acl/bootstrap", json!({"BootstrapSecret": ROOT})).ok();
    assert_eq!(made.header("X-Consul-Default-ACL-Policy"), Some("deny"));
    assert_eq!(made.json()["SecretID"], ROOT);
    assert_eq!(made.json()["Policies"][0]["Name"], "global-management");
    agent.put("/v1/acl/bootstrap", "").has_status(403).mentions("ACL bootstrap no longer allowed");
    agent.with_token(ROOT).get("/v1/operator/license").has_status(501);
}

#[test]
fn policies_and_roles_are_made_read_changed_and_deleted() {
    let (_agent, root) = guarded(dev());
    for (kind, plural, body) in [
        ("policy", "policies", json!({"Name": "app", "Rules": READ_APP})),
        ("role", "roles", json!({"Name": "app", "ServiceIdentities": [{"ServiceName": "web"}]})),
    ] {
        let mut made = root.put(&format!("/v1/acl/{kind}"), &body).ok().json();
        let path = format!("/v1/acl/{kind}/{}", text(&made["ID"]));
        assert_eq!(root.get(&path).ok().json(), made);
        assert_eq!(root.get(&format!("/v1/acl/{kind}/name/app")).ok().json(), made);
        let listed = root.get(&format!("/v1/acl/{plural}")).ok();
        assert!(listed.text().contains(&text(&made["ID"])) && !listed.text().contains("Rules"));
        root.put(&format!("/v1/acl/{kind}"), &body).has_status(400).mentions("already exists");

        let watch = root.watch(&path);
        made["Description"] = "changed".into();
        root.put(&path, &made).ok();
        assert_eq!(watch.wait().json()["Description"], "changed");
        made["ID"] = UNKNOWN.into();
        root.put(&path, &made).has_status(400).mentions("do not match");

        assert_eq!(root.delete(&path).ok().json(), true);
        root.get(&path).has_status(404).mentions("ACL not found");
        root.get(&format!("/v1/acl/{kind}/name/app")).has_status(404);
    }
    let broken = json!({"Name": "bad", "Rules": "\nkey \"x\" { policy = \"maybe\" }"});
    root.put("/v1/acl/policy", broken).has_status(400).mentions("line 2");
}

#[test]
fn tokens_are_expanded_cloned_and_listed_by_what_they_link_to() {
    let (agent, root) = guarded(dev());
    let app = Holder::new(&root, "app", READ_APP);
    let path = format!("/v1/acl/token/{}", app.accessor);
    assert_eq!(app.get("/v1/acl/token/self").ok().json(), root.get(&path).ok().json());
    agent.get("/v1/acl/token/self").has_status(403).mentions("ACL not found");

    let expanded = root.get(&format!("{path}?expanded=true")).ok().json();
    assert_eq!(expanded["ExpandedPolicies"][0]["Rules"], READ_APP);
    assert_eq!(expanded["AgentACLDefaultPolicy"], "deny");
    assert_eq!(expanded["AgentACLDownPolicy"], "extend-cache");
    assert_eq!(expanded["SecretID"], app.secret);

    let copy = root.put(&format!("{path}/clone"), json!({"Description": "copy"})).ok().json();
    assert_ne!(copy["SecretID"], app.secret);
    root.put(
        "/v1/acl/token",
        json!({"Description": "web", "ServiceIdentities": [{"ServiceName": "web"}]}),
    )
    .ok();
    let listed = |filter: &str| {
        let mut found = column(root.get(&format!("/v1/acl/tokens?{filter}")), "/Description");
        found.sort();
        found
    };
    assert_eq!(listed(&format!("policy={}", app.policy)), ["", "copy"]);
    assert_eq!(listed("servicename=web"), ["web"]);
    root.get("/v1/acl/tokens?servicename=web&role=x").mentions("can only filter by one of");

    let auditor = Holder::new(&root, "auditor", r#"acl = "read""#);
    assert!(column(auditor.get("/v1/acl/tokens"), "/SecretID").iter().all(|it| it == "<hidden>"));
    assert_eq!(auditor.get(&format!("{path}?expanded")).ok().json()["SecretID"], "<hidden>");
    // A misspelt limit must not make a token that lasts for ever.
    root.put("/v1/acl/token", json!({"ExpirationTLL": "1h"}))
        .has_status(400)
        .mentions("ExpirationTTL");
}

#[test]
fn auth_methods_are_listed_without_their_config_and_take_their_rules_with_them() {
    let ((_agent, root), issuer) = (guarded(dev()), Port::reserve());
    let config = json!({"JWKSURL": format!("http://{}/keys", issuer.addr())});
    let method = json!({"Name": "ci", "Type": "jwt", "MaxTokenTTL": "5m", "Config": config});
    root.put("/v1/acl/auth-method", method).ok();
    assert_eq!(root.get("/v1/acl/auth-method/ci").ok().json()["Config"], config);
    let listed = root.get("/v1/acl/auth-methods").ok().json();
    assert_eq!(keys(&listed[0]), ["CreateIndex", "MaxTokenTTL", "ModifyIndex", "Name", "Type"]);
    assert_eq!(listed[0]["MaxTokenTTL"], "5m0s");

    let rule = json!({"AuthMethod": "ci", "BindType": "role", "BindName": "builders"});
    root.put("/v1/acl/binding-rule", rule).ok();
    assert_eq!(column(root.get("/v1/acl/binding-rules?authmethod=ci"), "/BindName"), ["builders"]);
    assert_eq!(root.get("/v1/acl/binding-rules?authmethod=other").json(), json!([]));
    root.delete("/v1/acl/auth-method/ci").ok();
    assert_eq!(root.get("/v1/acl/binding-rules").json(), json!([]));
}

#[test]
fn templated_policies_are_listed_and_previewed() {
    let (_agent, root) = guarded(dev());
    let one = root.get("/v1/acl/templated-policy/name/builtin/node").ok().json();
    assert_eq!(root.get("/v1/acl/templated-policies").ok().json()["builtin/node"], one);
    let preview = |name, body| root.post(&format!("/v1/acl/templated-policy/preview/{name}"), body);
    let rules = text(&preview("builtin/service", json!({"Name": "api"})).ok().json()["Rules"]);
    assert!(rules.contains(r#"service "api-sidecar-proxy""#), "{rules}");
    preview("builtin/dns", Value::Null).ok();
    preview("builtin/service", json!({})).has_status(400).mentions("needs a name");
    preview("builtin/servise", json!({})).has_status(400).mentions("builtin/service");
}

#[test]
fn a_token_can_ask_what_it_may_do_and_why() {
    let (_agent, root) = guarded(dev());
    let web = Holder::new(&root, "web", r#"service "web" { policy = "read" }"#);
    let ask = |access| json!({"Resource": "service", "Segment": "web", "Access": access});
    let answers =
        web.post("/v1/internal/acl/authorize", json!([ask("read"), ask("write")])).ok().json();
    assert_eq!([&answers[0]["Allow"], &answers[1]["Allow"]], [true, false]);
    web.post("/v1/internal/acl/authorize", json!(vec![ask("read"); 65])).has_status(400);

    let path = "/v1/acl/explain?permission=service:write&name=web";
    let own = web.get(path).ok().json();
    assert_eq!((&own["AccessorID"], &own["Allowed"]), (&json!(web.accessor), &json!(false)));
    assert_eq!(own["DecidedBy"]["Source"], r#"policy "web""#);
    assert_eq!(own["Add"], r#"service "web" { policy = "write" }"#);
    assert_eq!(root.get(&format!("{path}&accessor={}", web.accessor)).ok().json(), own);
    assert_eq!(web.get(&format!("{path}&accessor={}", web.accessor)).ok().json(), own);
    lacks(web.get(&format!("{path}&accessor={UNKNOWN}")), "'acl:read'");
    root.get(&format!("{path}&accessor={UNKNOWN}")).has_status(404);
    web.get("/v1/acl/explain?permission=servise:write").has_status(400).mentions("`service`");
}

#[test]
fn the_default_token_stands_in_last_and_is_not_given_away() {
    let (agent, root) = guarded(dev());
    let (app, far) = (
        Holder::new(&root, "app", READ_APP),
        Holder::new(&root, "far", r#"node "far" { policy = "write" }"#),
    );
    root.put("/v1/kv/app/a", "1").ok();
    for name in ["default", "acl_token"] {
        root.put(&format!("/v1/agent/token/{name}"), json!({"Token": ""})).ok();
        lacks(agent.get("/v1/kv/app/a"), "anonymous");
        root.put(&format!("/v1/agent/token/{name}"), json!({"Token": app.secret})).ok();
        agent.get("/v1/kv/app/a").ok();
    }
    lacks(far.get("/v1/kv/app/a"), &far.accessor);
    let node =
        json!({"Node": "far", "Address": "127.0.0.2", "WriteRequest": {"Token": far.secret}});
    agent.put("/v1/catalog/register", &node).ok();
    lacks(app.put("/v1/catalog/register", &node), &app.accessor);

    let lent = agent.get("/v1/acl/token/self").ok().json();
    assert_eq!([&lent["AccessorID"], &lent["SecretID"]], [&app.accessor, "<hidden>"]);
    root.put("/v1/agent/token/defualt", json!({"Token": ""})).has_status(404);
    root.put("/v1/agent/token/default", json!({"Tokn": ""})).has_status(400);

    root.put("/v1/agent/token/agent_master", json!({"Token": UNKNOWN})).ok();
    eventually(|| agent.with_token(UNKNOWN).get("/v1/agent/self").status == 200);
}
