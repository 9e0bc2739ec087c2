//! Losing the leader, losing the quorum, and not losing either for too little reason.

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};
use tribune_consensus::{Error, Leader, MAX_COMMAND_BYTES, Role};

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn writes_resume_within_a_second_of_the_leaders_death() {
    let mut cluster = Cluster::of(3).await;
    let mut pauses = Vec::new();
    for _ in 0..21 {
        let (leader, killed) = (cluster.leader().await, Instant::now());
        cluster.kill(leader).await;
        cluster.write(1).await;
        pauses.push(killed.elapsed().as_millis());
        cluster.start(leader).await;
        cluster.converged().await;
        cluster.write(3).await;
    }
    // The median, since a split vote now and then costs another round.
    pauses.sort_unstable();
    assert!((600..=1000).contains(&pauses[10]), "{pauses:?}");
}

#[tokio::test(start_paused = true)]
async fn slow_disks_under_load_cost_no_election_and_no_write() {
    let cluster = &Cluster::of(3).await;
    let leader = cluster.leader().await;
    let mut leadership = cluster.get(leader).leadership();
    leadership.mark_unchanged();
    (0..3).for_each(|server| cluster.set_flush_time(server, SECOND));
    let end = Instant::now() + 60 * SECOND;
    let proposers = (0..64).map(|_| async move {
        while Instant::now() < end {
            cluster.propose(leader, 100).await.unwrap();
        }
    });
    join_all(proposers).await;
    assert!(!leadership.has_changed().unwrap());
    // Group commit: a flush of a second is shared by all who are waiting.
    assert!(cluster.journal(leader).len() > 64 * 20);
}

#[tokio::test(start_paused = true)]
async fn a_partitioned_leader_stops_serving_and_fails_what_it_holds() {
    let cluster = Cluster::of(3).await;
    let [old, ..] = cluster.roles::<3>().await;
    let (server, cut) = (cluster.get(old), Instant::now());
    cluster.network.isolate(old);
    let (held, barrier) = tokio::join!(cluster.propose(old, 8), server.barrier());
    assert_eq!((held, barrier), (Err(Error::OutcomeUnknown), Err(Error::NoLeader)));
    assert!(cut.elapsed() <= 651 * MILLISECOND);
    assert_eq!((cluster.leads(old), server.leader().borrow().clone()), (false, None));
    assert_eq!(server.status().state, Role::Candidate);
    assert!(server.last_contact() >= Some(600 * MILLISECOND));
    assert_eq!(cluster.propose(old, 8).await, Err(Error::NoLeader));

    cluster.write(1).await;
    cluster.network.heal();
    assert_eq!(cluster.converged().await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_brief_silence_only_delays_writes() {
    let cluster = Cluster::of(3).await;
    let leader = cluster.leader().await;
    cluster.network.isolate(leader);
    sleep(420 * MILLISECOND).await;
    cluster.network.heal();
    assert_eq!(cluster.propose(leader, 8).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_can_speak_but_not_hear_is_replaced() {
    let cluster = Cluster::of(3).await;
    let [old, second, third] = cluster.roles().await;
    cluster.network.block(second, old);
    cluster.network.block(third, old);
    eventually("another leader", || cluster.find_leader().is_some_and(|it| it != old)).await;
    cluster.write(1).await;
}

#[tokio::test(start_paused = true)]
async fn a_follower_that_returns_does_not_unseat_the_leader() {
    let cluster = Cluster::of(3).await;
    let [leader, follower, _] = cluster.roles().await;
    let term = cluster.get(leader).status().term;
    let expected = Leader { raft_id: cluster.id(leader), peer: peer(leader), is_self: false, term };
    let mut seen = cluster.get(follower).leader();
    assert_eq!(*seen.borrow(), Some(expected.clone()));
    assert!(cluster.get(follower).last_contact().unwrap() < 200 * MILLISECOND);
    assert_eq!(cluster.propose(follower, 8).await, Err(Error::NoLeader));

    cluster.network.isolate(follower);
    timeout(SECOND, seen.wait_for(Option::is_none)).await.unwrap().unwrap();
    sleep(20 * SECOND).await;
    assert!(cluster.get(follower).last_contact().unwrap() > 20 * SECOND);
    cluster.network.heal();
    assert_eq!(*seen.wait_for(Option::is_some).await.unwrap(), Some(expected));
    assert_eq!(cluster.get(leader).status().term, term);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_is_down_is_one_line_and_another_when_it_is_back() {
    let mut cluster = Cluster::of(3).await;
    let [_, follower, _] = cluster.roles().await;
    cluster.log.take();
    cluster.kill(follower).await;
    for _ in 0..30 {
        cluster.write(1).await;
        sleep(SECOND).await;
    }
    let lines = cluster.log.take();
    assert!(lines.len() == 1 && lines[0].starts_with("WARN cannot reach a server"), "{lines:?}");
    cluster.start(follower).await;
    sleep(5 * SECOND).await;
    assert_eq!(cluster.log.count("answering again"), 1);
}

#[tokio::test(start_paused = true)]
async fn black_holed_connections_are_replaced_without_an_election() {
    let cluster = Cluster::of(3).await;
    let leader = cluster.leader().await;
    {
        let mut conditions = cluster.network.0.lock();
        conditions.black_holed_below = conditions.streams_opened;
    }
    assert_eq!(timeout(4 * SECOND, cluster.propose(leader, 8)).await, Ok(Ok(1)));
}

#[tokio::test(start_paused = true)]
async fn barriers_share_rounds_but_never_an_earlier_one() {
    let cluster = Cluster::of(3).await;
    let leader = cluster.leader().await;
    let server = cluster.get(leader);
    let before = cluster.network.0.lock().buffers_carried;
    assert!(join_all((0..500).map(|_| server.barrier())).await.iter().all(Result::is_ok));
    assert!(cluster.network.0.lock().buffers_carried - before < 100);

    // The last round was answered this very instant.
    cluster.network.isolate(leader);
    assert_eq!(server.barrier().await, Err(Error::NoLeader));
}

#[tokio::test(start_paused = true)]
async fn appends_do_not_wait_for_one_another() {
    let cluster = &Cluster::of(3).await;
    let (leader, started) = (cluster.leader().await, Instant::now());
    (0..3).for_each(|server| cluster.set_flush_time(server, SECOND));
    // Each is a batch of its own, so one at a time they would take six flushes.
    let outcomes = join_all((0..6).map(|_| cluster.propose(leader, 600 << 10))).await;
    assert!(outcomes.iter().all(Result::is_ok) && started.elapsed() < 3 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn the_largest_command_crosses_a_slow_network_and_a_larger_one_is_refused() {
    let cluster = Cluster::of(2).await;
    let leader = cluster.leader().await;
    cluster.network.0.lock().buffer_time = 20 * MILLISECOND;
    assert_eq!(cluster.propose(leader, MAX_COMMAND_BYTES).await, Ok(1));
    let larger = cluster.propose(leader, MAX_COMMAND_BYTES + 1).await;
    assert!(matches!(larger, Err(Error::Rejected(_))));
}
