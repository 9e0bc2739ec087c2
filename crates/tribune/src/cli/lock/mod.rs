//! `lock`

mod child;

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::Args;
use nix::sys::signal::Signal;
use tribune_client::{Lock, LockError};
use tribune_gostyle::duration;
use tribune_watch::describe_exit;

use self::child::Child;
use super::api::{ServerFlags, non_empty};
use super::signals::Signals;
use super::watch::ShellFlag;
use super::{Outcome, SUCCESS, output};

const CHILD_FAILED: u8 = 2;
/// How long to try releasing. If the agent cannot be reached, the session's TTL does it instead.
const RELEASE_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct LockCommand {
    /// How many may hold the lock at once; all contenders must agree
    #[arg(long = "n", value_name = "LIMIT", default_value_t = 1)]
    limit: usize,
    /// The name of the session, if not one made from the command
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    job: Job,
    #[command(flatten)]
    server: ServerFlags,
}

#[derive(Args)]
struct Job {
    /// Exit with 2 if the command fails; otherwise its failure is only reported
    #[arg(long)]
    child_exit_code: bool,
    /// How many failed checks of the lock to ride out, a second apart
    #[arg(long, value_name = "COUNT", default_value_t = 3)]
    monitor_retry: u32,
    /// Let the command read standard input
    #[arg(long)]
    pass_stdin: bool,
    /// Give up if the lock is not had in this time, such as 30s
    #[arg(long, alias = "try", value_name = "DURATION", value_parser = duration::parse)]
    timeout: Option<Duration>,
    /// Report each step
    #[arg(long)]
    verbose: bool,
    #[command(flatten)]
    shell: ShellFlag,
    /// Where in the key/value store the lock lives
    prefix: Option<String>,
    /// The command to run. If the lock is lost it gets SIGTERM, and SIGKILL 5 seconds later
    child: Vec<OsString>,
}

impl LockCommand {
    pub async fn run(self) -> Outcome {
        let Self { limit, name, job, server } = self;
        ensure!(limit > 0, "Lock holder limit must be positive");
        let Some(prefix) = job.prefix.as_deref().filter(|_| !job.child.is_empty()) else {
            bail!("Key prefix and child command must be specified");
        };
        let prefix = prefix.strip_prefix('/').unwrap_or(prefix);
        let name = non_empty(name).unwrap_or_else(|| {
            format!("Consul lock for '{}' at '{prefix}'", job.child.join(OsStr::new(" ")).display())
        });

        let lock = Lock::open(server.client()?, prefix, limit, &name).await;
        let lock = lock.context("Lock setup failed")?;
        match limit {
            1 => job.report(format_args!("Setting up lock at path: {}", lock.key())),
            _ => {
                job.report(format_args!("Setting up semaphore (limit {limit}) at prefix: {prefix}"))
            }
        }
        let outcome = job.run_holding(&lock).await;
        let released = tokio::time::timeout(RELEASE_PATIENCE, lock.release()).await;
        let code = outcome?;
        let released = released.context("Lock release failed: the agent did not answer")?;
        job.report(match released.context("Lock release failed")? {
            true => "Cleanup succeeded",
            false => "Cleanup aborted, lock in use",
        });
        Ok(code)
    }
}

/// What ended the wait for the command.
enum End {
    Exited,
    Signalled(Signal),
    Lost(LockError),
}

impl Job {
    async fn run_holding(&self, lock: &Lock) -> Outcome {
        let mut signals = Signals::fatal()?;
        let mut session_ended = pin!(lock.keep_alive());
        self.report("Attempting lock acquisition");
        let is_held = tokio::select! {
            acquired = lock.acquire(self.timeout.filter(|timeout| !timeout.is_zero())) => acquired,
            error = &mut session_ended => Err(error),
            _ = signals.next() => Ok(false),
        };
        ensure!(
            is_held.context("Lock acquisition failed")?,
            "Shutdown triggered or timeout during lock acquisition"
        );

        self.report("Starting handler");
        let mut child = match Child::start(self.shell.command(&self.child), self.pass_stdin) {
            Ok(child) => child,
            Err(error) => {
                return self.child_failed(format_args!("Error starting handler: {error:#}"));
            }
        };
        let mut lost = pin!(lock.lost(self.monitor_retry));
        let end = loop {
            tokio::select! {
                biased;
                _ = child.wait() => break End::Exited,
                error = &mut lost => break End::Lost(error),
                error = &mut session_ended => break End::Lost(error),
                signal = signals.next() => match signal {
                    Signal::SIGINT | Signal::SIGTERM => break End::Signalled(signal),
                    other => child.signal(other),
                },
            }
        };

        match &end {
            End::Exited => self.report("Child terminated, releasing lock"),
            End::Signalled(signal) => {
                self.report("Shutdown triggered, killing child");
                // The session is still being renewed, so the lock outlasts the child.
                tokio::select! {
                    () = child.end(*signal) => {}
                    _ = session_ended => child.signal(Signal::SIGKILL),
                }
            }
            End::Lost(cause) => {
                output::warn(format_args!("Lock lost, killing child: {cause}"));
                child.end(Signal::SIGTERM).await;
            }
        }
        let status = child.wait().await.context("Error waiting for the handler")?;
        match end {
            End::Signalled(_) => SUCCESS,
            _ if status.success() => SUCCESS,
            _ => {
                self.child_failed(format_args!("Error running handler: {}", describe_exit(status)))
            }
        }
    }

    fn child_failed(&self, message: impl Display) -> Outcome {
        output::warn(message);
        if self.child_exit_code { Ok(ExitCode::from(CHILD_FAILED)) } else { SUCCESS }
    }

    /// A closed pipe is no reason to leave a child running unguarded.
    fn report(&self, step: impl Display) {
        if self.verbose {
            output::line(step).ok();
        }
    }
}
