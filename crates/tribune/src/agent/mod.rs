//! `agent`: builds each part from the configuration, joins them up, and runs until told to stop.

mod acl;
mod auto_encrypt;
mod auto_reload;
mod cluster;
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
use tribune_config::{AgentFlags, Purpose};

use crate::cli::{Outcome, print_findings};
use crate::machine::ThisMachine;

pub use process::raise_open_file_limit;

pub fn run(flags: AgentFlags) -> Outcome {
    let loaded = tribune_config::load(&flags, &ThisMachine);
    let Some(config) = loaded.config else {
        print_findings(&loaded.findings, Purpose::Run);
        bail!("==> The configuration was refused, and the agent did not start");
    };
    let runtime = tokio::runtime::Runtime::new().context("==> Error starting agent")?;
    let outcome = runtime.block_on(async {
        let agent = running::Running::start(flags, config, &loaded.findings).await;
        agent.context("==> Error starting agent")?.run().await
    });
    // Dropping it would wait for a name lookup that has been given up on.
    runtime.shutdown_background();
    outcome
}
