//! The `acl` commands, and how the others take a token.

use tribune_testkit::{Agent, Output, Process, Value, eventually_some, json};

use super::{Holder, ROOT, UNKNOWN, guarded};
use crate::fixtures::text;
use crate::{dev, on_disk};

/// Runs a command line, split at spaces, with a token.
#[track_caller]
pub fn run_as(agent: &Agent, token: &str, line: &str) -> Output {
    let args: Vec<_> = line.split(' ').collect();
    Output::of(agent.command(&args).env("CONSUL_HTTP_TOKEN", token))
}

#[track_caller]
pub fn acl(agent: &Agent, line: &str) -> Output {
    run_as(agent, ROOT, &format!("acl {line}"))
}

#[track_caller]
fn record(agent: &Agent, line: &str) -> Value {
    acl(agent, &format!("{line} -format=json")).ok().json()
}

fn names(links: &Value) -> Vec<String> {
    links.as_array().into_iter().flatten().map(|link| text(&link["Name"])).collect()
}

#[test]
fn a_diff_names_the_datacenter_whose_acls_are_off() {
    let ((on, _), off) = (guarded(dev()), dev().start());
    let diff = |from: &Agent, to: &Agent| {
        let (from, to) = (from.http_addr(), to.http_addr());
        run_as(&on, ROOT, &format!("migrate diff -from={from} -to={to}")).stderr
    };
    assert!(diff(&on, &off).starts_with("ACLs are off in the new datacenter"));
    assert!(diff(&off, &on).starts_with("ACLs are off in the old datacenter"));
    assert_eq!([diff(&on, &on), diff(&off, &off)], ["", ""]);
}

#[test]
fn bootstrap_works_once_and_again_after_a_reset() {
    let mut agent = on_disk().hcl(r#"acl { enabled = true  default_policy = "deny" }"#).spawn();
    agent.wait_until_listening();
    let first = eventually_some(|| {
        let output = agent.cli(&["acl", "bootstrap", "-format=json"]);
        output.status.success().then(|| output.json())
    });
    assert_eq!(names(&first["Policies"]), ["global-management"]);

    let refusal = agent.put("/v1/acl/bootstrap", "").has_status(403).text();
    let index = refusal.split("reset index: ").nth(1).unwrap().split(')').next().unwrap();
    agent.write("data/acl-bootstrap-reset", "1");
    agent.cli(&["acl", "bootstrap"]).fails_with("Failed ACL bootstrapping").mentions(index);
    agent.write("data/acl-bootstrap-reset", format!("{index}\r\n"));
    agent.write("secret", " \n");
    agent.cli(&["acl", "bootstrap", "secret"]).fails_with("The secret is empty");
    agent.write("secret", format!("\u{feff}{ROOT}\r\n"));
    agent
        .cli(&["acl", "bootstrap", "secret"])
        .ok()
        .mentions(&format!("SecretID:         {ROOT}\n"));

    assert!(!agent.path("data/acl-bootstrap-reset").exists());
    agent.cli(&["acl", "bootstrap"]).fails_with("ACL bootstrap no longer allowed");
    acl(&agent, "token list").ok();
    run_as(&agent, &text(&first["SecretID"]), "acl token list").ok();
}

#[test]
fn a_policy_is_made_changed_and_deleted() {
    let (agent, _) = guarded(dev());
    agent.write("rules.hcl", "\u{feff}operator = \"read\"");
    let policy = record(&agent, "policy create -name ops -rules @rules.hcl -valid-datacenter dc1");
    let id = text(&policy["ID"]);
    acl(&agent, &format!("policy update -id {} -name sre -description on-call", &id[..13])).prints(
        &format!(
            "ID:           {id}\nName:         sre\nDescription:  on-call\nDatacenters:  dc1\n\
             Rules:\noperator = \"read\"\n"
        ),
    );
    acl(&agent, "policy list")
        .ok()
        .mentions(&format!("sre:\n   ID:           {id}\n   Description:  on-call\n"));
    assert_eq!(record(&agent, "policy list")[0].get("Rules"), None);

    let args = ["acl", "policy", "update", "-token", ROOT, "-name=sre", "-no-merge", "-rules", "-"];
    let rules = "acl = \"read\"\nidentity \"a\" { policy = \"read\" }";
    let warning = "line 2: `identity` rules have no effect";
    Process::spawn_with_stdin(&mut agent.command(&args), rules).wait().ok().mentions(warning);
    agent.wait_for_log(warning);
    let policy = record(&agent, "policy read -name sre");
    assert_eq!([&policy["Rules"], &policy["Description"]], [rules, ""]);

    agent.write("rules.hcl", "acl = \"read\"\nkey \"a\" { policy = \"wirte\" }");
    acl(&agent, "policy update -name sre -rules @rules.hcl").fails_with("line 2");
    acl(&agent, "policy read -id 00000000").fails_with("Partial policy ID is not unique");
    acl(&agent, "policy delete -id=").fails_with("Must specify either the -id or -name");
    acl(&agent, "policy delete -name sre")
        .prints(&format!("Policy \"{id}\" deleted successfully\n"));
    acl(&agent, "policy read -name sre").fails_with("No such policy with name \"sre\"");
    acl(&agent, &format!("policy read -id {}", &id[..13]))
        .fails_with("No such policy ID with prefix");
}

#[test]
fn a_role_is_added_to_unless_told_not_to_merge() {
    let (agent, _) = guarded(dev());
    let policy = text(&record(&agent, "policy create -name ops")["ID"]);
    let create = "role create -name web -service-identity web -templated-policy builtin/dns";
    let id = text(&record(&agent, create)["ID"]);
    agent.write("more.hcl", r#"TemplatedPolicy "builtin/node" { Name = "n2" }"#);
    let more = "-service-identity web:dc1,dc2 -node-identity n1:dc1 -append-templated-policy-file more.hcl";
    acl(&agent, &format!("role update -id {id} -policy-id {} {more}", &policy[..13])).prints(
        &format!(
            "ID:           {id}\nName:         web\nDescription:  \nPolicies:\n   {policy} - ops\n\
         Service Identities:\n   web (Datacenters: dc1, dc2)\n\
         Node Identities:\n   n1 (Datacenter: dc1)\n\
         Templated Policies:\n   builtin/dns\n      Datacenters: all\n   \
         builtin/node\n      Name: n2\n      Datacenters: all\n\n"
        ),
    );
    acl(&agent, "role update -name web -no-merge -policy-name ops").ok();
    acl(&agent, "role list").prints(&format!(
        "web:\n   ID:           {id}\n   Description:  \n   Policies:\n      {policy} - ops\n\n"
    ));
    acl(&agent, "role update -name web -node-identity n1").fails_with("NAME:DATACENTER");
    acl(&agent, "role delete -name web").prints(&format!("Role \"{id}\" deleted successfully\n"));
    acl(&agent, "role list").prints("");
}

#[test]
fn a_token_is_made_changed_cloned_and_deleted() {
    let (agent, _) = guarded(dev());
    for line in ["policy create -name a -rules acl=\"read\"", "policy create -name b"] {
        acl(&agent, line).ok();
    }
    acl(&agent, "role create -name r -service-identity web").ok();
    acl(&agent, "token create -description idle").fails_with("Cannot create a token without");
    let create =
        format!("token create -secret {UNKNOWN} -policy-name a -role-name r -expires-ttl 1h");
    let token = record(&agent, &create);
    let id = text(&token["AccessorID"]);
    let expiry = text(&token["ExpirationTime"]).replace('T', " ").replace('Z', " +0000 UTC");
    (run_as(&agent, UNKNOWN, "acl token read -self").ok())
        .mentions(&format!("AccessorID:       {id}\nSecretID:         {UNKNOWN}\n"))
        .mentions(&format!("Expiration Time:  {expiry}\n"));
    (acl(&agent, &format!("token read -accessor-id {id} -expanded")).ok())
        .mentions("Policies:\n\tPolicy Name: a\n")
        .mentions("\t\tRules:\n\t\t\tacl=\"read\"\n\nRoles:\n\tRole Name: r\n")
        .mentions("\t\t\t\t\tservice \"web-sidecar-proxy\" {\n")
        .mentions("Default Policy: deny\n");

    let update = format!("token update -id {}", &id[..13]);
    for (flags, policies) in [
        ("-description app", &["a"][..]),
        ("-append-policy-name b", &["a", "b"]),
        ("-policy-name b", &["b"]),
        ("-merge-policies -policy-name a", &["b", "a"]),
    ] {
        let token = record(&agent, &format!("{update} {flags}"));
        assert_eq!(names(&token["Policies"]), policies, "{flags}");
        assert_eq!([&token["Roles"][0]["Name"], &token["Description"]], ["r", "app"], "{flags}");
    }
    acl(&agent, &format!("{update} -policy-name a -append-policy-name b"))
        .fails_with("Cannot combine");
    let clone = record(&agent, &format!("token clone -accessor-id {id} -description copy"));
    assert_eq!(names(&clone["Policies"]), ["b", "a"]);
    assert_ne!(clone["SecretID"], UNKNOWN);

    acl(&agent, &format!("token delete -id {id}"))
        .prints(&format!("Token \"{id}\" deleted successfully\n"));
    run_as(&agent, UNKNOWN, "acl token read -self").fails_with("ACL not found");
    acl(&agent, "token update -id anonymous -policy-name a").ok();
    agent
        .cli(&["acl", "token", "list"])
        .ok()
        .mentions("SecretID:         <hidden>\nDescription:      copy\n");
}

#[test]
fn templated_policies_are_listed_read_and_previewed() {
    let (agent, _) = guarded(dev());
    acl(&agent, "templated-policy list").ok().mentions("builtin/dns\nbuiltin/node\n");
    acl(&agent, "templated-policy read -name builtin/node -meta")
        .ok()
        .mentions("node \"{{.Name}}\"");
    agent.write(
        "db.json",
        json!({"TemplatedPolicy": {"builtin/service": [{"Name": "db"}]}}).to_string(),
    );
    for flags in ["-name builtin/service -var name:db", "-file db.json"] {
        acl(&agent, &format!("templated-policy preview {flags}")).ok().mentions("service \"db\" {");
    }
    acl(&agent, "templated-policy preview -name builtin/service").fails_with("needs a name");
    acl(&agent, "templated-policy preview -name builtin/node -var nme:a").fails_with("only `name`");
}

#[test]
fn explain_names_the_rule_and_the_smallest_fix() {
    let (agent, root) = guarded(dev());
    let app = Holder::new(&root, "app", r#"service_prefix "w" { policy = "read" }"#);
    let rule = "Decided by policy \"app\":\n  service_prefix \"w\" { policy = \"read\" }\n";
    run_as(&agent, &app.secret, "acl explain service:read web").prints(&format!(
        "Allowed: permission 'service:read' on \"web\"\n{rule}AccessorID: {}\n",
        app.accessor
    ));
    let ask = format!("explain -accessor-id {}", &app.accessor[..13]);
    let fix = r#"service "web" { policy = "write" }"#;
    acl(&agent, &format!("{ask} service:write web")).exits(2).mentions(rule).mentions(fix);
    assert_eq!(
        acl(&agent, &format!("{ask} -format=json service:write web")).exits(2).json()["Add"],
        fix
    );
    app.set_rules(&root, fix);
    tribune_testkit::eventually(|| {
        acl(&agent, &format!("{ask} service:write web")).status.success()
    });

    agent.cli(&["acl", "explain", "operator:read"]).exits(2).mentions("default policy is deny");
    acl(&agent, "explain servce:read web").fails_with("did you mean `service`?");
    acl(&agent, "explain service:read").fails_with("Missing NAME");
    acl(&agent, "explain -accessor-id= acl:read").fails_with("it is empty");
    run_as(&agent, &app.secret, "acl explain -accessor-id anonymous acl:read")
        .fails_with("'acl:read'");
}

#[test]
fn an_agent_is_given_its_tokens() {
    let (agent, _) = guarded(dev());
    agent.cli(&["kv", "put", "a", "1"]).fails_with("403");
    agent.write("token", format!("{ROOT}\n"));
    acl(&agent, "set-agent-token default @token")
        .prints("ACL token \"default\" set successfully\n");
    agent.cli(&["kv", "put", "a", "1"]).ok();
    acl(&agent, "set-agent-token recovery rescue").ok();
    run_as(&agent, "rescue", "info").ok();
    acl(&agent, "set-agent-token defualt x").fails_with("Unknown token type");
}

#[test]
fn a_refused_command_names_the_permission_and_how_to_give_a_token() {
    let (agent, _) = guarded(dev());
    for (line, permission) in [
        ("acl policy list", "acl:read"),
        ("kv get a", "key:read"),
        ("kv put a 1", "key:write"),
        ("kv delete -recurse a", "key:write"),
        ("services register -name=web", "service:write"),
        ("event -name=deploy", "event:write"),
        ("info", "agent:read"),
        ("monitor", "agent:read"),
        ("reload", "agent:write"),
        ("leave", "agent:write"),
        ("maint -enable", "node:write"),
        ("keyring -list", "keyring:read"),
        ("force-leave other", "operator:write"),
        ("operator raft list-peers", "operator:read"),
        ("operator autopilot health", "operator:read"),
        ("snapshot save backup", "acl:write"),
        ("watch -type=key -key=a", "key:read"),
    ] {
        run_as(&agent, "", line).exits(1).mentions(permission).mentions("-token");
    }
    run_as(&agent, "", "lock a true").fails_with("Permission denied").mentions("-token");
    run_as(&agent, UNKNOWN, "members").fails_with("ACL not found").mentions("-token");
}

#[test]
fn lock_and_watch_pass_their_token() {
    let (agent, root) = guarded(dev());
    let rules = r#"key_prefix "app/" { policy = "write" }  session_prefix "" { policy = "write" }"#;
    let app = Holder::new(&root, "app", rules);
    app.put("/v1/kv/app/colour", "blue").ok();
    agent.cli(&["lock", "-token", &app.secret, "app/job", "echo held"]).prints("held\n");
    let watched = agent.cli(&["watch", "-token", &app.secret, "-type=key", "-key=app/colour"]);
    assert_eq!(watched.ok().json()["Value"], "Ymx1ZQ==");
}
