use std::time::Duration;

use tribune_gostyle::json::{Unknown, from_slice};

use crate::*;

fn resolve(json: &str) -> Result<ServiceSpec, String> {
    let definition: ServiceDefinition =
        from_slice(json.as_bytes(), Unknown::Refuse).map_err(|error| error.to_string())?;
    definition.resolve().map_err(|invalid| invalid.message)
}

fn check_ids(json: &str) -> Vec<String> {
    resolve(json).unwrap().checks.into_iter().map(|check| check.id).collect()
}

#[test]
fn checks_are_numbered_only_when_there_are_several() {
    assert_eq!(check_ids(r#"{"name":"a","check":{"ttl":"1s"},"checks":[{}]}"#), ["service:a"]);
    assert_eq!(
        check_ids(
            r#"{"name":"a","id":"b","check":{"ttl":1},"checks":[{"ttl":1,"checkid":"c"},{"ttl":1}]}"#
        ),
        ["service:b:1", "c", "service:b:3"]
    );
}

#[test]
fn the_default_port_is_also_the_port() {
    let ports = r#""ports":[{"name":"a","port":1},{"name":"b","port":2,"default":true}]"#;
    let spec = resolve(&format!(r#"{{"name":"web","address":"::1",{ports}}}"#)).unwrap();
    assert_eq!(spec.service.port, 2);
    assert_eq!(spec.service.tagged_addresses["lan_ipv6"].port, 2);
    assert_eq!(resolve(&format!(r#"{{"name":"web","port":2,{ports}}}"#)).unwrap().service.port, 2);
    assert!(
        resolve(&format!(r#"{{"name":"web","port":1,{ports}}}"#)).unwrap_err().contains("both")
    );
}

#[test]
fn probes_get_their_defaults() {
    let json =
        r#"{"name":"a","check":{"h2ping":"h:1","interval":"5s","failures_before_critical":3}}"#;
    let expected = CheckKind::Probe {
        probe: Probe::H2Ping { address: "h:1".into(), tls: Some(ProbeTls::default()) },
        interval: Duration::from_secs(5),
        timeout: Duration::from_secs(10),
        thresholds: Thresholds {
            success_before_passing: 0,
            failures_before_warning: 3,
            failures_before_critical: 3,
        },
    };
    assert_eq!(resolve(json).unwrap().checks[0].kind, expected);
}

#[test]
fn empty_mesh_fields_ask_for_nothing() {
    let json = r#"{"name":"a","kind":"","proxy":{"Expose":{}},"connect":{"Native":false},"namespace":"default"}"#;
    assert_eq!(resolve(json), resolve(r#"{"name":"a"}"#));
}

#[test]
fn each_mistake_is_named() {
    for (fields, cause) in [
        (r#""address":"0.0.0.0""#, "nobody can connect"),
        (r#""id":"consul""#, "kept for servers"),
        (r#""port":70000"#, "Port: invalid value"),
        (r#""meta":{"consul-x":""}"#, "reserved"),
        (r#""meta":{"a b":""}"#, "invalid characters"),
        (r#""weights":{"warning":1}"#, "Passing must be at least 1"),
        (r#""socket_path":"/s","port":1"#, "both a socket path"),
        (r#""ports":[{"name":"a","port":1}]"#, "must be marked as Default"),
        (r#""ports":[{"name":"a","port":1},{"name":"A","port":2}]"#, "unique"),
        (r#""kind":"mesh-gateway""#, "does not have federation"),
        (r#""namespace":"team""#, "Enterprise"),
        (r#""check":{"ttl":"1s","interval":"1s"}"#, "cannot both"),
        (r#""check":{"ttl":"1s","tcp":"h:1"}"#, "cannot both"),
        (r#""check":{"http":"http://h"}"#, "Interval must be > 0"),
        (r#""check":{"interval":"1s"}"#, "TTL must be > 0"),
        (r#""check":{"http":"http://h","tcp":"h:1","interval":"1s"}"#, "both http and tcp"),
        (r#""check":{"aliasnode":"n","ttl":"1s"}"#, "alias check takes no"),
        (r#""check":{"ttl":"1s","status":"ok"}"#, "Invalid check status \"ok\""),
        (r#""check":{"ttl":"30"}"#, "missing unit"),
        (r#""check":{"interval":1,"DockerContainerID":"c"}"#, "a Docker check needs Args"),
        (r#""check":{"args":["x"],"interval":1,"DockerContainerID":" "}"#, "ID is blank"),
        (r#""checks":[{"ttl":1,"id":"x"},{"ttl":2,"id":"x"}]"#, "two checks"),
    ] {
        let error = resolve(&format!(r#"{{"name":"web",{fields}}}"#)).unwrap_err();
        assert!(error.contains(cause), "{fields}: {error}");
    }
}
