//! consul-k8s's flags for reaching the servers.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use tribune_client::TlsSettings;
use tribune_gostyle::GoDuration;
use tribune_gostyle::flags::parse_bool;
use tribune_kubernetes::{Credential, ServerSettings};
use tribune_model::Secret;

use crate::cli::api::{key_value, non_empty};

#[derive(Args)]
#[command(next_help_heading = "Server options")]
pub struct ServerFlags {
    /// The servers: addresses or names with commas between them, or exec=COMMAND
    #[arg(long, env = "CONSUL_ADDRESSES", default_value = "127.0.0.1")]
    addresses: String,
    /// Their HTTP or HTTPS port
    #[arg(long, env = "CONSUL_HTTP_PORT", default_value_t = 8500)]
    http_port: u16,
    /// Their gRPC port, which only Envoy needs
    #[arg(long, env = "CONSUL_GRPC_PORT", default_value_t = 8502)]
    pub grpc_port: u16,
    /// Speak HTTPS [CONSUL_USE_TLS]
    #[arg(long)]
    use_tls: bool,
    /// The authority that signed their certificates, if not one of the system's
    #[arg(long, value_name = "FILE", env = "CONSUL_CACERT_FILE")]
    ca_cert_file: Option<String>,
    /// The same, as PEM
    #[arg(long, value_name = "PEM", env = "CONSUL_CACERT_PEM", hide_env_values = true)]
    ca_cert_pem: Option<String>,
    /// The name to expect in those, if not the one in -addresses
    #[arg(long, value_name = "NAME", env = "CONSUL_TLS_SERVER_NAME")]
    tls_server_name: Option<String>,
    #[arg(long, env = "CONSUL_ACL_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// A file that holds the token. It is read again after any failure
    #[arg(long, value_name = "FILE", env = "CONSUL_ACL_TOKEN_FILE")]
    token_file: Option<String>,
    /// Log in through this auth method for a token
    #[arg(long, value_name = "NAME", env = "CONSUL_LOGIN_AUTH_METHOD")]
    auth_method_name: Option<String>,
    #[arg(
        long,
        value_name = "FILE",
        env = "CONSUL_LOGIN_BEARER_TOKEN_FILE",
        default_value = "/var/run/secrets/kubernetes.io/serviceaccount/token"
    )]
    consul_login_bearer_token_file: PathBuf,
    #[arg(long, value_name = "KEY=VALUE", env = "CONSUL_LOGIN_META", value_delimiter = ',', value_parser = key_value)]
    consul_login_meta: Vec<(String, String)>,
    /// How long a server has to answer before the next is tried
    #[arg(long, value_name = "DURATION", env = "CONSUL_API_TIMEOUT", default_value = "5s")]
    api_timeout: GoDuration,
}

impl ServerFlags {
    pub fn settings(self) -> Result<ServerSettings> {
        let variable = non_empty(std::env::var("CONSUL_USE_TLS").ok())
            .map(|it| parse_bool(it.trim()))
            .transpose();
        let uses_tls = self.use_tls
            || variable.map_err(anyhow::Error::msg).context("CONSUL_USE_TLS")? == Some(true);
        let tls = TlsSettings {
            ca_file: non_empty(self.ca_cert_file).map(Into::into),
            ca_certificates: CertificateDer::pem_slice_iter(
                self.ca_cert_pem.unwrap_or_default().as_bytes(),
            )
            .collect::<Result<_, _>>()
            .context("-ca-cert-pem")?,
            server_name: non_empty(self.tls_server_name),
            ..TlsSettings::default()
        };
        let has_ca = tls.ca_file.is_some() || !tls.ca_certificates.is_empty();
        anyhow::ensure!(uses_tls || !has_ca, "-ca-cert-file and -ca-cert-pem need -use-tls");
        let credential = match [self.auth_method_name, self.token, self.token_file].map(non_empty) {
            [Some(method), ..] => Credential::Login {
                method,
                bearer_file: self.consul_login_bearer_token_file,
                meta: self.consul_login_meta.into_iter().collect(),
            },
            [_, Some(token), _] => Credential::Token(Secret(token.trim().into())),
            [_, _, Some(path)] => Credential::TokenFile(path.into()),
            [None, None, None] => Credential::None,
        };
        let (addresses, port, patience) = (self.addresses, self.http_port, self.api_timeout.0);
        Ok(ServerSettings { addresses, port, tls: uses_tls.then_some(tls), credential, patience })
    }
}
