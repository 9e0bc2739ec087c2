//! Followers that are far behind, and what they cost the leader's disk.

use std::sync::atomic::Ordering;

use tokio::time::sleep;
use tribune_consensus::Storage;

use crate::harness::*;

/// The transfer takes half a minute, in which the leader takes many more snapshots.
#[tokio::test(start_paused = true)]
async fn one_snapshot_is_enough_under_steady_writes() {
    let mut cluster = Cluster::empty(Disks::Simulated, 0);
    (cluster.snapshot_threshold, cluster.ballast) = (50, 8 << 20);
    let mut cluster = cluster.formed(2).await;
    cluster.write(100).await;
    cluster.start(2).await;
    cluster.network.0.lock().buffer_time = 250 * MILLISECOND;
    let leader = cluster.get(cluster.leader().await);
    let (term, first) = (leader.status().term, leader.status().last_snapshot_index);
    leader.add_learner(cluster.id(2), peer(2)).await.unwrap();

    for _ in 0..500 {
        cluster.write(1).await;
        sleep(100 * MILLISECOND).await;
    }
    assert!(cluster.journal(2).len() >= 599 && leader.status().last_snapshot_index > first + 300);
    assert_eq!(
        (cluster.views[&2].restores.load(Ordering::Relaxed), leader.status().term),
        (1, term)
    );
    assert_eq!(
        (cluster.log.count("sent a snapshot"), cluster.log.count("installed a snap")),
        (1, 1)
    );
    assert_eq!(cluster.log.count("cannot reach"), 0);
}

#[tokio::test]
async fn a_dead_follower_does_not_fill_the_disk_and_catches_up_by_snapshot() {
    let mut cluster = Cluster::empty(Disks::Real, 0).formed(3).await;
    let [_, _, dead] = cluster.roles().await;
    cluster.kill(dead).await;
    for _ in 0..96 {
        cluster.on_leader(async |leader| cluster.propose(leader, 512 << 10).await).await;
    }
    for server in cluster.running() {
        let Storage::Disk(dir) = &cluster.storage[&server] else { unreachable!() };
        // Of 24 chunks: under 16 MiB since the snapshot, 5 entries behind it, the ends, a lock.
        eventually("a short log", || dir.join("log").read_dir().unwrap().count() <= 13).await;
    }
    cluster.start(dead).await;
    let journal = cluster.converged().await;
    assert_ne!(cluster.views[&dead].restores.load(Ordering::Relaxed), 0);
    cluster.kill(dead).await;
    cluster.start(dead).await;
    assert_eq!(cluster.converged().await, journal);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "writes several gigabytes"]
async fn a_new_server_catches_up_on_200_mb_on_real_disks() {
    let mut cluster = Cluster::empty(Disks::Real, 0);
    (cluster.snapshot_threshold, cluster.ballast) = (50, 200 << 20);
    cluster.network.0.lock().latency = std::time::Duration::ZERO;
    let mut cluster = cluster.formed(1).await;
    cluster.write(60).await;
    eventually("a snapshot", || cluster.get(0).status().last_snapshot_index > 0).await;
    cluster.start(1).await;
    cluster.get(0).add_learner(cluster.id(1), peer(1)).await.unwrap();
    while cluster.journal(1).len() + 10 < cluster.journal(0).len() {
        cluster.propose(0, 16 << 10).await.unwrap();
        sleep(5 * MILLISECOND).await;
    }
    cluster.converged().await;
    assert_eq!(cluster.views[&1].restores.load(Ordering::Relaxed), 1);
}
