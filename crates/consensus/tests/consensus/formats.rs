//! Directories written by earlier versions open, and those from later ones are refused.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tribune_consensus::{Options, Peer, RecoveredPeer};

use crate::harness::*;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn copy_of(name: &str) -> TempDir {
    let dir = TempDir::new().unwrap();
    fs::create_dir(dir.path().join("log")).unwrap();
    fs::write(dir.path().join("lock"), "").unwrap();
    for (path, bytes) in contents(&fixture(name)) {
        fs::write(dir.path().join(path.strip_prefix(fixture(name)).unwrap()), bytes).unwrap();
    }
    dir
}

#[tokio::test]
async fn format_1_opens() {
    let dir = copy_of("format-1");
    let server = Server::start(on_disk(dir.path())).await;
    let commands: Vec<u8> = (0..25).flat_map(|count| [b'a' + count; 8]).collect();
    assert_eq!(server.tally(), Tally { count: 25, digest: crc32fast::hash(&commands) });
    let status = server.consensus.status();
    assert_eq!((status.term, status.last_snapshot_index, status.membership_index), (2, 19, 0));
    assert_eq!(status.voters, [peer()]);
}

#[tokio::test]
async fn a_recovered_directory_of_format_1_opens() {
    let dir = copy_of("recovered-1");
    let server = Server::start(on_disk(dir.path())).await;
    assert_eq!(server.tally().count, 3);
    let status = server.consensus.status();
    assert!(status.term > 10_000 && status.voters == [peer()]);
}

#[tokio::test]
async fn a_newer_format_is_refused() {
    for kind in ["manifest", "snapshot"] {
        let dir = copy_of("format-1");
        let mut bytes = format!("tribune {kind} 2\nanything at all").into_bytes();
        bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
        let path = dir.path().join(kind);
        fs::write(&path, bytes).unwrap();
        check_refused(dir.path(), &path, "has format 2, and this version of tribune reads up to 1")
            .await;
    }
}

#[tokio::test]
#[ignore = "writes tests/fixtures/*new: run it when the format changes, and rename the results"]
async fn write_fixture() {
    let dir = fixture("new");
    let server = Server::start(compacting(&dir)).await;
    server.write(18, 8).await;
    server.snapshot_taken().await;
    server.write(7, 8).await;
    assert_eq!(server.stop().await.count, 25);

    let recovered = fixture("recovered-new");
    let server = Server::start(on_disk(&recovered)).await;
    server.write(3, 8).await;
    server.stop().await;
    let Peer { id, address, .. } = peer();
    let recover = Some(vec![RecoveredPeer { id, address, voter: true }]);
    Server::start(Options { recover, ..on_disk(&recovered) }).await.stop().await;
    for dir in [dir, recovered] {
        fs::remove_file(dir.join("lock")).unwrap();
        fs::remove_file(dir.join("log/LOCK")).unwrap();
    }
}
