//! The service mesh.

mod authority;
mod entries;
mod guards;
mod intentions;
mod registration;
mod routing;
mod traffic;

use tribune_testkit::{Http, Value, json};

#[track_caller]
fn set_entry(agent: &Http, entry: Value) {
    assert_eq!(agent.put("/v1/config", entry).ok().json(), true);
}

#[track_caller]
fn intend(agent: &Http, source: &str, destination: &str, action: &str) {
    let path = format!("/v1/connect/intentions/exact?source={source}&destination={destination}");
    agent.put(&path, json!({"Action": action})).ok();
}

#[track_caller]
fn configure_ca(agent: &Http, config: Value) {
    agent.put("/v1/connect/ca/configuration", json!({"Provider": "consul", "Config": config})).ok();
}
