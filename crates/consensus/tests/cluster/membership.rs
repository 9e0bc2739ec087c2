//! Adding, promoting and removing servers, and handing over.

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};
use tribune_consensus::{Error, Member, Peer};

use crate::harness::*;

fn member(cluster: &Cluster, seen_by: usize, server: usize) -> Option<Member> {
    cluster.get(seen_by).status().members.into_iter().find(|it| it.peer.id == peer(server).id)
}

fn is_rejected(result: Result<(), Error>) -> bool {
    matches!(result, Err(Error::Rejected(_)))
}

#[tokio::test(start_paused = true)]
async fn a_server_is_added_promoted_moved_and_removed() {
    let mut cluster = Cluster::of(1).await;
    cluster.start(1).await;
    let (leader, id) = (cluster.get(0), cluster.id(1));
    assert!(is_rejected(leader.promote(id).await) && is_rejected(leader.update(id, peer(1)).await));
    assert!(is_rejected(leader.remove(cluster.id(0)).await));

    for _ in 0..2 {
        leader.add_learner(id, peer(1)).await.unwrap();
    }
    sleep(SECOND).await;
    let Member { voter, progress, .. } = member(&cluster, 0, 1).unwrap();
    let progress = progress.unwrap();
    assert_eq!((voter, progress.matched_index), (false, leader.status().last_log_index));
    assert!(progress.since_ack.unwrap() < 200 * MILLISECOND);
    assert_eq!(member(&cluster, 1, 0).unwrap().progress, None);
    assert_eq!(cluster.get(1).promote(id).await, Err(Error::NoLeader));

    leader.promote(id).await.unwrap();
    assert_eq!(cluster.voters(0), names(0..2));
    let moved = Peer { address: "127.0.0.99:8300".to_owned(), ..peer(1) };
    leader.update(id, moved.clone()).await.unwrap();
    assert_eq!(member(&cluster, 0, 1).unwrap().peer, moved);
    for _ in 0..2 {
        leader.remove(id).await.unwrap();
        assert_eq!(member(&cluster, 0, 1), None);
    }
    cluster.kill(1).await;
    cluster.write(1).await;
}

#[tokio::test(start_paused = true)]
async fn a_dead_learner_shows_its_silence_and_can_be_removed() {
    let mut cluster = Cluster::of(1).await;
    cluster.start(1).await;
    let id = cluster.id(1);
    cluster.get(0).add_learner(id, peer(1)).await.unwrap();
    cluster.converged().await;
    cluster.kill(1).await;
    sleep(5 * SECOND).await;
    assert!(member(&cluster, 0, 1).unwrap().progress.unwrap().since_ack >= Some(5 * SECOND));
    cluster.get(0).remove(id).await.unwrap();
    assert_eq!(member(&cluster, 0, 1), None);
}

#[tokio::test(start_paused = true)]
async fn a_leader_removes_itself_and_can_come_back() {
    let cluster = Cluster::of(3).await;
    let ([old, second, third], started) = (cluster.roles().await, Instant::now());
    cluster.get(old).remove(cluster.id(old)).await.unwrap();
    eventually("another leader", || cluster.find_leader().is_some_and(|it| it != old)).await;
    assert!(started.elapsed() < 500 * MILLISECOND && !cluster.leads(old));
    assert_eq!(cluster.voters(second), names([second, third]));
    cluster.add_voter(old).await;
    cluster.write(1).await;
    assert_eq!(cluster.converged().await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_change_that_cannot_commit_times_out_and_is_finished_later() {
    let cluster = Cluster::of(3).await;
    let [leader, second, third] = cluster.roles().await;
    cluster.set_flush_time(second, 10 * SECOND);
    assert_eq!(cluster.get(leader).remove(cluster.id(third)).await, Err(Error::TimedOut));
    cluster.set_flush_time(second, MILLISECOND);
    eventually("the change", || cluster.voters(leader) == names([leader, second])).await;
}

#[tokio::test(start_paused = true)]
async fn a_joint_configuration_left_by_a_dead_leader_is_finished() {
    let mut cluster = Cluster::of(5).await;
    let [old, doomed, rest @ ..] = cluster.roles::<5>().await;
    (0..5).for_each(|server| cluster.set_flush_time(server, 50 * MILLISECOND));
    let (server, id) = (cluster.get(old), cluster.id(doomed));
    let since = server.status().membership_index;
    let has_joint = |&it: &usize| cluster.get(it).status().membership_index > since;
    tokio::select! {
        _ = server.remove(id) => panic!("the change was finished"),
        () = eventually("the joint entry", || rest.iter().all(has_joint)) => {}
    }
    cluster.kill(old).await;
    assert_eq!(cluster.voters(rest[0]), names(0..5));
    eventually("the change", || member(&cluster, rest[0], doomed).is_none()).await;
}

#[tokio::test(start_paused = true)]
async fn a_hand_over_is_quick_and_leaves_no_write_in_doubt() {
    let cluster = &Cluster::of(3).await;
    let [old, _, wanted] = cluster.roles().await;
    let proposers = (0..16).map(|_| async move {
        let mut count = 0;
        loop {
            match cluster.propose(old, 8).await {
                Ok(_) => count += 1,
                Err(error) => break (error == Error::NoLeader).then_some(count).unwrap(),
            }
        }
    });
    let transfer = async {
        sleep(100 * MILLISECOND).await;
        let started = Instant::now();
        cluster.get(old).transfer_leadership(Some(cluster.id(wanted))).await.unwrap();
        assert!(started.elapsed() < 200 * MILLISECOND);
    };
    let (counts, ()) = tokio::join!(join_all(proposers), transfer);
    assert_eq!(cluster.leader().await, wanted);
    assert_eq!(cluster.converged().await.len(), 1 + counts.iter().sum::<usize>());
}

#[tokio::test(start_paused = true)]
async fn a_hand_over_goes_only_to_a_voter_that_is_caught_up() {
    let alone = Cluster::of(1).await;
    assert!(is_rejected(alone.get(0).transfer_leadership(None).await));
    drop(alone);

    let cluster = Cluster::of(3).await;
    let [old, slow, quick] = cluster.roles().await;
    cluster.set_flush_time(slow, 60 * SECOND);
    cluster.write(3).await;
    for unfit in [cluster.id(old), cluster.id(slow), 999] {
        assert!(is_rejected(cluster.get(old).transfer_leadership(Some(unfit)).await));
    }
    cluster.get(old).transfer_leadership(None).await.unwrap();
    assert_eq!(cluster.leader().await, quick);
}
