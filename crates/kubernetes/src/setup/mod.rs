//! What the chart's agents need and a template cannot make: keys, certificates and ACL tokens.
//!
//! Each lives in a Secret. One that is there is never replaced, except a certificate that is due.

mod access;
mod certificates;
mod secrets;

use std::net::IpAddr;
use std::time::Duration;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use tokio::sync::watch;
use tokio::time::sleep;

pub(crate) use self::access::keep_policy;
pub(crate) use self::certificates::{is_due, renewal_notes};
pub(crate) use self::secrets::Secrets;
use crate::{ServerSettings, persist};

const INTERVAL: Duration = Duration::from_secs(30);

/// The chart writes it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Plan {
    datacenter: String,
    domain: String,
    gossip_key: Option<Entry>,
    ca: Option<Ca>,
    certificates: Vec<Certificate>,
    /// The management token.
    bootstrap_token: Option<Entry>,
    tokens: Vec<Token>,
    login: Option<Login>,
}

/// The auth method through which the mesh's pods get their services' identities.
#[derive(Debug, Deserialize)]
struct Login {
    name: String,
    /// Where the servers reach the Kubernetes API.
    host: String,
    /// It holds the token with which they review others, and the API's CA.
    secret: String,
    selector: String,
    gateways: Vec<Gateway>,
}

/// One of the chart's. Its account is not named after it, so a role gives it its identity.
#[derive(Debug, Deserialize)]
struct Gateway {
    name: String,
    role: String,
    selector: String,
}

/// One value in a Secret.
#[derive(Clone, Debug, Deserialize)]
struct Entry {
    name: String,
    key: String,
}

#[derive(Debug, Deserialize)]
struct Ca {
    certificate: Entry,
    key: Entry,
    /// Otherwise it is the user's.
    generate: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Certificate {
    secret: String,
    /// A client's is for the address of every node.
    is_server: bool,
    names: Vec<String>,
    addresses: Vec<IpAddr>,
}

#[derive(Debug, Deserialize)]
struct Token {
    secret: Entry,
    policy: String,
    rules: String,
}

/// Keeps the plan fulfilled, and says whether it ever has been. It never returns.
pub async fn run(
    client: kube::Client,
    plan: &Plan,
    servers: ServerSettings,
    is_done: &watch::Sender<bool>,
) {
    loop {
        persist("set everything up yet", async || fulfil(&client, plan, &servers).await).await;
        if !is_done.send_replace(true) {
            tracing::info!("everything is set up");
        }
        sleep(INTERVAL).await;
    }
}

/// Secrets come first, since the servers wait for them.
async fn fulfil(client: &kube::Client, plan: &Plan, servers: &ServerSettings) -> Result<()> {
    let secrets = Secrets::new(client.clone());
    if let Some(entry) = &plan.gossip_key {
        secrets.get_or_make(entry, BASE64_STANDARD.encode(rand::random::<[u8; 32]>())).await?;
    }
    let mut tokens = Vec::new();
    for entry in plan.bootstrap_token.iter().chain(plan.tokens.iter().map(|token| &token.secret)) {
        tokens.push(secrets.get_or_make(entry, uuid::Uuid::new_v4().to_string()).await?);
    }
    let mut servers = servers.clone();
    if let Some(ca) = &plan.ca {
        let trusted = certificates::keep(client, &secrets, ca, plan).await?;
        servers.tls.iter_mut().for_each(|tls| tls.ca_certificates.clone_from(&trusted));
    }
    let Some((management, others)) = tokens.split_first() else { return Ok(()) };
    let client = access::keep(servers, management, plan.tokens.iter().zip(others)).await?;
    match &plan.login {
        Some(login) => access::keep_login(&client, &secrets, login).await,
        None => Ok(()),
    }
}
