//! Short ways to put things into an agent, and to read them back.

use tribune_testkit::{Http, Response, Value, json};

/// Registers an instance of `service` on `node`, straight into the catalog.
#[track_caller]
pub fn register(agent: &Http, node: &str, service: &str, tags: &[&str]) {
    let service = json!({"Service": service, "Tags": tags, "Port": 80});
    let body = json!({"Node": node, "Address": "10.0.0.1", "Service": service});
    agent.put("/v1/catalog/register", body).ok();
}

#[track_caller]
pub fn add_service(agent: &Http, definition: Value) {
    agent.put("/v1/agent/service/register", definition).ok();
}

#[track_caller]
pub fn add_check(agent: &Http, definition: Value) {
    agent.put("/v1/agent/check/register", definition).ok();
}

/// One of the agent's own checks; null if it has none with that ID.
#[track_caller]
pub fn check(agent: &Http, id: &str) -> Value {
    agent.get("/v1/agent/checks").ok().json()[id].take()
}

#[track_caller]
pub fn status(agent: &Http, check_id: &str) -> String {
    text(&check(agent, check_id)["Status"])
}

#[track_caller]
pub fn output(agent: &Http, check_id: &str) -> String {
    text(&check(agent, check_id)["Output"])
}

/// The IDs of the agent's own services, sorted.
#[track_caller]
pub fn service_ids(agent: &Http) -> Vec<String> {
    keys(&agent.get("/v1/agent/services").ok().json())
}

#[track_caller]
pub fn create_session(agent: &Http, definition: Value) -> String {
    text(&agent.put("/v1/session/create", definition).ok().json()["ID"])
}

/// The text at a JSON pointer in each item of a listing.
#[track_caller]
pub fn column(listing: Response, pointer: &str) -> Vec<String> {
    let listing = listing.ok().json();
    let items = listing.as_array().expect("a list").iter();
    items.map(|item| text(item.pointer(pointer).expect("the field"))).collect()
}

#[track_caller]
pub fn keys(object: &Value) -> Vec<String> {
    let mut keys: Vec<_> = object.as_object().expect("an object").keys().cloned().collect();
    keys.sort();
    keys
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
