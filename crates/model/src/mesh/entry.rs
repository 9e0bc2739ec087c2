//! Config entries: the mesh's central settings, each known by its kind and name.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tribune_gostyle::json::{Unknown, from_document};

use super::options::is_same_key;
use super::{check_service, unbuilt};
use crate::encoding::word_enum;
use crate::meta::validate_meta_size;
use crate::{
    ApiGateway, CertificatePair, DefaultTenant, Error, HttpRoute, Ignored, Index, IngressGateway,
    JwtProvider, MeshDefaults, Meta, Opaque, ProxyDefaults, Result, ServiceDefaults,
    ServiceIntentions, ServiceName, ServiceResolver, ServiceRouter, ServiceSplitter, TcpRoute,
    TerminatingGateway, WILDCARD,
};

/// The name of the only `proxy-defaults` entry.
pub const GLOBAL: &str = "global";
/// The name of the only `mesh` entry.
pub const MESH: &str = "mesh";

/// In the reply to a write, once for each of [`ConfigEntry::warnings`].
pub const WARNING_HEADER: &str = "x-tribune-warning";

/// Consul's other kinds, of which there is never an entry.
pub const UNBUILT_ENTRY_KINDS: [&str; 4] =
    ["bound-api-gateway", "exported-services", "sameness-group", "control-plane-request-limit"];

macro_rules! kinds {
    ($($kind:ident($body:ty) = $word:literal,)+) => {
        word_enum!(EntryKind, "config entry kind" { $($kind = $word,)+ });

        #[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
        pub enum EntryBody {
            $($kind($body),)+
        }

        #[derive(Serialize)]
        #[serde(untagged)]
        enum Untagged<'a> {
            $($kind(&'a $body),)+
        }

        impl EntryKind {
            pub const WORDS: &[&str] = &[$($word),+];
        }

        impl EntryBody {
            pub fn kind(&self) -> EntryKind {
                match self {
                    $(Self::$kind(_) => EntryKind::$kind,)+
                }
            }

            fn decode(kind: EntryKind, fields: Opaque, unknown: Unknown) -> Result<Self> {
                match kind {
                    $(EntryKind::$kind => decode(fields, unknown).map(Self::$kind),)+
                }
            }

            fn untagged(&self) -> Untagged<'_> {
                match self {
                    $(Self::$kind(body) => Untagged::$kind(body),)+
                }
            }
        }
    };
}

kinds! {
    ProxyDefaults(ProxyDefaults) = "proxy-defaults",
    ServiceDefaults(Box<ServiceDefaults>) = "service-defaults",
    ServiceIntentions(ServiceIntentions) = "service-intentions",
    Mesh(MeshDefaults) = "mesh",
    ServiceResolver(ServiceResolver) = "service-resolver",
    ServiceSplitter(ServiceSplitter) = "service-splitter",
    ServiceRouter(ServiceRouter) = "service-router",
    IngressGateway(IngressGateway) = "ingress-gateway",
    TerminatingGateway(TerminatingGateway) = "terminating-gateway",
    ApiGateway(ApiGateway) = "api-gateway",
    HttpRoute(HttpRoute) = "http-route",
    TcpRoute(TcpRoute) = "tcp-route",
    InlineCertificate(CertificatePair) = "inline-certificate",
    FileSystemCertificate(CertificatePair) = "file-system-certificate",
    JwtProvider(Box<JwtProvider>) = "jwt-provider",
}

/// As stored. [`Self::from_document`] and [`Self::document`] are its form in the API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfigEntry {
    pub name: String,
    pub meta: Meta,
    pub body: EntryBody,
    pub create_index: Index,
    pub modify_index: Index,
}

/// What every kind has.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Heading {
    kind: String,
    name: String,
    meta: Meta,
    namespace: DefaultTenant,
    partition: DefaultTenant,
    create_index: Ignored,
    modify_index: Index,
    hash: Ignored,
}

const HEADING: [&str; 8] =
    ["Kind", "Name", "Meta", "Namespace", "Partition", "CreateIndex", "ModifyIndex", "Hash"];

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Document<'a> {
    kind: EntryKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(flatten)]
    body: Untagged<'a>,
    #[serde(skip_serializing_if = "Meta::is_empty")]
    meta: &'a Meta,
    create_index: Index,
    modify_index: Index,
}

impl EntryKind {
    /// Those that make a service's discovery chain differ from the default.
    pub const CHAIN: [Self; 3] =
        [Self::ServiceRouter, Self::ServiceSplitter, Self::ServiceResolver];

    /// `None` for one of Consul's that tribune lacks.
    pub fn find(name: &str) -> Result<Option<Self>> {
        if UNBUILT_ENTRY_KINDS.contains(&name) {
            return Ok(None);
        }
        name.parse().map(Some).map_err(|_| {
            let kinds = Self::WORDS.join(", ");
            Error::Invalid(format!("invalid config entry kind: {name:.80}; use one of {kinds}"))
        })
    }
}

impl ConfigEntry {
    pub fn new(name: impl Into<String>, body: EntryBody) -> Self {
        Self { name: name.into(), meta: Meta::new(), body, create_index: 0, modify_index: 0 }
    }

    /// Reads and checks an entry as it is written in JSON or HCL, with names in either style.
    pub fn from_document(document: Opaque) -> Result<Self> {
        Self::read(document, Unknown::Refuse)
    }

    /// Likewise, as Consul stores it: with every field that its version knows.
    pub fn from_stored(fields: Opaque) -> Result<Self> {
        Self::read(fields, Unknown::RefuseUnlessZero)
    }

    fn read(document: Opaque, unknown: Unknown) -> Result<Self> {
        let is_heading = |(key, _): &(String, Value)| HEADING.iter().any(|it| is_same_key(it, key));
        let (heading, body): (Opaque, Opaque) = document.into_iter().partition(is_heading);
        let Heading { kind, name, meta, modify_index, .. } = decode(heading, unknown)?;
        if kind.is_empty() {
            return Err(Error::Invalid("Payload does not contain a kind/Kind key".into()));
        }
        let lacking = || Error::Unsupported(unbuilt(&format!("{kind} entries"), "remove this one"));
        let kind = EntryKind::find(&kind)?.ok_or_else(lacking)?;
        let name = match kind {
            EntryKind::ProxyDefaults if name.is_empty() => GLOBAL.into(),
            EntryKind::Mesh if name.is_empty() => MESH.into(),
            _ => name,
        };
        let body = EntryBody::decode(kind, body, unknown)?;
        let mut entry = Self { name, meta, body, create_index: 0, modify_index };
        entry.normalize()?;
        Ok(entry)
    }

    pub fn document(&self) -> impl Serialize {
        let Self { name, meta, body, create_index, modify_index } = self;
        let (kind, create_index, modify_index) = (self.kind(), *create_index, *modify_index);
        let name = (kind != EntryKind::Mesh).then_some(name.as_str());
        Document { kind, name, body: body.untagged(), meta, create_index, modify_index }
    }

    pub fn kind(&self) -> EntryKind {
        self.body.kind()
    }

    pub fn key(&self) -> (EntryKind, ServiceName) {
        (self.kind(), ServiceName::new(&self.name))
    }

    /// Fills in what follows from the rest, and checks all that concerns no other entry.
    pub fn normalize(&mut self) -> Result<()> {
        validate_meta_size(&self.meta)?;
        let verdict = self.check_name().and_then(|()| self.body.normalize(&self.name));
        verdict.map_err(|fault| Error::Rejected(format!("Invalid {self}: {fault}")))
    }

    fn check_name(&self) -> Result<(), String> {
        match (self.kind(), self.name.as_str()) {
            (EntryKind::ProxyDefaults, name) if name != GLOBAL => Err("name it \"global\"".into()),
            (EntryKind::Mesh, name) if name != MESH => Err("leave its Name out".into()),
            (_, "") => Err("Name is required".into()),
            (EntryKind::ServiceDefaults, WILDCARD) => {
                Err("name one service; proxy-defaults applies to all".into())
            }
            (EntryKind::ServiceDefaults | EntryKind::ServiceIntentions, _) => Ok(()),
            (_, name) => check_service(name),
        }
    }

    /// What of it is accepted, and may not do what its writer expects.
    pub fn warnings(&self, datacenter: &str) -> Vec<String> {
        let unreachable = |place| {
            format!("tribune does not reach {place}, so what is sent there finds no instance")
        };
        let mut found: Vec<_> = match &self.body {
            EntryBody::ServiceResolver(resolver) => {
                resolver.detours().filter_map(|it| it.remote(datacenter)).map(unreachable).collect()
            }
            EntryBody::ServiceRouter(router) => {
                router.routes.iter().filter_map(|it| it.destination.retries().warning()).collect()
            }
            EntryBody::HttpRoute(route) => {
                let retries =
                    route.rules.iter().filter_map(|it| it.effective_filters().retry_filter);
                retries.filter_map(|it| it.warning()).collect()
            }
            EntryBody::TerminatingGateway(gateway) => {
                gateway.services.iter().filter_map(|service| service.warning()).collect()
            }
            EntryBody::JwtProvider(provider) => provider.warnings(),
            _ => Vec::new(),
        };
        found.dedup();
        found.into_iter().map(|warning| format!("{self}: {warning}")).collect()
    }

    /// The services that it sends traffic to, which may include the wildcard.
    pub fn services(&self) -> Vec<ServiceName> {
        let names: Vec<String> = match &self.body {
            EntryBody::ServiceRouter(it) => {
                it.routes.iter().map(|route| route.destination.service.clone()).collect()
            }
            EntryBody::ServiceSplitter(it) => {
                it.splits.iter().map(|it| it.service.clone()).collect()
            }
            EntryBody::ServiceResolver(it) => it.detours().map(|it| it.service).collect(),
            EntryBody::IngressGateway(it) => it.services().map(|it| it.name.clone()).collect(),
            EntryBody::TerminatingGateway(it) => {
                it.services.iter().map(|it| it.name.clone()).collect()
            }
            EntryBody::HttpRoute(it) => {
                it.rules.iter().flat_map(|rule| &rule.services).map(|it| it.name.clone()).collect()
            }
            EntryBody::TcpRoute(it) => it.services.iter().map(|it| it.name.clone()).collect(),
            _ => Vec::new(),
        };
        let named = names.iter().filter(|name| !name.is_empty());
        let mut names: Vec<_> = named.map(|name| ServiceName::new(name)).collect();
        names.sort();
        names.dedup();
        names
    }

    /// The gateways of a route. Empty for any other kind.
    pub fn parents(&self) -> &[crate::Reference] {
        match &self.body {
            EntryBody::HttpRoute(route) => &route.parents,
            EntryBody::TcpRoute(route) => &route.parents,
            _ => &[],
        }
    }
}

impl std::fmt::Display for ConfigEntry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {:.200?}", self.kind(), self.name)
    }
}

impl EntryBody {
    fn normalize(&mut self, name: &str) -> Result<(), String> {
        match self {
            Self::ProxyDefaults(body) => body.validate(),
            Self::ServiceDefaults(body) => body.validate(),
            Self::ServiceIntentions(body) => body.normalize(name),
            Self::Mesh(body) => body.tls.validate(),
            Self::ServiceResolver(body) => body.validate(),
            Self::ServiceSplitter(body) => body.validate(name),
            Self::ServiceRouter(body) => body.normalize(),
            Self::IngressGateway(body) => body.normalize(),
            Self::TerminatingGateway(body) => body.validate(),
            Self::ApiGateway(body) => body.normalize(),
            Self::HttpRoute(body) => body.normalize(),
            Self::TcpRoute(body) => body.normalize(),
            Self::JwtProvider(body) => body.normalize(),
            Self::InlineCertificate(body) | Self::FileSystemCertificate(body) => body.validate(),
        }
    }
}

fn decode<T: serde::de::DeserializeOwned>(fields: Opaque, unknown: Unknown) -> Result<T> {
    from_document(fields.into(), unknown)
        .map_err(|error| Error::Invalid(format!("Request decoding failed: {error}")))
}
