//! `auto_reload_config`. It polls, since Kubernetes and Vault replace files by swapping links.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use tokio::time::{Interval, MissedTickBehavior, interval};
use tribune_config::{AgentFlags, Config};

const INTERVAL: Duration = Duration::from_secs(1);

type Stamps = Vec<(PathBuf, Option<(u64, u64, SystemTime)>)>;

pub struct Changes {
    /// Empty if it is off.
    paths: Vec<PathBuf>,
    loaded: Stamps,
    latest: Stamps,
    ticks: Interval,
}

impl Changes {
    pub fn new(flags: &AgentFlags, config: &Config) -> Self {
        let mut ticks = interval(INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut changes = Self { paths: Vec::new(), loaded: Vec::new(), latest: Vec::new(), ticks };
        changes.follow(flags, config);
        changes
    }

    /// For a configuration that has just been read.
    pub fn follow(&mut self, flags: &AgentFlags, config: &Config) {
        let protocols = [&config.tls.https, &config.tls.internal_rpc, &config.tls.grpc];
        let tls = protocols
            .into_iter()
            .flat_map(|it| [&it.ca_file, &it.ca_path, &it.cert_file, &it.key_file]);
        let paths = flags
            .config_paths
            .iter()
            .chain(tls.flatten())
            .filter(|_| config.process.reloads_on_change);
        let paths: Vec<_> = paths.cloned().collect();
        if paths != self.paths {
            self.paths = paths;
            self.loaded = self.stamps();
        }
    }

    /// Resolves once a change has stood for a moment, so that a certificate comes with its key.
    pub async fn next(&mut self) {
        if self.paths.is_empty() {
            return std::future::pending().await;
        }
        loop {
            self.ticks.tick().await;
            let now = self.stamps();
            if std::mem::replace(&mut self.latest, now) == self.latest && self.latest != self.loaded
            {
                return self.loaded.clone_from(&self.latest);
            }
        }
    }

    fn stamps(&self) -> Stamps {
        let within = |path: &PathBuf| {
            fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path())
        };
        let stamp = |path: PathBuf| {
            let file = fs::metadata(&path).ok().filter(|found| !found.is_dir());
            (path, file.and_then(|it| Some((it.ino(), it.len(), it.modified().ok()?))))
        };
        let mut stamps: Stamps = self
            .paths
            .iter()
            .flat_map(|path| within(path).chain([path.clone()]))
            .map(stamp)
            .collect();
        stamps.sort();
        stamps
    }
}
