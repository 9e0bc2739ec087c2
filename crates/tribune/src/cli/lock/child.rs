//! The command that runs under a lock.

use std::io::{self, IsTerminal};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::Command;

const GRACE: Duration = Duration::from_secs(5);
const GROUP_POLL: Duration = Duration::from_millis(20);

pub struct Child {
    process: tokio::process::Child,
    /// Whom to signal: negative for a whole process group.
    target: Pid,
}

impl Child {
    pub fn start(mut command: Command, pass_stdin: bool) -> Result<Self> {
        command.env("CONSUL_LOCK_HELD", "true");
        command.stdin(if pass_stdin { Stdio::inherit() } else { Stdio::null() });
        // Only the foreground process group may read a terminal, so such a child stays in ours.
        let has_own_group = !(pass_stdin && io::stdin().is_terminal());
        if has_own_group {
            command.process_group(0);
        }
        let program = command.as_std().get_program().to_owned();
        let process = command.spawn().with_context(|| format!("cannot run {program:?}"))?;
        let id = process.id().context("it has no process ID")?.cast_signed();
        Ok(Self { process, target: Pid::from_raw(if has_own_group { -id } else { id }) })
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.process.wait().await
    }

    pub fn signal(&self, signal: Signal) {
        // It fails only if nobody is left to receive it.
        kill(self.target, signal).ok();
    }

    /// Asks the command and all that it started to end, and kills what outlasts the grace period.
    pub async fn end(&mut self, signal: Signal) {
        self.signal(signal);
        let all_gone = async {
            self.process.wait().await.ok();
            while kill(self.target, None).is_ok() {
                tokio::time::sleep(GROUP_POLL).await;
            }
        };
        if tokio::time::timeout(GRACE, all_gone).await.is_err() {
            self.signal(Signal::SIGKILL);
        }
    }
}
