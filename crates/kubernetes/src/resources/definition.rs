//! A kind's CustomResourceDefinition, made from the type that its entries are read into.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::kinds::{GROUP, Kind, VERSION};

/// Or Kubernetes would drop a misspelt field before the webhook could refuse it.
pub const KEEP_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

pub fn of(kind: &Kind) -> Value {
    let generator =
        SchemaSettings::openapi3().with(|it| it.inline_subschemas = true).into_generator();
    let spec = structural((kind.spec)(generator).as_value());
    let properties = json!({"spec": spec, "status": {"type": "object", KEEP_UNKNOWN: true}});
    let column = |name, kind, path| json!({"name": name, "type": kind, "jsonPath": path});
    let short_names = Vec::from_iter(Some(kind.entry.as_str()).filter(|it| it.contains('-')));
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{GROUP}", kind.plural)},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind.name, "plural": kind.plural, "singular": kind.name.to_lowercase(), "shortNames": short_names},
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}},
                "additionalPrinterColumns": [
                    column("Synced", "string", ".status.conditions[?(@.type==\"Synced\")].status"),
                    column("Last Synced", "date", ".status.lastSyncedTime"),
                    column("Age", "date", ".metadata.creationTimestamp"),
                ],
            }],
        },
    })
}

/// Only shapes and types, which is what Kubernetes allows. The webhook checks the rest.
fn structural(schema: &Value) -> Value {
    match schema["type"].as_str() {
        Some("object") => {
            let fields = schema["properties"].as_object().into_iter().flatten();
            let fields: Value =
                fields.map(|(name, field)| (camel_case(name), structural(field))).collect();
            json!({"type": "object", "properties": fields, KEEP_UNKNOWN: true})
        }
        Some("array") => json!({"type": "array", "items": structural(&schema["items"])}),
        Some(kind) => json!({"type": kind}),
        None => json!({KEEP_UNKNOWN: true}),
    }
}

/// `TLSMinVersion` becomes `tlsMinVersion`.
fn camel_case(name: &str) -> String {
    let capitals = name.chars().take_while(char::is_ascii_uppercase).count();
    let (first, rest) = name.split_at(if capitals == name.len() {
        capitals
    } else {
        capitals.saturating_sub(1).max(1)
    });
    first.to_ascii_lowercase() + rest
}

#[cfg(test)]
mod tests {
    use super::super::kinds::KINDS;
    use super::*;

    #[test]
    fn fields_have_the_names_that_consul_k8s_gives_them() {
        for (kind, path, expected) in [
            ("Mesh", "tls/incoming/tlsMinVersion", "string"),
            ("Mesh", "http/sanitizeXForwardedClientCert", "boolean"),
            ("Mesh", "transparentProxy/meshDestinationsOnly", "boolean"),
            ("ProxyDefaults", "config", "object"),
            ("ServiceDefaults", "mutualTLSMode", "string"),
            ("ServiceDefaults", "upstreamConfig/defaults/limits/maxConnections", "integer"),
            ("ServiceIntentions", "destination/name", "string"),
            ("ServiceIntentions", "sources", "array"),
            ("ServiceResolver", "loadBalancer/ringHashConfig/minimumRingSize", "integer"),
            ("IngressGateway", "tls/sds/clusterName", "string"),
            ("JWTProvider", "jsonWebKeySet/remote/jwksCluster/tlsCertificates/trustedCA", "object"),
        ] {
            let definition = of(KINDS.iter().find(|it| it.name == kind).unwrap());
            let path = format!(
                "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/{}/type",
                path.replace('/', "/properties/")
            );
            assert_eq!(definition.pointer(&path), Some(&expected.into()), "{path}");
        }
    }
}
