//! A machine that sums up its commands, and ways to look at a directory.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tribune_consensus::{
    Capture, Consensus, Machine, NoTransport, Options, Peer, StartError, Storage,
};

pub const LARGE: usize = 512 << 10;

/// Equal only after the same commands in the same order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub count: u32,
    pub digest: u32,
}

struct Tallier {
    tally: Tally,
    published: Arc<Mutex<Tally>>,
}

impl Machine for Tallier {
    fn apply(&mut self, command: &[u8]) -> io::Result<Bytes> {
        assert_ne!(command, b"panic");
        if command == b"unknown" {
            return Err(io::Error::other("no such command"));
        }
        let mut digest = crc32fast::Hasher::new_with_initial(self.tally.digest);
        digest.update(command);
        self.tally = Tally { count: self.tally.count + 1, digest: digest.finalize() };
        Ok(self.tally.count.to_string().into())
    }

    fn publish(&mut self) {
        *self.published.lock() = self.tally;
    }

    fn snapshot(&self) -> Capture {
        let Tally { count, digest } = self.tally;
        Box::new(move |to| write!(to, "{count} {digest}"))
    }

    fn restore(&mut self, from: &mut dyn Read) -> io::Result<()> {
        let text = io::read_to_string(from)?;
        let (count, digest) = text.split_once(' ').unwrap();
        self.tally = Tally { count: count.parse().unwrap(), digest: digest.parse().unwrap() };
        Ok(())
    }
}

pub fn peer() -> Peer {
    Peer {
        id: "5f0c3a52-7a1e-4d0b-9c57-2b6f1d8e4a90".to_owned(),
        name: "server-1".to_owned(),
        address: "127.0.0.1:8300".to_owned(),
    }
}

pub fn options(storage: Storage) -> Options {
    // An election timeout of days: a start that waited for one would never end.
    let raft_multiplier = 1_000_000;
    Options {
        this: peer(),
        storage,
        transport: Arc::new(NoTransport),
        snapshot_threshold: 16384,
        trailing_logs: 10240,
        raft_multiplier,
        recover: None,
    }
}

pub fn on_disk(dir: &Path) -> Options {
    options(Storage::Disk(dir.to_owned()))
}

pub fn compacting(dir: &Path) -> Options {
    Options { snapshot_threshold: 20, trailing_logs: 5, ..on_disk(dir) }
}

#[derive(Clone)]
pub struct Server {
    pub consensus: Consensus,
    published: Arc<Mutex<Tally>>,
}

impl Server {
    pub async fn try_start(options: Options) -> Result<Self, StartError> {
        let published = Arc::<Mutex<Tally>>::default();
        let machine = Tallier { tally: Tally::default(), published: published.clone() };
        let this = options.this.clone();
        let consensus = Consensus::start(options, Box::new(machine)).await?;
        if !consensus.has_state() {
            consensus.bootstrap([(consensus.raft_id(), this)].into()).await.unwrap();
        }
        Ok(Self { consensus, published })
    }

    pub async fn start(options: Options) -> Self {
        Self::try_start(options).await.unwrap()
    }

    pub fn tally(&self) -> Tally {
        *self.published.lock()
    }

    /// Returns the command's place in the order.
    pub async fn propose(&self, size: usize) -> Result<u32, tribune_consensus::Error> {
        let command = vec![b'a' + (self.tally().count % 26) as u8; size];
        let outcome = self.consensus.propose(command.into()).await?;
        Ok(str::from_utf8(&outcome).unwrap().parse().unwrap())
    }

    pub async fn write(&self, count: usize, size: usize) {
        for _ in 0..count {
            self.propose(size).await.unwrap();
        }
    }

    pub async fn snapshot_taken(&self) {
        eventually(|| self.consensus.status().last_snapshot_index > 0).await;
    }

    pub async fn stop(self) -> Tally {
        self.consensus.shutdown().await;
        self.tally()
    }
}

pub async fn eventually(mut condition: impl FnMut() -> bool) {
    let poll = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), poll).await.unwrap();
}

/// The log's chunks, oldest first.
pub fn chunks(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir.join("log")).unwrap().map(|file| file.unwrap().path());
    let mut chunks: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|it| it == "wal")).collect();
    chunks.sort();
    chunks
}

pub fn last_chunk(dir: &Path) -> PathBuf {
    chunks(dir).pop().unwrap()
}

pub fn contents(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for path in fs::read_dir(dir).unwrap().map(|file| file.unwrap().path()) {
        if path.is_dir() {
            files.extend(contents(&path));
        } else {
            files.insert(path.clone(), fs::read(path).unwrap());
        }
    }
    files
}

pub fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// Checks that a start is refused, with `file` named and `phrase` said, and that nothing changes.
pub async fn check_refused(dir: &Path, file: &Path, phrase: &str) {
    let before = contents(dir);
    let error = Server::try_start(on_disk(dir)).await.err().expect("a refusal").to_string();
    assert!(error.contains(file.to_str().unwrap()) && error.contains(phrase), "{error}");
    assert!(contents(dir) == before, "files changed before: {error}");
}
