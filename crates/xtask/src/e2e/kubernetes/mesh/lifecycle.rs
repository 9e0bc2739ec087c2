//! Pods, servers and the controller, as they come and go.

use tribune_testkit::{Value, eventually, eventually_eq, json};

use super::shop::{App, KINDS, Shop, resource};

const APIS: &str = "api-envoy api-builtin";

pub fn a_job_completes(shop: &Shop) {
    shop.intend("api-envoy", "allow");
    shop.both_get("api-envoy", "api-envoy");
    for kind in KINDS {
        let mut app = App::new(&format!("batch-{kind}"), kind);
        // At its first attempt, and with the call that Jobs needed under Consul.
        let script = "wget -q -O - http://api-envoy && wget -q -O - --post-data= http://127.0.0.1:20600/graceful_shutdown";
        app.container()["command"] = json!(["sh", "-c", script]);
        app.pod["spec"]["restartPolicy"] = "Never".into();
        let spec = json!({"backoffLimit": 0, "template": app.deployment()["spec"]["template"]});
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": format!("batch-{kind}")}, "spec": spec});
        shop.apply(&[app.account(), job]);
    }
    shop.kubectl("wait --for=condition=Complete --timeout=1m jobs --all");
    assert_eq!(shop.kubectl("logs job/batch-builtin --container=app"), "api-envoy\n");
    eventually_eq(|| shop.traces_of("batch-"), (Vec::new(), 0));
}

pub fn a_rolling_update_fails_no_request(shop: &Shop) {
    KINDS.iter().for_each(|kind| shop.intend(&format!("api-{kind}"), "allow"));
    shop.both_get(APIS, APIS);
    KINDS.iter().for_each(|kind| keep_calling(shop, kind, APIS));
    let old = shop.kubectl("get pods --selector=name,pod-template-hash,name!=echo-1 --output=name");
    shop.kubectl("rollout restart deployment/api-envoy deployment/api-builtin");
    shop.kubectl(&format!("wait --for=delete --timeout=2m {old}"));
    let mut failures = Vec::new();
    for kind in KINDS {
        let answers = stop_calling(shop, kind);
        println!("     {} requests through {kind}", answers.lines().count());
        assert!(answers.lines().count() > 20, "through {kind}: {answers}");
        let failed = answers.lines().filter(|line| !line.starts_with("api-"));
        failures.extend(failed.map(|line| format!("through {kind}: {line}")));
    }
    let counters =
        "wget -q -O - 'localhost:19000/stats?usedonly&filter=fail|timeout|none|no_|retry'";
    assert!(failures.is_empty(), "{failures:#?}\n{}", shop.shell("web-envoy", counters));
}

/// These pods are never ready, and so are withdrawn, but they can be dialed directly.
pub fn callers_hold_a_withdrawn_pod(shop: &Shop) {
    let pods = KINDS.map(|kind| (kind, format!("late-{kind}")));
    for (kind, name) in &pods {
        let mut app = App::new(name, kind);
        app.pod["spec"]["readinessGates"] = json!([{"conditionType": "shop.test/never"}]);
        let direct = json!({"transparentProxy": {"dialedDirectly": true}});
        let defaults = resource("ServiceDefaults", name, direct);
        shop.apply(&[defaults, app.account(), app.service(name, 8080), app.pod]);
        shop.intend(name, "allow");
    }
    for (_, name) in &pods {
        shop.kubectl(&format!("wait --for=condition=ContainersReady --timeout=2m pod/{name}"));
        let address = format!("{}:8080", shop.pod_ip(name));
        shop.both_get(&address, name);
        let is_held = || {
            shop.shell(name, "wget -q -O - localhost:21000/departed");
            let log = shop.kubectl(&format!("logs {name} --container=consul-dataplane"));
            log.contains("it still has callers")
        };
        assert!(!is_held());
        keep_calling(shop, "builtin", &address);
        eventually(is_held);
        stop_calling(shop, "builtin");
        shop.kubectl(&format!("delete pod/{name} service/{name} --wait=false"));
    }
}

/// From the client with that kind of sidecar.
fn keep_calling(shop: &Shop, kind: &str, addresses: &str) {
    let call = r#"echo "$(timeout 10 wget -q -O - http://$at 2>&1) from $at at $(date +%T)""#;
    let calls = format!(
        "while [ ! -e /tmp/stop ]; do for at in {addresses}; do {call}; done; usleep 20000; done"
    );
    let script = format!("({calls}; rm /tmp/stop) >/tmp/calls 2>&1 </dev/null &");
    shop.shell(&format!("web-{kind}"), &script);
}

/// Returns a line for each answer or failure.
fn stop_calling(shop: &Shop, kind: &str) -> String {
    let pod = format!("web-{kind}");
    shop.shell(&pod, "touch /tmp/stop");
    eventually_eq(|| shop.shell(&pod, "[ -e /tmp/stop ] || echo ended"), "ended\n");
    shop.shell(&pod, "cat /tmp/calls")
}

pub fn what_was_orphaned_is_swept(shop: &Shop) {
    let (release, app) = (&shop.release, App::new("doomed", "builtin"));
    shop.apply(&[app.account(), app.service("doomed", 8080), app.pod]);
    shop.await_ready("doomed");
    // As a sidecar that was killed would leave it.
    let meta =
        json!({"pod": "shop/doomed", "pod-uid": shop.object("pod/doomed")["metadata"]["uid"]});
    let login = json!({"AuthMethod": "consul-k8s-auth-method", "BearerToken": shop.kubectl("create token doomed").trim(), "Meta": meta});
    release.curl("acl/login", &["--data-binary", &login.to_string()]).ok();
    assert_eq!(shop.traces_of("doomed").1, 2);

    release.kubectl("scale deployment/consul-connect-injector --replicas=0");
    release.kubectl("wait --for=delete --timeout=1m pods --selector=component=connect-injector");
    shop.kubectl("delete pod/doomed service/doomed --force --grace-period=0");
    let own = release.get("catalog/node/node-virtual")["Node"]["Meta"].clone();
    for (node, meta) in [
        ("gone-virtual", own),
        ("foreign-virtual", json!({"synthetic-node": "true", "k8s-cluster-id": "other"})),
    ] {
        release
            .put(
                "catalog/register",
                &json!({"Node": node, "Address": "10.0.0.9", "NodeMeta": meta}).to_string(),
            )
            .ok();
    }
    // Pods that stay out of the mesh do not need the injector.
    shop.try_apply(&[App::outside_the_mesh("default").pod], "--dry-run=server").ok();
    assert_eq!(shop.traces_of("doomed").0, ["doomed", "doomed-sidecar-proxy"]);

    let others = shop.traces_of("web-");
    release.kubectl("scale deployment/consul-connect-injector --replicas=1");
    eventually_eq(|| shop.traces_of("doomed"), (Vec::new(), 0));
    eventually_eq(|| release.get("catalog/node/gone-virtual"), Value::Null);
    assert_ne!(release.get("catalog/node/foreign-virtual"), Value::Null);
    assert_eq!(shop.traces_of("web-"), others);
}

pub fn sidecars_outlast_their_servers_and_tokens(shop: &Shop) {
    let release = &shop.release;
    let follow = |action, expected| {
        KINDS.iter().for_each(|kind| shop.intend(&format!("api-{kind}"), action));
        shop.both_get("localhost:9000 api-builtin.virtual.consul", expected);
    };
    follow("allow", APIS);
    release.kubectl("delete pods --selector=component=server --wait=false");
    shop.both_get(APIS, APIS);
    let app = App::new("default", "envoy");
    shop.try_apply(&[app.pod], "--dry-run=server --output=yaml").ok().mentions("consul-dataplane");
    eventually(|| release.object("statefulset/consul-server")["status"]["readyReplicas"] != 3);
    release.kubectl("rollout status statefulset/consul-server --timeout=2m");
    follow("deny", "- -");

    let tokens = tribune_testkit::eventually_some(|| {
        release.get("acl/tokens?authmethod=consul-k8s-auth-method").as_array().cloned()
    });
    for accessor in tokens.iter().filter_map(|token| token["AccessorID"].as_str()) {
        release.curl(&format!("acl/token/{accessor}"), &["--request", "DELETE"]);
    }
    follow("allow", APIS);
    let restarts =
        shop.kubectl("get pods web-envoy web-builtin --output=jsonpath={..restartCount}");
    assert!(restarts.split(' ').all(|count| count == "0"), "{restarts}");
}
