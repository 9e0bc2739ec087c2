//! The flags that say which agent to ask, and what to try when asking fails.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use tribune_client::{Client, Error, LockError, Settings, TlsSettings};

use super::{output, program_name};

const HEADING: &str = "HTTP API options";

// Paths are `OsString` because clap refuses an empty `PathBuf`, which scripts pass for "none".
#[derive(Args, Clone)]
pub struct AgentFlags {
    /// The agent, as host:port, https://host:port or unix:///path [CONSUL_HTTP_ADDR, or else
    /// 127.0.0.1:8500]
    #[arg(long, value_name = "ADDRESS", help_heading = HEADING)]
    http_addr: Option<String>,
    /// The ACL token [CONSUL_HTTP_TOKEN]
    #[arg(long, help_heading = HEADING)]
    token: Option<String>,
    /// A file that holds the ACL token [CONSUL_HTTP_TOKEN_FILE]
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    token_file: Option<OsString>,
    /// The authority that signed the agent's certificate [CONSUL_CACERT]
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    ca_file: Option<OsString>,
    /// A directory of such authorities [CONSUL_CAPATH]
    #[arg(long, value_name = "DIRECTORY", help_heading = HEADING)]
    ca_path: Option<OsString>,
    /// The certificate to present to the agent [CONSUL_CLIENT_CERT]
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    client_cert: Option<OsString>,
    /// That certificate's private key [CONSUL_CLIENT_KEY]
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    client_key: Option<OsString>,
    /// The name to expect in the agent's certificate [CONSUL_TLS_SERVER_NAME]
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    tls_server_name: Option<String>,
    /// Only for Consul Enterprise [CONSUL_NAMESPACE]
    #[arg(long, hide = true)]
    namespace: Option<String>,
    /// Only for Consul Enterprise [CONSUL_PARTITION]
    #[arg(long, hide = true)]
    partition: Option<String>,
}

// For commands that the agent passes on to a server.
#[derive(Args, Clone)]
pub struct ServerFlags {
    #[command(flatten)]
    agent: AgentFlags,
    /// The datacenter to ask, if not the agent's own
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    datacenter: Option<String>,
    /// Let any server answer, not only the leader
    #[arg(long, help_heading = HEADING)]
    pub stale: bool,
}

impl AgentFlags {
    pub fn names_address(&self) -> bool {
        non_empty(self.http_addr.clone())
            .or(non_empty(std::env::var("CONSUL_HTTP_ADDR").ok()))
            .is_some()
    }

    /// For another agent, or with another token. `None` keeps what there is.
    pub fn redirected(mut self, address: Option<String>, token_file: Option<OsString>) -> Self {
        self.http_addr = address.or(self.http_addr);
        if token_file.is_some() {
            (self.token, self.token_file) = (None, token_file);
        }
        self
    }

    pub fn client(self) -> Result<Client> {
        let settings = Settings {
            address: self.http_addr,
            tls: TlsSettings {
                ca_file: self.ca_file.map(PathBuf::from),
                ca_path: self.ca_path.map(PathBuf::from),
                ca_certificates: Vec::new(),
                cert_file: self.client_cert.map(PathBuf::from),
                key_file: self.client_key.map(PathBuf::from),
                server_name: self.tls_server_name,
                skip_verify: false,
            },
            token: self.token,
            token_file: self.token_file.map(PathBuf::from),
            namespace: self.namespace,
            partition: self.partition,
            ..Settings::default()
        };
        let client = settings.or_environment().and_then(|settings| Client::new(&settings));
        client.context("Error connecting to Consul agent")
    }
}

impl ServerFlags {
    pub fn client(self) -> Result<Client> {
        Ok(self.agent.client()?.with_datacenter(self.datacenter).with_stale(self.stale))
    }

    /// For a command that takes these flags in Consul, though no server answers it.
    pub fn local_client(self) -> Result<Client> {
        let why = "here: this changes the agent that it reaches, which -http-addr names";
        output::idle_flag(non_empty(self.datacenter).is_some(), "-datacenter", why);
        output::idle_flag(self.stale, "-stale", why);
        self.agent.client()
    }
}

/// Parses a flag's `key=value`.
pub fn key_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as key=value")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// Scripts pass an empty flag to mean none.
pub fn non_empty(flag: Option<String>) -> Option<String> {
    flag.filter(|text| !text.is_empty())
}

/// What the user can do about a failure to get an answer.
pub fn advice(error: &anyhow::Error) -> Option<String> {
    let error = match error.downcast_ref() {
        Some(LockError::Client(error)) => error,
        _ => error.downcast_ref()?,
    };
    let advice = match error {
        Error::Connect { .. } => {
            return Some(format!(
                "No agent could be reached there. Start one (`{} agent -dev` for a trial), or \
                 name yours with -http-addr or CONSUL_HTTP_ADDR.",
                program_name()
            ));
        }
        Error::Handshake { .. } => {
            "Name the authority that signed the agent's certificate with -ca-file, and a name in \
             that certificate with -tls-server-name. If the port does not speak TLS, use http://."
        }
        Error::Connection { address, .. } if address.starts_with("https:") => {
            "If the agent requires a client certificate, give -client-cert and -client-key."
        }
        Error::Connection { .. } | Error::Decode { .. } => {
            "Check that an agent is running and that this is its HTTP port. If the port speaks \
             TLS, start the address with https://."
        }
        Error::Status { status, body } if *status == 403 && body.ends_with("ACL not found") => {
            "No token has that secret: it may have expired or been deleted. Give another with \
             -token, -token-file or CONSUL_HTTP_TOKEN."
        }
        // Other refusals, as of a login or a second bootstrap, are not for want of a token.
        Error::Status { status, body } if *status == 403 && wants_token(body) => {
            "Give a token that allows this, with -token, -token-file or CONSUL_HTTP_TOKEN."
        }
        Error::Invalid(_) | Error::Status { .. } | Error::Timeout { .. } => return None,
    };
    Some(advice.to_owned())
}

fn wants_token(refusal: &str) -> bool {
    let phrases = [" lacks ", "no token", "ACL not found: the token"];
    refusal.ends_with("Permission denied") || phrases.iter().any(|it| refusal.contains(it))
}
