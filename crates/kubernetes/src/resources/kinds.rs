//! The kinds of custom resource, and the config entry that each resource stands for.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client, ResourceExt};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::Value;
use tribune_model::{
    ConfigEntry, DefaultTenant, EntryKind, GLOBAL, IngressGateway, JwtProvider, MESH, MeshDefaults,
    Opaque, ProxyDefaults, ServiceDefaults, ServiceIntentions, ServiceResolver, ServiceRouter,
    ServiceSplitter, TerminatingGateway,
};

pub const GROUP: &str = "consul.hashicorp.com";
pub const VERSION: &str = "v1alpha1";

pub struct Kind {
    pub name: &'static str,
    pub plural: &'static str,
    pub entry: EntryKind,
    only_name: Option<&'static str>,
    pub spec: fn(SchemaGenerator) -> Schema,
}

pub const KINDS: [Kind; 10] = [
    Kind::of::<JwtProvider>("JWTProvider", "jwtproviders", EntryKind::JwtProvider, None),
    Kind::of::<ServiceRouter>("ServiceRouter", "servicerouters", EntryKind::ServiceRouter, None),
    Kind::of::<ServiceSplitter>(
        "ServiceSplitter",
        "servicesplitters",
        EntryKind::ServiceSplitter,
        None,
    ),
    Kind::of::<ServiceResolver>(
        "ServiceResolver",
        "serviceresolvers",
        EntryKind::ServiceResolver,
        None,
    ),
    Kind::of::<IngressGateway>(
        "IngressGateway",
        "ingressgateways",
        EntryKind::IngressGateway,
        None,
    ),
    Kind::of::<TerminatingGateway>(
        "TerminatingGateway",
        "terminatinggateways",
        EntryKind::TerminatingGateway,
        None,
    ),
    Kind::of::<MeshDefaults>("Mesh", "meshes", EntryKind::Mesh, Some(MESH)),
    Kind::of::<ProxyDefaults>(
        "ProxyDefaults",
        "proxydefaults",
        EntryKind::ProxyDefaults,
        Some(GLOBAL),
    ),
    Kind::of::<ServiceDefaults>(
        "ServiceDefaults",
        "servicedefaults",
        EntryKind::ServiceDefaults,
        None,
    ),
    Kind::of::<IntentionsSpec>(
        "ServiceIntentions",
        "serviceintentions",
        EntryKind::ServiceIntentions,
        None,
    ),
];

/// The one kind whose entry is not named after the resource.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct IntentionsSpec {
    destination: Destination,
    #[serde(flatten)]
    intentions: ServiceIntentions,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Destination {
    name: String,
    #[serde(default, rename = "namespace")]
    _namespace: DefaultTenant,
}

impl Kind {
    const fn of<Spec: JsonSchema>(
        name: &'static str,
        plural: &'static str,
        entry: EntryKind,
        only_name: Option<&'static str>,
    ) -> Self {
        Self { name, plural, entry, only_name, spec: SchemaGenerator::into_root_schema_for::<Spec> }
    }

    /// Of one namespace, or of all.
    pub fn api(&self, client: &Client, namespace: Option<&str>) -> Api<DynamicObject> {
        let resource = ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(GROUP, VERSION, self.name),
            self.plural,
        );
        match namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
            None => Api::all_with(client.clone(), &resource),
        }
    }

    /// Of its entry, whatever else is wrong with it.
    pub fn entry_name(&self, object: &DynamicObject) -> String {
        match self.entry {
            EntryKind::ServiceIntentions => {
                object.data["spec"]["destination"]["name"].as_str().unwrap_or_default().into()
            }
            _ => object.name_any(),
        }
    }

    pub fn entry_of(&self, object: &DynamicObject) -> Result<ConfigEntry, String> {
        let mut spec: Opaque = object.data["spec"].as_object().cloned().unwrap_or_default();
        let mut name = object.name_any();
        if let Some(only) = self.only_name.filter(|only| *only != name) {
            return Err(format!(
                "there is one {} for the whole mesh: set metadata.name to {only}",
                self.name
            ));
        } else if self.entry == EntryKind::ServiceIntentions {
            let given = spec.remove("destination").unwrap_or(Value::Object(Opaque::new()));
            name = Destination::deserialize(given)
                .map_err(|error| format!("spec.destination: {error}"))?
                .name;
        }
        if let Some(key) =
            spec.keys().find(|key| ["kind", "name", "meta"].contains(&key.to_lowercase().as_str()))
        {
            return Err(format!("spec.{key} is not a field: remove it"));
        }
        spec.extend([("Kind".into(), self.entry.as_str().into()), ("Name".into(), name.into())]);
        ConfigEntry::from_document(spec)
            .map_err(|error| error.to_string().replace("Request decoding failed: ", "in spec, "))
    }
}
