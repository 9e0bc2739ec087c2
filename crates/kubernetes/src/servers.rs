//! Finding a server that answers, and a token for it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;
use rand::seq::SliceRandom;
use tokio::process::Command;
use tokio::time::{sleep, timeout};
use tribune_client::{Client, Settings, TlsSettings};
use tribune_model::Secret;

use crate::retry::{Complaint, RETRY_PAUSE, persist};

/// A server holds a request for this long while there is no leader.
const ELECTION_TIME: Duration = Duration::from_secs(7);

#[derive(Clone)]
pub struct ServerSettings {
    /// Hosts with commas between them, or `exec=` and a command that prints addresses.
    pub addresses: String,
    pub port: u16,
    pub tls: Option<TlsSettings>,
    pub credential: Credential,
    /// How long each server has to answer at first.
    pub patience: Duration,
}

#[derive(Clone)]
pub enum Credential {
    None,
    Token(Secret),
    TokenFile(PathBuf),
    Login { method: String, bearer_file: PathBuf, meta: BTreeMap<String, String> },
}

/// One that has answered.
pub struct Server {
    pub address: SocketAddr,
    /// With the name to expect.
    pub tls: Option<TlsSettings>,
    pub client: Client,
}

pub struct Servers {
    settings: ServerSettings,
    /// With the token of the last login.
    logged_in: Mutex<Option<Client>>,
}

impl Servers {
    pub fn new(settings: ServerSettings) -> Self {
        Self { settings, logged_in: Mutex::default() }
    }

    /// Runs `work`, and after each failure runs it again with whichever server answers then.
    pub async fn keep(&self, what: &str, work: impl AsyncFn(&Client) -> Result<()>) {
        let mut complaint = Complaint::default();
        loop {
            if let Err(error) = async { work(&self.connect().await?).await }.await {
                metrics::counter!("sync.errors").increment(1);
                complaint.make(what, &error);
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    pub async fn connect(&self) -> Result<Client> {
        Ok(self.find(None).await?.client)
    }

    /// Any that knows a leader, and `preferred` if that does.
    pub async fn find(&self, preferred: Option<SocketAddr>) -> Result<Server> {
        let mut failure = anyhow!("{:?} gives no address", self.settings.addresses);
        let mut candidates = self.candidates().await?;
        candidates.shuffle(&mut rand::rng());
        candidates.sort_by_key(|(_, address)| Some(*address) != preferred);
        for (host, address) in candidates {
            let mut tls = self.settings.tls.clone();
            if let Some(tls) = &mut tls {
                tls.server_name.get_or_insert(host);
            }
            let client = self.client(address, tls.clone())?;
            let leader =
                timeout(self.settings.patience, client.get("status/leader").json::<String>());
            failure = match leader.await {
                Ok(Ok(leader)) if !leader.is_empty() => {
                    return Ok(Server { address, tls, client: self.with_token(client).await? });
                }
                Ok(Ok(_)) => anyhow!("the servers have no leader"),
                Ok(Err(error)) => error.into(),
                Err(_) => anyhow!("{address} did not answer"),
            };
        }
        Err(failure)
    }

    /// Resolves once a server has answered, and accepted the token.
    pub async fn reached(&self) {
        let ask = async || Ok(self.connect().await?.get("catalog/service/consul").send().await?);
        persist("reach the servers", ask).await;
    }

    pub async fn log_out(&self) {
        let client = self.logged_in.lock().take();
        if let Some(client) = client {
            timeout(self.settings.patience, client.logout()).await.ok();
        }
    }

    /// Each address, with the name that led to it.
    async fn candidates(&self) -> Result<Vec<(String, SocketAddr)>> {
        let hosts = match self.settings.addresses.strip_prefix("exec=") {
            Some(line) => {
                let mut words = line.split_whitespace();
                let mut command = Command::new(words.next().unwrap_or_default());
                let output = timeout(
                    self.settings.patience,
                    command.args(words).kill_on_drop(true).output(),
                )
                .await;
                let output = output
                    .with_context(|| format!("{line:?} did not finish"))?
                    .with_context(|| format!("cannot run {line:?}"))?;
                ensure!(output.status.success(), "{line:?} failed: {}", output.status);
                String::from_utf8(output.stdout)?
            }
            None => self.settings.addresses.replace(',', " "),
        };
        let mut found = Vec::new();
        for host in hosts.split_whitespace().map(|host| host.trim_matches(['[', ']'])) {
            let addresses = tokio::net::lookup_host((host, self.settings.port)).await;
            found.extend(addresses.into_iter().flatten().map(|address| (host.to_owned(), address)));
        }
        Ok(found)
    }

    fn client(&self, address: SocketAddr, tls: Option<TlsSettings>) -> Result<Client> {
        let (address, use_tls, tls) =
            (Some(address.to_string()), tls.is_some(), tls.unwrap_or_default());
        Ok(Client::new(&Settings { address, use_tls, tls, ..Settings::default() })?
            .with_patience(self.settings.patience + ELECTION_TIME))
    }

    async fn with_token(&self, client: Client) -> Result<Client> {
        let (method, bearer_file, meta) = match &self.settings.credential {
            Credential::None => return Ok(client),
            Credential::Token(token) => return Ok(client.with_token(Some(token.0.clone()))),
            Credential::TokenFile(path) => return Ok(client.with_token(Some(read_secret(path)?.0))),
            Credential::Login { method, bearer_file, meta } => (method, bearer_file, meta),
        };
        let earlier = self.logged_in.lock().as_ref().and_then(Client::token).map(String::from);
        let secret = match earlier {
            Some(secret) if is_known(&client, &secret).await? => secret,
            _ => client.login(method, &read_secret(bearer_file)?, meta).await?.secret_id.0,
        };
        Ok(self.logged_in.lock().insert(client.with_token(Some(secret))).clone())
    }
}

/// Whether a token has this secret.
pub(crate) async fn is_known(client: &Client, secret: &str) -> Result<bool> {
    match client.clone().with_token(Some(secret.into())).get("acl/token/self").send().await {
        Ok(()) => Ok(true),
        Err(tribune_client::Error::Status { status, .. }) if status == 403 => Ok(false),
        Err(error) => Err(error.into()),
    }
}

fn read_secret(path: &Path) -> Result<Secret> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {path:?}"))?;
    Ok(Secret(text.trim_start_matches('\u{feff}').trim().into()))
}
