//! All that a datacenter holds, as the API of Consul or tribune shows it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tribune_client::{Client, Error};
use tribune_model::{
    AGENT_ALIVE_CHECK, EntryKind, MANAGEMENT_POLICY_ID, READ_ONLY_POLICY_ID, SERVER_SERVICE,
    UNBUILT_ENTRY_KINDS,
};

/// By kind, then by name.
pub type Inventory = BTreeMap<&'static str, BTreeMap<String, Value>>;

struct Taker<'a> {
    client: &'a Client,
    inventory: Inventory,
}

pub async fn take(client: &Client) -> Result<Inventory> {
    let mut taker = Taker { client, inventory: Inventory::new() };
    taker.access_control().await?;
    let keys = client.get("kv/").flag("recurse", true).optional::<Vec<Value>>().await?;
    taker.add("key", &["/Key"], keys.value.unwrap_or_default());
    let mut sessions = taker.list("session/list").await?;
    sessions.iter_mut().for_each(gather_checks);
    taker.add("session", &["/ID"], sessions);
    taker.add("query", &["/ID"], taker.list("query").await?);
    taker.catalog().await?;
    taker.mesh().await?;
    taker.setting("autopilot", client.get("operator/autopilot/configuration").json().await?);
    Ok(taker.inventory)
}

/// With ACLs on, there is at least the token that took it.
pub fn has_acls(inventory: &Inventory) -> bool {
    inventory.contains_key("token")
}

/// Older versions keep some of a session's under another name.
fn gather_checks(session: &mut Value) {
    let lists = ["Checks", "NodeChecks"].map(|field| session.get_mut(field).map(Value::take));
    let all = lists.iter().flatten().filter_map(Value::as_array).flatten().map(text);
    if let Some(session) = session.as_object_mut() {
        session.insert("NodeChecks".into(), BTreeSet::from_iter(all).into_iter().collect());
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// `None` if the agent says that it lacks the feature, in one of these phrases.
fn unless_off<T>(answer: Result<T, Error>, phrase: &str) -> Result<Option<T>> {
    match answer {
        Err(Error::Status { body, .. }) if body.contains(phrase) => Ok(None),
        answer => Ok(Some(answer?)),
    }
}

impl Taker<'_> {
    async fn list(&self, path: impl Into<String>) -> Result<Vec<Value>, Error> {
        Ok(self.client.get(path).json::<Option<_>>().await?.unwrap_or_default())
    }

    /// `naming` points at the fields that tell one record from another.
    fn add(&mut self, kind: &'static str, naming: &[&str], records: Vec<Value>) {
        for record in records {
            let parts = naming.iter().filter_map(|field| record.pointer(field)).map(text);
            let name = Vec::from_iter(parts).join("/");
            self.inventory.entry(kind).or_default().insert(name, record);
        }
    }

    fn setting(&mut self, name: &str, record: Value) {
        self.inventory.entry("setting").or_default().insert(name.into(), record);
    }

    async fn access_control(&mut self) -> Result<()> {
        let own = self.client.get("acl/token/self").json::<Value>().await;
        let Some(own) = unless_off(own, "ACL support disabled")? else { return Ok(()) };
        let mut policies = own["Policies"].as_array().into_iter().flatten();
        ensure!(
            policies.any(|policy| policy["ID"] == MANAGEMENT_POLICY_ID),
            "the token lacks the global-management policy, so what it cannot see would pass for \
             equal: give one that has it"
        );
        // Lists leave out secrets, rules and settings.
        for (kind, plural, id) in [
            ("token", "tokens", "AccessorID"),
            ("policy", "policies", "ID"),
            ("role", "roles", "ID"),
            ("auth-method", "auth-methods", "Name"),
            ("binding-rule", "binding-rules", "ID"),
        ] {
            for listed in self.list(format!("acl/{plural}")).await? {
                let key = text(&listed[id]);
                if kind != "policy" || ![MANAGEMENT_POLICY_ID, READ_ONLY_POLICY_ID].contains(&key) {
                    let record = self.client.get(format!("acl/{kind}/{key}")).json().await?;
                    self.add(kind, &[&format!("/{id}")], vec![record]);
                }
            }
        }
        Ok(())
    }

    /// Without the servers, or whether agents are alive: those are each datacenter's own.
    async fn catalog(&mut self) -> Result<()> {
        let servers = self.list(format!("catalog/service/{SERVER_SERVICE}")).await?;
        let mut nodes = self.list("catalog/nodes").await?;
        nodes.retain(|node| servers.iter().all(|server| server["Node"] != node["Node"]));
        self.add("node", &["/Node"], nodes);

        let names: BTreeMap<String, Value> = self.client.get("catalog/services").json().await?;
        for name in names.keys().filter(|name| *name != SERVER_SERVICE) {
            let mut instances = self.list(format!("health/service/{name}")).await?;
            for instance in &mut instances {
                let mut service = instance["Service"].take();
                service["Node"] = instance["Node"]["Node"].take();
                *instance = service;
            }
            self.add("service", &["/Node", "/ID"], instances);
        }
        let mut checks = self.list("health/state/any").await?;
        checks.retain(|check| check["CheckID"] != AGENT_ALIVE_CHECK);
        self.add("check", &["/Node", "/CheckID"], checks);
        Ok(())
    }

    async fn mesh(&mut self) -> Result<()> {
        const OFF: &str = "Connect must be enabled";
        let intentions = unless_off(self.list("connect/intentions").await, OFF)?;
        let naming = ["/SourcePeer", "/SourceName", "/DestinationName"];
        let mut intentions = intentions.unwrap_or_default();
        for intention in &mut intentions {
            for field in naming {
                intention
                    .pointer_mut(field)
                    .into_iter()
                    .for_each(|it| *it = text(it).to_lowercase().into());
            }
        }
        self.add("intention", &naming, intentions);
        let authority = self.client.get("connect/ca/configuration").json().await;
        unless_off(authority, OFF)?.into_iter().for_each(|config| self.setting("ca", config));
        // Intentions have just been read, and the rest is derived.
        let is_own = |kind: &&str| !["service-intentions", "bound-api-gateway"].contains(kind);
        for kind in EntryKind::WORDS.iter().copied().chain(UNBUILT_ENTRY_KINDS).filter(is_own) {
            let entries = self.list(format!("config/{kind}")).await;
            let entries = unless_off(entries, "invalid config entry kind")?.unwrap_or_default();
            self.add("config-entry", &["/Kind", "/Name"], entries);
        }
        let roots = unless_off(self.client.get("connect/ca/roots").json::<Value>().await, OFF)?;
        let roots = roots.unwrap_or_default();
        let root = |root: &Value| {
            let (id, certificate, active) = (&root["ID"], &root["RootCert"], &root["Active"]);
            let domain = &roots["TrustDomain"];
            json!({"ID": id, "RootCert": certificate, "Active": active, "TrustDomain": domain})
        };
        let all = roots["Roots"].as_array().into_iter().flatten().map(root).collect();
        self.add("ca-root", &["/ID"], all);
        Ok(())
    }
}
