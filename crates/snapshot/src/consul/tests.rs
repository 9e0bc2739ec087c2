//! Records as Consul has saved them since 1.9. The end-to-end suite has a real, older one.

use expect_test::expect;
use rmpv::Value as Packed;
use serde_json::{Value, json};
use tribune_model::{AclKind, ConfigEntry, EntryKind};

use super::*;

/// A string that starts with `0x` stands for those bytes.
fn packed(value: &Value) -> Packed {
    match value {
        Value::Null => Packed::Nil,
        Value::Bool(it) => (*it).into(),
        Value::Number(it) => it.as_u64().unwrap().into(),
        Value::String(it) => {
            it.strip_prefix("0x").map_or(it.as_str().into(), |it| hex::decode(it).unwrap().into())
        }
        Value::Array(items) => Packed::Array(items.iter().map(packed).collect()),
        Value::Object(all) => {
            Packed::Map(all.iter().map(|(key, it)| (key.as_str().into(), packed(it))).collect())
        }
    }
}

fn bytes(values: &[Value]) -> Vec<u8> {
    let mut bytes = Vec::new();
    values.iter().for_each(|value| rmpv::encode::write_value(&mut bytes, &packed(value)).unwrap());
    bytes
}

fn nested(values: &[Value]) -> Value {
    format!("0x{}", hex::encode(bytes(values))).into()
}

fn entry(kind: &str, entry: Value) -> [Value; 2] {
    [22.into(), nested(&[kind.into(), json!({"Entry": entry, "Op": ""})])]
}

fn state(records: &[[Value; 2]]) -> Vec<u8> {
    bytes(&[&[json!({"LastIndex": 9})], records.as_flattened()].concat())
}

fn convert(records: &[[Value; 2]]) -> Converted {
    Reader::read(&mut &state(records)[..], &mut |_| {}).unwrap().finish(7)
}

/// Its records, as far as they are text.
fn stored(converted: &Converted) -> String {
    let mut bytes = Vec::new();
    converted.state.write_snapshot(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

fn node(more: Value) -> [Value; 2] {
    let mut node = json!({"Node": "a", "Address": "10.0.0.1", "Datacenter": "east", "Partition": "default", "Token": ""});
    node.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    [0.into(), node]
}

#[test]
fn newer_records_are_carried_with_their_addresses() {
    let service = json!({"ID": "web", "Service": "web", "Connect": {"Native": true, "PeerMeta": null}, "LocallyRegisteredAsSidecar": true});
    let template = json!({"TemplateID": "1", "TemplateName": "builtin/service", "TemplateVariables": {"Name": "web"}});
    let converted = convert(&[
        [
            32.into(),
            json!({"Service": {"Peer": "", "ServiceName": {"Name": "web"}}, "IP": "0x00000000000000000000ffff00000107", "ManualIPs": ["10.96.0.5"]}),
        ],
        node(json!({})),
        node(json!({"Service": service})),
        [
            17.into(),
            json!({"AccessorID": "a", "SecretID": "s", "TemplatedPolicies": [template], "CreateTime": "0x010000000edd83d5e100000000ffff"}),
        ],
        entry(
            "proxy-defaults",
            nested(&[
                json!({"Name": "global", "Protocol": "http", "Config": {"protocol": "http"}, "Hash": 5}),
            ]),
        ),
        entry("mesh", json!({"Peering": null, "NotYetInvented": false})),
        entry("bound-api-gateway", json!({"Name": "door"})),
        [30.into(), json!({"State": {"Datacenter": "east"}})],
    ]);
    assert_eq!(converted.losses.to_string(), "");
    assert_eq!((converted.datacenter.as_str(), converted.state.index()), ("east", 9));
    let stored = stored(&converted);
    for text in ["240.0.1.7", "2024-03-13T17:14:09Z", "builtin/service", "ProxyDefaults", "Mesh"] {
        assert!(stored.contains(text), "{text} is not in {stored}");
    }
    assert!(stored.contains("ManualIp") && stored.contains("\x0a\x60\0\x05"), "{stored}");
}

#[test]
fn what_is_left_out_lets_nobody_in() {
    let judged = json!({"Name": "web", "Permissions": [{"Action": "deny", "HTTP": {"PathPrefix": "/admin"}}]});
    let converted = convert(&[
        node(json!({})),
        node(json!({"PeerName": "west"})),
        node(json!({"PeerName": "west", "Service": {"ID": "far", "Service": "far"}})),
        [
            19.into(),
            json!({"ID": "p", "Name": "odd", "Rules": "namespace \"a\" { acl = \"deny\" }"}),
        ],
        [27.into(), json!({"Name": "sso", "Type": "oidc"})],
        [25.into(), json!({"ID": "r", "AuthMethod": "sso", "BindType": "role", "BindName": "x"})],
        [2.into(), json!({"Key": "0xff"})],
        entry(
            "service-defaults",
            json!({"Name": "api", "Protocol": "http", "ExternalSNI": "api.example"}),
        ),
        entry("service-intentions", json!({"Name": "api", "Sources": [judged]})),
        entry(
            "service-intentions",
            json!({"Name": "db", "Sources": [{"Name": "far", "Peer": "west", "Action": "allow"}, {"Name": "web", "Action": "deny"}]}),
        ),
        entry(
            "service-intentions",
            json!({"Name": "new", "Sources": [{"Name": "web", "Action": "allow", "OnlyOnTuesdays": true}]}),
        ),
        [13.into(), json!({"Active": true})],
        [15.into(), json!({"Provider": "vault"})],
        [35.into(), "0x0a".into()],
    ]);
    expect![[r#"
        left out:
          ACLAuthMethod: 1
            sso: the auth method type "oidc" belongs to Consul Enterprise; use "jwt" with OIDCDiscoveryURL to accept the provider's ID tokens
          ACLBindingRule: 1
            r: its auth method is left out
          ACLPolicy: 1
            odd: Failed to parse ACL rules: line 1: `namespace` rules belong to Consul Enterprise; move the rules inside the block to the top level; it is kept as it is, and its tokens may fail until it is mended
          ConfigEntry: 4
            service-defaults/api: Request decoding failed: ExternalSNI: this version of tribune does not have meshes of other makes: leave this out
            service-intentions/db: 1 of its sources are in peers or other namespaces
            service-intentions/new: it denies all instead: Request decoding failed: Sources[0]: tribune has no setting "OnlyOnTuesdays"
            service-intentions/api: service "api" has protocol "tcp", which is incompatible with L7 intentions permissions, as service-intentions "api" has: service-defaults "api" must have the Protocol http, http2 or grpc
          ConnectCA: 1
            a new CA will be made, and every proxy must restart: this version of tribune does not have the CA provider "vault": use "consul", which is built in
          KVS: 1
            �: its name is not UTF-8
          Node: 1
            a: PeerName: tribune does not reach other datacenters or peers; leave this out
          Peering: 1
            tribune does not reach other datacenters or peers
    "#]].assert_eq(&format!("left out:\n{}", converted.losses));

    assert!(converted.state.acl_record(AclKind::Policy, "p").is_some());
    let stored = stored(&converted);
    assert_eq!(
        (stored.matches("Action\u{fffd}deny").count(), stored.contains("allow")),
        (3, false)
    );
    assert!(!stored.contains("far"));
    let defaults = json!({"Kind": EntryKind::ServiceDefaults, "Name": "api"});
    assert!(
        !converted
            .state
            .has_entry(&ConfigEntry::from_document(defaults.as_object().unwrap().clone()).unwrap())
    );
}

#[test]
fn no_denial_is_lost_with_what_stood_beside_it() {
    let legacy = |source, namespace, action, precedence| {
        let names = json!({"SourceName": source, "DestinationName": "*", "DestinationNS": namespace, "Action": action, "Precedence": precedence});
        [12.into(), names]
    };
    let allow = |name| json!({"Name": name, "Action": "allow"});
    let converted = convert(&[
        legacy("*", "default", "deny", 5),
        legacy("sneak", "*", "allow", 3),
        entry(
            "service-intentions",
            json!({"Name": "pay", "Sources": [allow("Web"), allow("web")]}),
        ),
        entry(
            "service-defaults",
            json!({"Name": "vault", "EnvoyExtensions": [{"Name": "builtin/ext-authz"}]}),
        ),
        entry("service-intentions", json!({"Name": "vault", "Sources": [allow("web")]})),
        entry(
            "mesh",
            json!({"Peering": {"PeerThroughMeshGateways": true}, "TLS": {"Incoming": {"TLSMinVersion": "TLSv1_3"}}}),
        ),
    ]);
    expect![[r#"
        left out:
          ConfigEntry: 3
            service-intentions/pay: it denies all instead: Invalid service-intentions "pay": duplicate intention found: the source "web" is defined more than once for "pay"; change the one that is there
            service-defaults/vault: without its EnvoyExtensions it would be unguarded, so all are denied
            mesh: it is kept without its Peering, which tribune lacks
          Intention: 1
            sneak/*: it never applied, and here it would
    "#]].assert_eq(&format!("left out:\n{}", converted.losses));
    let stored = stored(&converted);
    assert_eq!((stored.matches("deny").count(), stored.contains("allow")), (3, false));
    assert!(stored.contains("TLSv1_3"));
}

#[test]
fn references_match_in_any_letter_case() {
    let proxy = json!({"DestinationServiceName": "web", "MutualTLSMode": "strict"});
    let converted = convert(&[
        node(json!({})),
        node(
            json!({"Service": {"ID": "W 1", "Service": "w", "Kind": "connect-proxy", "Proxy": proxy}}),
        ),
        node(json!({"Check": {"Node": "a", "CheckID": "ok", "ServiceID": "w 1"}})),
        [3.into(), json!({"ID": "s", "Node": "A", "NodeChecks": ["OK"]})],
    ]);
    assert_eq!(converted.losses.to_string(), "");
    assert!(!stored(&converted).contains("w 1") && !stored(&converted).contains("OK"));
}

#[test]
fn no_damage_panics() {
    let whole = state(&[
        node(json!({"Service": {"ID": "web"}, "Check": {"CheckID": "c"}})),
        entry("service-intentions", json!({"Name": "db", "Sources": [{"Name": "web"}]})),
        [12.into(), json!({"SourceNS": "*", "CreatedAt": "0x017fffffffffffffff7fffffffffff"})],
        [32.into(), json!({"IP": "0x01"})],
    ]);
    let mut refusals = 0;
    for at in 0..whole.len() {
        for byte in [0x00, 0x0c, 0x16, 0x91, 0xc0, 0xdb, 0xdd, 0xff] {
            let mut damaged = whole.clone();
            damaged[at] = byte;
            let read = Reader::read(&mut &damaged[..], &mut |_| {});
            refusals += usize::from(read.map(|reader| reader.finish(1)).is_err());
        }
    }
    assert!(refusals > 0);
    let deep = [state(&[]), vec![2], vec![0x91; 100_000]].concat();
    assert!(Reader::read(&mut &deep[..], &mut |_| {}).is_err());
}
