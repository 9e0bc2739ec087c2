//! Access control, under a default of deny.

mod agent;
mod audit;
mod cli;
mod endpoints;
mod enforcement;
mod login;
mod routes;

use tribune_testkit::{Agent, Http, Response, Setup, eventually, json};

use crate::fixtures::text;

const ROOT: &str = "5ec2e700-aaaa-4bbb-8ccc-000000000001";
const UNKNOWN: &str = "5ec2e700-aaaa-4bbb-8ccc-000000000002";

fn deny_by_default() -> String {
    format!(
        r#"acl {{
          enabled = true
          default_policy = "deny"
          tokens {{ initial_management = "{ROOT}"  agent = "{ROOT}" }}
        }}"#
    )
}

/// The agent, which has no default token, and a client with the management token.
#[track_caller]
pub fn guarded(setup: Setup) -> (Agent, Http) {
    let mut agent = setup.hcl(deny_by_default()).spawn();
    agent.wait_until_listening();
    let root = agent.with_token(ROOT);
    eventually(|| root.get("/v1/health/service/consul").text().contains("serfHealth"));
    (agent, root)
}

/// A token with one policy of its own. It dereferences to a client that sends it.
pub struct Holder {
    http: Http,
    pub secret: String,
    accessor: String,
    policy: String,
    name: String,
}

impl Holder {
    #[track_caller]
    pub fn new(root: &Http, name: &str, rules: &str) -> Self {
        let policy = root.put("/v1/acl/policy", json!({"Name": name, "Rules": rules})).ok().json();
        let token = root.put("/v1/acl/token", json!({"Policies": [{"Name": name}]})).ok().json();
        let secret = text(&token["SecretID"]);
        Self {
            http: root.with_token(&secret),
            secret,
            accessor: text(&token["AccessorID"]),
            policy: text(&policy["ID"]),
            name: name.into(),
        }
    }

    #[track_caller]
    pub fn set_rules(&self, root: &Http, rules: &str) {
        let policy = json!({"Name": self.name, "Rules": rules});
        root.put(&format!("/v1/acl/policy/{}", self.policy), policy).ok();
    }

    #[track_caller]
    pub fn revoke(&self, root: &Http) {
        root.delete(&format!("/v1/acl/token/{}", self.accessor)).ok();
    }
}

impl std::ops::Deref for Holder {
    type Target = Http;

    fn deref(&self) -> &Http {
        &self.http
    }
}

#[track_caller]
pub fn lacks(response: Response, permission: &str) {
    response.has_status(403).mentions("Permission denied").mentions(permission);
}

fn is_filtered(response: &Response) -> bool {
    response.header("X-Consul-Results-Filtered-By-ACLs") == Some("true")
}
