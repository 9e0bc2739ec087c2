//! Certificates, which only checks use until TLS listeners are built.

use std::path::{Path, PathBuf};

use super::Builder;
use crate::finding::Location;
use crate::{CheckTls, Identity};

const SECTIONS: [&str; 4] = ["defaults", "internal_rpc", "https", "grpc"];
const FILES: [&str; 4] = ["ca_file", "ca_path", "cert_file", "key_file"];

impl<'a> Builder<'a> {
    pub(super) fn check_tls(&mut self) -> Option<CheckTls> {
        self.look_for_tls_files();
        self.judge_https_port();
        self.judge_grpc_port();
        if !self.settings.is_on("enable_agent_tls_for_checks") {
            let paths = ["defaults", "internal_rpc"]
                .map(|section| FILES.map(|file| format!("tls.{section}.{file}")));
            let paths: Vec<_> =
                paths.iter().flatten().map(String::as_str).chain(["server_name"]).collect();
            self.unused(
                &paths,
                "this build has no TLS listeners, and `enable_agent_tls_for_checks` is off",
            );
            return None;
        }
        // As in Consul, checks borrow the material of the agent's own RPC.
        let [ca_file, ca_path, cert, key] = FILES.map(|file| self.tls_file("internal_rpc", file));
        if let (Some((_, at)), None) | (None, Some((_, at))) = (&cert, &key) {
            self.findings.error(
                *at,
                "`cert_file` and `key_file` go together",
                "set both, or neither",
            );
        }
        Some(CheckTls {
            ca_file: ca_file.map(|(path, _)| path),
            ca_path: ca_path.map(|(path, _)| path),
            identity: cert
                .zip(key)
                .map(|(cert, key)| Identity { cert_file: cert.0, key_file: key.0 }),
            server_name: self.settings.text("server_name").map(str::to_owned),
        })
    }

    /// A section's own file, or else the default one.
    fn tls_file(&self, section: &str, file: &str) -> Option<(PathBuf, &'a Location)> {
        let setting = [section, "defaults"]
            .iter()
            .find_map(|section| self.settings.get(&format!("tls.{section}.{file}")))?;
        (!setting.text().is_empty()).then(|| (setting.text().into(), &setting.at))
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
                self.findings.cannot_start(
                    self.settings.at(&key),
                    message,
                    format!("put it there, or correct `{file}`"),
                );
            }
        }
    }

    fn judge_https_port(&mut self) {
        if self.port("ports.https", 0).is_none() {
            return;
        }
        if self.tls_file("https", "cert_file").is_some() || self.settings.is_on("auto_encrypt.tls")
        {
            self.findings.cannot_start(
                self.settings.at("ports.https"),
                "`ports.https` with a certificate needs a TLS listener, which this build lacks",
                "remove it, and put a TLS proxy in front of the HTTP port",
            );
        } else {
            self.unused(
                &["ports.https"],
                "it has no certificate, and this build has no TLS listeners",
            );
        }
    }

    fn judge_grpc_port(&mut self) {
        let has_certificate = self.tls_file("grpc", "cert_file").is_some()
            || self.settings.is_on("tls.grpc.use_auto_cert");
        if has_certificate
            && self.port("ports.grpc", 0).is_some()
            && self.settings.get("ports.grpc_tls").is_none()
        {
            self.findings.warn(
                self.settings.at("ports.grpc"),
                "`ports.grpc` with a certificate asks for TLS in the way that Consul dropped in 1.14",
                "call it `grpc_tls` for TLS, or add `grpc_tls = -1` for plaintext",
            );
        }
    }
}
