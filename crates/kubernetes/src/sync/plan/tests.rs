use expect_test::{Expect, expect};
use kube::runtime::watcher::Event;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::sync::objects::Update;
use crate::sync::{IngressAddress, NodeAddresses};

fn options() -> ToCatalog {
    ToCatalog {
        node: "k8s-sync".into(),
        tag: "k8s".into(),
        by_default: true,
        allowed_namespaces: ["*".into()].into(),
        denied_namespaces: Default::default(),
        prefix: String::new(),
        namespace_suffix: false,
        cluster_ips: true,
        load_balancer_endpoints: false,
        node_addresses: NodeAddresses::ExternalFirst,
        ingress: None,
    }
}

fn applied<K: DeserializeOwned>(name: &str, mut object: Value) -> Box<Event<K>> {
    (object["metadata"]["name"], object["metadata"]["namespace"]) = (name.into(), "shop".into());
    Box::new(Event::Apply(serde_json::from_value(object).unwrap()))
}

/// `web` has the ports `http` and `admin`, a pod that is ready, one that is not, and two Ingresses.
fn planned(mut spec: Value, annotations: &[(&str, &str)], options: &ToCatalog) -> Plan {
    spec["ports"] = json!([
        {"name": "http", "port": 80, "nodePort": 30080},
        {"name": "admin", "port": 81, "nodePort": 30081},
    ]);
    let annotations: Value = annotations
        .iter()
        .map(|(key, value)| (format!("{}{key}", crate::PREFIX), *value))
        .collect();
    let balancer = json!({"loadBalancer": {"ingress": [{"hostname": "lb.example"}]}});
    let slice = json!({
        "metadata": {"labels": {"kubernetes.io/service-name": "web"}},
        "addressType": "IPv4",
        "ports": [{"name": "admin", "port": 9002}, {"name": "http", "port": 9001}],
        "endpoints": [
            {"addresses": ["10.0.0.1"], "nodeName": "n1", "targetRef": {"kind": "Pod", "name": "web-1"}},
            {"addresses": ["10.0.0.2"], "nodeName": "n1", "conditions": {"ready": false}},
        ],
    });
    let node = json!({"metadata": {"name": "n1"}, "status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.1"}]}});
    let path = json!({"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "web"}}});
    let rules =
        json!([{"host": "bare.example"}, {"host": "shop.example", "http": {"paths": [path]}}]);
    let mut objects = Objects::default();
    for update in [
        Update::Service(applied(
            "web",
            json!({"metadata": {"annotations": annotations}, "spec": spec, "status": balancer}),
        )),
        Update::Slice(applied("web-x", slice)),
        Update::Node(Box::new(Event::Apply(serde_json::from_value(node).unwrap()))),
        Update::Ingress(applied(
            "front",
            json!({"spec": {"rules": rules, "tls": [{"hosts": ["shop.example"]}]}}),
        )),
    ] {
        objects.apply(update);
    }
    plan(&Key { namespace: "shop".into(), name: "web".into() }, &objects, options, Some("earlier"))
}

fn check(plans: impl IntoIterator<Item = Plan>, expected: Expect) {
    let show = |plan: Plan| {
        let instances = plan.instances.values().map(|it| {
            let health = it
                .readiness
                .as_ref()
                .map_or("", |it| if it.is_ready { " ready" } else { " unready" });
            format!("{} {}:{}{health}\n", it.id, it.address, it.port)
        });
        let notices = plan
            .notices
            .iter()
            .map(|it| format!("{} {}\n", if it.is_warning { "!" } else { "-" }, it.note));
        instances.chain(notices).collect::<String>()
    };
    expected.assert_eq(&plans.into_iter().map(show).collect::<Vec<_>>().join("\n"));
}

fn of_type(kind: &str) -> Value {
    json!({"type": kind})
}

#[test]
fn an_instance_is_as_upstream_would_have_registered_it() {
    let annotations =
        [("service-tags", " a\\,b, ,c"), ("service-meta-team", "shop"), ("service-weight", "5")];
    let plan = planned(of_type("ClusterIP"), &annotations, &options());
    let instance = &plan.instances["web-b9fe4d6d03e0"];
    assert_eq!(
        (&instance.tags[..], instance.weight),
        (&["k8s", "a,b", "c"].map(String::from)[..], 5)
    );
    assert_eq!(instance.readiness.as_ref().unwrap().check_id, "shop/web-b9fe4d6d03e0");
    let meta = json!({
        "external-source": "kubernetes", "external-k8s-ns": "shop", "port-http": "80", "port-admin": "81",
        "external-k8s-ref-kind": "Pod", "external-k8s-ref-name": "web-1", "external-k8s-node-name": "n1",
        "team": "shop",
    });
    assert_eq!(json!(instance.meta), meta);
    let ports = json!([{"Name": "http", "Port": 9001, "Default": true}, {"Name": "admin", "Port": 9002, "Default": false}]);
    assert_eq!(json!(instance.ports), ports);
}

#[test]
fn each_type_is_registered_where_it_answers() {
    let plan = |spec, options| planned(spec, &[], &options);
    let plans = [
        plan(of_type("NodePort"), options()),
        plan(
            of_type("NodePort"),
            ToCatalog { node_addresses: NodeAddresses::ExternalOnly, ..options() },
        ),
        plan(json!({"type": "NodePort", "externalIPs": ["192.0.2.9"]}), options()),
        plan(of_type("LoadBalancer"), options()),
        plan(of_type("LoadBalancer"), ToCatalog { load_balancer_endpoints: true, ..options() }),
        plan(of_type("ClusterIP"), ToCatalog { ingress: Some(IngressAddress::Host), ..options() }),
        plan(
            of_type("ClusterIP"),
            ToCatalog { ingress: Some(IngressAddress::LoadBalancer), ..options() },
        ),
    ];
    check(
        plans,
        expect![[r#"
        web-86f1a2947727 192.0.2.1:30080 unready
        web-b9fe4d6d03e0 192.0.2.1:30080 ready

        - Not in the catalog yet: it has no endpoint on a node with a usable address
        ! Pods on nodes that lack the address that ExternalOnly asks for are left out: set syncCatalog.nodePortSyncType to ExternalFirst

        web-0df28d5ad9e4 192.0.2.9:30080

        web-17ddb61197e3 lb.example:80

        web-86f1a2947727 10.0.0.2:9001 unready
        web-b9fe4d6d03e0 10.0.0.1:9001 ready

        web-670bc81853fe shop.example:443 ready

        web-86f1a2947727 10.0.0.2:9001 unready
        web-b9fe4d6d03e0 10.0.0.1:9001 ready
        ! The Ingress front has no address yet, so it is passed over
    "#]],
    );
}

#[test]
fn the_port_annotation_is_followed_or_explained() {
    let spec = json!({"type": "NodePort", "externalIPs": ["192.0.2.9"]});
    let values = [" Admin ", "0x7581", "0", "80", "70000", "spec.ports[].nodePort"];
    check(
        values.map(|value| planned(spec.clone(), &[("service-port", value)], &options())),
        expect![[r#"
            web-0df28d5ad9e4 192.0.2.9:30081

            web-0df28d5ad9e4 192.0.2.9:30081

            web-0df28d5ad9e4 192.0.2.9:30080

            web-0df28d5ad9e4 192.0.2.9:80
            ! The annotation consul.hashicorp.com/service-port: "80" is registered as it is, but at the instances' addresses the Service answers on: http 30080, admin 30081. Give a port's name instead

            web-0df28d5ad9e4 192.0.2.9:30080
            ! The annotation consul.hashicorp.com/service-port: "70000" names no port of this Service, so the first is used: 30080. Remove it, or give a port's name

            web-0df28d5ad9e4 192.0.2.9:30080
            ! The annotation consul.hashicorp.com/service-port: "spec.ports[].nodePort" names no port of this Service, so the first is used: 30080. Remove it, or give a port's name
        "#]],
    );
}

#[test]
fn whatever_is_skipped_or_ignored_is_explained() {
    let plan = |annotations, options| planned(of_type("LoadBalancer"), annotations, &options);
    let plans = [
        plan(&[("service-sync", "F")], options()),
        plan(&[("service-sync", "yes")], ToCatalog { by_default: false, ..options() }),
        plan(
            &[("service-sync", "true")],
            ToCatalog { denied_namespaces: ["shop".into()].into(), ..options() },
        ),
        plan(&[], ToCatalog { allowed_namespaces: Default::default(), ..options() }),
        plan(
            &[("service-name", " "), ("service-weight", "0"), ("service-meta-a.b", "1")],
            options(),
        ),
        plan(&[], ToCatalog { prefix: "k-".into(), namespace_suffix: true, ..options() }),
        planned(of_type("ExternalName"), &[], &options()),
        planned(of_type("ClusterIP"), &[], &ToCatalog { cluster_ips: false, ..options() }),
    ];
    check(
        plans,
        expect![[r#"
        - Not in the catalog: its annotation service-sync is false

        ! The annotation consul.hashicorp.com/service-sync: "yes" is ignored: write "true" or "false"
        - Not in the catalog: syncCatalog.default is false; annotate it with consul.hashicorp.com/service-sync: "true"

        ! Not in the catalog: its namespace is in syncCatalog.k8sDenyNamespaces

        - Not in the catalog: its namespace is not in syncCatalog.k8sAllowNamespaces

        earlier-07da6f295032 lb.example:80
        ! The annotation consul.hashicorp.com/service-meta-a.b: "1" is left out: metadata key a.b: Key contains invalid characters; use letters, digits, - and _
        ! The annotation consul.hashicorp.com/service-name: " " needs 1 to 255 bytes, so the name is earlier
        ! The annotation consul.hashicorp.com/service-weight: "0" is ignored: give a number from 1 to 65535

        k-web-shop-b9346ebaae4b lb.example:80

        - Not in the catalog: an ExternalName Service has no instances

        - Not in the catalog: syncCatalog.syncClusterIPServices is false
    "#]],
    );
}
