//! From the machine beside the cluster, through a Gateway, to the pod that two Services select.

use std::fs;
use std::process::Command;

use tribune_testkit::{Output, Value, eventually, eventually_eq, eventually_some, json};

use super::report;
use super::shop::{Shop, resource};
use crate::kube::NODE_IP;

const DEFINITIONS: [&str; 5] =
    ["gatewayclasses", "gateways", "httproutes", "tcproutes", "referencegrants"];

pub fn play(shop: &Shop) {
    let (app, services) = report::echo();
    let app = app.with("kubernetes-service", "echo-1");
    shop.apply(&services);
    let listeners = json!([
        {"name": "http", "port": 80, "protocol": "HTTP", "allowedRoutes": {"namespaces": {"from": "All"}}},
        {"name": "https", "port": 443, "protocol": "HTTPS", "tls": {"certificateRefs": [{"name": "site"}]}},
        {"name": "tcp", "port": 7000, "protocol": "TCP"},
    ]);
    let tcp = json!({"parentRefs": [{"name": "door"}], "rules": [{"backendRefs": [{"name": "api-builtin", "port": 80}]}]});
    shop.apply(&[
        app.account(),
        app.deployment(),
        resource("ServiceDefaults", "echo-1", json!({"protocol": "http"})),
        certificate(shop),
        standard(
            "v1",
            "Gateway",
            "door",
            json!({"gatewayClassName": "consul", "listeners": listeners}),
        ),
        route(json!([to("echo-1")])),
        standard("v1alpha2", "TCPRoute", "raw", tcp),
    ]);
    shop.intend("echo-1", "allow");
    shop.intend("api-builtin", "allow");
    shop.kubectl("wait --for=condition=Programmed --timeout=2m gateway/door");

    let [http, https, tcp] = [80, 443, 7000].map(|port| node_port(shop, port));
    let answers = |arguments: &str, expected: &str| {
        eventually_eq(|| shop.fetch_from_outside(arguments), expected);
    };
    let ca = shop.release.path("consul-agent-ca.pem");
    answers(&format!("http://{http}"), "echo-1 200");
    answers(
        &format!("--cacert {} --connect-to ::{https} https://shop.test", ca.display()),
        "echo-1 200",
    );
    answers(&format!("http://{tcp}"), "api-builtin 200");

    // From here on, the API server holds every status to the project's own schemas.
    for plural in DEFINITIONS {
        let file = format!("config/crd/experimental/gateway.networking.k8s.io_{plural}.yaml");
        let file = shop.gateway_api.join(file);
        shop.kubectl(&format!(
            "apply --server-side --force-conflicts --filename={}",
            file.display()
        ));
    }
    let mut mirrored = to("echo-1");
    mirrored["matches"] = json!([{"path": {"value": "/mirrored"}}]);
    mirrored["filters"] = json!([{"type": "RequestMirror", "requestMirror": {"backendRef": {"name": "stranger", "port": 80}}}]);
    let mut other = to("echo-2");
    other["matches"] = json!([{"path": {"value": "/other"}}]);
    shop.apply(&[route(json!([to("echo-1"), mirrored, other]))]);
    eventually(|| {
        let status = shop.object("httproute/echo")["status"].to_string();
        ["PartiallyInvalid", "RequestMirror", "shop/echo-2"].iter().all(|it| status.contains(it))
    });
    for (path, expected) in [("", "echo-1 200"), ("mirrored", "500"), ("other", "500")] {
        answers(&format!("http://{http}/{path}"), expected);
    }
    another_namespace_needs_a_grant(shop, &format!("http://{http}/far"));
    shop.intend("echo-1", "deny");
    answers(&format!("http://{http}"), "RBAC: access denied403");

    shop.kubectl("delete gateway/door httproute/echo tcproute/raw deployment/echo-1");
    let entries =
        || ["api-gateway", "http-route"].map(|it| shop.release.get(&format!("config/{it}")));
    eventually_eq(entries, [json!([]), json!([])]);
    eventually_eq(|| shop.traces_of("door"), (Vec::new(), 0));
}

fn another_namespace_needs_a_grant(shop: &Shop, url: &str) {
    let mut rule = to("echo-1");
    rule["backendRefs"][0]["namespace"] = "shop".into();
    rule["matches"] = json!([{"path": {"value": "/far"}}]);
    let rewrite = json!({"path": {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/"}});
    rule["filters"] = json!([{"type": "URLRewrite", "urlRewrite": rewrite}]);
    let spec = json!({"parentRefs": [{"name": "door", "namespace": "shop"}], "rules": [rule]});
    shop.try_apply(&[standard("v1", "HTTPRoute", "far", spec)], "--namespace=default").ok();
    let is_refused = || {
        let status =
            shop.release.kube.get("--namespace=default httproute/far")["status"].to_string();
        status.contains("RefNotPermitted") && shop.fetch_from_outside(url) == "500"
    };
    eventually(is_refused);
    let from =
        json!({"group": "gateway.networking.k8s.io", "kind": "HTTPRoute", "namespace": "default"});
    let spec = json!({"from": [from], "to": [{"group": "", "kind": "Service"}]});
    shop.apply(&[standard("v1beta1", "ReferenceGrant", "far", spec)]);
    eventually_eq(|| shop.fetch_from_outside(url), "echo-1 200");
    shop.kubectl("delete referencegrant/far");
    eventually(is_refused);
    shop.kubectl("delete --namespace=default httproute/far");
}

/// The standard bundle has no TCPRoute, and has a policy that refuses the injector's stand-in.
pub fn the_injector_starts_without_a_kind_that_it_may_not_define(shop: &Shop) {
    let release = &shop.release;
    let policy = shop
        .gateway_api
        .join("config/crd/standard/gateway.networking.k8s.io_vap_safeupgrades.yaml");
    release.kubectl(&format!("apply --filename={}", policy.display()));
    let probe = "kubectl annotate crd/gateways.gateway.networking.k8s.io --dry-run=server --overwrite gateway.networking.k8s.io/bundle-version=v0";
    eventually(|| Output::of(&mut release.kube.on_node(probe)).text().contains("safe-upgrades"));
    release.kubectl("delete crd/tcproutes.gateway.networking.k8s.io");

    let injector = "--selector=component=connect-injector";
    release.kubectl(&format!("delete pods {injector} --now"));
    release.kubectl(&format!("wait --for=condition=Ready --timeout=2m pods {injector}"));
    assert!(
        release.kubectl(&format!("logs --tail=-1 {injector}")).contains("cannot define tcproutes")
    );
}

fn standard(version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let version = format!("gateway.networking.k8s.io/{version}");
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn route(rules: Value) -> Value {
    standard("v1", "HTTPRoute", "echo", json!({"parentRefs": [{"name": "door"}], "rules": rules}))
}

fn to(service: &str) -> Value {
    json!({"backendRefs": [{"name": service, "port": 80}]})
}

/// A Secret for shop.test.
fn certificate(shop: &Shop) -> Value {
    for line in ["tls ca create", "tls cert create -server -additional-dnsname=shop.test"] {
        let mut command = Command::new(&shop.release.kube.tribune);
        Output::of(command.args(line.split(' ')).current_dir(shop.release.path(""))).ok();
    }
    let [chain, key] = ["", "-key"].map(|it| {
        let file = shop.release.path(&format!("dc1-server-consul-0{it}.pem"));
        fs::read_to_string(file).expect("the file that was just made")
    });
    let data = json!({"tls.crt": chain, "tls.key": key});
    json!({"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls", "metadata": {"name": "site"}, "stringData": data})
}

fn node_port(shop: &Shop, port: u16) -> String {
    eventually_some(|| {
        let service = shop.object("service/door");
        let found = service["spec"]["ports"].as_array()?.iter().find(|it| it["port"] == port)?;
        Some(format!("{NODE_IP}:{}", found["nodePort"]))
    })
}
