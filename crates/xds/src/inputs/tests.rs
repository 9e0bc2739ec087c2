use serde_json::{Value, json};
use tribune_model::Answer;

use super::*;
use crate::resources::Kind;

fn registration(proxy: Value) -> Registration {
    let service = json!({"ID": "p", "Port": 21000, "Proxy": proxy});
    Registration::of(Arc::new(serde_json::from_value(service).unwrap()), Vec::new()).unwrap()
}

fn intentions(allows_others: bool) -> Update {
    Update::Intentions(Intentions::new(Vec::new(), allows_others))
}

fn all_that_is_needed() -> Vec<Update> {
    let upstreams = json!([{"DestinationName": "db", "LocalBindPort": 9000}]);
    let registration =
        registration(json!({"DestinationServiceName": "web", "Upstreams": upstreams}));
    let query = registration.proxy.defaults_query();
    let db = Target::Service(ServiceName::new("db"));
    vec![
        Update::Registration(registration),
        Update::Defaults(query, Vec::new()),
        intentions(true),
        Update::Roots(Arc::default()),
        Update::Leaf(Arc::default()),
        Update::Upstream(db, Shared::new(Answer::Instances(Vec::new()))),
    ]
}

fn after(updates: Vec<Update>) -> Inputs {
    let settings = MeshSettings { central_defaults: true, denies_by_default: false };
    let mut inputs = Inputs::new(settings, "dc1".into(), Vec::new());
    for update in updates {
        inputs.apply(update);
        inputs.replan();
    }
    inputs
}

#[test]
fn nothing_is_sent_until_everything_is_known() {
    for missing in 1..all_that_is_needed().len() {
        let mut updates = all_that_is_needed();
        let last = updates.remove(missing);
        let mut inputs = after(updates);
        assert!(inputs.resources().is_none(), "without update {missing}");
        inputs.apply(last);
        inputs.replan();
        let listeners = Vec::from_iter(inputs.resources().unwrap()[Kind::Listener].keys());
        assert_eq!(listeners, ["db:127.0.0.1:9000", "public_listener:0.0.0.0:21000"]);
    }
}

#[test]
fn intentions_reach_a_proxy_whose_new_registration_cannot_run() {
    let mut inputs = after(all_that_is_needed());
    let public = |it: &Inputs| {
        it.resources().unwrap()[Kind::Listener]["public_listener:0.0.0.0:21000"].version.clone()
    };
    let before = public(&inputs);
    let broken = registration(
        json!({"DestinationServiceName": "web", "Config": {"envoy_local_cluster_json": "{}"}}),
    );
    inputs.apply(Update::Defaults(broken.proxy.defaults_query(), Vec::new()));
    inputs.apply(Update::Registration(broken));
    assert!(inputs.replan().unwrap().new_fault.is_some());
    assert_eq!(public(&inputs), before);
    inputs.apply(intentions(false));
    assert_eq!(inputs.replan().unwrap().new_fault, None);
    assert_ne!(public(&inputs), before);
}
