//! What annotations and values ask of a pod.

use tribune_testkit::{Output, eventually, eventually_eq, json};

use super::shop::{App, KINDS, Shop};
use crate::workspace;

pub fn probes_and_metrics_reach_the_application(shop: &Shop) {
    for kind in KINDS {
        let mut app = App::new(&format!("probed-{kind}"), kind)
            .with("enable-metrics", "true")
            .with("enable-metrics-merging", "true")
            .with("service-metrics-path", "/index.html");
        app.container()["startupProbe"] =
            json!({"tcpSocket": {"port": "http"}, "periodSeconds": 1, "failureThreshold": 60});
        app.container()["readinessProbe"] = json!({"httpGet": {"port": 8080, "path": "/ready"}, "periodSeconds": 1, "timeoutSeconds": 5});
        let store = json!({
            "name": "store", "image": "etcd:lab", "command": ["etcd", "--data-dir=/tmp/etcd"],
            "livenessProbe": {"tcpSocket": {"port": 7}, "initialDelaySeconds": 3600},
            "readinessProbe": {"grpc": {"port": 2379}, "periodSeconds": 1, "timeoutSeconds": 5},
        });
        app.pod["spec"]["containers"] = json!([app.container(), store]);
        app.pod["spec"]["dnsConfig"] = json!({"options": [{"name": "ndots", "value": "2"}]});
        shop.apply(&[app.account(), app.service(&format!("probed-{kind}"), 8080), app.pod]);
    }
    for name in KINDS.map(|kind| format!("probed-{kind}")) {
        let readiness = || {
            shop.kubectl(&format!(
                "get pod {name} --output=jsonpath={{.status.containerStatuses[*].ready}}"
            ))
        };
        let health = || shop.release.get(&format!("health/checks/{name}"))[0]["Status"].clone();
        eventually_eq(readiness, "false true");
        assert_eq!(health(), "critical");
        shop.shell(&name, "touch /tmp/ready");
        eventually_eq(health, "passing");

        let ip = shop.pod_ip(&name);
        let get = |end: &str| {
            Output::of(
                &mut shop
                    .release
                    .kube
                    .on_node(&format!("curl --silent --fail --noproxy * {ip}:{end}")),
            )
        };
        let metrics = get("20200/metrics")
            .ok()
            .mentions("consul_merged_service_metrics_success 1")
            .mentions(&name);
        metrics.mentions(if name.ends_with("envoy") {
            "envoy_server_live"
        } else {
            "consul_proxy_inbound_conns"
        });
        // The sidecar would take any connection, so this shows that a TCP probe gets past it.
        get("20500/").ok();
        get("20301/").exits(22);
    }
    shop.kubectl("delete pods probed-envoy probed-builtin --now --wait=false");
}

pub fn one_pod_serves_two_services(shop: &Shop) {
    let mut app = App::new("front", "envoy")
        .with("connect-service", "front, back")
        .with("connect-service-port", "http,9090")
        .with("connect-service-upstreams", "api-envoy:9000")
        .with("transparent-proxy", "false");
    let back = App::outside_the_mesh("back");
    let script = "echo back >/tmp/index.html; trap 'exit 0' TERM; httpd -f -p 9090 -h /tmp & wait";
    let second = json!({"name": "back", "image": "busybox:1.37", "command": ["sh", "-c", script]});
    app.pod["spec"]["containers"] = json!([app.container(), second]);
    let metadata =
        json!({"name": "back", "annotations": {"kubernetes.io/service-account.name": "back"}});
    let token = json!({"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token", "metadata": metadata});
    shop.apply(&[
        app.account(),
        back.account(),
        token,
        app.service("front", 8080),
        app.service("back", 9090),
        app.pod,
    ]);
    ["front", "back", "api-envoy"].iter().for_each(|name| shop.intend(name, "allow"));
    shop.await_ready("front");
    shop.both_get("front.virtual.consul back.virtual.consul", "front back");
    assert_eq!(
        shop.fetch("front", "$API_ENVOY_CONNECT_SERVICE_HOST:$API_ENVOY_CONNECT_SERVICE_PORT"),
        "api-envoy"
    );
    shop.kubectl("delete pod/front --wait=false");
}

pub fn the_cni_plugin_redirects_an_unprivileged_pod(shop: &Shop) {
    let (release, lab) = (&shop.release, workspace::path("target/tools/kube"));
    let chain = || std::fs::read_to_string(lab.join("run/cni/lab.conflist")).unwrap_or_default();
    release.kube.run(
        "kubectl label --overwrite namespace mesh pod-security.kubernetes.io/enforce=privileged",
    );
    release.kube.run(
        "kubectl label --overwrite namespace shop pod-security.kubernetes.io/enforce=restricted",
    );
    let values = format!(
        "enabled=true,connectInject.cni.cniBinDir={0}/conda/lib/cni,connectInject.cni.cniNetDir={0}/run/cni",
        lab.display()
    );
    release.upgrade(&format!(
        "--force-conflicts --set=connectInject.replicas=1,connectInject.cni.{values}"
    ));
    eventually(|| chain().contains("consul-cni"));

    let mut app = App::new("humble", "builtin");
    app.container()["securityContext"] = json!({
        "runAsNonRoot": true, "runAsUser": 1000, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    // Until the earlier injector has gone, its pods are too privileged for the namespace.
    let objects = [app.account(), app.service("humble", 8080), app.pod];
    eventually(|| shop.try_apply(&objects, "").status.success());
    ["humble", "api-envoy"].iter().for_each(|name| shop.intend(name, "allow"));
    shop.await_ready("humble");
    shop.both_get("humble", "humble");
    assert_eq!(shop.fetch("humble", "api-envoy.virtual.consul"), "api-envoy");
    assert_eq!(shop.fetch("stranger", "humble"), "-");
    assert_eq!(
        shop.object("pod/humble")["metadata"]["annotations"]["consul.hashicorp.com/transparent-proxy-status"],
        "complete"
    );

    // Without the plugin a pod must not start, since it would be open to all.
    release.kubectl("delete daemonset/consul-cni --cascade=foreground");
    assert!(!chain().contains("consul-cni"));
    shop.kubectl("delete pod/humble");
    shop.apply(&objects);
    eventually(|| {
        shop.kubectl("describe pod/humble").contains("the CNI plugin has not redirected")
    });
}
