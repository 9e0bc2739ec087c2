//! What a registration asks for that a proxy at layer 4 does not do.

use tribune_mesh::{Outbound, ProxyPlan};
use tribune_model::Service;

use crate::{scrape, tls};

pub fn of(plan: &ProxyPlan, registration: &Service) -> Vec<String> {
    let mut ignored = of_proxy(plan);
    ignored.extend(plan.outbound.iter().flat_map(of_outbound));
    if let Some(proxy) = &registration.proxy {
        if proxy.expose.checks || !plan.exposed.is_empty() {
            ignored.push("Expose, so nothing listens on the exposed ports".into());
        }
        let is_envoys = |key: &&String| {
            let key = key.to_ascii_lowercase();
            key.starts_with("envoy_") && key != scrape::ADDRESS_KEY
        };
        ignored.extend(proxy.config.keys().filter(is_envoys).cloned());
    }
    let explain = |what| format!("The built-in sidecar ignores {what}; `connect envoy` honours it");
    let mut caveats: Vec<_> = ignored.into_iter().map(explain).collect();
    if plan.inbound.protocol.is_http() {
        caveats.push(format!(
            "The protocol {} is carried as bytes: paths are not normalized, and the application \
             must not trust X-Forwarded-Client-Cert; `connect envoy` does both",
            plan.inbound.protocol
        ));
    }
    if !plan.inbound.admission.by_request.is_empty() {
        caveats.push(
            "The built-in sidecar sees no requests, so it denies every source whose intention has \
             Permissions or asks for a JWT; `connect envoy` applies them"
                .into(),
        );
    }
    if let Some(Err(fault)) = scrape::registered_address(registration) {
        caveats.push(format!("Ignoring {}: {fault}", scrape::ADDRESS_KEY));
    }
    caveats.extend(tls::caveat("Incoming", &plan.setting.mesh.tls.incoming));
    caveats.extend(tls::caveat("Outgoing", &plan.setting.mesh.tls.outgoing));
    caveats
}

fn of_proxy(ProxyPlan { inbound, setting, .. }: &ProxyPlan) -> Vec<String> {
    let settings = [
        ("local_request_timeout_ms", inbound.request_timeout.is_some_and(|it| !it.is_zero())),
        ("max_request_headers_kb", setting.max_request_headers_kb.is_some()),
        ("AccessLogs", setting.access_logs.enabled),
    ];
    settings.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name.into()).collect()
}

fn of_outbound(outbound: &Outbound) -> Vec<String> {
    let is_limit = |limit: Option<u32>| limit.is_some_and(|limit| limit > 0);
    let settings = [
        ("passive_health_check", outbound.dialing.ejection != Default::default()),
        ("max_pending_requests", is_limit(outbound.dialing.limits.max_pending_requests)),
        ("max_concurrent_requests", is_limit(outbound.dialing.limits.max_concurrent_requests)),
        ("envoy_listener_json", !outbound.envoy_listener.is_empty()),
        ("envoy_cluster_json", !outbound.envoy_cluster.is_empty()),
        ("the Destination addresses", outbound.outside.is_some()),
    ];
    let given = settings.into_iter().filter(|(_, is_set)| *is_set);
    given.map(|(name, _)| format!("{name} of the upstream {}", outbound.target)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tribune_mesh::Realm;

    use super::*;

    #[track_caller]
    fn check(mut proxy: Value, expected: &[&str]) {
        proxy["DestinationServiceName"] = "web".into();
        let service: Service = serde_json::from_value(json!({"Proxy": proxy})).unwrap();
        let realm = Realm { trust_domain: "t.consul".into(), datacenter: "dc1".into() };
        let plan = ProxyPlan::new(realm, &service, &Default::default(), Default::default(), &[]);
        let caveats = of(&plan.unwrap(), &service);
        assert_eq!(caveats.len(), expected.len(), "{caveats:?}");
        for (caveat, phrase) in caveats.iter().zip(expected) {
            assert!(caveat.contains(phrase), "{caveat}");
        }
    }

    #[test]
    fn what_is_honoured_is_not_warned_of() {
        let config = json!({"envoy_prometheus_bind_addr": ":9102", "max_inbound_connections": 9});
        let limits = json!({"limits": {"max_connections": 1}, "protocol": "http"});
        let upstream = json!({"DestinationName": "db", "LocalBindPort": 1, "Config": limits});
        check(json!({"Config": config, "Upstreams": [upstream]}), &[]);
    }

    #[test]
    fn what_needs_envoy_is() {
        check(json!({"Expose": {"Checks": true}}), &["ignores Expose"]);
        check(json!({"Config": {"envoy_statsd_url": "udp://a:1"}}), &["ignores envoy_statsd_url"]);
        check(json!({"Config": {"envoy_prometheus_bind_addr": 9102}}), &["as address:port"]);
        let http = json!({"protocol": "http", "local_request_timeout_ms": 5});
        check(json!({"Config": http}), &["local_request_timeout_ms", "http is carried as bytes"]);
        let passive = json!({"passive_health_check": {"max_failures": 1}});
        let upstream = json!({"DestinationName": "db", "LocalBindPort": 1, "Config": passive});
        check(json!({"Upstreams": [upstream]}), &["passive_health_check of the upstream db"]);
    }
}
