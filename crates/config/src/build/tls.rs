//! Certificates, and who must show one. A protocol's own setting wins over `tls.defaults`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tribune_model::{AutoEncrypt, GrpcAccepts, TlsProtocol, TlsSettings};

use super::Builder;
use crate::settings::{Setting, Value};
use crate::{Bearing, Bootstrap, CheckTls, Identity, Listeners, NodeConfig, Role, RpcConfig};

const SECTIONS: [&str; 4] = ["defaults", "internal_rpc", "https", "grpc"];
const FILES: [&str; 4] = ["ca_file", "ca_path", "cert_file", "key_file"];
const HTTPS_KEYS: &[&str] = &[
    "tls.https.ca_file",
    "tls.https.ca_path",
    "tls.https.cert_file",
    "tls.https.key_file",
    "tls.https.tls_min_version",
    "tls.https.tls_cipher_suites",
    "limits.https_handshake_timeout",
];

const GRPC_KEYS: &[&str] = &[
    "tls.grpc.ca_file",
    "tls.grpc.ca_path",
    "tls.grpc.cert_file",
    "tls.grpc.key_file",
    "tls.grpc.tls_min_version",
    "tls.grpc.tls_cipher_suites",
];

impl<'a> Builder<'a> {
    pub(super) fn tls(
        &mut self,
        node: &NodeConfig,
        role: Role,
        domain: &str,
        listeners: &Listeners,
        rpc: &RpcConfig,
    ) -> TlsSettings {
        self.look_for_tls_files();
        self.warn_of_flat_verify_incoming();
        let auto_encrypt = self.auto_encrypt(role);
        let verify_server_hostname =
            self.demands("internal_rpc", "verify_server_hostname").is_some();
        let settings = TlsSettings {
            datacenter: node.datacenter.clone(),
            domain: domain.to_owned(),
            node_name: node.name.clone(),
            server_name: self.settings.text("server_name").map(str::to_owned),
            internal_rpc: self.protocol("internal_rpc"),
            https: self.https_protocol(listeners),
            grpc: self.grpc_protocol(listeners),
            grpc_uses_auto_cert: self.settings.is_on("tls.grpc.use_auto_cert"),
            verify_outgoing: verify_server_hostname
                || matches!(auto_encrypt, AutoEncrypt::Asks(_))
                || self.demands("internal_rpc", "verify_outgoing").is_some(),
            verify_server_hostname,
            auto_encrypt,
            https_handshake_timeout: self
                .period("limits.https_handshake_timeout", Duration::from_secs(5)),
            rpc_handshake_timeout: rpc.handshake_timeout,
        };
        self.judge_outgoing(role);
        settings
    }

    /// As in Consul, checks borrow the material of the agent's own RPC.
    pub(super) fn check_tls(&self) -> Option<CheckTls> {
        let [ca_file, ca_path, cert, key] = self.files("internal_rpc");
        self.settings.is_on("enable_agent_tls_for_checks").then(|| CheckTls {
            ca_file,
            ca_path,
            identity: cert.zip(key).map(|(cert_file, key_file)| Identity { cert_file, key_file }),
            server_name: self.settings.text("server_name").map(str::to_owned),
        })
    }

    pub(super) fn has_certificate(&self, section: &str) -> bool {
        self.tls_file(section, "cert_file").is_some() || self.settings.is_on("auto_encrypt.tls")
    }

    fn https_protocol(&mut self, listeners: &Listeners) -> TlsProtocol {
        if !listeners.https.is_empty() {
            return self.protocol("https");
        }
        let verifies = Some("tls.https.verify_incoming").filter(|key| self.settings.is_on(key));
        self.unused(
            &[HTTPS_KEYS, verifies.as_slice()].concat(),
            "nothing listens on `ports.https`",
        );
        TlsProtocol::default()
    }

    fn grpc_protocol(&mut self, listeners: &Listeners) -> TlsProtocol {
        let accepts = |kind| listeners.grpc.iter().any(|listener| listener.accepts == kind);
        if !self.has_grpc_certificate() || listeners.grpc.is_empty() {
            let reason = match listeners.grpc.is_empty() {
                true => "no gRPC port is open",
                false => "gRPC has no certificate of its own",
            };
            self.unused(GRPC_KEYS, reason);
            return TlsProtocol::default();
        }
        let protocol = self.protocol("grpc");
        TlsProtocol {
            verify_incoming: protocol.verify_incoming && accepts(GrpcAccepts::Tls),
            ..protocol
        }
    }

    fn warn_of_flat_verify_incoming(&mut self) {
        if let Some(at) = self.settings.at("verify_incoming") {
            self.findings.bearing(Bearing::Harmless).warn(
                at,
                "`verify_incoming` now belongs in the `tls` block",
                "write it in `tls.https` and `tls.internal_rpc`; in `tls.defaults` it would shut Envoy out of gRPC",
            );
        }
    }

    fn protocol(&mut self, section: &str) -> TlsProtocol {
        self.judge_files(section);
        let verify_incoming = self.demands(section, "verify_incoming");
        if let Some(demand) = verify_incoming {
            self.require_ca(section, "verify_incoming", demand);
            if !self.has_certificate(section) {
                self.findings.error(
                    &demand.at,
                    "`verify_incoming` needs a certificate of this agent's own",
                    format!("set `cert_file` and `key_file`, in `tls.{section}` or `tls.defaults`"),
                );
            }
        }
        let [ca_file, ca_path, cert_file, key_file] = self.files(section);
        TlsProtocol {
            ca_file,
            ca_path,
            cert_file,
            key_file,
            min_version: self.min_version(section),
            cipher_suites: self.cipher_suites(section),
            verify_incoming: verify_incoming.is_some(),
        }
    }

    fn judge_files(&mut self, section: &str) {
        let [ca_file, ca_path, cert, key] = FILES.map(|file| self.tls_file(section, file));
        if let (Some(alone), None) | (None, Some(alone)) = (cert, key) {
            let message = "`cert_file` and `key_file` go together";
            self.findings.error(&alone.at, message, "set both, or neither");
        }
        if let (Some(_), Some(shadowed)) = (ca_file, ca_path) {
            let message = "`ca_path` is not read where there is a `ca_file`";
            self.findings.warn(&shadowed.at, message, "keep one, with every CA in it");
        }
    }

    fn judge_outgoing(&mut self, role: Role) {
        let section = "internal_rpc";
        let outgoing = ["verify_server_hostname", "verify_outgoing"]
            .into_iter()
            .find_map(|name| Some((name, self.demands(section, name)?)));
        if let Some((name, demand)) = outgoing {
            self.require_ca(section, name, demand);
        }
        let Role::Server { bootstrap } = role else { return };
        match (outgoing, self.demands(section, "verify_incoming")) {
            (Some((name, demand)), None) if !self.has_certificate(section) => self.findings.warn(
                &demand.at,
                format!("agents with `{name}` cannot reach this server, which has no certificate"),
                "set `cert_file` and `key_file`, from `tribune tls cert create -server`",
            ),
            (None, Some(demand)) if bootstrap != Bootstrap::Alone => self.findings.warn(
                &demand.at,
                "servers with `verify_incoming` will refuse this one, which dials them without TLS",
                "set `verify_outgoing = true` too",
            ),
            _ => {}
        }
    }

    pub(super) fn require_ca(&mut self, section: &str, name: &str, demand: &Setting) {
        if self.tls_file(section, "ca_file").or(self.tls_file(section, "ca_path")).is_none() {
            self.findings.error(
                &demand.at,
                format!("`{name}` needs a CA to verify with"),
                format!("set `ca_file` or `ca_path`, in `tls.{section}` or `tls.defaults`"),
            );
        }
    }

    /// A section's own setting, even if it is off or empty, or else the default one.
    pub(super) fn inherited(&self, section: &str, name: &str) -> Option<&'a Setting> {
        [section, "defaults"]
            .iter()
            .find_map(|section| self.settings.get(&format!("tls.{section}.{name}")))
    }

    /// The setting that turns this switch on, if one does.
    pub(super) fn demands(&self, section: &str, name: &str) -> Option<&'a Setting> {
        let flat =
            || (name == "verify_incoming" && section != "grpc").then(|| self.settings.get(name))?;
        self.inherited(section, name)
            .or_else(flat)
            .filter(|setting| matches!(setting.value, Value::Bool(true)))
    }

    pub(super) fn tls_file(&self, section: &str, file: &str) -> Option<&'a Setting> {
        self.inherited(section, file).filter(|setting| !setting.text().is_empty())
    }

    fn files(&self, section: &str) -> [Option<PathBuf>; 4] {
        FILES.map(|file| Some(self.tls_file(section, file)?.text().into()))
    }

    fn look_for_tls_files(&mut self) {
        for (section, file) in SECTIONS.iter().flat_map(|section| FILES.map(|file| (section, file)))
        {
            let key = format!("tls.{section}.{file}");
            let Some(path) = self.settings.text(&key).map(Path::new) else { continue };
            let opened = if file == "ca_path" {
                self.host.list(path).map(drop)
            } else {
                self.host.read(path, 1).map(drop)
            };
            if let Err(error) = opened {
                let message = format!("cannot read {} on this machine: {error}", path.display());
                let bearing =
                    if path.is_relative() { Bearing::RelativePath } else { Bearing::Fault };
                self.findings.bearing(bearing).cannot_start(
                    self.settings.at(&key),
                    message,
                    format!("put it there, or correct `{file}`"),
                );
            }
        }
    }
}
