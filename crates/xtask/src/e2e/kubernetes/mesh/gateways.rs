//! In through the chart's ingress gateway, along a chain of custom resources, and out through its
//! terminating gateway to a pod with no proxy.

use tribune_testkit::{eventually, eventually_eq, json};

use super::shop::{Shop, resource};
use crate::kube::NODE_IP;

pub fn play(shop: &Shop) {
    let service = json!({"Service": "legacy", "Port": 8080, "Meta": {"version": "1"}});
    let outside =
        json!({"Node": "elsewhere", "Address": shop.pod_ip("stranger"), "Service": service});
    shop.release.put("catalog/register", &outside.to_string()).ok();

    let http = |name| resource("ServiceDefaults", name, json!({"protocol": "http"}));
    let listener = json!({"port": 80, "protocol": "http", "services": [{"name": "front", "hosts": ["shop.test"]}]});
    let route = json!({"match": {"http": {"pathPrefix": "/old"}}, "destination": {"service": "legacy", "prefixRewrite": "/"}});
    // In an order in which no entry can be written until one after it is.
    shop.apply(&[
        resource("IngressGateway", "ingress-gateway", json!({"listeners": [listener]})),
        resource("ServiceRouter", "front", json!({"routes": [route]})),
        resource(
            "ServiceSplitter",
            "legacy",
            json!({"splits": [{"weight": 100, "serviceSubset": "v1"}]}),
        ),
        resource(
            "ServiceResolver",
            "legacy",
            json!({"subsets": {"v1": {"filter": "Service.Meta.version == 1"}}}),
        ),
        resource(
            "TerminatingGateway",
            "terminating-gateway",
            json!({"services": [{"name": "legacy"}]}),
        ),
        http("front"),
        http("legacy"),
    ]);
    shop.intend("legacy", "allow");
    let kinds =
        "ingressgateways,servicerouters,servicesplitters,serviceresolvers,terminatinggateways";
    shop.kubectl(&format!("wait --for=condition=Synced --timeout=2m --all {kinds}"));

    let fetch =
        || shop.fetch_from_outside(&format!("--connect-to ::{NODE_IP}:30080 http://shop.test/old"));
    eventually_eq(fetch, "stranger 200");
    assert_eq!(shop.release.dns().query("front.ingress.consul", "A").answers().len(), 1);
    shop.intend("legacy", "deny");
    eventually(|| fetch().ends_with("403"));

    let uneven = json!({"splits": [{"weight": 60}, {"weight": 60, "service": "legacy"}]});
    shop.try_apply(&[resource("ServiceSplitter", "front", uneven)], "").fails_with("120");
    shop.kubectl(&format!("delete --all --timeout=1m {kinds}"));
    shop.release.put("catalog/deregister", r#"{"Node": "elsewhere"}"#).ok();
}
