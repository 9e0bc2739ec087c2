//! What can go wrong, in words that tell an operator what to do.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// This server does not lead, and certainly appended nothing. Clients match this phrase.
    #[error("No cluster leader")]
    NoLeader,
    /// The entry was appended, and another leader may or may not commit it. Clients match this too.
    #[error("leadership lost while committing log")]
    OutcomeUnknown,
    /// The request makes no sense, and nothing was appended.
    #[error("{0}")]
    Rejected(String),
    /// A change of membership or of leader that may still take effect.
    #[error("timed out waiting for the other servers")]
    TimedOut,
    /// A proposal that ends this way may or may not be in the log after a restart.
    #[error("consensus has stopped: {0}")]
    Stopped(String),
}

impl Error {
    /// Stands in until the supervisor has found out why Raft stopped.
    pub(crate) fn gone() -> Self {
        Self::Stopped(String::new())
    }
}

const RECOVERY: &str = "Nothing was changed. Restore the data directory from a backup, \
                        or move it aside to start with no data";

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{0} is in use by another agent. Stop that agent, or give this one its own data_dir")]
    InUse(PathBuf),
    #[error(
        "{0} belongs to Consul, whose data directory tribune cannot read. Nothing was changed. \
         Use an empty data_dir"
    )]
    Consul(PathBuf),
    #[error(
        "{path} has format {found}, and this version of tribune reads up to {known}. Nothing was \
         changed. Run the version that wrote it, or a newer one"
    )]
    Newer { path: PathBuf, found: u32, known: u32 },
    #[error("{path} is damaged: {problem}. {RECOVERY}")]
    Damaged { path: PathBuf, problem: String },
    #[error("{path} is missing: {evidence}. {RECOVERY}")]
    Missing { path: PathBuf, evidence: String },
    #[error(
        "the disk is full: cannot write to {path}: {cause}. Free some space and start the agent \
         again; every acknowledged write is safe"
    )]
    DiskFull { path: PathBuf, cause: io::Error },
    #[error(
        "cannot use {path}: {cause}. Check its permissions and its disk, then start the agent again"
    )]
    Io { path: PathBuf, cause: io::Error },
    #[error("{0}")]
    Failed(String),
}

impl StartError {
    pub(crate) fn io(path: &Path, cause: io::Error) -> Self {
        let path = path.to_owned();
        match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                Self::DiskFull { path, cause }
            }
            _ => Self::Io { path, cause },
        }
    }

    pub(crate) fn failed(cause: impl Display) -> Self {
        Self::Failed(cause.to_string())
    }

    pub(crate) fn damaged(path: &Path, problem: impl Display) -> Self {
        Self::Damaged { path: path.to_owned(), problem: problem.to_string() }
    }

    pub(crate) fn missing(path: &Path, evidence: impl Display) -> Self {
        Self::Missing { path: path.to_owned(), evidence: evidence.to_string() }
    }
}

/// Names the file that an I/O error is about.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, StartError>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, StartError> {
        self.map_err(|cause| StartError::io(path, cause))
    }
}

/// The first fatal error, kept in our own words: openraft rewraps the errors that it is given, and
/// the later ones are only consequences.
#[derive(Clone, Default)]
pub(crate) struct Fault(Arc<OnceLock<String>>);

impl Fault {
    /// Returns the error that makes openraft stop.
    pub fn raise(&self, cause: impl Display) -> io::Error {
        io::Error::other(self.0.get_or_init(|| cause.to_string()).clone())
    }

    pub fn cause_or(&self, fallback: impl Display) -> String {
        self.0.get().cloned().unwrap_or_else(|| fallback.to_string())
    }
}

/// Runs slow or disk-bound work off the runtime's threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StartError> + Send + 'static,
) -> Result<T, StartError> {
    let joined = tokio::task::spawn_blocking(work).await;
    joined.map_err(|error| StartError::Failed(error.to_string()))?
}
