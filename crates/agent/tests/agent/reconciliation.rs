//! Keeping the catalog right, whatever others write to it and however the servers fail.

use std::collections::BTreeSet;

use futures_util::FutureExt;
use tokio::time::Instant;
use tribune_model::{Error, NodeName, Request, Service};

use crate::cluster::Fault;
use crate::*;

/// Longer than any pause between reconciliations.
const ROUND: Duration = Duration::from_secs(91);

async fn time(call: impl Future) -> Duration {
    let start = Instant::now();
    call.await;
    start.elapsed()
}

#[tokio::test(start_paused = true)]
async fn at_rest_it_reads_at_staggered_times_and_writes_nothing() {
    let it = Fixture::synced(config([with_ttl("web", "24h")]), None).await;
    it.register(json!({"Name": "db", "Address": "10.0.0.1", "Tags": ["a"], "Meta": {"k": "v"}}))
        .await;
    it.cluster.take_writes();
    sleep(10 * ROUND).await;
    assert_eq!(it.cluster.take_writes(), []);
    let pauses: BTreeSet<_> = it.cluster.reads.lock().windows(2).map(|at| at[1] - at[0]).collect();
    assert!(
        pauses.len() > 5 && pauses.iter().all(|pause| (seconds(30)..ROUND).contains(pause)),
        "{pauses:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn it_mends_only_what_others_changed_and_spares_what_servers_keep() {
    let it =
        Fixture::synced(config([with_ttl("untouched", "24h"), with_ttl("web", "24h")]), None).await;
    let passing = |id: &str| Check { id: id.into(), status: Status::Passing, ..Check::default() };
    let named = |id: &str, name: &str| {
        Some(Service { id: id.into(), name: name.into(), ..Service::default() })
    };
    it.cluster.put(NODE, named("consul", "consul"), vec![passing("serfHealth")]);
    it.cluster.put(NODE, named("stray", "stray"), vec![passing("stray")]);
    it.cluster.put(NODE, named("web", "wrong"), vec![passing("web")]);
    it.cluster.take_writes();
    sleep(ROUND).await;
    assert_eq!(
        it.cluster.summary(),
        "consul untouched web serfHealth:passing untouched:critical web:critical"
    );
    assert_eq!(it.cluster.listed().unwrap().services[2].name, "web");
    assert_eq!(it.cluster.take_writes().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn resync_mends_within_a_second() {
    let it = Fixture::synced(config([with_ttl("web", "24h")]), None).await;
    it.cluster.apply(Request::DeregisterNode(NodeName::new(NODE))).unwrap();
    it.agent.resync();
    sleep(seconds(1)).await;
    it.assert_has("web web:critical");
}

#[tokio::test(start_paused = true)]
async fn without_servers_it_starts_at_once_takes_writes_and_catches_up() {
    use Fault::{Hang, NoLeader, None as Fine};
    for (reads, writes) in [(NoLeader, NoLeader), (Hang, Hang), (Fine, NoLeader), (Fine, Hang)] {
        let cluster = Arc::new(TestCluster::default());
        cluster.set_faults(reads, writes);
        let start = Instant::now();
        let it = Fixture::start(config([with_ttl("web", "24h")]), None, cluster).await.unwrap();
        assert_eq!(start.elapsed(), Duration::ZERO);
        assert_eq!(time(it.register(json!({"Name": "first"}))).await, seconds(1));
        sleep(seconds(100)).await;
        assert_eq!(time(it.register(json!({"Name": "second"}))).await, Duration::ZERO);
        assert_eq!(time(it.report("web", Status::Passing, "")).await, Duration::ZERO);
        assert!(it.agent.synced().now_or_never().is_none());

        it.cluster.set_faults(Fine, Fine);
        timeout(seconds(60), it.agent.synced()).await.unwrap();
        it.assert_has("first second web web:passing");
        it.agent.deregister_service("first", &NO_TOKEN).await.unwrap();
        it.assert_has("second web web:passing");
        it.cluster.set_faults(reads, writes);
        it.agent.deregister_service("second", &NO_TOKEN).await.unwrap();
        assert_eq!(time(it.agent.shutdown()).await, Duration::ZERO);
    }
}

#[tokio::test(start_paused = true)]
async fn writes_do_not_queue_behind_a_read() {
    let cluster = Arc::new(TestCluster::default());
    cluster.set_faults(Fault::Hang, Fault::None);
    let it = Fixture::start(config([with_ttl("configured", "24h")]), None, cluster).await.unwrap();
    until(|| !it.cluster.reads.lock().is_empty()).await;
    assert_eq!(time(it.register(json!({"Name": "web"}))).await, Duration::ZERO);
    it.report("configured", Status::Passing, "").await;
    it.assert_has("configured web configured:passing");
}

#[tokio::test(start_paused = true)]
async fn a_write_that_fails_during_a_slow_read_is_not_forgotten() {
    let it = Fixture::synced(config([]), None).await;
    it.cluster.set_faults(Fault::Slow, Fault::None);
    it.agent.resync();
    sleep(seconds(1)).await;
    it.register(json!({"Name": "brief"})).await;
    it.cluster.set_faults(Fault::None, Fault::Only(|_| Some(Error::NoLeader)));
    it.agent.deregister_service("brief", &NO_TOKEN).await.unwrap();
    it.cluster.set_faults(Fault::None, Fault::None);
    sleep(seconds(10)).await;
    it.assert_has("");
}

#[tokio::test(start_paused = true)]
async fn a_service_that_could_not_be_removed_keeps_its_checks() {
    let it = Fixture::synced(config([with_ttl("web", "24h")]), None).await;
    let of_services = |request: &Request| {
        matches!(request, Request::DeregisterService { .. }).then_some(Error::NoLeader)
    };
    it.cluster.set_faults(Fault::None, Fault::Only(of_services));
    it.agent.deregister_service("web", &NO_TOKEN).await.unwrap();
    sleep(ROUND).await;
    assert_eq!(it.cluster.summary(), "web web:critical");
    assert!(it.cluster.take_writes().len() < 20, "retries should back off");
    it.cluster.set_faults(Fault::None, Fault::None);
    it.comes_to_have("").await;
}

#[tokio::test(start_paused = true)]
async fn one_refused_service_holds_up_nothing_else() {
    let it = Fixture::synced(config([with_ttl("old", "24h")]), None).await;
    let of_bad = |request: &Request| match request {
        Request::Register(asked) if asked.service.as_ref()?.id == "bad" => {
            Some(Error::Rejected("no".into()))
        }
        _ => None,
    };
    it.cluster.set_faults(Fault::None, Fault::Only(of_bad));
    it.agent.reload(config([json!({"Name": "bad"}), json!({"Name": "good"})])).await.unwrap();
    assert_eq!(it.cluster.summary(), "good");
}

fn tagged(tag: &str, enable_override: bool) -> Value {
    json!({"Name": "web", "Tags": [tag], "EnableTagOverride": enable_override, "Check": {"TTL": "24h"}})
}

#[track_caller]
fn assert_tag(it: &Fixture, tag: &str) {
    assert_eq!(it.agent.service("web").unwrap().tags, [tag], "in the agent");
    assert_eq!(it.cluster.listed().unwrap().services[0].tags, [tag], "in the catalog");
}

#[tokio::test(start_paused = true)]
async fn overridden_tags_last_until_the_service_is_registered_again() {
    for (enabled, winner) in [(false, "ours"), (true, "theirs")] {
        let settings = config([tagged("ours", enabled)]);
        let it = Fixture::synced(settings.clone(), None).await;
        it.cluster.put(NODE, Some(service(tagged("theirs", enabled)).service), vec![]);
        sleep(ROUND).await;
        assert_tag(&it, winner);
        it.cluster.take_writes();
        it.agent.reload(settings.clone()).await.unwrap();
        let it = it.restart(settings, None).await;
        sleep(ROUND).await;
        assert_tag(&it, winner);
        assert_eq!(it.cluster.take_writes(), []);
        for _ in 0..2 {
            it.register(tagged("ours", enabled)).await;
            assert_tag(&it, "ours");
            it.cluster.put(NODE, Some(service(tagged("theirs", enabled)).service), vec![]);
            sleep(ROUND).await;
        }
        it.agent.shutdown().await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_agents_own_earlier_tags_are_not_taken_for_an_override() {
    for (reads, writes) in [(Fault::Slow, Fault::None), (Fault::None, Fault::NoLeader)] {
        let it = Fixture::synced(config([tagged("old", true)]), None).await;
        it.cluster.set_faults(reads, writes);
        it.agent.resync();
        sleep(seconds(1)).await;
        it.register(tagged("new", true)).await;
        sleep(ROUND).await;
        it.cluster.set_faults(Fault::None, Fault::None);
        sleep(ROUND).await;
        assert_tag(&it, "new");
        it.agent.shutdown().await;
    }
}
