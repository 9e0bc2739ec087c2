//! `agent`: builds each part from the configuration, joins them up, and runs until told to stop.

mod acl;
mod auto_encrypt;
mod auto_reload;
mod cluster;
mod condition;
mod control;
mod data_dir;
mod listeners;
mod peers;
mod process;
mod providers;
mod recovery;
mod reload;
mod running;
mod settings;
mod upkeep;
mod watches;

use anyhow::{Context, bail};
use tribune_config::{AgentFlags, Loaded, Purpose};
use tribune_model::Timestamp;

use crate::cli::{Outcome, print_findings};
use crate::machine::ThisMachine;

pub use process::raise_open_file_limit;

/// For the log, at a start or a reload.
fn warnings(loaded: &Loaded) -> Vec<String> {
    let certificates = tribune_doctor::certificates(loaded, Timestamp::now());
    let own = loaded.findings.iter().map(ToString::to_string);
    own.chain(certificates.iter().map(tribune_doctor::Finding::in_one_line)).collect()
}

pub fn run(flags: AgentFlags) -> Outcome {
    let loaded = tribune_config::load(&flags, &ThisMachine);
    let warnings = warnings(&loaded);
    let Some(config) = loaded.config else {
        print_findings(&loaded.findings, Purpose::Run);
        bail!("==> The configuration was refused, and the agent did not start");
    };
    let runtime = tokio::runtime::Runtime::new().context("==> Error starting agent")?;
    let outcome = runtime.block_on(async {
        let agent = running::Running::start(flags, config, &warnings).await;
        agent.context("==> Error starting agent")?.run().await
    });
    // Dropping it would wait for a name lookup that has been given up on.
    runtime.shutdown_background();
    outcome
}
