//! What a power cut leaves is repaired. Anything else is refused, and left as it was.

use std::fs;
use std::path::Path;

use raft_log::ChunkId;
use raft_log::chunked_wal::Config;
use tempfile::TempDir;

use crate::harness::*;

/// Three chunks, and no snapshot.
async fn long_log() -> TempDir {
    let dir = TempDir::new().unwrap();
    let server = Server::start(on_disk(dir.path())).await;
    server.write(8, LARGE).await;
    server.write(10, 100).await;
    server.stop().await;
    assert_eq!(chunks(dir.path()).len(), 3);
    dir
}

/// Returns once a snapshot newer than the last has been taken, and the log purged behind it.
async fn compact(dir: &Path) {
    let server = Server::start(compacting(dir)).await;
    let before = server.consensus.status().last_log_index;
    server.write(40, 100).await;
    eventually(|| server.consensus.status().last_snapshot_index > before + 10).await;
    server.stop().await;
}

fn flip_middle_bit(path: &Path) {
    edit(path, |bytes| {
        let middle = bytes.len() / 2;
        bytes[middle] ^= 4;
    });
}

#[tokio::test]
async fn a_torn_tail_costs_only_the_unfinished_write() {
    for (cut, zeros, kept) in [(0, 4096, 4), (500, 0, 3), (500, 500, 3), (500, 8192, 3)] {
        let dir = TempDir::new().unwrap();
        let server = Server::start(on_disk(dir.path())).await;
        server.write(4, 1000).await;
        server.stop().await;
        edit(&last_chunk(dir.path()), |bytes| {
            bytes.truncate(bytes.len() - cut);
            bytes.extend(vec![0; zeros]);
        });

        let server = Server::start(on_disk(dir.path())).await;
        assert_eq!(server.propose(10).await, Ok(kept + 1));
        let before = server.stop().await;
        assert_eq!(Server::start(on_disk(dir.path())).await.stop().await, before);
    }
}

#[tokio::test]
async fn a_crash_while_starting_a_chunk_or_a_snapshot_is_tidied_up() {
    for (cut, begun, kept) in
        [(0, &[][..], 4), (500, &[], 3), (0, &[0, 0, 0, 5, 1], 4), (0, &[0; 99], 4)]
    {
        let dir = TempDir::new().unwrap();
        let server = Server::start(on_disk(dir.path())).await;
        server.write(4, 1000).await;
        server.stop().await;
        let chunk = last_chunk(dir.path());
        let next = Config::chunk_file_name(ChunkId(chunk.metadata().unwrap().len()));
        fs::write(chunk.with_file_name(next), begun).unwrap();
        edit(&chunk, |bytes| bytes.truncate(bytes.len() - cut));
        let draft = dir.path().join("snapshot.tmp");
        fs::write(&draft, "tribune snap").unwrap();

        assert_eq!(Server::start(on_disk(dir.path())).await.stop().await.count, kept);
        assert!(!draft.exists());
    }
}

#[tokio::test]
async fn a_flipped_bit_in_any_chunk_is_refused() {
    let dir = long_log().await;
    for chunk in chunks(dir.path()) {
        flip_middle_bit(&chunk);
        check_refused(dir.path(), &chunk, "is damaged: the record at byte").await;
        flip_middle_bit(&chunk);
    }
    assert_eq!(Server::start(on_disk(dir.path())).await.stop().await.count, 18);
}

#[tokio::test]
async fn any_missing_chunk_is_refused() {
    let dir = long_log().await;
    let chunks = chunks(dir.path());
    // The name of the first is recorded nowhere, so its successor is named.
    for (missing, named) in [(0, 1), (1, 1), (2, 2)] {
        let bytes = fs::read(&chunks[missing]).unwrap();
        fs::remove_file(&chunks[missing]).unwrap();
        check_refused(dir.path(), &chunks[named], "is missing").await;
        fs::write(&chunks[missing], bytes).unwrap();
    }
    fs::remove_dir_all(dir.path().join("log")).unwrap();
    check_refused(dir.path(), &chunks[2], "is missing").await;
}

#[tokio::test]
async fn a_chunk_that_lost_synced_records_is_refused() {
    let dir = long_log().await;
    let chunks = chunks(dir.path());
    edit(&chunks[2], |bytes| bytes.fill(0));
    check_refused(dir.path(), &chunks[2], "has lost all its records").await;
    edit(&chunks[0], |bytes| bytes.truncate(1000));
    check_refused(dir.path(), &chunks[0], "does not end where").await;
}

#[tokio::test]
async fn a_damaged_stale_or_missing_snapshot_is_refused() {
    let dir = TempDir::new().unwrap();
    let snapshot = dir.path().join("snapshot");
    compact(dir.path()).await;
    let stale = fs::read(&snapshot).unwrap();
    compact(dir.path()).await;
    // Not even a torn tail is repaired on the way to a refusal.
    edit(&last_chunk(dir.path()), |bytes| bytes.extend([0; 10]));

    flip_middle_bit(&snapshot);
    check_refused(dir.path(), &snapshot, "checksum does not match").await;
    edit(&snapshot, Vec::clear);
    check_refused(dir.path(), &snapshot, "is damaged").await;
    fs::write(&snapshot, stale).unwrap();
    check_refused(dir.path(), &snapshot, "older than the log expects").await;
    fs::remove_file(&snapshot).unwrap();
    check_refused(dir.path(), &snapshot, "is missing").await;
}

#[tokio::test]
async fn a_damaged_or_missing_manifest_is_refused() {
    let dir = TempDir::new().unwrap();
    Server::start(on_disk(dir.path())).await.stop().await;
    let manifest = dir.path().join("manifest");
    flip_middle_bit(&manifest);
    check_refused(dir.path(), &manifest, "checksum does not match").await;
    fs::remove_file(&manifest).unwrap();
    check_refused(dir.path(), &manifest, "is missing").await;
}

#[tokio::test]
async fn consuls_directory_is_left_alone() {
    let dir = TempDir::new().unwrap();
    let database = dir.path().join("raft.db");
    fs::write(&database, "bolt").unwrap();
    check_refused(dir.path(), &database, "belongs to Consul").await;
}
