//! What survives a restart, and what is made of files that are damaged, old or too new.

use std::fs;
use std::path::PathBuf;

use tempfile::{TempDir, tempdir};

use crate::*;

fn files(directory: &Path, kind: &str) -> Vec<PathBuf> {
    fs::read_dir(directory.join(kind)).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn copy(from: &Path) -> TempDir {
    let to = tempdir().unwrap();
    for kind in ["definitions", "results"] {
        fs::create_dir(to.path().join(kind)).unwrap();
        for file in files(from, kind) {
            fs::copy(&file, to.path().join(kind).join(file.file_name().unwrap())).unwrap();
        }
    }
    to
}

/// A directory with one service, whose check is passing.
async fn saved() -> TempDir {
    let directory = tempdir().unwrap();
    let it = Fixture::synced(config([]), Some(directory.path())).await;
    it.register(with_ttl("web", "1h")).await;
    it.report("web", Status::Passing, "fine").await;
    it.agent.shutdown().await;
    directory
}

async fn open(directory: &TempDir) -> Result<Fixture> {
    Fixture::start(config([]), Some(directory.path()), Arc::default()).await
}

#[tokio::test(start_paused = true)]
async fn what_was_acknowledged_survives_a_crash_without_a_write_to_the_catalog() {
    let (directory, settings) = (tempdir().unwrap(), config([with_ttl("configured", "1h")]));
    let it = Fixture::synced(settings.clone(), Some(directory.path())).await;
    it.register(with_ttl("../web", "1h")).await;
    it.register(with_ttl("gone", "1h")).await;
    it.agent.deregister_service("gone", &NO_TOKEN).await.unwrap();
    it.agent.set_maintenance(Some("configured"), Some("why".into()), &NO_TOKEN).await.unwrap();
    it.report("../web", Status::Passing, "fine").await;
    it.report("configured", Status::Warning, "busy").await;
    let at_crash = copy(directory.path());
    let (services, checks) = (it.agent.services(), it.agent.checks());
    it.cluster.take_writes();

    let it = it.restart(settings, Some(at_crash.path())).await;
    assert_eq!((it.agent.services(), it.agent.checks()), (services, checks));
    it.agent.synced().await;
    assert_eq!(it.cluster.take_writes(), []);

    // What leaves the config takes its checks and its files along.
    let it = it.restart(config([]), Some(at_crash.path())).await;
    it.agent.synced().await;
    it.assert_has("../web ../web:passing");
    it.agent.shutdown().await;
    assert_eq!(["definitions", "results"].map(|kind| files(at_crash.path(), kind).len()), [1, 1]);
}

#[tokio::test(start_paused = true)]
async fn the_config_wins_at_a_restart_and_a_shorter_ttl_applies_at_once() {
    let directory = saved().await;
    let it = Fixture::synced(config([with_ttl("web", "10s")]), Some(directory.path())).await;
    it.assert_has("web web:passing");
    sleep(seconds(11)).await;
    it.assert_has("web web:critical");
    assert_eq!(it.restart(config([]), Some(directory.path())).await.local(), "");
}

#[tokio::test(start_paused = true)]
async fn a_damaged_registration_stops_the_start_and_is_named() {
    let directory = saved().await;
    let file = files(directory.path(), "definitions").remove(0);
    for damage in ["", "{\"format\":1,\"cont", "{\"format\":1,\"content\":7}"] {
        fs::write(&file, damage).unwrap();
        let error = open(&directory).await.err().unwrap().to_string();
        assert!(
            error.contains(file.to_str().unwrap()) && error.contains("restore the file"),
            "{error}"
        );
        assert_eq!(fs::read_to_string(&file).unwrap(), damage);
    }
}

#[tokio::test(start_paused = true)]
async fn a_damaged_result_starts_its_check_over_and_unfinished_files_go() {
    let directory = saved().await;
    fs::write(files(directory.path(), "results").remove(0), "\0\0\0").unwrap();
    let leftovers =
        ["definitions/.tmpAb12Cd", "results/.tmpAb12Cd"].map(|name| directory.path().join(name));
    leftovers.iter().for_each(|path| fs::write(path, "{").unwrap());
    assert_eq!(open(&directory).await.unwrap().local(), "web web:critical");
    assert!(!leftovers.iter().any(|path| path.exists()));
}

#[tokio::test(start_paused = true)]
async fn a_newer_format_is_refused_and_left_alone() {
    for kind in ["definitions", "results"] {
        let directory = saved().await;
        let (file, newer) = (files(directory.path(), kind).remove(0), r#"{"format":2,"other":[]}"#);
        fs::write(&file, newer).unwrap();
        let error = open(&directory).await.err().unwrap().to_string();
        assert!(error.contains("has format 2") && error.contains("upgrade"), "{error}");
        assert_eq!(fs::read_to_string(&file).unwrap(), newer);
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_that_cannot_be_saved_changes_nothing() {
    let directory = saved().await;
    let it = Fixture::synced(config([]), Some(directory.path())).await;
    let definitions = directory.path().join("definitions");
    fs::remove_dir_all(&definitions).unwrap();
    fs::write(&definitions, "not a directory").unwrap();
    let result =
        it.agent.register_service(service(json!({"Name": "db"})), ExistingChecks::Keep).await;
    assert!(result.unwrap_err().to_string().contains("cannot write"));
    let mut settings = config([with_ttl("web", "2h")]);
    settings.node.address = "127.0.0.2".into();
    it.agent.reload(settings).await.unwrap_err();
    sleep(seconds(100)).await;
    it.assert_has("web web:passing");
    assert_eq!(it.cluster.listed().unwrap().node.address, "127.0.0.1");
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// Every kind of check. No probe runs, because the paused clock never moves.
async fn register_everything(it: &Fixture) {
    let probes = [
        json!({"HTTP": "https://127.0.0.1:0/", "Method": "POST", "Header": {"A": ["b"]}, "Body": "c", "TLSSkipVerify": true}),
        json!({"TCP": "127.0.0.1:0", "FailuresBeforeCritical": 3, "DeregisterCriticalServiceAfter": "2h"}),
        json!({"UDP": "127.0.0.1:0"}),
        json!({"GRPC": "127.0.0.1:0/web", "GRPCUseTLS": true, "TLSServerName": "web"}),
        json!({"H2PING": "127.0.0.1:0"}),
        json!({"Args": ["false"], "OutputMaxSize": 10}),
        json!({"Args": ["false"], "DockerContainerID": "web"}),
    ];
    let probes = probes.map(|mut probe| {
        probe["Interval"] = "1h".into();
        probe
    });
    let web = json!({"Name": "web", "Tags": ["v1"], "Address": "10.0.0.1", "Port": 80, "Meta": {"k": "v"}, "Checks": probes});
    it.register(web).await;
    it.add_check(json!({"Name": "alias", "AliasService": "web"})).await;
    it.add_check(json!({"Name": "ttl", "TTL": "1s", "Notes": "why"})).await;
    it.agent.set_maintenance(None, Some("new disk".into()), &NO_TOKEN).await.unwrap();
}

fn with_scripts() -> Settings {
    let mut settings = config([]);
    settings.policy.scripts = Scripts::All;
    settings
}

#[tokio::test(start_paused = true)]
async fn format_1_is_still_read() {
    let (directory, start) = (copy(&fixture("format-1")), tokio::time::Instant::now());
    let it = Fixture::start(with_scripts(), Some(directory.path()), Arc::default()).await.unwrap();
    // Its TTL ran out while the agent was down, so it must never be seen passing.
    assert_eq!(it.check("ttl").output, "TTL expired (last output before timeout follows): fine");
    assert_eq!(it.agent.checks().len(), 10);
    it.agent.synced().await;
    // Only a registration that differs from the restored one would be saved.
    fs::remove_dir_all(directory.path().join("definitions")).unwrap();
    register_everything(&it).await;
    it.agent.shutdown().await;
    assert_eq!(start.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
#[ignore = "writes tests/fixtures/new: run it when the format changes, and rename the result"]
async fn write_fixture() {
    let it = Fixture::synced(with_scripts(), Some(&fixture("new"))).await;
    register_everything(&it).await;
    it.report("ttl", Status::Passing, "fine").await;
    it.agent.shutdown().await;
    // So that its TTL has run out by any machine's clock.
    for result in fs::read_dir(fixture("new/results")).unwrap().map(|it| it.unwrap().path()) {
        let mut saved: serde_json::Value =
            serde_json::from_slice(&fs::read(&result).unwrap()).unwrap();
        if let Some(seconds) = saved.pointer_mut("/content/expires_at/secs") {
            *seconds = 1.into();
            fs::write(result, saved.to_string()).unwrap();
        }
    }
}
