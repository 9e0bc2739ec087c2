//! `watch`

use std::ffi::{OsStr, OsString};

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use nix::sys::signal::kill;
use nix::unistd::Pid;
use tokio::process::Command;
use tribune_gostyle::flags::parse_bool;
use tribune_model::{WatchPlan, WatchTarget};
use tribune_watch::{Change, Output, Program, Watcher, program_command, shell_command};

use super::api::{ServerFlags, non_empty};
use super::output::{self, AlwaysJson};
use super::signals::Signals;
use super::{Outcome, SUCCESS};

const QUERY_FAILED: &str = "Error querying Consul agent";
const HANDLER_FAILED: &str = "Error executing handler";

#[derive(Args)]
pub struct Watch {
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    _format: AlwaysJson,
    #[command(flatten)]
    shell: ShellFlag,
    #[command(flatten)]
    server: ServerFlags,
    /// The command to run, with the result as JSON on its standard input
    child: Vec<OsString>,
}

#[derive(Args)]
pub struct ShellFlag {
    /// Run the command with $SHELL, which is the default; -shell=false runs it directly
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, hide_possible_values = true)]
    shell: Option<bool>,
}

impl ShellFlag {
    pub fn command(&self, words: &[OsString]) -> Command {
        match self.shell {
            Some(false) => program_command(words),
            _ => shell_command(words.join(OsStr::new(" "))),
        }
    }
}

#[derive(Args)]
struct TargetFlags {
    /// What to watch (required)
    #[arg(long = "type", value_name = "TYPE", ignore_case = true)]
    kind: Option<Kind>,
    /// For key: the key
    #[arg(long)]
    key: Option<String>,
    /// For keyprefix: the prefix
    #[arg(long)]
    prefix: Option<String>,
    /// For service and connect_leaf, and optionally checks: the service
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// For service: only instances with this tag; may be repeated
    #[arg(long)]
    tag: Vec<String>,
    /// For service: true for only instances that pass every check
    // Not a `bool`, because in Consul its value may be the next word.
    #[arg(long, value_name = "BOOL")]
    passingonly: Option<String>,
    /// For checks: only those that are passing, warning or critical
    #[arg(long)]
    state: Option<String>,
    /// For event: only events of this name
    #[arg(long)]
    name: Option<String>,
    /// For services, nodes, service and checks: a filter expression
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Kind {
    Key,
    Keyprefix,
    Services,
    Nodes,
    Service,
    Checks,
    Event,
    #[value(name = "connect_roots")]
    ConnectRoots,
    #[value(name = "connect_leaf")]
    ConnectLeaf,
}

impl Watch {
    pub async fn run(self) -> Outcome {
        let plan = self.target.plan(self.server.stale)?;
        let mut watcher = Watcher::new(self.server.client()?, plan);
        if self.child.is_empty() {
            return output::json(&watcher.next().await.context(QUERY_FAILED)?.value).and(SUCCESS);
        }
        let mut signals = Signals::stopping()?;
        let mut is_first = true;
        while let Ok(change) = signals.interrupt(next_change(&mut watcher, is_first)).await {
            is_first = false;
            let handler =
                Program::start(self.shell.command(&self.child), &change?, Output::Inherit);
            let handler = handler.context(HANDLER_FAILED)?;
            let id = handler.id().map(|id| Pid::from_raw(id.cast_signed()));
            match signals.interrupt(handler.finish()).await {
                Ok(finished) => finished.context(HANDLER_FAILED)?,
                Err(signal) => {
                    if let Some(id) = id {
                        kill(id, signal).ok();
                    }
                    break;
                }
            }
        }
        SUCCESS
    }
}

/// An error in the first query is a mistake, which ends the command. Later ones are outages.
async fn next_change(watcher: &mut Watcher, is_first: bool) -> Result<Change> {
    loop {
        match watcher.next().await {
            Err(error) if !is_first || error.is_leaderless() => {
                let pause = watcher.backoff();
                output::warn(format_args!("Watch errored: {error}; trying again in {pause:?}"));
            }
            result => return result.context(QUERY_FAILED),
        }
    }
}

impl TargetFlags {
    /// Takes the flags that the type has a use for; any left over is a mistake.
    fn plan(mut self, stale: bool) -> Result<WatchPlan> {
        let kind = self.kind.context("Watch type must be specified, with -type")?;
        let target = self.take_target(kind)?;
        let takes_filter =
            matches!(kind, Kind::Services | Kind::Nodes | Kind::Service | Kind::Checks);
        let filter = self.filter.take_if(|_| takes_filter);
        let left_over = [
            ("key", self.key),
            ("prefix", self.prefix),
            ("service", self.service),
            ("tag", self.tag.pop()),
            ("passingonly", self.passingonly),
            ("state", self.state),
            ("name", self.name),
            ("filter", self.filter),
        ];
        for (name, value) in left_over {
            if non_empty(value).is_some() {
                bail!("Invalid parameters: -{name} does not apply to this type of watch");
            }
        }
        Ok(WatchPlan { target, datacenter: None, token: None, stale, filter })
    }

    fn take_target(&mut self, kind: Kind) -> Result<WatchTarget> {
        let take = |flag: &mut Option<String>| non_empty(flag.take());
        let required = |flag: &mut Option<String>, name: &str| {
            take(flag)
                .with_context(|| format!("Must specify a single {name} to watch, with -{name}"))
        };
        Ok(match kind {
            Kind::Key => WatchTarget::Key(required(&mut self.key, "key")?),
            Kind::Keyprefix => WatchTarget::KeyPrefix(required(&mut self.prefix, "prefix")?),
            Kind::Services => WatchTarget::Services,
            Kind::Nodes => WatchTarget::Nodes,
            Kind::Service => WatchTarget::Service {
                name: required(&mut self.service, "service")?,
                tags: std::mem::take(&mut self.tag),
                passing_only: take(&mut self.passingonly)
                    .map_or(Ok(false), |text| parse_bool(&text).map_err(anyhow::Error::msg))
                    .context("Failed to parse -passingonly")?,
            },
            Kind::Checks => match (take(&mut self.service), take(&mut self.state)) {
                (Some(_), Some(_)) => bail!("Cannot specify service and state: give one of them"),
                (Some(service), None) => WatchTarget::ServiceChecks(service),
                (None, state) => {
                    let state = state.filter(|state| !state.eq_ignore_ascii_case("any"));
                    let status = state.map(|state| state.parse()).transpose();
                    WatchTarget::Checks(status.map_err(|error: String| anyhow::Error::msg(error))?)
                }
            },
            Kind::Event => WatchTarget::Event(take(&mut self.name)),
            Kind::ConnectRoots => WatchTarget::Roots,
            Kind::ConnectLeaf => WatchTarget::Leaf(required(&mut self.service, "service")?),
        })
    }
}
