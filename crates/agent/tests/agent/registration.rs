//! Services and checks coming and going, over the API and in the config.

use tribune_model::Error;

use crate::*;

#[tokio::test(start_paused = true)]
async fn a_write_is_in_the_catalog_when_it_returns() {
    let it = Fixture::synced(config([]), None).await;
    let mut changes = it.agent.service_changes();
    it.register(with_ttl("web", "1h")).await;
    it.assert_has("web web:critical");
    assert!(changes.borrow_and_update().has_changed());
    it.add_check(json!({"Name": "disk", "TTL": "1h", "Status": "warning"})).await;
    it.report("web", Status::Passing, "").await;
    it.assert_has("web disk:warning web:passing");
    assert!(!changes.has_changed().unwrap());
    it.agent.deregister_service("web", &NO_TOKEN).await.unwrap();
    it.assert_has("disk:warning");
    it.agent.deregister_check("disk", &NO_TOKEN).await.unwrap();
    it.assert_has("");
}

#[tokio::test(start_paused = true)]
async fn what_does_not_exist_is_named() {
    let it = Fixture::synced(config([]), None).await;
    let stray = check(json!({"Name": "c", "TTL": "1h", "ServiceID": "x"}));
    for (result, phrase) in [
        (it.agent.deregister_service("x", &NO_TOKEN).await, "Unknown service ID \"x\""),
        (
            it.agent.set_maintenance(Some("x"), Some(String::new()), &NO_TOKEN).await,
            "Unknown service ID \"x\"",
        ),
        (it.agent.deregister_check("x", &NO_TOKEN).await, "Unknown check ID \"x\""),
        (
            it.agent.update_check("x", Status::Passing, String::new()).await,
            "Unknown check ID \"x\"",
        ),
    ] {
        assert!(
            matches!(&result, Err(Error::NotFound(text)) if text.contains(phrase)),
            "{result:?}"
        );
    }
    assert!(
        it.agent.register_check(stray).await.unwrap_err().to_string().contains("does not exist")
    );
    it.assert_has("");
}

#[tokio::test(start_paused = true)]
async fn neither_a_reload_nor_an_identical_registration_disturbs_a_check() {
    let settings = config([with_ttl("configured", "30s")]);
    let it = Fixture::synced(settings.clone(), None).await;
    it.register(with_ttl("web", "30s")).await;
    it.report("configured", Status::Passing, "fine").await;
    it.report("web", Status::Passing, "fine").await;
    sleep(seconds(20)).await;
    it.cluster.take_writes();
    it.register(with_ttl("web", "30s")).await;
    it.agent.reload(settings).await.unwrap();
    it.assert_has("configured web configured:passing web:passing");
    assert_eq!(it.cluster.take_writes(), []);
    // Nor do they count as reporting in.
    sleep(seconds(11)).await;
    it.assert_has("configured web configured:critical web:critical");
}

#[tokio::test(start_paused = true)]
async fn registering_again_keeps_statuses_and_unmentioned_checks_unless_told_to_replace() {
    let it = Fixture::synced(config([]), None).await;
    it.register(with_ttl("web", "1h")).await;
    it.add_check(json!({"Name": "extra", "TTL": "1h", "ServiceID": "web"})).await;
    it.report("web", Status::Passing, "").await;
    it.register(with_ttl("web", "2h")).await;
    it.assert_has("web extra:critical web:passing");
    it.agent.set_maintenance(Some("web"), Some(String::new()), &NO_TOKEN).await.unwrap();
    it.agent
        .register_service(service(with_ttl("web", "2h")), ExistingChecks::Replace)
        .await
        .unwrap();
    it.assert_has("web _service_maintenance:web:critical web:passing");
}

#[tokio::test(start_paused = true)]
async fn a_check_can_move_to_another_service() {
    let it = Fixture::synced(config([]), None).await;
    it.register(with_ttl("old", "1h")).await;
    it.register(json!({"Name": "new", "Check": {"CheckID": "old", "TTL": "1h"}})).await;
    it.agent.deregister_service("old", &NO_TOKEN).await.unwrap();
    it.assert_has("new old:critical");
}

#[tokio::test(start_paused = true)]
async fn a_reload_replaces_only_the_configs_part() {
    let it = Fixture::synced(config([with_ttl("old", "1h")]), None).await;
    it.register(json!({"Name": "api"})).await;
    it.add_check(json!({"Name": "extra", "TTL": "1h", "ServiceID": "old"})).await;
    let mut settings = config([with_ttl("new", "1h")]);
    settings.node.meta = Some([("rack".into(), "7".into())].into());
    it.agent.reload(settings.clone()).await.unwrap();
    it.assert_has("api new new:critical");
    assert_eq!(it.cluster.listed().unwrap().node.meta, settings.node.meta);
}

#[tokio::test(start_paused = true)]
async fn maintenance_is_a_critical_check_with_the_reason_in_its_notes() {
    let it = Fixture::synced(config([json!({"Name": "web"})]), None).await;
    it.agent.set_maintenance(None, Some("new disk".into()), &NO_TOKEN).await.unwrap();
    it.agent.set_maintenance(Some("web"), Some(String::new()), &NO_TOKEN).await.unwrap();
    it.assert_has("web _node_maintenance:critical _service_maintenance:web:critical");
    let notes: Vec<_> = it.agent.checks_of("web").into_iter().map(|check| check.notes).collect();
    assert_eq!(notes[0], "new disk");
    assert!(notes[1].contains("no reason was provided"));
    let refused = it.agent.update_check("_node_maintenance", Status::Passing, String::new()).await;
    assert!(refused.unwrap_err().to_string().contains("does not have associated TTL"));
    for subject in [None, None, Some("web")] {
        it.agent.set_maintenance(subject, None, &NO_TOKEN).await.unwrap();
    }
    it.assert_has("web");
}
