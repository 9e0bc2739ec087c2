//! `info`, `monitor`, `reload` and `leave`: looking at one agent, and telling it what to do.

use anyhow::{Context, bail};
use clap::Args;

use super::api::AgentFlags;
use super::output::{self, FormatFlag};
use super::signals::Signals;
use super::{Outcome, SUCCESS};

#[derive(Args)]
pub struct Info {
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Info {
    pub async fn run(self) -> Outcome {
        let stats = self.agent.client()?.agent_info().await.context("Error querying agent")?.stats;
        if self.format.is_json() {
            return output::json(&stats).and(SUCCESS);
        }
        for (section, values) in stats {
            output::line(format_args!("{section}:"))?;
            output::lines(values.iter().map(|(name, value)| format!("\t{name} = {value}")))?;
        }
        SUCCESS
    }
}

#[derive(Args)]
pub struct Monitor {
    /// The least severe level to show: trace, debug, info, warn or error
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: String,
    /// Print each line as JSON
    #[arg(long)]
    log_json: bool,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Monitor {
    pub async fn run(self) -> Outcome {
        Signals::stopping()?.interrupt(self.follow()).await.unwrap_or(SUCCESS)
    }

    async fn follow(self) -> Outcome {
        let log = self.agent.client()?.monitor(&self.log_level, self.log_json).await;
        let mut log = log.context("Error starting monitor")?;
        while let Ok(Some(text)) = log.next().await {
            output::bytes(&text)?;
        }
        bail!(
            "Remote side ended the monitor! The agent has stopped, or the connection to it broke."
        )
    }
}

pub async fn reload(agent: AgentFlags) -> Outcome {
    agent.client()?.reload().await.context("Error reloading")?;
    output::line("Configuration reload triggered").and(SUCCESS)
}

pub async fn leave(agent: AgentFlags) -> Outcome {
    agent.client()?.leave().await.context("Error leaving")?;
    output::line("Graceful leave complete").and(SUCCESS)
}
