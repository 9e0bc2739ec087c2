//! How each kind of check comes by its status.

use tribune_model::{NodeName, Request};

use crate::*;

#[tokio::test(start_paused = true)]
async fn a_ttl_runs_from_the_last_report() {
    let it = Fixture::synced(config([with_ttl("web", "10s")]), None).await;
    for _ in 0..2 {
        for _ in 0..3 {
            it.report("web", Status::Warning, "busy").await;
            sleep(seconds(9)).await;
            it.assert_has("web web:warning");
        }
        sleep(seconds(2)).await;
        it.assert_has("web web:critical");
        assert_eq!(
            it.cluster.checks()[0].output,
            "TTL expired (last output before timeout follows): busy"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn output_alone_reaches_the_catalog_late_and_within_its_limit() {
    let mut settings = config([with_ttl("web", "1h")]);
    let it = Fixture::synced(settings.clone(), None).await;
    it.report("web", Status::Passing, "first").await;
    it.report("web", Status::Passing, "second").await;
    assert_eq!(it.check("web").output, "second");
    sleep(seconds(295)).await;
    assert_eq!(it.cluster.checks()[0].output, "first");
    sleep(seconds(11)).await;
    assert_eq!(it.cluster.checks()[0].output, "second");

    for (discard, output) in [(false, "thi ... (captured 3 of 5 bytes)"), (true, "")] {
        (settings.policy.output_max_size, settings.policy.discard_output) = (3, discard);
        it.agent.reload(settings.clone()).await.unwrap();
        it.report("web", Status::Passing, "third").await;
        assert_eq!(it.check("web").output, output);
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_stays_critical_is_deregistered_but_never_within_a_minute() {
    let doomed = |name: &str, after: &str| json!({"Name": name, "Check": {"CheckID": name, "TTL": "1h", "DeregisterCriticalServiceAfter": after}});
    let it = Fixture::synced(config([]), None).await;
    for (name, after) in [("a", "1s"), ("b", "1m"), ("c", "3m")] {
        it.register(doomed(name, after)).await;
    }
    sleep(seconds(54)).await;
    it.assert_has("a b c a:critical b:critical c:critical");
    it.report("b", Status::Warning, "").await;
    it.report("b", Status::Critical, "").await;
    for (wait, left) in [(12, "b c b:critical c:critical"), (55, "c c:critical"), (65, "")] {
        sleep(seconds(wait)).await;
        it.assert_has(left);
    }
}

#[tokio::test(start_paused = true)]
async fn an_alias_follows_a_local_service_and_its_node() {
    let it = Fixture::synced(config([]), None).await;
    it.add_check(json!({"Name": "alias", "AliasService": "web"})).await;
    until(|| it.check("alias").output.contains("could not be found")).await;
    it.register(with_ttl("web", "1h")).await;
    for status in [Status::Passing, Status::Warning, Status::Critical, Status::Passing] {
        it.report("web", status, "").await;
        it.comes_to_have(&format!("web alias:{status} web:{status}")).await;
    }
    it.add_check(json!({"Name": "disk", "TTL": "1h", "Status": "warning"})).await;
    it.comes_to_have("web alias:warning disk:warning web:passing").await;
    it.agent.deregister_service("web", &NO_TOKEN).await.unwrap();
    it.comes_to_have("alias:critical disk:warning").await;
}

#[tokio::test(start_paused = true)]
async fn an_alias_follows_a_service_on_another_node() {
    let it = Fixture::synced(config([]), None).await;
    let put = |id: &str, status| {
        let check = Check { id: id.into(), service_id: id.into(), status, ..Check::default() };
        it.cluster.put("there", Some(service(json!({"Name": id})).service), vec![check]);
    };
    it.add_check(json!({"Name": "alias", "AliasNode": "there", "AliasService": "db"})).await;
    until(|| it.check("alias").output.contains("could not be found")).await;
    put("other", Status::Critical);
    for status in [Status::Warning, Status::Passing] {
        put("db", status);
        it.comes_to_have(&format!("alias:{status}")).await;
    }
    it.cluster
        .apply(Request::DeregisterService { node: NodeName::new("there"), id: "db".into() })
        .unwrap();
    it.comes_to_have("alias:critical").await;
    put("db", Status::Passing);
    it.comes_to_have("alias:passing").await;

    // A dead server must not leave it passing for ever.
    it.cluster.set_faults(cluster::Fault::Hang, cluster::Fault::None);
    sleep(seconds(320)).await;
    assert!(it.check("alias").output.contains("no server answered"));
    it.cluster.set_faults(cluster::Fault::None, cluster::Fault::None);
    it.comes_to_have("alias:passing").await;
}

fn script(name: &str, source: &str) -> Value {
    json!({"Name": name, "Args": ["sh", "-c", source], "Interval": "1s"})
}

fn allowing(scripts: Scripts) -> Settings {
    let mut settings = config([]);
    settings.policy.scripts = scripts;
    settings
}

#[tokio::test]
async fn scripts_run_only_from_where_they_are_allowed() {
    for (scripts, from_config, from_api) in [
        (Scripts::None, false, false),
        (Scripts::FromConfig, true, false),
        (Scripts::All, true, true),
    ] {
        let settings =
            Settings { checks: vec![check(script("local", "echo ran"))], ..allowing(scripts) };
        let it = Fixture::synced(settings, None).await;
        let in_service = service(json!({"Name": "web", "Check": script("inner", "true")}));
        for result in [
            it.agent.register_check(check(script("remote", "true"))).await,
            it.agent.register_service(in_service, ExistingChecks::Keep).await,
        ] {
            assert_eq!(result.is_ok(), from_api, "{scripts:?}");
            assert!(
                result.err().is_none_or(|error| error.to_string().contains("Scripts are disabled"))
            );
        }
        assert_eq!(it.agent.checks().len(), if from_api { 3 } else { 1 });
        until(|| !it.check("local").output.is_empty()).await;
        assert_eq!(it.check("local").output == "ran\n", from_config, "{scripts:?}");
        it.agent.shutdown().await;
    }
}

#[tokio::test]
async fn a_saved_script_stops_running_once_it_is_forbidden() {
    let directory = tempfile::tempdir().unwrap();
    let it = Fixture::synced(allowing(Scripts::All), Some(directory.path())).await;
    it.add_check(script("remote", "true")).await;
    it.comes_to_have("remote:passing").await;
    let it = it.restart(allowing(Scripts::FromConfig), Some(directory.path())).await;
    it.comes_to_have("remote:critical").await;
    assert!(it.check("remote").output.contains("Scripts are disabled"));
    it.agent.shutdown().await;
}

#[tokio::test]
async fn a_streak_towards_a_threshold_survives_reloads_and_registrations() {
    let directory = tempfile::tempdir().unwrap();
    let runs = directory.path().join("runs");
    let mut definition = script("count", &format!("printf x >> '{0}'; cat '{0}'", runs.display()));
    definition["SuccessBeforePassing"] = 3.into();
    let settings = Settings { checks: vec![check(definition.clone())], ..allowing(Scripts::All) };
    let it = Fixture::synced(settings.clone(), None).await;
    until(|| runs.exists()).await;
    it.add_check(definition).await;
    it.agent.reload(settings).await.unwrap();
    it.comes_to_have("count:passing").await;
    // The catalog keeps the output of the run that changed the status.
    assert_eq!(it.cluster.checks()[0].output, "xxx");
    it.agent.shutdown().await;
}

#[tokio::test]
async fn a_checks_own_limit_keeps_the_end_of_its_output() {
    let it = Fixture::synced(allowing(Scripts::All), None).await;
    let mut definition = script("long", "printf 0123456789");
    definition["OutputMaxSize"] = 4.into();
    it.add_check(definition).await;
    it.comes_to_have("long:passing").await;
    let output = it.check("long").output;
    assert!(output.ends_with("6789") && !output.contains("56789"), "{output}");
    it.agent.shutdown().await;
}
