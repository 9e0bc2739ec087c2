//! Forcing a membership after a loss of quorum.

use tokio::time::sleep;
use tribune_consensus::RecoveredPeer;

use crate::harness::*;

fn listing(servers: &[usize]) -> Option<Vec<RecoveredPeer>> {
    let entry =
        |&server| RecoveredPeer { id: peer(server).id, address: peer(server).address, voter: true };
    Some(servers.iter().map(entry).collect())
}

async fn kill_all(cluster: &mut Cluster) {
    for server in cluster.running() {
        cluster.kill(server).await;
    }
}

#[tokio::test]
async fn a_sole_survivor_leads_at_once_and_takes_in_new_servers() {
    for snapshot_threshold in [10, 10_000] {
        let mut cluster = Cluster::empty(Disks::Real, 0);
        cluster.snapshot_threshold = snapshot_threshold;
        let mut cluster = cluster.formed(3).await;
        cluster.write(25).await;
        let before = cluster.converged().await;
        kill_all(&mut cluster).await;

        cluster.try_start(0, listing(&[0, 7])).await.unwrap();
        assert!(cluster.leads(0) && cluster.journal(0) == before);
        cluster.kill(0).await;
        cluster.start(0).await;
        assert!(cluster.leads(0) && cluster.voters(0) == names([0]));

        cluster.start(3).await;
        cluster.add_voter(3).await;
        assert_eq!((cluster.converged().await, cluster.voters(3)), (before, names([0, 3])));
    }
}

#[tokio::test(start_paused = true)]
async fn the_longest_log_wins_whichever_survivor_starts_last() {
    for (snapshot_threshold, order) in [(10, [0, 1, 2]), (1000, [2, 1, 0])] {
        let mut cluster = Cluster::empty(Disks::Simulated, 0);
        cluster.snapshot_threshold = snapshot_threshold;
        let mut cluster = cluster.formed(7).await;
        for server in 0..2 {
            cluster.kill(server).await;
            cluster.write(20).await;
        }
        let before = cluster.converged().await;
        sleep(SECOND).await;
        kill_all(&mut cluster).await;

        for server in order {
            assert_eq!(cluster.find_leader(), None);
            // Interrupted before the file was removed, and then after.
            for recover in [listing(&[0, 1, 2]), listing(&order), None] {
                if cluster.running().contains(&server) {
                    cluster.kill(server).await;
                }
                cluster.try_start(server, recover).await.unwrap();
            }
            sleep(3 * SECOND).await;
        }
        assert_eq!(cluster.converged().await, before);

        // It is an ordinary cluster again, which can spare a server.
        cluster.kill(cluster.leader().await).await;
        cluster.write(1).await;
        assert_eq!(cluster.voters(cluster.leader().await), names(0..3));
    }
}

#[tokio::test(start_paused = true)]
async fn the_lost_majority_cannot_overrule_the_survivor() {
    let mut cluster = Cluster::of(3).await;
    kill_all(&mut cluster).await;
    cluster.try_start(0, listing(&[0])).await.unwrap();
    cluster.write(3).await;
    let recovered = cluster.journal(0);
    for lost in [1, 2, 1, 2] {
        if cluster.running().contains(&lost) {
            cluster.kill(lost).await;
        }
        cluster.start(lost).await;
        sleep(5 * SECOND).await;
    }
    assert!(cluster.leads(0) && cluster.journal(0) == recovered);
    assert_ne!(cluster.log.count("only one was recovered with peers.json"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_survivor_that_was_passed_over_keeps_what_it_applied() {
    let mut cluster = Cluster::of(3).await;
    cluster.kill(0).await;
    cluster.start(3).await;
    cluster.add_voter(3).await;
    cluster.write(5).await;
    cluster.converged().await;
    cluster.write(1).await;
    sleep(SECOND).await;
    kill_all(&mut cluster).await;

    // Server 0 never knew of server 3, and so goes ahead alone.
    cluster.try_start(0, listing(&[0, 3])).await.unwrap();
    cluster.write(20).await;
    cluster.try_start(3, listing(&[0, 3])).await.unwrap();
    let applied = cluster.journal(3);
    cluster.get(0).add_learner(cluster.id(3), peer(3)).await.unwrap();
    sleep(10 * SECOND).await;
    assert_eq!(cluster.journal(3), applied);
    assert_eq!(cluster.log.count("has applied writes that the leader's log lacks"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_list_that_cannot_work_is_refused_and_changes_nothing() {
    let mut cluster = Cluster::of(2).await;
    kill_all(&mut cluster).await;
    let learner = vec![RecoveredPeer { voter: false, ..listing(&[0]).unwrap().remove(0) }];
    for (server, list, phrase) in [
        (0, listing(&[1]), "does not list this server"),
        (0, listing(&[0, 1, 1]), "lists node-1 twice"),
        (0, Some(learner), "lists no voter"),
        (5, listing(&[5]), "has no data to recover"),
    ] {
        let error = cluster.try_start(server, list).await.unwrap_err().to_string();
        assert!(error.contains(phrase), "{error}");
    }
    cluster.start(0).await;
    cluster.start(1).await;
    assert_eq!(cluster.converged().await.len(), 1);
}
