//! Starting, writing, compacting and stopping.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tempfile::TempDir;
use tribune_consensus::{Error, Member, Options, Peer, Progress, Role, Status, Storage};

use crate::harness::*;

#[tokio::test]
async fn a_new_server_leads_at_once() {
    let server = Server::start(options(Storage::Memory)).await;
    assert_eq!(*server.consensus.leadership().borrow(), Some(1));
    let expected = Status {
        state: Role::Leader,
        term: 1,
        last_log_index: 1,
        commit_index: 1,
        applied_index: 1,
        last_snapshot_index: 0,
        membership_index: 0,
        leader: Some(peer()),
        voters: vec![peer()],
        members: vec![Member {
            raft_id: server.consensus.raft_id(),
            peer: peer(),
            voter: true,
            progress: Some(Progress {
                matched_index: 1,
                matched_term: 1,
                since_ack: Some(Duration::ZERO),
            }),
        }],
    };
    assert_eq!(server.consensus.status(), expected);
    assert_eq!(server.consensus.barrier().await, Ok(()));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn each_proposer_gets_its_own_outcome_after_it_is_published() {
    let dir = TempDir::new().unwrap();
    for options in [options(Storage::Memory), on_disk(dir.path())] {
        let server = tokio::spawn(Server::start(options)).await.unwrap();
        let proposers = (0..2000).map(|_| {
            let server = server.clone();
            tokio::spawn(async move {
                let place = server.propose(10).await.unwrap();
                assert!(server.tally().count >= place);
                place
            })
        });
        let mut places: Vec<_> =
            join_all(proposers).await.into_iter().map(Result::unwrap).collect();
        places.sort_unstable();
        assert!(places.into_iter().eq(1..=2000));
        tokio::spawn(server.stop()).await.unwrap();
    }
}

#[tokio::test]
async fn a_restart_returns_with_the_same_state_and_a_new_term() {
    let dir = TempDir::new().unwrap();
    let mut before = Tally::default();
    for term in 1..=4 {
        let server = Server::start(compacting(&dir.path().join("made/on/demand"))).await;
        assert_eq!((server.tally(), *server.consensus.leadership().borrow()), (before, Some(term)));
        server.write(15, 100).await;
        if term > 1 {
            server.snapshot_taken().await;
        }
        before = server.stop().await;
    }
    assert_eq!(before.count, 60);
}

#[tokio::test]
async fn a_new_name_and_address_are_recorded_once() {
    let dir = TempDir::new().unwrap();
    Server::start(on_disk(dir.path())).await.stop().await;
    let moved = Peer { name: "renamed".to_owned(), address: "127.0.0.2:8300".to_owned(), ..peer() };
    for _ in 0..2 {
        let server = Server::start(Options { this: moved.clone(), ..on_disk(dir.path()) }).await;
        let status = server.consensus.status();
        assert_eq!((status.leader, status.voters), (Some(moved.clone()), vec![moved.clone()]));
        assert_eq!(status.membership_index, 3);
        server.stop().await;
    }
}

#[tokio::test]
async fn large_values_do_not_fill_the_disk() {
    let dir = TempDir::new().unwrap();
    let server = Server::start(on_disk(dir.path())).await;
    server.write(128, LARGE).await;
    // Of 32 chunks: less than 16 MiB since the snapshot, 9 MiB behind it, and one at each end.
    eventually(|| chunks(dir.path()).len() <= 15).await;
    let before = server.stop().await;
    assert_eq!(Server::start(on_disk(dir.path())).await.stop().await, before);
}

#[tokio::test]
async fn memory_storage_drops_the_commands_it_has_snapshotted() {
    let server = Server::start(options(Storage::Memory)).await;
    let first = bytes::Bytes::from(vec![1; LARGE]);
    server.consensus.propose(first.clone()).await.unwrap();
    assert!(!first.is_unique());
    server.write(32, LARGE).await;
    eventually(|| first.is_unique()).await;
}

#[tokio::test]
async fn a_second_server_on_the_directory_is_refused() {
    let dir = TempDir::new().unwrap();
    let server = Server::start(on_disk(dir.path())).await;
    check_refused(dir.path(), dir.path(), "in use by another agent").await;
    assert_eq!(server.propose(1).await, Ok(1));
}

#[tokio::test]
async fn a_shutdown_ends_requests_and_is_no_failure() {
    let server = Server::start(options(Storage::Memory)).await;
    server.clone().stop().await;
    let stopped = Error::Stopped("the server is shutting down".to_owned());
    assert_eq!(server.propose(1).await, Err(stopped.clone()));
    assert_eq!(server.consensus.barrier().await, Err(stopped));
    assert_eq!(*server.consensus.leadership().borrow(), None);
    assert_eq!(server.consensus.status().state, Role::Shutdown);
    assert_eq!(server.consensus.failed().now_or_never(), None);
    server.stop().await;
}

#[tokio::test]
async fn dropping_the_last_handle_stops_the_server() {
    let mut leadership = Server::start(options(Storage::Memory)).await.consensus.leadership();
    leadership.wait_for(Option::is_none).await.unwrap();
}

#[tokio::test]
async fn a_machine_that_fails_stops_consensus_now_and_at_the_next_start() {
    for (command, cause) in [
        ("unknown", "cannot apply log entry 2: no such command"),
        ("panic", "the state machine panicked, which is a bug in tribune"),
    ] {
        let dir = TempDir::new().unwrap();
        let server = Server::start(on_disk(dir.path())).await;
        let outcome = server.consensus.propose(command.into()).await;
        assert_eq!(outcome, Err(Error::Stopped(cause.to_owned())));
        assert_eq!(server.consensus.failed().await, cause);
        assert_eq!(*server.consensus.leadership().borrow(), None);
        server.stop().await;
        assert_eq!(Server::try_start(on_disk(dir.path())).await.err().unwrap().to_string(), cause);
    }
}
