use std::sync::Arc;

use expect_test::{Expect, expect};
use serde_json::{Value, json};
use tribune_model::{ConfigEntry, EntryKind, Protocol, ServiceName};

use super::*;

/// Each is created after the one before it.
fn entries(documents: Value) -> EntrySet {
    let documents: Vec<_> = serde_json::from_value(documents).unwrap();
    let entry = |(document, create_index)| {
        Arc::new(ConfigEntry { create_index, ..ConfigEntry::from_document(document).unwrap() })
    };
    documents.into_iter().zip(1..).map(entry).collect()
}

fn http() -> Value {
    json!({"Kind": "proxy-defaults", "Config": {"protocol": "http"}})
}

fn resolver(name: &str, mut body: Value) -> Value {
    (body["Kind"], body["Name"]) = ("service-resolver".into(), name.into());
    body
}

fn splitter(name: &str, splits: &[(f64, &str)]) -> Value {
    let split = |(weight, to): &(f64, &str)| {
        let (subset, service) = to.rsplit_once('.').unwrap_or(("", to));
        json!({"Weight": weight, "Service": service, "ServiceSubset": subset})
    };
    json!({"Kind": "service-splitter", "Name": name, "Splits": Vec::from_iter(splits.iter().map(split))})
}

fn shown(step: &Step) -> String {
    let share = |share: &Share| {
        let places =
            share.to.targets().map(|it| it.place.to_string().replace(".default.default", ""));
        format!("{}% {}", f64::from(share.weight) / 1e4, Vec::from_iter(places).join(" or "))
    };
    Vec::from_iter(step.shares().iter().map(share)).join(", ")
}

#[track_caller]
fn check_with(protocol: Protocol, documents: Value, expected: Expect) {
    let overrides = Overrides { protocol, ..Overrides::default() };
    let chain = compile(&entries(documents), &ServiceName::new("web"), "dc1", overrides);
    let lines = chain.map(|chain| Vec::from_iter(chain.steps().map(shown)).join("\n"));
    expected.assert_eq(&lines.unwrap_or_else(|fault| fault));
}

#[track_caller]
fn check_chain(documents: Value, expected: Expect) {
    check_with(Protocol::Unset, documents, expected);
}

#[test]
fn a_route_enters_its_services_splitter_unless_it_names_a_subset() {
    let to =
        |service, subset| json!({"Destination": {"Service": service, "ServiceSubset": subset}});
    let documents = json!([
        http(),
        {"Kind": "service-router", "Name": "web", "Routes": [to("API", ""), to("api", "v2")]},
        {"Kind": "service-router", "Name": "api", "Routes": [to("never", "")]},
        splitter("api", &[(90.0, "api"), (10.0, "v2.api")]),
        resolver("api", json!({"DefaultSubset": "v1", "Subsets": {"v1": {}, "v2": {}}})),
    ]);
    check_chain(
        documents.clone(),
        expect![[r#"
        90% v1.api.dc1, 10% v2.api.dc1
        100% v2.api.dc1
        100% web.dc1"#]],
    );
    check_with(Protocol::Tcp, documents, expect!["100% web.dc1"]);
}

#[test]
fn splitters_within_splitters_multiply() {
    let inner = splitter("a", &[(33.33, "a"), (66.67, "b")]);
    check_chain(
        json!([http(), splitter("web", &[(50.0, "a"), (50.0, "web")]), inner]),
        expect!["16.665% a.dc1, 33.335% b.dc1, 50% web.dc1"],
    );
}

#[test]
fn failover_follows_redirects_and_never_fails_over_again() {
    let targets =
        json!([{"Service": "old"}, {"Datacenter": "DC1"}, {"ServiceSubset": "v2"}, {"Peer": "p"}]);
    let web = json!({"DefaultSubset": "v1", "Subsets": {"v1": {}, "v2": {}}, "Failover": {"v1": {"Targets": targets}}});
    check_chain(
        json!([
            resolver("web", web),
            resolver("old", json!({"Redirect": {"Service": "new"}})),
            resolver("new", json!({"Failover": {"*": {"Service": "never"}}})),
        ]),
        expect!["100% v1.web.dc1 or new.dc1 or v2.web.dc1 or web.external.p"],
    );
}

#[test]
fn a_conflict_names_its_entries() {
    let redirect = |from, to| resolver(from, json!({"Redirect": {"Service": to}}));
    check_chain(
        json!([redirect("web", "a"), redirect("a", "web")]),
        expect![
            "these service-resolver entries make a circular reference: web.default.default.dc1 -> a.default.default.dc1 -> web.default.default.dc1; change one"
        ],
    );
    check_chain(
        json!([http(), splitter("web", &[(100.0, "a")]), splitter("a", &[(100.0, "web")])]),
        expect![
            "these service-splitter entries make a circular reference: web -> a -> web; change one"
        ],
    );
    check_chain(
        json!([splitter("web", &[(100.0, "web")])]),
        expect![[
            r#"the discovery chain of "web" uses the protocol tcp, which does not permit advanced routing or splitting behavior, as service-splitter "web" has: service-defaults "web" must have the Protocol http, http2 or grpc"#
        ]],
    );
    check_chain(
        json!([http(), splitter("web", &[(100.0, "v1.a")])]),
        expect![[
            r#"service "a" does not have a subset named "v1", which service-splitter "web" leads to: it must be among the Subsets of service-resolver "a""#
        ]],
    );
    let grpc = json!({"Kind": "service-defaults", "Name": "a", "Protocol": "grpc"});
    check_chain(
        json!([http(), grpc, redirect("web", "a")]),
        expect![[
            r#"the discovery chain of "web" uses inconsistent protocols: it has http, and service-resolver "web" leads to "a", which has grpc; their service-defaults must agree"#
        ]],
    );
}

#[test]
fn splitters_that_double_at_each_step_are_refused_quickly() {
    let level = |n: usize| {
        let (a, b) = (format!("a{}", n + 1), format!("b{}", n + 1));
        ["a", "b"].map(|side| splitter(&format!("{side}{n}"), &[(50.0, &a), (50.0, &b)]))
    };
    let first = [http(), splitter("web", &[(100.0, "a0")])];
    check_chain(
        first.into_iter().chain((0..12).flat_map(level)).collect(),
        expect![[r#"service-splitter "a3" and those that it leads to may have 256 splits"#]],
    );
}

#[test]
fn a_gateway_and_its_routes_are_told_how_they_stand() {
    let route = |kind, name, gateway, section, more: Value| {
        let mut route = json!({"Kind": kind, "Name": name, "Parents": [{"Name": gateway, "SectionName": section}]});
        route.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        route
    };
    let all = entries(json!([
        {"Kind": "api-gateway", "Name": "door", "Listeners": [
            {"Name": "web", "Port": 80, "Protocol": "http", "Hostname": "*.shop.test"},
            {"Name": "db", "Port": 5432, "TLS": {"Certificates": [{"Name": "absent"}]}},
        ]},
        route("http-route", "fits", "door", "", json!({"Hostnames": ["A.shop.test"]})),
        route("http-route", "elsewhere", "door", "", json!({"Hostnames": ["shop.test"]})),
        route("http-route", "orphan", "absent", "", json!(null)),
        route("tcp-route", "older", "door", "db", json!(null)),
        route("tcp-route", "newer", "door", "db", json!(null)),
    ]));
    let mut lines = String::new();
    for (kind, names) in [
        (EntryKind::ApiGateway, "door"),
        (EntryKind::HttpRoute, "fits elsewhere orphan"),
        (EntryKind::TcpRoute, "older newer"),
    ] {
        for name in names.split(' ') {
            let entry = with_status(&all, all.get(kind, &ServiceName::new(name)).unwrap()).unwrap();
            for it in json!(entry.document())["Status"]["Conditions"].as_array().unwrap() {
                let [kind, status, message] =
                    ["Type", "Status", "Message"].map(|key| it[key].as_str().unwrap());
                lines += &format!("{name} {kind}={status} {message}\n");
            }
        }
    }
    expect![[r#"
        door Accepted=False a listener lacks its certificate
        door ResolvedRefs=True resolved refs
        door Conflicted=False listener has no route conflicts
        door ResolvedRefs=False it does not listen until inline-certificate "absent" is written
        door Conflicted=True a TCP listener has one route, so it serves only tcp-route "older"
        fits Accepted=True route is valid
        fits Bound=True successfully bound route
        elsewhere Accepted=True route is valid
        elsewhere Bound=False listener "web": its Hostname is not among the route's; listener "db": its Protocol is not the route's
        orphan Accepted=True route is valid
        orphan Bound=False there is no api-gateway "absent"
        older Accepted=True route is valid
        older Bound=True successfully bound route
        newer Accepted=True route is valid
        newer Bound=False listener "web": it is not the SectionName; listener "db": it has an older route
    "#]].assert_eq(&lines);
}
