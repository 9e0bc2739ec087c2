//! Bootstrapping, and keeping clusters and identities apart.

use futures_util::future::join_all;
use tokio::time::sleep;
use tribune_consensus::Error;

use crate::harness::*;

async fn unformed(size: usize, disks: Disks) -> Cluster {
    let mut cluster = Cluster::empty(disks, 0);
    for server in 0..size {
        cluster.start(server).await;
    }
    cluster
}

#[tokio::test(start_paused = true)]
async fn nothing_happens_without_a_bootstrap() {
    let mut cluster = unformed(1, Disks::Simulated).await;
    sleep(10 * SECOND).await;
    cluster.kill(0).await;
    cluster.start(0).await;
    let server = cluster.get(0);
    assert_eq!((server.has_state(), server.last_contact()), (false, None));
    assert_eq!(cluster.propose(0, 8).await, Err(Error::NoLeader));
    assert_eq!(server.barrier().await, Err(Error::NoLeader));
    let without_it = server.bootstrap([(server.raft_id() + 1, peer(1))].into()).await;
    assert!(matches!(without_it, Err(Error::Rejected(_))) && !server.has_state());
}

#[tokio::test(start_paused = true)]
async fn every_founder_may_bootstrap_at_any_time() {
    for gap in [0, 1, 3, 10, 100, 2000] {
        let cluster = &unformed(3, Disks::Simulated).await;
        let calls = (0..3).map(|server| async move {
            sleep(MILLISECOND * gap * server as u32).await;
            cluster.get(server).bootstrap(cluster.founders(0..3)).await
        });
        assert_eq!(join_all(calls).await, [Ok(()), Ok(()), Ok(())]);
        cluster.write(3).await;
        assert_eq!(cluster.converged().await.len(), 3);
        assert!((0..3).all(|it| cluster.get(it).has_state() && cluster.voters(it) == names(0..3)));
    }
}

#[tokio::test]
async fn a_cluster_on_real_disks_comes_back_whole() {
    let mut cluster = Cluster::empty(Disks::Real, 0).formed(3).await;
    cluster.write(20).await;
    let (before, founders) = (cluster.converged().await, cluster.founders(0..3));
    for server in 0..3 {
        cluster.kill(server).await;
    }
    for server in 0..3 {
        cluster.start(server).await;
        assert!(cluster.get(server).has_state());
    }
    assert_eq!((cluster.converged().await, cluster.founders(0..3)), (before, founders));
}

#[tokio::test(start_paused = true)]
async fn two_clusters_never_mix() {
    let mut cluster = unformed(2, Disks::Simulated).await;
    for server in 0..2 {
        cluster.get(server).bootstrap(cluster.founders([server])).await.unwrap();
        cluster.propose(server, 8).await.unwrap();
    }
    // A later term would overrule the other's log.
    for server in [0, 0, 1] {
        cluster.kill(server).await;
        cluster.start(server).await;
    }
    let before = cluster.journal(1);
    cluster.get(0).add_learner(cluster.id(1), peer(1)).await.unwrap();
    sleep(30 * SECOND).await;
    assert!(cluster.leads(1) && cluster.journal(1) == before);
    assert_eq!(cluster.log.count("ERROR refused by a server: it belongs to another cluster"), 1);
    assert_eq!(cluster.log.count("ERROR refused a server: it belongs to another cluster"), 1);
    let merger = cluster.get(1).bootstrap(cluster.founders(0..2)).await;
    assert!(matches!(merger, Err(Error::Rejected(_))));
}

#[tokio::test(start_paused = true)]
async fn a_wiped_server_is_a_stranger_until_it_is_added_again() {
    let mut cluster = Cluster::of(3).await;
    let [leader, wiped, _] = cluster.roles().await;
    let old_id = cluster.id(wiped);
    cluster.wipe(wiped).await;
    cluster.write(3).await;
    sleep(10 * SECOND).await;
    assert!(!cluster.get(wiped).has_state() && cluster.journal(wiped).is_empty());
    assert_eq!(cluster.log.count("has another Raft identity"), 1);

    cluster.get(leader).remove(old_id).await.unwrap();
    cluster.add_voter(wiped).await;
    assert_eq!(cluster.converged().await.len(), 4);
    assert_eq!(cluster.voters(leader), names(0..3));
}
