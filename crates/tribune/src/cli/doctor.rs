//! `doctor`

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use clap::Args;
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser};
use tribune_client::TlsSettings;
use tribune_doctor::{Files, NomadSource, RULES, Sources};
use tribune_kubernetes::survey::{self, Survey};

use super::api::AgentFlags;
use super::output::{self, FormatFlag};
use super::{Outcome, SUCCESS, k8s};
use crate::machine::ThisMachine;

const FOUND: u8 = 2;
const SOURCES: [&str; 3] = ["agent", "nomad", "kubernetes"];
const MOST_SERVICES: usize = 5000;
/// Longer than a server holds a request while it has no leader.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Args)]
pub struct Doctor {
    /// A file or directory that the agent reads; may be repeated
    #[arg(long, visible_alias = "config-file", value_name = "PATH")]
    config_dir: Vec<PathBuf>,
    /// Configuration that the agent gets from flags; may be repeated
    #[arg(long, value_name = "TEXT")]
    hcl: Vec<String>,
    /// A file or directory that Nomad reads; may be repeated
    #[arg(long, value_name = "PATH")]
    nomad_config: Vec<PathBuf>,
    /// Nomad's API [NOMAD_ADDR, or else http://127.0.0.1:4646]
    #[arg(long, value_name = "URL")]
    nomad_addr: Option<String>,
    /// The Kubernetes cluster, if not the one that kubectl would use
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Walk only the path from this service
    #[arg(long, value_name = "SERVICE", requires = "to", value_parser = NonEmptyStringValueParser::new())]
    from: Option<String>,
    /// To this one
    #[arg(long, value_name = "SERVICE", requires = "from", value_parser = NonEmptyStringValueParser::new())]
    to: Option<String>,
    /// What to leave out, with commas between: agent, nomad, kubernetes, or a rule's name
    #[arg(long, value_name = "NAMES", value_delimiter = ',', hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(SOURCES.into_iter().chain(RULES)))]
    skip: Vec<String>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Doctor {
    pub async fn run(self) -> Outcome {
        let wants = |source| !self.skip.iter().any(|skipped| skipped == source);
        ensure!(
            self.from.is_none() || wants("agent"),
            "A path is read from the agent: remove -skip=agent"
        );
        let files = (!self.config_dir.is_empty() || !self.hcl.is_empty()).then(|| {
            let (config_paths, hcl) = (self.config_dir.clone(), self.hcl.clone());
            let flags = tribune_config::AgentFlags { config_paths, hcl, ..Default::default() };
            Files { flags, host: &ThisMachine }
        });
        let is_named = self.agent.names_address();
        let address = files.as_ref().filter(|_| !is_named).and_then(Files::api_address);
        let client = self.agent.clone().redirected(address, None).client()?.with_patience(PATIENCE);
        let mut kubernetes = match wants("kubernetes") {
            true => Some(self.survey().await),
            false => None,
        };
        let unreadable = kubernetes.take_if(|survey| survey.is_err() && self.kubeconfig.is_some());
        let has_other_source = files.is_some()
            || self.kubeconfig.is_some()
            || self.nomad_addr.is_some()
            || !self.nomad_config.is_empty();
        let mut report = match self.from.as_ref().zip(self.to.as_ref()) {
            Some((from, to)) => {
                tribune_doctor::walk(
                    &client,
                    from,
                    to,
                    kubernetes.iter().flatten().next(),
                    &self.skip,
                )
                .await
            }
            None => {
                let sources = Sources {
                    agent: wants("agent").then_some(&client),
                    expects_agent: is_named || !has_other_source,
                    files,
                    nomad: wants("nomad").then(|| self.nomad()),
                    kubernetes,
                    most_services: MOST_SERVICES,
                };
                tribune_doctor::examine(sources).await
            }
        };
        if let Some(Err(why)) = unreadable {
            report.unreadable("Kubernetes", why, "Correct -kubeconfig, or the rights of its user.");
        }
        self.skip.iter().for_each(|skipped| report.skip(skipped));
        if self.format.is_json() { output::json(&report) } else { output::line(&report) }?;
        if report.findings.is_empty() { SUCCESS } else { Ok(ExitCode::from(FOUND)) }
    }

    fn nomad(&self) -> NomadSource {
        let variable =
            |name| env::var(name).ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        NomadSource {
            config_paths: self.nomad_config.clone(),
            address: self.nomad_addr.clone().or(variable("NOMAD_ADDR")),
            token: variable("NOMAD_TOKEN"),
            tls: TlsSettings {
                ca_file: variable("NOMAD_CACERT").map(PathBuf::from),
                ca_path: variable("NOMAD_CAPATH").map(PathBuf::from),
                cert_file: variable("NOMAD_CLIENT_CERT").map(PathBuf::from),
                key_file: variable("NOMAD_CLIENT_KEY").map(PathBuf::from),
                server_name: variable("NOMAD_TLS_SERVER_NAME"),
                ..TlsSettings::default()
            },
        }
    }

    async fn survey(&self) -> Result<Survey, String> {
        let look = async {
            let client = tribune_kubernetes::connect(self.kubeconfig.as_deref()).await?;
            survey::take(&client, k8s::sync_options).await
        };
        match tokio::time::timeout(PATIENCE, look).await {
            Ok(survey) => survey.map_err(|error| {
                Vec::from_iter(error.chain().take(2).map(ToString::to_string)).join(": ")
            }),
            Err(_) => Err(format!("its API did not answer within {PATIENCE:?}")),
        }
    }
}
