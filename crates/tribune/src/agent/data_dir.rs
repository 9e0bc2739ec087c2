//! The data directory: whose it is, who is using it, and the node's ID.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use tribune_config::NodeId;
use tribune_model::is_uuid;
use uuid::Uuid;

/// The layout of the directory. What is in each subdirectory has a version of its own.
const FORMAT: u32 = 1;
const FORMAT_FILE: &str = "tribune-format";
const NODE_ID_FILE: &str = "node-id";
/// Empty. It says that `raft` has held a log, and so that one without a log has lost it.
const RAFT_MARK_FILE: &str = "has-raft";
const CONSUL_FILES: [&str; 4] =
    ["raft/raft.db", "raft/wal", "serf/local.snapshot", "serf/remote.snapshot"];

/// No other agent can open the directory while this exists.
pub struct DataDir {
    path: PathBuf,
    _lock: File,
}

impl DataDir {
    pub fn open(path: &Path) -> Result<Self> {
        if let Some(found) = CONSUL_FILES.iter().find(|file| path.join(file).exists()) {
            bail!(
                "the data directory {path:?} is Consul's (it has {found}), and nothing in it was \
                 touched: give tribune an empty directory of its own"
            );
        }
        let lock = lock(path).with_context(|| format!("cannot use the data directory {path:?}"))?;
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    pub fn raft(&self) -> PathBuf {
        self.path.join("raft")
    }

    /// To be asked before a server starts, which makes a new log.
    pub fn has_lost_raft(&self) -> bool {
        let is_empty = !fs::read_dir(self.raft()).is_ok_and(|mut files| files.next().is_some());
        is_empty && self.path.join(RAFT_MARK_FILE).exists()
    }

    pub fn mark_raft(&self) -> Result<()> {
        let path = self.path.join(RAFT_MARK_FILE);
        File::create(&path).map(drop).with_context(|| format!("cannot write {path:?}"))
    }

    /// Where Consul's instructions say to put it.
    pub fn peers_file(&self) -> PathBuf {
        self.raft().join("peers.json")
    }

    pub fn gossip(&self) -> PathBuf {
        self.path.join("serf")
    }

    pub fn local(&self) -> PathBuf {
        self.path.join("local")
    }

    /// Where Consul's instructions say to put it.
    pub fn bootstrap_reset_file(&self) -> PathBuf {
        self.path.join("acl-bootstrap-reset")
    }

    pub fn tokens_file(&self) -> PathBuf {
        self.path.join("acl-tokens.json")
    }

    /// The ID in the directory; or else a new one, which is saved there.
    fn keep_node_id(&self, new: impl FnOnce() -> Result<Uuid>) -> Result<String> {
        let path = self.path.join(NODE_ID_FILE);
        match fs::read_to_string(&path) {
            Ok(text) => {
                let id = text.trim_start_matches('\u{feff}').trim().to_lowercase();
                ensure!(
                    is_uuid(&id),
                    "{path:?} holds no UUID: restore it, or delete it to get a new node ID"
                );
                Ok(id)
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let id = new()?.to_string();
                self.write(&path, &id).with_context(|| format!("cannot write {path:?}"))?;
                Ok(id)
            }
            Err(error) => Err(error).with_context(|| format!("cannot read {path:?}")),
        }
    }

    fn write(&self, path: &Path, text: &str) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(&self.path)?.sync_all()
    }
}

fn lock(directory: &Path) -> Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let path = directory.join(FORMAT_FILE);
    let mut file = File::options().read(true).append(true).create(true).open(path)?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            bail!("another agent is using it: stop that one, or give this one its own data_dir")
        }
        Err(TryLockError::Error(error)) => return Err(error.into()),
    }
    let mut format = String::new();
    file.read_to_string(&mut format)?;
    match format.trim() {
        "" => writeln!(file, "{FORMAT}").and_then(|()| file.sync_all())?,
        format => match format.parse::<u32>() {
            Ok(FORMAT) => {}
            Ok(newer) if newer > FORMAT => bail!(
                "it has format {newer}, and this tribune reads format {FORMAT}: a newer version \
                 wrote it, so upgrade this one"
            ),
            _ => bail!("{FORMAT_FILE} is damaged: it should hold a number, such as {FORMAT}"),
        },
    }
    Ok(file)
}

pub fn node_id(wanted: &NodeId, directory: Option<&DataDir>) -> Result<String> {
    let new = || if *wanted == NodeId::FromHost { id_of_machine() } else { Ok(Uuid::new_v4()) };
    match (wanted, directory) {
        (NodeId::Given(id), _) => Ok(id.clone()),
        (_, Some(directory)) => directory.keep_node_id(new),
        (_, None) => Ok(new()?.to_string()),
    }
}

/// Hashed, because the machine's own ID is not meant to be published.
fn id_of_machine() -> Result<Uuid> {
    let id = fs::read("/etc/machine-id").ok().filter(|id| !id.trim_ascii().is_empty()).context(
        "disable_host_node_id is false, but /etc/machine-id gives no ID: set it to true, or set node_id",
    )?;
    Ok(Uuid::from_slice(&Sha256::digest(id.trim_ascii())[..16])?)
}
