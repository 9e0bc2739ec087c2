use envoy_types::pb::google::protobuf::Any;
use envoy_types::pb::google::rpc::Status;

use super::*;
use crate::resources::Kind::{Cluster, Endpoints, Listener, Routes};
use crate::resources::Resource;

/// A stream, and what the proxy at its end has yet to answer.
#[derive(Default)]
struct Stream {
    delta: Delta,
    resources: Resources,
    nonces: ByKind<String>,
}

impl Stream {
    /// A listener sends to the cluster of its own name.
    fn set(&mut self, kind: Kind, name: &str, content: u8) {
        let body = Any { value: vec![content], ..Any::default() };
        let (clusters, guards) = (vec![name.into()], name.starts_with("public"));
        self.resources[kind]
            .insert(name.into(), Resource { clusters, guards, ..Resource::new(body) }.into());
    }

    fn send(&mut self, kind: Kind, request: DeltaDiscoveryRequest) -> Option<Rejection> {
        let (type_url, response_nonce) = (kind.type_url().into(), self.nonces[kind].clone());
        self.delta.receive(DeltaDiscoveryRequest { type_url, response_nonce, ..request }).unwrap()
    }

    fn subscribe(&mut self, kind: Kind, name: &str) -> Vec<String> {
        let resource_names_subscribe = vec![name.into()];
        self.send(kind, DeltaDiscoveryRequest { resource_names_subscribe, ..Default::default() });
        self.responses()
    }

    fn ack(&mut self, kind: Kind) -> Vec<String> {
        self.send(kind, DeltaDiscoveryRequest::default());
        self.responses()
    }

    fn nack(&mut self, kind: Kind) -> Option<String> {
        let error_detail = Some(Status::default());
        self.send(kind, DeltaDiscoveryRequest { error_detail, ..Default::default() })
            .map(|it| it.name)
    }

    fn responses(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        while let Some(response) = self.delta.respond(&self.resources) {
            let kind = Kind::of(&response.type_url).unwrap();
            let changed = response.resources.iter().map(|it| format!(" +{}", it.name));
            let removed = response.removed_resources.iter().map(|name| format!(" -{name}"));
            lines.push(format!("{kind:?}{}", changed.chain(removed).collect::<String>()));
            self.nonces[kind] = response.nonce;
        }
        lines
    }

    /// One whose proxy has all of `db`.
    fn settled() -> Self {
        let mut stream = Self::default();
        [Cluster, Endpoints, Listener].into_iter().for_each(|kind| stream.set(kind, "db", 0));
        assert_eq!(stream.ack(Cluster), ["Cluster +db"]);
        assert_eq!(stream.ack(Listener), [""; 0]);
        assert_eq!(stream.subscribe(Endpoints, "db"), ["Endpoints +db"]);
        assert_eq!(stream.ack(Cluster), ["Listener +db"]);
        assert_eq!([stream.ack(Endpoints), stream.ack(Listener)].concat(), [""; 0]);
        stream
    }
}

#[test]
fn only_what_changed_is_sent_and_a_cluster_brings_its_endpoints() {
    let mut stream = Stream::settled();
    stream.set(Listener, "db", 0);
    stream.set(Endpoints, "db", 1);
    stream.set(Endpoints, "unasked", 1);
    assert_eq!(stream.responses(), ["Endpoints +db"]);
    stream.set(Cluster, "db", 1);
    assert_eq!(stream.ack(Endpoints), ["Cluster +db", "Endpoints +db"]);
}

#[test]
fn a_proxy_that_stalls_is_owed_one_response_however_much_changes() {
    let mut stream = Stream::settled();
    let while_stalled = (1..=100).flat_map(|content| {
        stream.set(Endpoints, "db", content);
        stream.responses()
    });
    assert_eq!(Vec::from_iter(while_stalled), ["Endpoints +db"]);
    assert_eq!(stream.ack(Endpoints), ["Endpoints +db"]);
    assert_eq!(stream.ack(Endpoints), [""; 0]);
}

#[test]
fn a_cluster_comes_before_its_listener_and_goes_after_it() {
    let mut stream = Stream::settled();
    for kind in [Cluster, Listener] {
        stream.resources[kind].remove("db");
        stream.set(kind, "cache", 0);
    }
    assert_eq!(stream.responses(), ["Cluster +cache"]);
    assert_eq!(stream.ack(Cluster), ["Listener +cache -db"]);
    assert_eq!(stream.ack(Listener), ["Cluster -db"]);
}

#[test]
fn routes_wait_for_their_clusters_and_old_clusters_for_the_routes() {
    let mut stream = Stream::settled();
    stream.set(Routes, "api", 0);
    stream.set(Cluster, "api", 0);
    stream.resources[Cluster].remove("db");
    assert_eq!(stream.subscribe(Routes, "api"), ["Cluster +api"]);
    assert_eq!(stream.ack(Cluster), ["Routes +api"]);
    assert_eq!(stream.nack(Routes).as_deref(), Some("api"));
    assert_eq!(stream.responses(), [""; 0]);
    stream.set(Routes, "api", 1);
    assert_eq!([stream.responses(), stream.ack(Routes)].concat(), ["Routes +api", "Cluster -db"]);
}

#[test]
fn rejected_routes_that_hold_intentions_are_emptied() {
    let mut stream = Stream::settled();
    stream.set(Routes, "public", 0);
    assert_eq!(stream.subscribe(Routes, "public"), ["Routes +public"]);
    stream.nack(Routes);
    stream.delta.withdraw_rejected(&mut stream.resources);
    assert_eq!(stream.responses(), ["Routes +public"]);
    assert!(stream.resources[Routes]["public"].clusters.is_empty());
}

#[test]
fn a_rejection_is_traced_to_its_resource_and_reported_once() {
    let mut stream = Stream::settled();
    ["bad", "good"].into_iter().for_each(|name| stream.set(Listener, name, 0));
    assert_eq!(stream.responses(), ["Listener +bad +good"]);
    assert_eq!(stream.nack(Listener), None);
    assert_eq!(stream.responses(), ["Listener +good"]);
    assert_eq!(stream.ack(Listener), ["Listener +bad"]);
    assert_eq!(stream.nack(Listener).as_deref(), Some("bad"));
    assert_eq!(stream.responses(), [""; 0]);

    stream.set(Listener, "good", 1);
    assert_eq!(
        [stream.responses(), stream.ack(Listener)].concat(),
        ["Listener +good", "Listener +bad"]
    );
    assert_eq!(stream.nack(Listener), None);
}

#[test]
fn a_rejected_public_listener_is_removed_and_any_other_is_left() {
    let mut stream = Stream::settled();
    for (name, expected) in
        [("db", [].as_slice()), ("public_listener:1", &["Listener -public_listener:1"])]
    {
        stream.set(Listener, name, 1);
        stream.responses();
        assert_eq!(stream.nack(Listener).as_deref(), Some(name));
        stream.delta.withdraw_rejected(&mut stream.resources);
        assert_eq!(stream.responses(), expected);
    }
}

#[test]
fn a_proxy_that_reconnects_is_sent_only_what_it_lacks() {
    let mut stream = Stream { resources: Stream::settled().resources, ..Stream::default() };
    let version = stream.resources[Listener]["db"].version.clone();
    let initial_resource_versions = [("db".into(), version), ("old".into(), "1".into())].into();
    stream
        .send(Listener, DeltaDiscoveryRequest { initial_resource_versions, ..Default::default() });
    assert_eq!(stream.responses(), ["Listener -old"]);
}
