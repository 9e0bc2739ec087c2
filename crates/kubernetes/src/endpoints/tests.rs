use kube::runtime::watcher::Event;
use serde_json::{Value, json};

use super::objects::Update;
use super::*;
use crate::pods::prefixed;

const BIRTH: i64 = 1_000_000;

#[derive(Default)]
struct Cluster {
    objects: Objects,
    ledger: Ledger,
    /// Whether the catalog refuses writes.
    refuses: bool,
}

fn apply<K: serde::de::DeserializeOwned>(object: Value) -> Box<Event<K>> {
    Box::new(Event::Apply(serde_json::from_value(object).unwrap()))
}

fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(BIRTH + seconds).unwrap()
}

fn pod(name: &str, annotations: &[(&str, &str)]) -> Value {
    let annotations: Value =
        annotations.iter().map(|(key, value)| (prefixed(key), *value)).collect();
    json!({
        "metadata": {"name": name, "namespace": "shop", "uid": name, "labels": {"app": "web"}, "annotations": annotations, "creationTimestamp": at(0).to_string()},
        "spec": {"nodeName": "n", "serviceAccountName": "account", "containers": [{"name": "app", "ports": [{"containerPort": 8080}]}]},
        "status": {"podIP": "10.0.0.1", "hostIP": "10.1.0.1"},
    })
}

fn started_with(service: &str, mut pod: Value) -> Value {
    let state = json!({"terminated": {"exitCode": 0, "message": service}});
    pod["status"]["initContainerStatuses"] =
        json!([{"name": "consul-connect-inject-init", "state": state}]);
    pod
}

impl Cluster {
    /// A Service whose name starts with `-` is ignored.
    fn of(pod: Value, services: &[&str]) -> Self {
        let mut cluster = Self::default();
        cluster.objects.apply(Update::Pod(apply(pod)), "dc1");
        for name in services {
            let labels = json!({prefixed("service-ignore"): name.starts_with('-').to_string()});
            let spec = json!({"selector": {"app": "web"}, "clusterIP": "10.96.0.5", "ports": [{"port": 80, "targetPort": 8080}]});
            let service = json!({"metadata": {"name": name, "namespace": "shop", "labels": labels}, "spec": spec});
            cluster.objects.apply(Update::Service(apply(service)), "dc1");
        }
        cluster
    }

    /// Returns the pods that it concerns.
    fn list(&mut self, endpoints: &[(&str, &str, bool)]) -> Vec<String> {
        let endpoint = |(name, uid, ready): &(&str, &str, bool)| json!({"addresses": [], "conditions": {"ready": ready}, "targetRef": {"kind": "Pod", "name": name, "uid": uid}});
        let metadata = json!({"name": "web-1", "namespace": "shop", "labels": {"kubernetes.io/service-name": "web"}});
        let slice = json!({"metadata": metadata, "addressType": "IPv4", "endpoints": Vec::from_iter(endpoints.iter().map(endpoint))});
        self.objects
            .apply(Update::Slice(apply(slice)), "dc1")
            .into_iter()
            .map(|key| key.name)
            .collect()
    }

    /// The writes that are due at that second, and then the notices' reasons.
    fn step(&mut self, second: i64) -> String {
        let context = Context {
            objects: &self.objects,
            cluster: "c",
            node_meta: &Default::default(),
            now: at(second),
        };
        let mut notices = Vec::new();
        for (key, pod) in self.objects.pods.items() {
            let plan = plan(key, pod, &context);
            self.ledger.want(key, plan.entries);
            notices.extend(
                plan.notices
                    .into_iter()
                    .chain(self.ledger.obstacle(key))
                    .map(|it| it.reason.to_owned()),
            );
        }
        let mut shown = Vec::new();
        for (id, entry) in self.ledger.next_writes(usize::MAX) {
            shown.push(match &entry {
                Some(it) => format!(
                    "{}:{}{}",
                    id.1,
                    it.service.port,
                    if it.trouble.is_some() { "!" } else { "" }
                ),
                None => format!("-{}", id.1),
            });
            self.ledger.settle(id, entry, if self.refuses { Err("busy".into()) } else { Ok(()) });
        }
        [shown, notices].concat().join(" ").replace("-sidecar-proxy", "+")
    }
}

#[test]
fn a_pod_is_named_by_its_annotations_its_service_or_its_account() {
    let [named, only] = [[("connect-service", "cart")], [("kubernetes-service", "b")]];
    for (pod, services, expected) in [
        (pod("p", &[]), &["a"][..], "p-a:8080! p-a+:20000!"),
        (pod("p", &named), &["a"], "p-cart:8080! p-cart+:20000!"),
        (pod("p", &[]), &[], "p-account+:0!"),
        (pod("p", &named), &["-a"], "p-cart+:0!"),
        (pod("p", &[]), &["-a"], "NoService"),
        (pod("p", &[]), &["-a", "b"], "p-b:8080! p-b+:20000!"),
        (pod("p", &[]), &["a", "b"], "SeveralServices"),
        (pod("p", &named), &["a", "b"], "p-cart:8080! p-cart+:20000! SeveralServices"),
        (pod("p", &only), &["a", "b"], "p-b:8080! p-b+:20000!"),
        (pod("p", &only), &["a"], "NoService"),
        (started_with("b", pod("p", &[])), &["a", "b"], "p-b:8080! p-b+:20000! SeveralServices"),
        (started_with("b", pod("p", &named)), &["-b"], "NoService"),
        (started_with("b", pod("p", &[])), &["a"], "NoService"),
        (
            pod("p", &[("connect-service", "a,b"), ("connect-service-port", "1,2")]),
            &["b"],
            "p-b:2! p-b+:20001! NoService",
        ),
    ] {
        assert_eq!(Cluster::of(pod, services).step(10), expected, "{services:?}");
    }
    assert_eq!(Cluster::of(pod("p", &[]), &[]).step(1), "", "its Service may be about to come");
}

#[test]
fn a_change_in_a_slice_writes_only_its_own_pod() {
    let mut cluster = Cluster::of(pod("p", &[]), &["web"]);
    cluster.objects.apply(Update::Pod(apply(pod("q", &[]))), "dc1");
    cluster.list(&[("p", "p", true), ("q", "an earlier q", true)]);
    assert_eq!(cluster.step(0), "p-web:8080 p-web+:20000 q-web:8080! q-web+:20000!");
    assert_eq!(cluster.list(&[("p", "p", true), ("q", "q", true)]), ["q"]);
    assert_eq!(cluster.step(0), "q-web:8080 q-web+:20000");
    assert_eq!(cluster.step(0), "");
}

#[test]
fn only_a_pod_that_is_being_deleted_is_held_and_not_for_ever() {
    let mut going = pod("p", &[]);
    let mut cluster = Cluster::of(going.clone(), &["web"]);
    cluster.list(&[("p", "p", true)]);
    cluster.step(0);
    going["metadata"]["deletionTimestamp"] = at(30).to_string().into();
    cluster.objects.apply(Update::Pod(apply(going.clone())), "dc1");
    assert_eq!(cluster.step(1), "p-web:8080! p-web+:20000!");
    assert_eq!(cluster.ledger.take_emptied_nodes(), [""; 0]);
    assert_eq!(cluster.step(60), "-p-web -p-web+");
    assert_eq!(cluster.ledger.take_emptied_nodes(), ["n-virtual"]);
    going["status"]["phase"] = "Succeeded".into();
    assert_eq!(Cluster::of(going, &["web"]).step(1), "");
}

/// As the new pod has become ready, and the old has been deleted.
fn rollout() -> Cluster {
    let (mut old, mut new) = (pod("old", &[]), pod("young", &[]));
    let mut cluster = Cluster::of(old.clone(), &["web"]);
    cluster.objects.apply(Update::Pod(apply(new.clone())), "dc1");
    cluster.list(&[("old", "old", true), ("young", "young", false)]);
    cluster.step(0);
    // The slice has yet to follow either change.
    new["status"]["conditions"] = json!([{"type": "Ready", "status": "True"}]);
    old["metadata"]["deletionTimestamp"] = at(30).to_string().into();
    cluster.objects.apply(Update::Pod(apply(new)), "dc1");
    cluster.objects.apply(Update::Pod(apply(old)), "dc1");
    cluster
}

#[test]
fn a_rollout_offers_the_new_pod_before_it_withdraws_the_old() {
    let mut cluster = rollout();
    assert_eq!(cluster.step(1), "young-web:8080 young-web+:20000");
    assert_eq!(cluster.step(1), "old-web:8080! old-web+:20000!");
    assert_eq!(cluster.step(1), "");
}

#[test]
fn the_old_pod_stays_until_a_refused_one_has_been_tried_again() {
    for is_refused_again in [false, true] {
        let mut cluster = Cluster { refuses: true, ..rollout() };
        assert_eq!(cluster.step(1), "young-web:8080 young-web+:20000");
        cluster.refuses = is_refused_again;
        assert_eq!(cluster.ledger.next_writes(usize::MAX), []);
        cluster.ledger.retry();
        assert_eq!(cluster.step(4), "young-web:8080 young-web+:20000 Refused");
        let due = cluster.ledger.next_writes(usize::MAX).into_iter().map(|((_, id), _)| id);
        assert_eq!(Vec::from_iter(due), ["old-web", "old-web-sidecar-proxy"]);
    }
}

#[test]
fn spoiling_an_annotation_leaves_the_pod_as_it_was_admitted() {
    let original = pod("p", &[("connect-service-port", "81")]).to_string();
    let spoilt = pod("p", &[("connect-service-port", "8l"), ("original-pod", &original)]);
    assert_eq!(Cluster::of(spoilt, &["web"]).step(0), "p-web:81! p-web+:20000! InvalidAnnotation");
}

#[test]
fn a_namesake_in_another_namespace_does_not_take_a_pods_place() {
    let mut other = pod("p", &[("connect-service", "web")]);
    other["metadata"]["namespace"] = "trial".into();
    let mut cluster = Cluster::of(pod("p", &[]), &["web"]);
    cluster.objects.apply(Update::Pod(apply(other)), "dc1");
    assert_eq!(cluster.step(0), "p-web:8080! p-web+:20000! DuplicateInstance");
}
