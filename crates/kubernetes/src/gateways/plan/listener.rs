//! One of a Gateway's listeners: its certificates, and which routes it takes.

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::core::{Selector, SelectorExt};
use serde_json::{Value, json};
use tribune_model::{
    ApiGateway, ApiListener, CertificatePair, ConfigEntry, EntryBody, EntryKind, Protocol,
    Reference, Secret,
};

use super::super::api::{self, ClassConfig};
use super::super::kinds::{GATEWAY_GROUP, Kind};
use super::super::objects::read;
use super::super::status::{Fault, alarm, because, condition, fault};
use super::{Context, entry_name};
use crate::mirror::Key;
use crate::pods::{ADMIN_PORT, STATUS_PORT};

pub const CERTIFICATE_DIRECTORY: &str = "/consul/certificates";
const OPTION_PREFIX: &str = "api-gateway.consul.hashicorp.com/";

pub struct Listener {
    pub spec: api::Listener,
    /// Without its certificates.
    pub accepted: Result<ApiListener, Fault>,
    pub certificates: Result<Vec<Certificate>, Fault>,
    pub attached: usize,
}

/// From a Secret, as PEM.
pub struct Certificate {
    pub name: String,
    pub chain: String,
    pub key: String,
}

impl Listener {
    pub fn all(
        specs: &[Value],
        gateway: &Key,
        config: &ClassConfig,
        context: &Context,
    ) -> Vec<Self> {
        let mut all =
            Vec::from_iter(specs.iter().map(|spec| Self::new(spec, gateway, config, context)));
        let conflicts = Vec::from_iter(all.iter().map(|it| it.conflict(&all)));
        for (listener, conflict) in all.iter_mut().zip(conflicts) {
            listener.accepted = conflict.and(listener.accepted.clone());
        }
        all
    }

    fn new(given: &Value, gateway: &Key, config: &ClassConfig, context: &Context) -> Self {
        let (spec, accepted) = match read::<api::Listener>(given) {
            Ok(spec) => (spec.clone(), translate(&spec, config)),
            Err(cause) => (
                api::Listener {
                    name: given["name"].as_str().unwrap_or_default().into(),
                    ..Default::default()
                },
                fault("Invalid", cause),
            ),
        };
        let references = spec.tls.iter().flat_map(|tls| &tls.certificate_refs);
        let certificates = references.map(|it| certificate(it, gateway, context)).collect();
        Self { spec, accepted, certificates, attached: 0 }
    }

    fn conflict(&self, all: &[Self]) -> Result<(), Fault> {
        let Ok(own) = &self.accepted else { return Ok(()) };
        let others = all
            .iter()
            .filter(|it| !std::ptr::eq(*it, self))
            .filter_map(|it| Some((it, it.accepted.as_ref().ok()?)));
        for (other, ApiListener { name, port, hostname, .. }) in others {
            if *port == own.port && other.spec.protocol != self.spec.protocol {
                return fault(
                    "ProtocolConflict",
                    format!("the listener {name} has its port, with another protocol"),
                );
            } else if *name == own.name
                || *port == own.port && hostname.eq_ignore_ascii_case(&own.hostname)
            {
                return fault(
                    "HostnameConflict",
                    format!("the listener {name} has its name, or its port and hostname"),
                );
            }
        }
        Ok(())
    }

    /// `None` while it must stay closed.
    pub fn in_entry(&self) -> Option<ApiListener> {
        let (mut listener, certificates) =
            (self.accepted.clone().ok()?, self.certificates.as_ref().ok()?);
        let reference =
            |it: &Certificate| Reference::to(EntryKind::FileSystemCertificate, &it.name, "");
        listener.tls.certificates = certificates.iter().map(reference).collect();
        Some(listener)
    }

    /// The kind of route that it takes, if its `allowedRoutes` leave any.
    fn kind(&self) -> Option<Kind> {
        let kind = if self.accepted.as_ref().ok()?.protocol.is_http() {
            Kind::HttpRoute
        } else {
            Kind::TcpRoute
        };
        let allowed = &self.spec.allowed_routes.kinds;
        (allowed.is_empty() || allowed.iter().any(|it| it.is_to(kind, kind))).then_some(kind)
    }

    pub fn admits(&self, kind: Kind, route: &Key, gateway: &Key, context: &Context) -> bool {
        let allowed = &self.spec.allowed_routes.namespaces;
        let is_selected = || {
            let namespace = context.objects.named(Kind::Namespace, &route.namespace);
            let selector = Selector::try_from(allowed.selector.clone()).ok();
            namespace
                .zip(selector)
                .is_some_and(|(namespace, selector)| selector.matches(&namespace.labels))
        };
        self.kind() == Some(kind)
            && match allowed.from.as_deref() {
                Some("All") => true,
                Some("Selector") => is_selected(),
                Some("Same") | None => route.namespace == gateway.namespace,
                Some(_) => false,
            }
    }

    pub fn status(&self) -> Value {
        let (accepted, kind) = (self.accepted.as_ref().err(), self.kind());
        let is_other = |it: &&api::Reference| kind.is_none_or(|kind| !it.is_to(kind, kind));
        let other_kind =
            self.spec.allowed_routes.kinds.iter().find(is_other).filter(|_| accepted.is_none());
        let other_kind = other_kind.map(|it| {
            because("InvalidRouteKinds")(format!(
                "it cannot take a {}",
                it.kind.as_deref().unwrap_or_default()
            ))
        });
        let unresolved = self.certificates.as_ref().err();
        let closed = accepted.or(unresolved).map(|it| Fault { reason: "Invalid", ..it.clone() });
        let conflicted = match accepted.filter(|it| it.reason.ends_with("Conflict")) {
            Some(conflict) => alarm("Conflicted", conflict),
            None => condition("Conflicted", Some(&because("NoConflicts")(String::new()))),
        };
        json!({
            "name": self.spec.name,
            "attachedRoutes": self.attached,
            "supportedKinds": Vec::from_iter(kind.map(|it| json!({"group": GATEWAY_GROUP, "kind": it.name()}))),
            "conditions": [
                condition("Accepted", accepted),
                condition("ResolvedRefs", unresolved.or(other_kind.as_ref())),
                condition("Programmed", closed.as_ref()),
                conflicted,
            ],
        })
    }
}

impl Certificate {
    /// Of its chain and its key, within [`CERTIFICATE_DIRECTORY`].
    pub fn files(&self) -> [String; 2] {
        ["crt", "key"].map(|extension| format!("{}.{extension}", self.name))
    }

    /// It names files, so that no key is stored on the servers.
    pub fn entry(&self) -> ConfigEntry {
        let [certificate, key] = self.files().map(|file| format!("{CERTIFICATE_DIRECTORY}/{file}"));
        ConfigEntry::new(
            &self.name,
            EntryBody::FileSystemCertificate(CertificatePair {
                certificate,
                private_key: Secret(key),
            }),
        )
    }
}

fn translate(spec: &api::Listener, config: &ClassConfig) -> Result<ApiListener, Fault> {
    let protocol = match (spec.protocol.as_str(), &spec.tls) {
        ("HTTP", None) => Protocol::Http,
        ("TCP", None) => Protocol::Tcp,
        ("HTTPS", Some(tls))
            if tls.mode.as_deref().is_none_or(|it| it == "Terminate")
                && !tls.certificate_refs.is_empty() =>
        {
            Protocol::Http
        }
        _ => {
            return fault(
                "UnsupportedProtocol",
                "use HTTP or TCP without tls, or HTTPS with tls.certificateRefs to terminate it",
            );
        }
    };
    let port = if spec.port < 1024 {
        spec.port.saturating_add(config.map_privileged_container_ports)
    } else {
        spec.port
    };
    if [ADMIN_PORT, STATUS_PORT].into_iter().chain(config.scrape_port()).any(|taken| taken == port)
    {
        return fault("PortUnavailable", format!("the gateway's pods use port {port} themselves"));
    }
    let mut listener = ApiListener {
        name: spec.name.clone(),
        hostname: spec.hostname.clone(),
        port,
        protocol,
        ..ApiListener::default()
    };
    for (key, value) in spec.tls.iter().flat_map(|tls| &tls.options) {
        let (tls, version) =
            (&mut listener.tls, || value.trim().parse().map_err(because("Invalid")));
        match key.strip_prefix(OPTION_PREFIX) {
            Some("tls_min_version") => tls.min_version = version()?,
            Some("tls_max_version") => tls.max_version = version()?,
            Some("tls_cipher_suites") => {
                tls.cipher_suites = value.split(',').map(|it| it.trim().into()).collect()
            }
            _ => {
                return fault(
                    "Invalid",
                    format!(
                        "tls.options has {key}: use tls_min_version, tls_max_version or tls_cipher_suites, after {OPTION_PREFIX}"
                    ),
                );
            }
        }
    }
    let alone = ApiGateway { listeners: vec![listener.clone()], ..ApiGateway::default() };
    let verdict = ConfigEntry::new("gateway", EntryBody::ApiGateway(alone)).normalize();
    verdict.map(|()| listener).map_err(|error| because("Invalid")(error.to_string()))
}

fn certificate(
    reference: &api::Reference,
    gateway: &Key,
    context: &Context,
) -> Result<Certificate, Fault> {
    const INVALID: &str = "InvalidCertificateRef";
    if !reference.is_to(Kind::Secret, Kind::Secret) {
        return fault(INVALID, "a certificate must be a Secret");
    }
    let key = reference.key(gateway);
    let secret = context.follow((Kind::Gateway, gateway), (Kind::Secret, &key), INVALID)?;
    let [chain, private_key] = ["tls.crt", "tls.key"].map(|name| {
        let bytes = BASE64_STANDARD.decode(secret.spec[name].as_str().unwrap_or_default());
        String::from_utf8_lossy(&bytes.unwrap_or_default())
            .trim_start_matches('\u{feff}')
            .to_owned()
    });
    match tribune_tls::files::check_pair(&chain, &private_key) {
        Ok(()) => Ok(Certificate { name: entry_name(&key), chain, key: private_key }),
        Err(cause) => fault(INVALID, format!("in the Secret {key}, {cause}")),
    }
}
