//! `api-gateway`: listeners, to which routes attach themselves.

use std::collections::{BTreeMap, BTreeSet};

use super::{check_host, check_listener_count};
use crate::encoding::records;
use crate::mesh::at;
use crate::mesh::options::check_header_limit;
use crate::{
    DefaultTenant, EntryKind, ExternalSecret, GatewayLimits, GatewayTls, Ignored, MeshTlsVersion,
    NoExtensions, NoGatewayJwt, Protocol, ServiceName, WILDCARD,
};

records! {
    pub struct ApiGateway {
        pub listeners: Vec<ApiListener>,
        /// What its listeners leave unset.
        #[serde(rename = "TLS")]
        pub tls: GatewayTls,
        pub defaults: Option<GatewayLimits>,
        pub ext_authz: NoExtensions,
        pub status: EntryStatus,
    }

    pub struct ApiListener {
        pub name: String,
        pub hostname: String,
        pub port: u16,
        pub protocol: Protocol,
        #[serde(rename = "TLS")]
        pub tls: ListenerTls,
        #[serde(rename = "MaxRequestHeadersKB")]
        pub max_request_headers_kb: Option<u32>,
        #[serde(rename = "Override")]
        pub overriding_policy: NoGatewayJwt,
        #[serde(rename = "Default")]
        pub default_policy: NoGatewayJwt,
    }

    pub struct ListenerTls {
        pub certificates: Vec<Reference>,
        #[serde(rename = "SDS")]
        pub sds: ExternalSecret,
        #[serde(alias = "TLSMinVersion")]
        pub min_version: MeshTlsVersion,
        #[serde(alias = "TLSMaxVersion")]
        pub max_version: MeshTlsVersion,
        pub cipher_suites: Vec<String>,
    }

    /// Another entry and, in a gateway, one of its listeners.
    pub struct Reference {
        pub kind: String,
        pub name: String,
        pub section_name: String,
        pub namespace: DefaultTenant,
        pub partition: DefaultTenant,
    }

    /// It is never stored: each read works it out from the entries that there are.
    pub struct EntryStatus {
        pub conditions: Vec<Condition>,
    }

    pub struct Condition {
        #[serde(rename = "Type")]
        pub kind: String,
        /// `True` or `False`.
        pub status: String,
        pub reason: String,
        pub message: String,
        pub resource: Option<Reference>,
        pub last_transition_time: Ignored,
    }
}

impl ApiGateway {
    pub fn tls_of(&self, listener: &ApiListener) -> GatewayTls {
        let ListenerTls { certificates, sds, min_version, max_version, cipher_suites } =
            listener.tls.clone();
        let enabled = !certificates.is_empty();
        GatewayTls { enabled, sds, min_version, max_version, cipher_suites }.or(&self.tls)
    }

    pub(crate) fn normalize(&mut self) -> Result<(), String> {
        check_listener_count(self.listeners.len())?;
        self.status = EntryStatus::default();
        self.defaults.iter().try_for_each(GatewayLimits::validate)?;
        for (position, listener) in self.listeners.iter_mut().enumerate() {
            listener.normalize().map_err(at("Listeners", position))?;
        }
        let (mut names, mut hosts, mut ports) = (BTreeSet::new(), BTreeSet::new(), BTreeMap::new());
        for listener in &self.listeners {
            let (ApiListener { name, port, protocol, .. }, tls) = (listener, self.tls_of(listener));
            tls.validate()?;
            let manner = (*protocol, tls.is_on());
            let fault = if !names.insert(name) {
                "another has its Name"
            } else if self.tls.enabled && !tls.is_on() {
                "the gateway's TLS is Enabled, so give it a certificate"
            } else if *ports.entry(port).or_insert(manner) != manner {
                "another has its Port, with another Protocol or use of TLS"
            } else if !hosts.insert((port, listener.host())) {
                "another has its Port and Hostname"
            } else {
                continue;
            };
            return Err(format!("the listener {name:.80?}: {fault}"));
        }
        match self.listeners.is_empty() {
            true => Err("it needs at least one of Listeners".into()),
            false => Ok(()),
        }
    }
}

impl ApiListener {
    /// In lower case, and `*` for any.
    pub fn host(&self) -> String {
        if self.hostname.is_empty() { WILDCARD.into() } else { self.hostname.to_ascii_lowercase() }
    }

    fn normalize(&mut self) -> Result<(), String> {
        if self.protocol == Protocol::Unset {
            self.protocol = Protocol::Tcp;
        }
        if self.name.is_empty() {
            self.name = format!("{}-{}-{}", self.hostname, self.protocol, self.port);
        }
        if self.port == 0 {
            return Err("it needs a Port".into());
        } else if !self.protocol.is_http() && !self.hostname.is_empty() {
            return Err("a Hostname needs the Protocol http".into());
        }
        check_host(&self.host())?;
        check_header_limit("MaxRequestHeadersKB", self.max_request_headers_kb)?;
        let kinds = [EntryKind::InlineCertificate, EntryKind::FileSystemCertificate];
        self.tls.certificates.iter_mut().try_for_each(|it| it.normalize(&kinds))
    }
}

impl Reference {
    pub fn to(kind: EntryKind, name: &str, section: &str) -> Self {
        let (kind, name, section_name) = (kind.to_string(), name.into(), section.into());
        Self { kind, name, section_name, ..Self::default() }
    }

    pub fn key(&self) -> Option<(EntryKind, ServiceName)> {
        Some((self.kind.parse().ok()?, ServiceName::new(&self.name)))
    }

    /// The first of `kinds` is the default.
    pub(super) fn normalize(&mut self, kinds: &[EntryKind]) -> Result<(), String> {
        let kinds = Vec::from_iter(kinds.iter().map(EntryKind::as_str));
        let is_meant = |kind: &&&str| self.kind.is_empty() || self.kind.eq_ignore_ascii_case(kind);
        let kind = kinds.iter().find(is_meant).filter(|_| !self.name.is_empty());
        let fault = || format!("a reference needs a Name, and the Kind {}", kinds.join(" or "));
        self.kind = kind.ok_or_else(fault)?.to_string();
        Ok(())
    }
}

impl Condition {
    pub fn new(kind: &str, holds: bool, reason: &str, message: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            status: if holds { "True" } else { "False" }.into(),
            reason: reason.into(),
            message: message.into(),
            ..Self::default()
        }
    }
}
