//! The agent's dealings with the system that runs it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use sd_notify::NotifyState;
use tribune_checks::DockerDaemon;

/// The usual soft limit, 1,024, is fewer than a server's clients. Go programs raise it too.
pub fn raise_open_file_limit() {
    let raised = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard));
    if let Err(error) = raised {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}

/// Does nothing unless systemd asked to be told.
pub fn notify_systemd(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!(%error, "cannot notify systemd");
    }
}

/// From the variables that Docker's own client reads.
pub fn docker_daemon() -> DockerDaemon {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let needs_tls = variable("DOCKER_TLS_VERIFY").or(variable("DOCKER_TLS")).is_some();
    DockerDaemon { host: variable("DOCKER_HOST"), needs_tls }
}

/// Removed when dropped.
pub struct PidFile(PathBuf);

impl PidFile {
    pub fn create(path: &Path) -> Result<Self> {
        fs::write(path, std::process::id().to_string())
            .with_context(|| format!("cannot write pid_file {path:?}"))?;
        Ok(Self(path.to_owned()))
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_file(&self.0) {
            tracing::warn!(%error, path = ?self.0, "cannot remove pid_file");
        }
    }
}
