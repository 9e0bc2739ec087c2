//! A local service's `ContentHash`.
//!
//! It is Go's `hashstructure` of the client's `AgentService`, so that a plain service has the value
//! that Consul gives it. One that is in the mesh, or has ports, tagged addresses or a locality, has
//! another.

use serde_json::{Value, json};
use tribune_model::Service;

pub(super) fn of(service: &Service) -> String {
    let weights = json!(service.weights);
    // Go's zero values count too, as do those of fields that are never set here.
    let fields = json!({
        "Kind": service.kind.as_str(),
        "ID": service.id,
        "Service": service.name,
        "Tags": service.tags,
        "Meta": service.meta.clone().unwrap_or_default(),
        "Port": service.port,
        "Ports": service.ports,
        "Address": service.address,
        "SocketPath": service.socket_path,
        "TaggedAddresses": service.tagged_addresses,
        "EnableTagOverride": service.enable_tag_override,
        // As text, since its `Config` may hold values that hash alike, such as 0 and null.
        "Proxy": service.proxy.as_ref().map(|proxy| json!(proxy).to_string()),
        "Connect": service.connect.native.then_some(service.connect),
        "CreateIndex": 0,
        "ModifyIndex": 0,
        "ContentHash": "",
        "PeerName": "",
        "AI": null,
    });
    let weights = field("Weights", fnv1(b"AgentWeights") ^ hash(&weights));
    let locality = service.locality.as_ref().map_or(0, |it| field("Locality", hash(&json!(it))));
    format!("{:x}", fnv1(b"AgentService") ^ hash(&fields) ^ weights ^ locality)
}

fn hash(value: &Value) -> u64 {
    match value {
        Value::Null => fnv1(&[0; 8]),
        Value::Bool(is_on) => fnv1(&[u8::from(*is_on)]),
        Value::Number(whole) => fnv1(&whole.as_i64().unwrap_or_default().to_le_bytes()),
        Value::String(text) => fnv1(text.as_bytes()),
        Value::Array(items) => items.iter().map(hash).fold(0, in_order),
        Value::Object(fields) => {
            fields.iter().fold(0, |sum, (name, it)| sum ^ field(name, hash(it)))
        }
    }
}

fn field(name: &str, value: u64) -> u64 {
    in_order(fnv1(name.as_bytes()), value)
}

fn in_order(first: u64, second: u64) -> u64 {
    fnv1([first, second].map(u64::to_le_bytes).as_flattened())
}

fn fnv1(bytes: &[u8]) -> u64 {
    let step = |sum: u64, byte: &u8| sum.wrapping_mul(0x100_0000_01b3) ^ u64::from(*byte);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, step)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_field_counts() {
        let services = json!([
            {}, {"Kind": "connect-proxy"}, {"ID": "a"}, {"Service": "a"}, {"Address": "a"},
            {"Tags": ["a", "b"]}, {"Tags": ["b", "a"]}, {"Tags": ["ab"]},
            {"Meta": {"a": "b"}}, {"Meta": {"b": "a"}}, {"Port": 1}, {"SocketPath": "a"},
            {"Ports": [{"Name": "a", "Port": 1}]}, {"TaggedAddresses": {"a": {"Port": 1}}},
            {"Weights": {"Passing": 2, "Warning": 3}}, {"Weights": {"Passing": 3, "Warning": 2}},
            {"EnableTagOverride": true}, {"Locality": {"Region": "a"}}, {"Connect": {"Native": true}},
            {"Proxy": {"Config": {"a": 0.5}}}, {"Proxy": {"Config": {"a": "0.5"}}},
            {"Proxy": {"Config": {"a": 0}}}, {"Proxy": {"Config": {"a": null}}},
            {"Proxy": {"Config": {"a": []}}}, {"Proxy": {"Config": {"a": {}}}},
        ]);
        let services: Vec<Service> = serde_json::from_value(services).unwrap();
        assert_eq!(services.iter().map(of).collect::<BTreeSet<_>>().len(), services.len());
    }
}
