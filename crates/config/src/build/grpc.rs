//! What each gRPC port accepts. Nomad pipes Envoy to one of them without saying which kind it is.

use tribune_model::GrpcAccepts;

use super::Builder;
use crate::{Bearing, GrpcListener, Listener, Role};

impl Builder<'_> {
    /// With the port that Nomad should take when it speaks HTTPS.
    pub(super) fn grpc(
        &mut self,
        role: Role,
        shared: &[Listener],
        has_https: bool,
    ) -> (Vec<GrpcListener>, Option<u16>) {
        let (default, certified) = (if self.dev { 8502 } else { 0 }, self.has_grpc_certificate());
        let (port, plain) =
            (self.port("ports.grpc", default), self.listen("grpc", default, shared));
        let accepts = match self.settings.get("ports.grpc_tls") {
            None if certified && self.port("ports.grpc", 0).is_some() => GrpcAccepts::Tls,
            _ if certified || has_https => GrpcAccepts::Both,
            _ => GrpcAccepts::Plain,
        };
        let default =
            if role.is_server() && certified && accepts != GrpcAccepts::Tls { 8503 } else { 0 };
        let (tls_port, tls) =
            (self.port("ports.grpc_tls", default), self.listen("grpc_tls", default, shared));
        self.judge_grpc(port.map(|_| accepts), tls_port.is_some());

        let shared_port = port.filter(|_| accepts != GrpcAccepts::Plain);
        let for_nomad = if certified { tls_port.or(shared_port) } else { shared_port.or(tls_port) };
        let listener = |key, accepts| move |address| GrpcListener { key, address, accepts };
        let plain = plain.into_iter().map(listener("grpc", accepts));
        (
            plain.chain(tls.into_iter().map(listener("grpc_tls", GrpcAccepts::Tls))).collect(),
            for_nomad,
        )
    }

    /// One from `auto_encrypt` counts only if it is asked for.
    pub(super) fn has_grpc_certificate(&self) -> bool {
        self.tls_file("grpc", "cert_file").is_some()
            || (self.settings.is_on("tls.grpc.use_auto_cert")
                && self.settings.is_on("auto_encrypt.tls"))
    }

    fn judge_grpc(&mut self, grpc: Option<GrpcAccepts>, has_tls_port: bool) {
        if grpc == Some(GrpcAccepts::Tls) {
            self.findings.bearing(Bearing::Harmless).warn(
                self.settings.at("ports.grpc"),
                "`ports.grpc` with a certificate accepts only TLS, as it did before Consul 1.14",
                "call it `grpc_tls`, or add `grpc_tls = -1` to accept plaintext too",
            );
        }
        if has_tls_port && !self.has_grpc_certificate() {
            self.findings.warn(
                self.settings.at("ports.grpc_tls"),
                "`ports.grpc_tls` has no certificate, so every connection to it will fail",
                "set `cert_file` and `key_file` in `tls.grpc` or `tls.defaults`, or with \
                 `auto_encrypt` set `tls.grpc.use_auto_cert`",
            );
        }
        if self.settings.is_on("tls.grpc.use_auto_cert") && !self.settings.is_on("auto_encrypt.tls")
        {
            self.unused(&["tls.grpc.use_auto_cert"], "`auto_encrypt.tls` is off");
        }
        let Some(demand) = self.demands("grpc", "verify_incoming") else { return };
        if has_tls_port || grpc == Some(GrpcAccepts::Tls) {
            self.findings.bearing(Bearing::GrpcClients).warn(
                &demand.at,
                "`verify_incoming` applies to gRPC too, and Envoy has no certificate to show there",
                "to serve Envoy over TLS, set `tls { grpc { verify_incoming = false } }`",
            );
        } else if self.settings.is_on("tls.grpc.verify_incoming") {
            self.unused(&["tls.grpc.verify_incoming"], "no gRPC port is for TLS alone");
        }
    }
}
