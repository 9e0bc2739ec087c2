//! Saving this server's copy of the state to a directory, again and again.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tribune_model::SnapshotSchedule;

use crate::Server;

/// Sorts as time does.
const STAMP: &str = "%Y%m%dT%H%M%SZ";
const EXTENSION: &str = ".snap";
const READY_POLL: Duration = Duration::from_millis(250);
const RETRY_PAUSE: Duration = Duration::from_secs(60);

impl Server {
    /// Never returns.
    pub async fn keep_snapshots(&self, schedule: &SnapshotSchedule, node: &str) {
        let name = format!("{}-{node}-", self.settings.datacenter).replace('/', "_");
        let shelf = Shelf { directory: schedule.path.clone(), name };
        let newest = shelf.list().ok().and_then(|mut files| files.pop()).map(|(time, _)| time);
        newest.into_iter().for_each(report);
        sleep(time_until_due(newest, schedule.interval, Timestamp::now())).await;
        loop {
            // A copy that is empty or falling behind must not push out the good ones.
            while !(self.knows_leader() && self.has_usable_copy()) {
                sleep(READY_POLL).await;
            }
            let (state, occasion) = (self.published.state.load_full(), self.occasion());
            let (shelf, now, retain) = (shelf.clone(), Timestamp::now(), schedule.retain);
            let saved = spawn_blocking(move || {
                let path =
                    shelf.add(now, |file| tribune_snapshot::write(&state, occasion, file))?;
                shelf.trim(retain);
                io::Result::Ok(path)
            });
            let pause = match saved.await.unwrap_or_else(|panic| Err(panic.into())) {
                Ok(path) => {
                    tracing::info!(?path, "saved a scheduled snapshot");
                    report(now);
                    time_until_due(Some(now), schedule.interval, Timestamp::now())
                }
                Err(error) => {
                    let directory = &schedule.path;
                    tracing::error!(?directory, %error, "failed to save a scheduled snapshot");
                    metrics::counter!("snapshot.scheduled.failures").increment(1);
                    schedule.interval.min(RETRY_PAUSE)
                }
            };
            sleep(pause).await;
        }
    }
}

fn report(saved: Timestamp) {
    metrics::gauge!("snapshot.scheduled.last_time").set(saved.as_second() as f64);
}

/// By the newest file, so that restarts neither skip a snapshot nor use up those that are kept.
fn time_until_due(newest: Option<Timestamp>, interval: Duration, now: Timestamp) -> Duration {
    let age = |time| Duration::try_from(now.duration_since(time)).unwrap_or_default();
    newest.map_or(Duration::ZERO, |time| interval.saturating_sub(age(time)))
}

/// One server's files in a directory, which it may share.
#[derive(Clone)]
struct Shelf {
    directory: PathBuf,
    name: String,
}

impl Shelf {
    /// Oldest first.
    fn list(&self) -> io::Result<Vec<(Timestamp, PathBuf)>> {
        let mut files = Vec::new();
        for file in fs::read_dir(&self.directory)? {
            let path = file?.path();
            files.extend(self.time_of(&path).map(|time| (time, path)));
        }
        files.sort();
        Ok(files)
    }

    fn time_of(&self, path: &Path) -> Option<Timestamp> {
        let stamp =
            path.file_name()?.to_str()?.strip_prefix(&self.name)?.strip_suffix(EXTENSION)?;
        let time = jiff::civil::DateTime::strptime(STAMP, stamp).ok()?;
        TimeZone::UTC.to_timestamp(time).ok()
    }

    /// The file gets its name only once it is durable and has been read back.
    fn add(
        &self,
        now: Timestamp,
        write: impl FnOnce(&File) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        use std::os::unix::fs::OpenOptionsExt;
        fs::create_dir_all(&self.directory)?;
        // Always the same, so that crashes leave at most one behind.
        let draft = self.directory.join(format!(".{}draft", self.name));
        fs::remove_file(&draft).ok();
        let mut file =
            File::options().read(true).write(true).create_new(true).mode(0o600).open(&draft)?;
        let written = write(&file).and_then(|()| file.sync_all()).and_then(|()| file.rewind());
        let path = self.directory.join(format!("{}{}{EXTENSION}", self.name, now.strftime(STAMP)));
        (written.and_then(|()| tribune_snapshot::verify(&file)))
            .and_then(|_| fs::rename(&draft, &path))
            .inspect_err(|_| drop(fs::remove_file(&draft)))?;
        File::open(&self.directory)?.sync_all().map(|()| path)
    }

    /// A failure here is none of the save's, whose retries would push out the good files.
    fn trim(&self, retain: usize) {
        for (_, path) in self.list().iter().flatten().rev().skip(retain) {
            if let Err(error) = fs::remove_file(path) {
                tracing::warn!(?path, %error, "failed to delete an old snapshot");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_is_due_one_interval_after_the_newest() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let due = |newest: Option<i64>| {
            time_until_due(newest.map(at), Duration::from_secs(60), at(1000)).as_secs()
        };
        // The last is from a clock that was ahead.
        assert_eq!([None, Some(100), Some(990), Some(9000)].map(due), [0, 0, 50, 60]);
    }
}
