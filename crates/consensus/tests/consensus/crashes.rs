//! Processes that are killed, and disks that refuse to be written.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use futures_util::future::join_all;
use tempfile::TempDir;
use tribune_consensus::Options;

use crate::harness::*;

const DIRECTORY: &str = "TRIBUNE_TEST_WRITER_DIRECTORY";

/// Writes until it is killed or stopped, printing each acknowledgement.
#[tokio::test]
#[ignore = "the child process of the tests in this file"]
async fn writer() {
    let Some(dir) = std::env::var_os(DIRECTORY) else { return };
    let options = Options { snapshot_threshold: 100, ..compacting(dir.as_ref()) };
    let server = &match Server::try_start(options).await {
        Ok(server) => server,
        Err(error) => return println!("\nnot started: {error}"),
    };
    let proposers = (0..16).map(|proposer| async move {
        loop {
            match server.propose(1 << proposer).await {
                Ok(place) => println!("\nacknowledged {place}"),
                Err(error) => return println!("\nrefused {error}"),
            }
        }
    });
    join_all(proposers).await;
}

fn spawn_writer(dir: &Path, prelude: &str) -> (Child, impl Iterator<Item = String> + use<>) {
    let mut child = Command::new("sh")
        .args([
            "-c",
            &format!("{prelude} exec \"$0\" --ignored --nocapture --exact crashes::writer"),
        ])
        .arg(std::env::current_exe().unwrap())
        .env(DIRECTORY, dir)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    (child, lines)
}

fn acknowledged(line: &str) -> Option<u32> {
    line.strip_prefix("acknowledged ")?.parse().ok()
}

#[tokio::test]
async fn acknowledged_writes_survive_kill_9() {
    let dir = TempDir::new().unwrap();
    for writes in [1, 40, 110, 333, 520, 1000] {
        let (mut child, lines) = spawn_writer(dir.path(), "");
        let mut places = lines.filter_map(|line| acknowledged(&line));
        let seen = places.nth(writes).unwrap();
        child.kill().unwrap();
        let last = places.fold(seen, u32::max);
        child.wait().unwrap();
        let count = Server::start(on_disk(dir.path())).await.stop().await.count;
        assert!(count >= last, "{last} acknowledged, {count} recovered");
    }
}

/// A limit on file size cuts a write short and fails the next, as a full disk does.
#[tokio::test]
async fn a_failed_log_write_ends_every_proposal_and_loses_nothing() {
    let dir = TempDir::new().unwrap();
    let (mut child, lines) = spawn_writer(dir.path(), "trap '' XFSZ; ulimit -f 1000;");
    let lines: Vec<_> = lines.collect();
    assert!(child.wait().unwrap().success());
    let refusal = format!("{}: File too large", dir.path().join("log").display());
    assert_eq!(lines.iter().filter(|line| line.contains(&refusal)).count(), 16, "{lines:?}");

    let last = lines.iter().filter_map(|line| acknowledged(line)).max().unwrap();
    assert!(Server::start(on_disk(dir.path())).await.stop().await.count >= last);
}

#[tokio::test]
async fn a_start_that_cannot_record_its_vote_fails() {
    let dir = TempDir::new().unwrap();
    Server::start(on_disk(dir.path())).await.stop().await;
    let (mut child, lines) = spawn_writer(dir.path(), "trap '' XFSZ; ulimit -f 0;");
    let lines: Vec<_> = lines.collect();
    assert!(child.wait().unwrap().success());
    let refusal =
        format!("not started: cannot use {}: File too large", dir.path().join("log").display());
    assert!(lines.iter().any(|line| line.starts_with(&refusal)), "{lines:?}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_is_named_and_loses_nothing() {
    for (name, size) in [("snapshot", 10), ("manifest", LARGE)] {
        let dir = TempDir::new().unwrap();
        let server = Server::start(compacting(dir.path())).await;
        let path = dir.path().join(name);
        std::os::unix::fs::symlink("/dev/full", path.with_extension("tmp")).unwrap();
        let mut last = 0;
        while let Ok(place) = server.propose(size).await {
            last = place;
        }
        let cause = server.consensus.failed().await;
        let expected = format!("the disk is full: cannot write to {}", path.display());
        assert!(cause.starts_with(&expected), "{cause}");
        server.stop().await;
        assert!(Server::start(on_disk(dir.path())).await.stop().await.count >= last);
    }
}
