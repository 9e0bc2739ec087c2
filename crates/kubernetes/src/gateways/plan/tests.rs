use expect_test::{Expect, expect};
use kube::runtime::watcher::Event;

use super::super::status::{change, items};
use super::*;
use crate::directory::Member;

/// Each is `Kind namespace/name`, with its spec, and is created after the one before it.
fn outcomes(given: &[(&str, Value)]) -> Vec<Outcome> {
    let class = ("GatewayClass /consul", json!({"controllerName": CONTROLLER}));
    let (mut objects, mut directory) = (Objects::default(), Directory::default());
    for ((title, spec), second) in [&class].into_iter().chain(given).zip(0..) {
        let [kind, namespace, name] = Vec::from_iter(title.split([' ', '/']))[..] else {
            panic!("{title}")
        };
        let created = k8s_openapi::jiff::Timestamp::from_second(second).unwrap().to_string();
        let metadata = json!({"name": name, "namespace": namespace, "creationTimestamp": created, "labels": spec["labels"]});
        let object =
            serde_json::from_value(json!({"metadata": metadata, "spec": spec, "data": spec}))
                .unwrap();
        objects.apply(Kind::all().find(|it| it.name() == kind).unwrap(), Event::Apply(object));
        let service = Key { namespace: namespace.into(), name: name.into() };
        let member = spec["as"].as_str().map(|it| Member {
            service: service.clone(),
            name: it.into(),
            ports: vec![80],
        });
        directory.set(&service, Vec::from_iter(member));
    }
    let settings = Settings {
        allowed_namespaces: ["*".into()].into(),
        denied_namespaces: ["denied".into()].into(),
        ..Settings::default()
    };
    plan(&Context {
        objects: &objects,
        directory: &directory,
        foreign_gateways: [ServiceName::new("foreign")].into(),
        settings: &settings,
        servers_ca: None,
    })
}

/// Entries, and the conditions that tell of a fault.
#[track_caller]
fn check(given: &[(&str, Value)], expected: Expect) {
    let mut text = String::new();
    for Outcome { key, entries, status, .. } in outcomes(given) {
        let holders = [&status]
            .into_iter()
            .chain(items(&status["listeners"]))
            .chain(items(&status["parents"]));
        for (holder, it) in
            holders.flat_map(|holder| items(&holder["conditions"]).map(move |it| (holder, it)))
        {
            let [kind, reason, message] =
                ["type", "reason", "message"].map(|key| it[key].as_str().unwrap());
            if !message.is_empty() && !matches!(kind, "Programmed" | "Conflicted") {
                text += &format!(
                    "{key} {}: {kind} {reason}: {message}\n",
                    holder["name"].as_str().unwrap_or("-")
                );
            }
        }
        text.extend(entries.iter().map(|entry| format!("{entry} {}\n", json!(entry.body))));
    }
    expected.assert_eq(&text);
}

fn gateway(listeners: Value) -> Value {
    json!({"gatewayClassName": "consul", "listeners": listeners})
}

fn http(more: Value) -> Value {
    let mut listener = json!({"name": "http", "port": 80, "protocol": "HTTP"});
    listener.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    listener
}

fn route(rules: Value) -> Value {
    json!({"parentRefs": [{"name": "door", "namespace": "shop"}], "rules": rules})
}

#[test]
fn a_rule_that_cannot_be_applied_whole_fails_its_requests_and_says_so() {
    let to_web = json!([{"name": "web", "port": 80}]);
    let header = json!({"type": "RequestHeaderModifier", "requestHeaderModifier": {"set": [{"name": "a", "value": "%HOSTNAME%"}]}});
    let rules = json!([
        {"matches": [{"path": {"value": "/old"}}], "filters": [{"type": "RequestRedirect"}], "backendRefs": to_web},
        {"matches": [{"path": {"type": "RegularExpression", "value": "/(?!a)"}}], "backendRefs": to_web},
        {"filters": [header], "timeouts": {"request": "2s"}, "backendRefs": to_web},
    ]);
    check(
        &[
            ("Gateway shop/door", gateway(json!([http(json!(null))]))),
            ("Service shop/web", json!({"as": "storefront"})),
            ("HTTPRoute shop/some", route(rules)),
            (
                "HTTPRoute shop/none",
                route(json!([{"sessionPersistence": {}, "backendRefs": to_web}])),
            ),
        ],
        expect![[r#"
            api-gateway "door" {"ApiGateway":{"Listeners":[{"Name":"http","Port":80,"Protocol":"http"}]}}
            shop/some -: PartiallyInvalid UnsupportedValue: Dropped Rule 0, which answers 500: the filter RequestRedirect cannot be applied: only RequestHeaderModifier, ResponseHeaderModifier, URLRewrite and ExtensionRef can; Dropped Rule 1, which matches nothing: regex parse error:
                /(?!a)
                 ^^^
            error: look-around, including look-ahead and look-behind, is not supported
            http-route "some.shop" {"HttpRoute":{"Parents":[{"Kind":"api-gateway","Name":"door","SectionName":"http"}],"Rules":[{"Matches":[{"Path":{"Match":"segments","Value":"/old"}}]},{"Filters":{"Headers":[{"Set":{"a":"%%HOSTNAME%%"}}],"TimeoutFilter":{"RequestTimeout":2000000000}},"Services":[{"Name":"storefront","Weight":1}]}]}}
            shop/none -: Accepted UnsupportedValue: Dropped Rule 0, which answers 500: sessionPersistence: unknown field `sessionPersistence`, expected one of `name`, `matches`, `filters`, `backendRefs`, `timeouts`, `retry`
            http-route "none.shop" {"HttpRoute":{"Parents":[{"Kind":"api-gateway","Name":"door","SectionName":"http"}],"Rules":[{}]}}
        "#]],
    );
}

#[test]
fn a_backend_must_exist_be_in_the_mesh_and_be_granted() {
    let to = |backend: Value| route(json!([{"backendRefs": [backend]}]));
    let grant = json!({"from": [{"group": "gateway.networking.k8s.io", "kind": "HTTPRoute", "namespace": "shop"}], "to": [{"group": "", "kind": "Service", "name": "open"}]});
    check(
        &[
            ("Gateway shop/door", gateway(json!([http(json!(null))]))),
            ("Service bank/open", json!({"as": "open"})),
            ("Service bank/vault", json!({"as": "vault"})),
            (
                "Service shop/ignored",
                json!({"labels": {"consul.hashicorp.com/service-ignore": "true"}}),
            ),
            ("ReferenceGrant bank/grant", grant),
            ("MeshService shop/vm", json!({"name": "legacy"})),
            ("HTTPRoute shop/granted", to(json!({"name": "open", "namespace": "bank"}))),
            ("HTTPRoute shop/forbidden", to(json!({"name": "vault", "namespace": "bank"}))),
            (
                "HTTPRoute shop/other-port",
                to(json!({"name": "open", "namespace": "bank", "port": 81})),
            ),
            ("HTTPRoute shop/ignored", to(json!({"name": "ignored"}))),
            (
                "HTTPRoute shop/vm",
                to(json!({"group": "consul.hashicorp.com", "kind": "MeshService", "name": "vm"})),
            ),
        ],
        expect![[r#"
            api-gateway "door" {"ApiGateway":{"Listeners":[{"Name":"http","Port":80,"Protocol":"http"}]}}
            http-route "granted.shop" {"HttpRoute":{"Parents":[{"Kind":"api-gateway","Name":"door","SectionName":"http"}],"Rules":[{"Services":[{"Name":"open","Weight":1}]}]}}
            shop/forbidden -: ResolvedRefs RefNotPermitted: the Service bank/vault needs a ReferenceGrant in its namespace, from the kind HTTPRoute in shop
            http-route "forbidden.shop" {"HttpRoute":{"Parents":[{"Kind":"api-gateway","Name":"door","SectionName":"http"}],"Rules":[{}]}}
            shop/other-port -: ResolvedRefs BackendNotFound: the mesh reaches the Service bank/open only at its ports [80]
            http-route "other-port.shop" {"HttpRoute":{"Parents":[{"Kind":"api-gateway","Name":"door","SectionName":"http"}],"Rules":[{}]}}
            shop/ignored -: ResolvedRefs BackendNotFound: the Service shop/ignored is not in the mesh, since it has the label consul.hashicorp.com/service-ignore
            http-route "ignored.shop" {"HttpRoute":{"Parents":[{"Kind":"api-gateway","Name":"door","SectionName":"http"}],"Rules":[{}]}}
            http-route "vm.shop" {"HttpRoute":{"Parents":[{"Kind":"api-gateway","Name":"door","SectionName":"http"}],"Rules":[{"Services":[{"Name":"legacy","Weight":1}]}]}}
        "#]],
    );
}

#[test]
fn nothing_is_served_under_a_name_that_is_anothers() {
    let open = || gateway(json!([http(json!(null))]));
    check(
        &[
            ("Gateway bank/door", open()),
            ("Gateway shop/door", open()),
            ("Deployment shop/door", json!({})),
            ("Gateway shop/foreign", open()),
            ("HTTPRoute shop/thief", json!({"parentRefs": [{"name": "foreign"}]})),
            ("Service shop/payments", json!({})),
            ("HTTPRoute shop/empty", route(json!([{"backendRefs": [{"name": "payments"}]}]))),
            ("Gateway shop/guarded", open()),
            (
                "GatewayPolicy bank/jwt",
                json!({"targetRef": {"name": "guarded", "namespace": "shop"}}),
            ),
        ],
        expect![[r#"
            bank/door -: Accepted Invalid: the Gateway shop/door has its name, and the mesh has no namespaces: rename this one
            api-gateway "door" {"ApiGateway":{"Listeners":[{"Name":"http","Port":80,"Protocol":"http"}]}}
            shop/foreign -: Accepted Invalid: an api-gateway entry of its name is managed elsewhere: delete that, or rename this
            shop/guarded -: Accepted Invalid: a GatewayPolicy asks for JWT checks, which tribune does not have: delete that to open it without them
            shop/thief -: Accepted NoMatchingParent: the Gateway is not accepted: its status says why
            shop/empty -: ResolvedRefs BackendNotFound: no pod is in the mesh as one of the Service shop/payments: if it has any, `kubectl describe pod` says why
            http-route "empty.shop" {"HttpRoute":{"Parents":[{"Kind":"api-gateway","Name":"door","SectionName":"http"}],"Rules":[{}]}}
        "#]],
    );
}

#[test]
fn a_listener_takes_only_the_routes_that_it_allows() {
    let selected =
        json!({"namespaces": {"from": "Selector", "selector": {"matchLabels": {"open": "yes"}}}});
    let listeners = json!([http(json!({"hostname": "*.test", "allowedRoutes": selected})), {"name": "db", "port": 5432, "protocol": "TCP"}]);
    let mut elsewhere = route(json!([]));
    elsewhere["hostnames"] = json!(["example.com"]);
    check(
        &[
            ("Gateway shop/door", gateway(listeners)),
            ("Namespace /friend", json!({"labels": {"open": "yes"}})),
            ("HTTPRoute friend/in", route(json!([]))),
            ("HTTPRoute friend/elsewhere", elsewhere),
            ("HTTPRoute stranger/out", route(json!([]))),
            ("TCPRoute shop/z-older", route(json!([{}]))),
            ("TCPRoute shop/a-newer", route(json!([{}]))),
        ],
        expect![[r#"
            api-gateway "door" {"ApiGateway":{"Listeners":[{"Hostname":"*.test","Name":"http","Port":80,"Protocol":"http"},{"Name":"db","Port":5432,"Protocol":"tcp"}]}}
            http-route "in.friend" {"HttpRoute":{"Parents":[{"Kind":"api-gateway","Name":"door","SectionName":"http"}]}}
            friend/elsewhere -: Accepted NoMatchingListenerHostname: no listener has one of its hostnames
            stranger/out -: Accepted NotAllowedByListeners: no listener takes this kind of route from this namespace: see its protocol and allowedRoutes
            tcp-route "z-older.shop" {"TcpRoute":{"Parents":[{"Kind":"api-gateway","Name":"door","SectionName":"db"}]}}
            shop/a-newer -: Accepted NotAllowedByListeners: a TCP listener has one route, and an older one has it
        "#]],
    );
}

#[test]
fn what_would_leave_a_gateway_less_guarded_than_asked_keeps_it_closed() {
    let https = |name, port, secret: Value| json!({"name": name, "port": port, "protocol": "HTTPS", "tls": {"certificateRefs": [secret]}});
    let listeners = json!([
        https("foreign", 443, json!({"name": "key", "namespace": "bank"})),
        https("broken", 444, json!({"name": "key"})),
        https("clash", 80, json!({"name": "absent"})),
        http(json!(null)),
        {"name": "udp", "port": 53, "protocol": "UDP"},
    ]);
    let plain = gateway(json!([http(json!(null))]));
    let mut verifying = plain.clone();
    verifying["tls"] = json!({"frontend": {}});
    check(
        &[
            ("Gateway shop/door", gateway(listeners)),
            ("Secret shop/key", json!({"tls.crt": "", "tls.key": ""})),
            ("Gateway bank/door", plain.clone()),
            ("Gateway denied/other", plain.clone()),
            ("Gateway shop/verifying", verifying),
            ("Gateway shop/jwt", plain),
            ("GatewayPolicy shop/policy", json!({"targetRef": {"name": "jwt"}})),
        ],
        expect![[r#"
            bank/door -: Accepted Invalid: the Gateway shop/door has its name, and the mesh has no namespaces: rename this one
            denied/other -: Accepted Invalid: it cannot be in the mesh, since the namespace denied is in connectInject.k8sDenyNamespaces
            shop/door foreign: ResolvedRefs RefNotPermitted: the Secret bank/key needs a ReferenceGrant in its namespace, from the kind Gateway in shop
            shop/door broken: ResolvedRefs InvalidCertificateRef: in the Secret shop/key, the certificate is not PEM
            shop/door clash: Accepted ProtocolConflict: the listener http has its port, with another protocol
            shop/door clash: ResolvedRefs InvalidCertificateRef: there is no Secret shop/absent of type kubernetes.io/tls
            shop/door http: Accepted ProtocolConflict: the listener clash has its port, with another protocol
            shop/door udp: Accepted UnsupportedProtocol: use HTTP or TCP without tls, or HTTPS with tls.certificateRefs to terminate it
            shop/jwt -: Accepted Invalid: a GatewayPolicy asks for JWT checks, which tribune does not have: delete that to open it without them
            shop/verifying -: Accepted Invalid: tls: unknown field `tls`, expected one of `gatewayClassName`, `listeners`, `infrastructure`, `allowedListeners`
        "#]],
    );
}

#[test]
fn a_status_is_written_once_and_beside_those_of_other_controllers() {
    let given = [
        ("Gateway shop/door", gateway(json!([http(json!(null))]))),
        ("HTTPRoute shop/web", route(json!([]))),
    ];
    let theirs = json!({"parentRef": {"name": "door", "namespace": "shop"}, "controllerName": "other", "conditions": []});
    let at = |second| k8s_openapi::jiff::Timestamp::from_second(second).unwrap();
    for Outcome { kind, status, .. } in outcomes(&given) {
        let written = change(&json!({"parents": [theirs]}), status.clone(), 1, at(1)).unwrap();
        assert_eq!(items(&written["parents"]).any(|it| *it == theirs), kind == Kind::HttpRoute);
        assert_eq!(change(&written, status.clone(), 1, at(2)), None);
        let later = change(&written, status, 2, at(2)).unwrap().to_string();
        assert!(later.contains("00:00:01Z") && !later.contains("00:00:02Z"), "{later}");
    }
}
