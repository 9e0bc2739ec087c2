//! The log file. The active file keeps its name; `consul.log` is rotated to `consul-<unix nanoseconds>.log`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use crate::TelemetryError;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogFileOptions {
    /// A directory, or a path that ends in `/`, means `consul.log` in it.
    pub path: PathBuf,
    /// Zero means no limit.
    pub rotate_bytes: u64,
    /// Zero means Consul's default of a day.
    pub rotate_duration: Duration,
    /// How many rotated files to keep. As in Consul, zero keeps all and a negative number keeps none.
    pub rotate_max_files: i64,
}

pub(super) struct LogFile {
    options: LogFileOptions,
    file: File,
    opened: Timestamp,
    size: u64,
    failing: bool,
}

impl LogFile {
    pub(super) fn open(mut options: LogFileOptions) -> Result<Self, TelemetryError> {
        if options.path.is_dir() || options.path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            options.path.push("consul.log");
        }
        if options.rotate_duration.is_zero() {
            options.rotate_duration = Duration::from_hours(24);
        }
        let fault = |cause| TelemetryError::LogFile { path: options.path.clone(), cause };
        let file = open_for_append(&options.path).map_err(fault)?;
        let size = file.metadata().map_err(fault)?.len();
        Ok(Self { options, file, opened: Timestamp::now(), size, failing: false })
    }

    /// Returns a message if this is the first line in a row to meet a fault.
    pub(super) fn append(&mut self, line: &[u8], now: Timestamp) -> Option<String> {
        // A line is worth more than a rotation, so it is written even if that fails.
        let rotated = if self.is_due(now) { self.rotate(now) } else { Ok(()) };
        let written = self.file.write_all(line).map(|()| self.size += line.len() as u64);
        let fault = written.and(rotated).err();
        let known = std::mem::replace(&mut self.failing, fault.is_some());
        fault
            .filter(|_| !known)
            .map(|error| format!("Cannot write or rotate {}: {error}", self.options.path.display()))
    }

    fn is_due(&self, now: Timestamp) -> bool {
        let full = self.options.rotate_bytes > 0 && self.size >= self.options.rotate_bytes;
        let age = Duration::try_from(now.duration_since(self.opened)).unwrap_or_default();
        full || age >= self.options.rotate_duration
    }

    fn rotate(&mut self, now: Timestamp) -> io::Result<()> {
        // Threads take their timestamps before they queue for the file, so two may be equal or out of order.
        let stamp = now.max(self.opened + Duration::from_nanos(1));
        let (prefix, suffix) = self.archive_affixes();
        let archive =
            self.options.path.with_file_name(format!("{prefix}{}{suffix}", stamp.as_nanosecond()));
        match fs::rename(&self.options.path, archive) {
            // Another program, such as logrotate, may have moved it.
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => self.file = open_for_append(&self.options.path)?,
        }
        (self.opened, self.size) = (stamp, 0);
        self.prune()
    }

    fn prune(&self) -> io::Result<()> {
        if self.options.rotate_max_files == 0 {
            return Ok(());
        }
        let (prefix, suffix) = self.archive_affixes();
        // Nineteen digits, so that another agent's `consul-2.log` is never taken for an archive.
        let is_stamp =
            |text: &str| text.len() == 19 && text.bytes().all(|byte| byte.is_ascii_digit());
        let mut archives = Vec::new();
        for entry in fs::read_dir(Path::new(".").join(self.options.path.with_file_name("")))? {
            let entry = entry?;
            let name = entry.file_name();
            if name
                .to_str()
                .and_then(|name| name.strip_prefix(&prefix)?.strip_suffix(&suffix))
                .is_some_and(is_stamp)
            {
                archives.push(entry.path());
            }
        }
        archives.sort();
        let keep = usize::try_from(self.options.rotate_max_files).unwrap_or(0);
        archives.iter().rev().skip(keep).try_for_each(fs::remove_file)
    }

    fn archive_affixes(&self) -> (String, String) {
        let stem = self.options.path.file_stem().unwrap_or_default();
        let extension = self.options.path.extension().unwrap_or("log".as_ref());
        (format!("{}-", stem.display()), format!(".{}", extension.display()))
    }
}

fn open_for_append(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).mode(0o640).open(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(
        path: &Path,
        rotate_bytes: u64,
        rotate_max_files: i64,
    ) -> Result<LogFile, TelemetryError> {
        let rotate_duration = Duration::ZERO;
        LogFile::open(LogFileOptions {
            path: path.to_owned(),
            rotate_bytes,
            rotate_duration,
            rotate_max_files,
        })
    }

    /// In order of name, which puts the active file last.
    fn contents(directory: &Path) -> Vec<String> {
        let mut paths: Vec<_> =
            fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect()
    }

    #[test]
    fn rotates_by_size_and_prunes_only_its_own_archives() {
        let cases: [(_, &[_]); 3] = [
            (0, &["ab", "cd", "ef", "other", "g"]),
            (2, &["cd", "ef", "other", "g"]),
            (-1, &["other", "g"]),
        ];
        for (max_files, expected) in cases {
            let directory = tempfile::tempdir().unwrap();
            fs::write(directory.path().join("consul-9.log"), "other").unwrap();
            let mut file = open(directory.path(), 2, max_files).unwrap();
            let now = Timestamp::now();
            for line in b"abcdefg".chunks(1) {
                assert_eq!(file.append(line, now), None);
            }
            assert_eq!(contents(directory.path()), expected);
        }
    }

    #[test]
    fn appends_after_a_restart_and_rotates_daily() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("agent.txt");
        fs::write(&path, "a").unwrap();
        let mut file = open(&path, 0, 0).unwrap();
        for (line, hours) in [(b"b", 23), (b"c", 25), (b"d", 26)] {
            file.append(line, Timestamp::now() + Duration::from_hours(hours));
        }
        assert_eq!(contents(directory.path()), ["ab", "cd"]);
    }

    #[test]
    fn a_fault_is_reported_once_and_recovered_from() {
        let root = tempfile::tempdir().unwrap();
        let directory = root.path().join("logs/");
        assert!(
            open(&directory, 1, 0)
                .is_err_and(|error| error.to_string().contains("logs/consul.log"))
        );
        fs::create_dir(&directory).unwrap();
        let mut file = open(&directory, 1, 0).unwrap();
        fs::remove_dir_all(&directory).unwrap();
        assert_eq!(
            [b"a", b"b", b"c"].map(|line| file.append(line, Timestamp::now()).is_some()),
            [false, true, false]
        );
        fs::create_dir(&directory).unwrap();
        file.append(b"d", Timestamp::now());
        assert_eq!(contents(&directory), ["d"]);
    }
}
