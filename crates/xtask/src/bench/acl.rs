//! Health reads with ACLs on: a default of deny, and the token of an application.

use std::path::Path;

use anyhow::Result;
use tribune_testkit::{Agent, eventually, json};

use super::figures::Figure;
use super::load::{Load, Target};
use super::machine::Cores;
use super::{data_dir, dataset, per_cpu_second, server};

const MANAGEMENT: &str = "be4c4000-0000-4000-8000-000000000001";

/// Each instance that is read takes a decision on its service, and another on its node.
const RULES: &str = r#"
service "shop"            { policy = "write" }
service_prefix "svc-"     { policy = "read" }
service_prefix "svc-hr"   { policy = "deny" }
node_prefix ""            { policy = "read" }
node_prefix "node-vault"  { policy = "deny" }
key_prefix "shop/"        { policy = "write" }
key "shop/secrets"        { policy = "deny" }
session_prefix ""         { policy = "write" }
"#;

/// Of a server with ACLs, and of one without. They take turns, since a machine's speed drifts by
/// more than ACLs cost.
pub fn health_reads(binary: &Path, cores: &Cores, load: &Load) -> Result<[Figure; 2]> {
    eprintln!("Measuring {} with ACLs", binary.display());
    let (data, open_data) = (data_dir()?, data_dir()?);
    let open = server(binary, cores, open_data.path()).start();
    dataset::register(&open);
    let open_health = dataset::verified_health(&open);

    let tokens =
        format!(r#"tokens {{ initial_management = "{MANAGEMENT}", agent = "{MANAGEMENT}" }}"#);
    let acl = format!(r#"acl {{ enabled = true, default_policy = "deny", {tokens} }}"#);
    let mut agent = server(binary, cores, data.path()).hcl(acl).spawn();
    agent.wait_until_listening();
    let operator = agent.with_token(MANAGEMENT);
    eventually(|| operator.get("/v1/health/service/consul").text().contains("serfHealth"));
    dataset::register(&operator);

    operator.put("/v1/acl/policy", json!({"Name": "shop", "Rules": RULES})).ok();
    let token = operator.put("/v1/acl/token", json!({"Policies": [{"Name": "shop"}]})).ok().json();
    let secret = token["SecretID"].as_str().unwrap_or_default();
    let health = dataset::verified_health(&agent.with_token(secret));
    // Afterwards too, when every answer has been cached for the token.
    let verify_guarded = || {
        for (path, _) in &health {
            assert_eq!(agent.get(path).ok().json(), json!([]), "{path} without a token");
        }
    };
    verify_guarded();
    let (mut on, mut off) = (Vec::new(), Vec::new());
    for turn in load.seconds() {
        let reads = |agent: &Agent, token, health| {
            per_cpu_second(&[agent.pid()], || turn.http_reads(&Target::of(agent, token), health))
        };
        on.push(reads(&agent, Some(secret), &health)?);
        off.push(reads(&open, None, &open_health)?);
    }
    verify_guarded();
    Ok([mean(&on), mean(&off)])
}

fn mean(figures: &[Figure]) -> Figure {
    Figure {
        value: figures.iter().map(|it| it.value).sum::<f64>() / figures.len() as f64,
        errors: figures.iter().map(|it| it.errors).sum(),
    }
}
