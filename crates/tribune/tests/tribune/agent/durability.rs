//! The data directory: crashes, damage, and other programs' claims on it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fs, thread};

use tribune_testkit::{Agent, Http, eventually};

use crate::fixtures::column;
use crate::on_disk;

/// Every file under `directory`, with its contents.
fn files(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(directory).expect("a directory").flatten() {
        match fs::read(entry.path()) {
            Ok(contents) => drop(found.insert(entry.path(), contents)),
            Err(_) => found.extend(files(&entry.path())),
        }
    }
    found
}

fn newest_log(agent: &Agent) -> (PathBuf, Vec<u8>) {
    let mut files = files(&agent.path("data")).into_iter();
    files.rfind(|(path, _)| path.extension().is_some_and(|end| end == "wal")).expect("a log")
}

/// Writes keys until one is not acknowledged, and returns the others.
fn write_until_failure(
    agent: &Http,
    prefix: &str,
    size: usize,
    count: &AtomicUsize,
) -> Vec<String> {
    let is_acknowledged = |key: &String| {
        let reply =
            agent.request("PUT", &format!("/v1/kv/{key}")).body(vec![b'x'; size]).try_send();
        count.fetch_add(1, Relaxed);
        reply.is_ok_and(|reply| reply.status == 200)
    };
    (0..100_000).map(|n| format!("{prefix}/{n}")).take_while(is_acknowledged).collect()
}

#[track_caller]
fn assert_has(agent: &Http, keys: &[String]) {
    let stored = column(agent.get("/v1/kv/?keys"), "");
    let lost: Vec<_> = keys.iter().filter(|key| !stored.contains(key)).collect();
    assert!(!keys.is_empty() && lost.is_empty(), "of {}, lost {lost:?}", keys.len());
}

#[test]
fn acknowledged_writes_survive_kill_9() {
    // Frequent snapshots, so that some crashes land in the middle of one.
    let mut agent = on_disk().hcl("raft_snapshot_threshold = 50, raft_trailing_logs = 10").start();
    let (http, mut acknowledged) = (Http::new(agent.http_addr()), Vec::new());
    for round in 0..3 {
        let (http, count) = (&http, &AtomicUsize::new(0));
        thread::scope(|scope| {
            let writers = [0, 1, 2, 3].map(|writer| {
                scope.spawn(move || {
                    write_until_failure(http, &format!("{round}/{writer}"), 9, count)
                })
            });
            eventually(|| count.load(Relaxed) > 150);
            agent.kill();
            acknowledged.extend(writers.into_iter().flat_map(|writer| writer.join().unwrap()));
        });
        agent.restart();
        assert_has(&agent, &acknowledged);
    }
}

#[test]
fn a_torn_tail_costs_only_the_unfinished_write() {
    let mut agent = on_disk().start();
    agent.put("/v1/kv/whole", "kept").ok();
    agent.kill();
    let (path, mut log) = newest_log(&agent);
    // The start of a record, and then a block that was allocated but never written.
    log.extend_from_within(..5);
    log.extend([0; 512]);
    fs::write(path, log).unwrap();
    agent.restart();
    agent.put("/v1/kv/later", "kept").ok();
    agent.restart();
    assert_has(&agent, &["whole".into(), "later".into()]);
}

#[test]
fn other_damage_is_named_and_left_as_it_was() {
    let mut agent = on_disk().start();
    agent.put("/v1/kv/a", "x".repeat(100_000)).ok();
    agent.put("/v1/kv/b", "x").ok();
    agent.kill();
    let (path, sound) = newest_log(&agent);
    let mut damaged = sound.clone();
    damaged[sound.len() / 2] ^= 1;
    fs::write(&path, damaged).unwrap();

    let before = files(&agent.path("data"));
    let name = path.file_name().unwrap().to_str().unwrap();
    agent.restart_fails().mentions(name).mentions("is damaged");
    assert!(files(&agent.path("data")) == before);
    fs::write(&path, sound).unwrap();
    agent.restart();
    assert_has(&agent, &["a".into(), "b".into()]);
}

#[test]
fn a_disk_that_takes_no_more_is_named_and_nothing_is_lost() {
    // A limit on file size stands in for a full disk, which would take root to make.
    let limited = r#"[ -e roomy ] || ulimit -f 1000; trap '' XFSZ; exec "$0" "$@""#;
    let mut agent = on_disk().wrapped_in(&["sh", "-c", limited]).start();
    let acknowledged = write_until_failure(&agent, "a", 50_000, &AtomicUsize::new(0));
    agent.wait_for_exit().exits(1).mentions("File too large").mentions("data/raft");
    agent.write("roomy", "");
    agent.restart();
    assert_has(&agent, &acknowledged);
}

#[test]
fn a_second_agent_is_kept_out() {
    let first = on_disk().start();
    let second = on_disk().flag(format!("-data-dir={}", first.path("data").display()));
    second.start_fails().mentions("another agent is using it");
    first.put("/v1/kv/a", "1").ok();
}

#[test]
fn consuls_directory_is_not_touched() {
    for file in ["data/raft/raft.db", "data/serf/local.snapshot"] {
        let setup = on_disk().file(file, "Consul's");
        setup.start_fails().mentions("is Consul's");
        assert_eq!(Vec::from_iter(files(&setup.path("data")).into_keys()), [setup.path(file)]);
    }
}

#[test]
fn an_unusable_directory_is_named() {
    for (file, contents, phrase) in [
        ("data/tribune-format", "999\n", "a newer version wrote it"),
        ("data/node-id", "n1", "holds no UUID"),
        ("data", "a file", "not a directory"),
    ] {
        on_disk().file(file, contents).start_fails().mentions(phrase);
    }
}
