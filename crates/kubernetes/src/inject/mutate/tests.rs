use serde_json::{Value, json};

use super::*;

fn pod(annotations: &[(&str, &str)], mut spec: Value) -> Pod {
    let annotations: Value =
        annotations.iter().map(|(key, value)| (prefixed(key), *value)).collect();
    if spec["containers"].is_null() {
        spec["containers"] =
            json!([{"name": "app", "ports": [{"name": "http", "containerPort": 8080}]}]);
    }
    serde_json::from_value(json!({"metadata": {"annotations": annotations}, "spec": spec})).unwrap()
}

fn settings() -> Settings {
    let defaults =
        json!({"connect-inject": "false", "transparent-proxy": "true", "consul-dns": "true"});
    serde_json::from_value(json!({"datacenter": "dc1", "allowedNamespaces": ["*"], "deniedNamespaces": ["old"], "defaults": defaults})).unwrap()
}

fn submit(pod: &Pod, labels: &[(&str, &str)]) -> Result<(Pod, Vec<String>), Vec<String>> {
    let namespace_labels =
        &labels.iter().map(|(key, value)| (prefixed(key), value.to_string())).collect();
    let resolvers = &["10.96.0.10".into()];
    inject(
        pod,
        &Context {
            settings: &settings(),
            namespace_labels,
            resolvers,
            needs_cluster_dns: true,
            servers_ca: None,
            central: &[],
        },
    )
}

fn brief_of(pod: &Pod) -> Brief {
    let variables = pod
        .spec
        .as_ref()
        .unwrap()
        .init_containers
        .as_ref()
        .unwrap()
        .last()
        .unwrap()
        .env
        .as_ref()
        .unwrap();
    let text = variables
        .iter()
        .find(|it| it.name == pods::BRIEF_VARIABLE)
        .unwrap()
        .value
        .as_ref()
        .unwrap();
    serde_json::from_str(&text.replace("$$", "$")).unwrap()
}

#[test]
fn a_pod_is_injected_only_if_it_asks_and_may() {
    let choice =
        |annotations: &[_], namespace| choose(&pod(annotations, json!({})), namespace, &settings());
    assert_eq!(choice(&[(INJECT, " True")], "shop"), Ok(Choice::Inject));
    assert_eq!(choice(&[], "shop"), Ok(Choice::Skip(None)));
    let (injected, _) = submit(&pod(&[(INJECT, "true")], json!({})), &[]).unwrap();
    assert_eq!(choose(&injected, "shop", &settings()), Ok(Choice::Skip(None)));
    let copied = choice(&[(INJECT, "true"), (INJECT_STATUS, "injected")], "shop");
    assert!(matches!(copied, Ok(Choice::Skip(Some(it))) if it.contains(INJECT_STATUS)));
    assert!(
        matches!(choice(&[(INJECT, "true")], "old"), Ok(Choice::Skip(Some(it))) if it.contains("k8sDenyNamespaces"))
    );
    assert!(choice(&[(INJECT, "on")], "shop").unwrap_err().contains("use true or false"));
}

#[test]
fn each_mistake_is_refused_by_name_with_its_fix() {
    for (key, value, phrase) in [
        ("connect-service", "a b", "is not a name"),
        ("connect-service", "a,b", "2 names need as many ports"),
        ("connect-service-port", "web", r#"one of the pod's names ["http"]"#),
        ("connect-service-port", "70000", "from 1 to 65535"),
        ("connect-service-upstreams", "db:1 cache:2", "is not a port"),
        ("connect-service-upstreams", "db:1,cache:1", "give \"cache\" its own"),
        ("connect-service-upstreams", "db:8080", "the pod's own port"),
        ("connect-service-upstreams", "db:1:dc2", "federation"),
        ("kubernetes-service", "Echo_1", "no Service can have the name"),
        ("service-meta-consul-x", "1", "reserved"),
        ("proxy-config-map", "protocol=http", "write a JSON object"),
        ("proxy-config-map", r#"{"protocol": "htp"}"#, "use one of"),
        ("transparent-proxy", "yes", "use true or false"),
        ("transparent-proxy-exclude-inbound-ports", "80 81", "is not a port"),
        ("transparent-proxy-exclude-outbound-cidrs", "10.0.0.0/33", "is not a network"),
        ("transparent-proxy-exclude-uids", "-1", "is not a user"),
        ("sidecar-proxy-type", "nginx", "use envoy or builtin"),
        ("sidecar-proxy-memory-limit", "64MB", "like 100m or 64Mi"),
        ("envoy-extra-args", "--log-level 'debug", "not closed"),
        ("consul-sidecar-user-volume", "{}", "write a JSON array"),
        ("connect-inject-mount-volume", "other", "no container \"other\""),
        ("prometheus-scrape-path", "metrics", "like /metrics"),
        ("prometheus-key-file", "/key", "needs prometheus-cert-file"),
    ] {
        let mistakes = submit(&pod(&[(key, value)], json!({})), &[]).err().unwrap_or_default();
        let is_named =
            |it: &String| it.starts_with(&format!("{}: ", prefixed(key))) && it.contains(phrase);
        assert!(mistakes.iter().any(is_named), "{key}={value}: {mistakes:?}");
    }
}

#[test]
fn a_pod_that_would_slip_past_its_proxy_is_refused() {
    for (spec, phrase) in [
        (json!({"hostNetwork": true}), "the whole node"),
        (json!({"securityContext": {"runAsUser": 5995}}), "another runAsUser"),
        (
            json!({"initContainers": [{"name": "own", "restartPolicy": "Always", "securityContext": {"runAsUser": 5996}}]}),
            "another runAsUser",
        ),
    ] {
        assert!(submit(&pod(&[], spec), &[]).unwrap_err()[0].contains(phrase), "{phrase}");
    }
}

#[test]
fn the_pod_wins_over_its_namespace_and_that_over_the_chart() {
    let is_transparent = |own: &[_], labels: &[_]| {
        brief_of(&submit(&pod(own, json!({})), labels).unwrap().0).redirection.is_some()
    };
    let [on, off] = ["true", "false"].map(|value| [("transparent-proxy", value)]);
    assert_eq!(
        [is_transparent(&[], &[]), is_transparent(&[], &off), is_transparent(&on, &off)],
        [true, false, true]
    );
}

#[test]
fn every_kind_of_probe_moves_unless_its_port_is_open() {
    let container = json!({
        "name": "app", "ports": [{"name": "http", "containerPort": 8080}],
        "livenessProbe": {"httpGet": {"port": "http", "path": "/up?$(HOME)", "scheme": "HTTPS"}},
        "readinessProbe": {"grpc": {"port": 9090, "service": "cart"}},
        "startupProbe": {"tcpSocket": {"port": 8080}},
    });
    let other = json!({"name": "other", "livenessProbe": {"tcpSocket": {"port": 7}}, "readinessProbe": {"exec": {"command": ["true"]}}});
    let annotations = [("transparent-proxy-exclude-inbound-ports", "7")];
    let (injected, _) =
        submit(&pod(&annotations, json!({"containers": [container, other]})), &[]).unwrap();
    let brief = brief_of(&injected);
    let moved =
        Vec::from_iter(brief.probes.iter().map(|it| format!("{} {}", it.port, json!(it.probe))));
    for (moved, expected) in
        moved.iter().zip(["20300 {\"Http\"", "20400 {\"Grpc\"", "20500 {\"Tcp\""])
    {
        assert!(moved.starts_with(expected), "{moved}");
    }
    assert!(
        moved[0].contains("https://127.0.0.1:8080/up?$(HOME)")
            && moved[1].contains("127.0.0.1:9090/cart")
    );
    assert_eq!(
        brief.redirection.unwrap().exclude_inbound_ports,
        ["7", "20300", "20400", "20500", "21000"]
    );
    assert_eq!(
        json!(injected)["spec"]["containers"][0]["readinessProbe"],
        json!({"httpGet": {"port": 20400, "scheme": "HTTP"}})
    );
}

#[test]
fn what_does_nothing_is_warned_of() {
    for (annotations, phrase) in [
        (&[("service-tag", "a")][..], "did you mean service-tags?"),
        (&[("enable-consul-dataplane-as-sidecar", "false")], "always starts before"),
        (&[("sidecar-proxy-type", "builtin"), ("envoy-extra-args", "-l debug")], "is not Envoy"),
        (
            &[("transparent-proxy", "false"), ("transparent-proxy-exclude-uids", "1")],
            "no transparent proxy",
        ),
        (&[("enable-metrics-merging", "true")], "set enable-metrics too"),
        (&[("connect-service-port", "80,81")], "Only port 80"),
    ] {
        let (_, warnings) = submit(&pod(annotations, json!({})), &[]).unwrap();
        assert!(matches!(&warnings[..], [only] if only.contains(phrase)), "{phrase}: {warnings:?}");
    }
    assert_eq!(
        submit(&pod(&[(INJECT, "true"), ("service-meta-a", "b")], json!({})), &[]).unwrap().1,
        [""; 0]
    );
}

#[test]
fn the_pods_own_sidecars_start_inside_the_mesh() {
    let own = json!([
        {"name": "migrate"},
        {"name": "log", "restartPolicy": "Always", "startupProbe": {"tcpSocket": {"port": 24224}}},
    ]);
    let (pod, _) = submit(&pod(&[], json!({"initContainers": own})), &[]).unwrap();
    let all = pod.spec.unwrap().init_containers.unwrap();
    let names = Vec::from_iter(all.iter().map(|it| it.name.as_str()));
    assert_eq!(names, ["migrate", INIT_CONTAINER, "consul-dataplane", "log"]);
    assert_eq!(json!(all[3].startup_probe)["httpGet"]["port"], 20502);
}

#[test]
fn a_pod_that_could_not_find_the_servers_is_refused() {
    let refusal = |spec| submit(&pod(&[("transparent-proxy", "false")], spec), &[]).err();
    assert!(refusal(json!({"dnsPolicy": "Default"})).unwrap()[0].ends_with("to ClusterFirst"));
    assert!(refusal(json!({"hostNetwork": true})).unwrap()[0].ends_with("WithHostNet"));
    assert_eq!(refusal(json!({"hostNetwork": true, "dnsPolicy": "ClusterFirstWithHostNet"})), None);
}
