//! Saving and restoring, through the API and the command line.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tribune_testkit::{Agent, Cluster, Http, eventually, eventually_eq, json};

use crate::fixtures::column;
use crate::{TRIBUNE, dev, on_disk};

fn save(agent: &Http) -> Vec<u8> {
    agent.get("/v1/snapshot").ok().body
}

fn keys(agent: &Http) -> Vec<String> {
    let listing = agent.get("/v1/kv/?keys&stale");
    if listing.status == 200 { column(listing, "") } else { Vec::new() }
}

/// Enough for several batches, of bytes that do not compress.
fn fill(agent: &Http) -> Vec<u8> {
    let value: Vec<u8> = (0..400_000).map(|_| rand::random()).collect();
    for key in ["big/1", "big/2", "big/3"] {
        agent.put(&format!("/v1/kv/{key}"), &value[..]).ok();
    }
    value
}

/// A fault that gzip's own checksum cannot find.
fn tampered(archive: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let mut tar = Vec::new();
    std::io::copy(&mut GzDecoder::new(archive), &mut tar).expect("gzip");
    let at = tar.windows(from.len()).position(|bytes| bytes == from).expect("the bytes");
    tar[at..][..to.len()].copy_from_slice(to);
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(&tar).and_then(|()| encoder.finish()).expect("memory")
}

fn path(agent: &Agent, name: &str) -> String {
    agent.path(name).display().to_string()
}

#[test]
fn a_server_saves_on_a_schedule_and_keeps_only_its_newest() {
    let schedule = r#"snapshot_schedule { path = "backups", interval = "1s", retain = 2 }"#;
    let others = ["dc1-n1-20200101T000000Z.snap.mine", "dc1-n2-20200101T000000Z.snap"];
    let setup = others
        .iter()
        .fold(on_disk().hcl(schedule), |it, name| it.file(&format!("backups/{name}"), ""));
    let stuck = "backups/dc1-n1-20190101T000000Z.snap";
    let mut agent = setup.file(&format!("{stuck}/inside"), "").start();
    agent.put("/v1/kv/saved", "yes").ok();
    let saves = |agent: &Agent| agent.log().matches("saved a scheduled snapshot").count();
    let earlier = saves(&agent);
    eventually(|| saves(&agent) >= earlier + 3);
    agent.stop().mentions("failed to delete an old snapshot");
    fs::remove_dir_all(agent.path(stuck)).expect("the directory");

    let files = fs::read_dir(agent.path("backups")).expect("the directory").flatten();
    let mut names = Vec::from_iter(files.filter_map(|file| file.file_name().into_string().ok()));
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    // The stop may have come between a save and the removal that follows it.
    assert!(
        matches!(names.len(), 4 | 5) && others.iter().all(|it| names.contains(&it.to_string())),
        "{names:?}"
    );
    let (fresh, newest) =
        (dev().start(), path(&agent, &format!("backups/{}", names[names.len() - 2])));
    assert_eq!(fs::metadata(&newest).expect("the file").permissions().mode() & 0o777, 0o600);
    fresh.cli(&["snapshot", "restore", &newest]).ok();
    assert_eq!(keys(&fresh), ["saved"]);

    agent.set_hcl(schedule.replace("backups", "base.json/backups"));
    agent.restart();
    agent.wait_for_log("failed to save a scheduled snapshot");
    agent.set_hcl("snapshot_schedule { retain = 3 }");
    agent.restart_fails().mentions("has no `path`");
}

#[test]
fn a_restore_brings_back_the_saved_state_and_survives_a_crash() {
    let mut agent = on_disk().start();
    agent.put("/v1/kv/app/colour/new", "blue").ok();
    let (entry, file) = (agent.get("/v1/kv/app/colour/new").json(), path(&agent, "one.snap"));
    agent.cli(&["snapshot", "save", &file]).ok().mentions("Saved and verified snapshot to index");
    assert_eq!(fs::metadata(&file).expect("the file").permissions().mode() & 0o777, 0o600);
    agent.put("/v1/kv/app/colour/new", "red").ok();
    agent.put("/v1/kv/lost", "").ok();
    let last = agent.get("/v1/kv/lost").index();

    agent.cli(&["snapshot", "restore", &file]).ok().mentions("Restored snapshot");
    agent.put("/v1/kv/next", "").ok();
    agent.kill();
    agent.restart();
    assert_eq!(keys(&agent), ["app/colour/new", "next"]);
    assert_eq!(agent.get("/v1/kv/app/colour/new").json(), entry);
    assert!(agent.get("/v1/kv/next").index() > last);
}

#[test]
fn inspect_counts_records_and_keys() {
    let agent = dev().start();
    for key in ["a/b/1", "a/b/2", "a/c", "z"] {
        agent.put(&format!("/v1/kv/{key}"), "").ok();
    }
    let asked = path(&agent, "x.snap");
    agent.cli(&["snapshot", "save", "-append-filename=status,node,dc", &asked]).ok();
    let file = path(&agent, "x-dc1-n1-leader.snap");
    agent.cli(&["snapshot", "inspect", &file]).ok().mentions(" Version      1\n").mentions(" KVS ");
    let flags = ["snapshot", "inspect", "-format=json", "-kvdetails", "-kvfilter=a", &file];
    let report = agent.cli(&flags).ok().json();
    let counts = |list: &str| {
        let entries = report[list].as_array().into_iter().flatten();
        entries.map(|it| json!([it["Name"], it["Count"]])).collect::<Vec<_>>()
    };
    assert!(counts("Stats").contains(&json!(["KVS", 4])), "{report}");
    assert_eq!(counts("StatsKV"), [json!(["a/b", 2]), json!(["a/c", 1])]);
}

#[test]
fn a_bad_archive_changes_nothing() {
    let agent = dev().start();
    fill(&agent);
    let archive = save(&agent);
    agent.delete("/v1/kv/big?recurse").ok();
    agent.put("/v1/kv/kept", "").ok();
    let mut flipped = archive.clone();
    flipped[archive.len() / 2] ^= 1;
    for (bad, cause) in [
        (Vec::new(), "not a snapshot archive"),
        (archive[..archive.len() / 2].to_vec(), "damaged or cut short"),
        (archive[..archive.len() - 1].to_vec(), "damaged or cut short"),
        (flipped, "damaged or cut short"),
        (tampered(&archive, b"big/3", b"big/4"), "do not match SHA256SUMS"),
        (tampered(&archive, b"\x01\x81\xa7Indexes", b"\x81\xa9LastIndex"), "damaged"),
    ] {
        agent.write("bad.snap", bad);
        for command in ["restore", "inspect"] {
            agent.cli(&["snapshot", command, &path(&agent, "bad.snap")]).fails_with(cause);
        }
        assert_eq!(keys(&agent), ["kept"]);
    }
}

#[test]
fn an_upload_under_way_holds_off_another_until_it_is_abandoned() {
    let agent = dev().start();
    fill(&agent);
    let archive = save(&agent);
    agent.delete("/v1/kv/big?recurse").ok();
    let mut upload = TcpStream::connect(agent.http_addr()).expect("the agent");
    let length = archive.len();
    write!(upload, "PUT /v1/snapshot HTTP/1.1\r\nExpect: 100-continue\r\n").expect("sent");
    write!(upload, "Content-Length: {length}\r\n\r\n").expect("sent");
    upload.peek(&mut [0]).expect("leave to continue");
    upload.write_all(&archive[..length - 1]).expect("sent");
    agent.put("/v1/snapshot", &archive[..]).has_status(500).mentions("Another restore");
    drop(upload);
    agent.get("/v1/kv/big/1").has_status(404);
    eventually(|| agent.put("/v1/snapshot", &archive[..]).status == 200);
    agent.get("/v1/kv/big/1").ok();
}

#[test]
fn watches_end_and_an_equal_index_is_not_taken_for_an_equal_answer() {
    // Two histories in which the key has the same index, and different values.
    let (agent, other) = (dev().start(), dev().start());
    let index_of = |agent: &Http, value: &str| {
        agent.put("/v1/kv/a", value).ok();
        agent.get("/v1/kv/a").index()
    };
    let (mut ours, mut theirs) = (index_of(&agent, "ours"), index_of(&other, "theirs"));
    while ours != theirs {
        match ours < theirs {
            true => ours = index_of(&agent, &format!("ours {ours}")),
            false => theirs = index_of(&other, &format!("theirs {theirs}")),
        }
    }
    agent.put("/v1/kv/b", "").ok();
    let newer = agent.get("/v1/kv/b").index();
    let watches = ["/v1/kv/absent", "/v1/session/list"].map(|path| agent.watch(path));
    agent.put("/v1/snapshot", save(&other)).ok();

    assert_eq!(watches.map(|watch| watch.wait().index() > newer), [true, true]);
    assert_eq!(agent.get("/v1/kv/a").json(), other.get("/v1/kv/a").json());
    // From before the restore, and from a history that went further than either.
    for seen in [newer, newer + 1000] {
        assert_eq!(agent.get(&format!("/v1/kv/a?index={seen}")).index(), ours);
    }
}

#[test]
fn restored_sessions_expire() {
    let agent = dev().hcl(r#"session_ttl_min = "1s""#).start();
    let id = agent.put("/v1/session/create", json!({"TTL": "2s"})).ok().json()["ID"].clone();
    let archive = save(&agent);
    agent.put(&format!("/v1/session/destroy/{}", id.as_str().expect("an ID")), "").ok();
    agent.put("/v1/snapshot", archive).ok();
    eventually_eq(|| agent.get("/v1/session/list").json(), json!([]));
}

#[test]
fn any_agent_of_a_cluster_saves_and_restores() {
    let source = dev().start();
    let value = fill(&source);
    let mut archive = save(&source);
    let mut cluster = Cluster::of(TRIBUNE, 3, 1).start();
    let (leader, follower) = (cluster.leader(), cluster.follower());
    let big = ["big/1", "big/2", "big/3"];
    for agent in [&cluster.clients[0], &cluster.servers[follower], &cluster.servers[leader]] {
        agent.put("/v1/kv/lost", "").ok();
        // An election, which a loaded machine may bring, interrupts a restore.
        let restore = |archive: &[u8]| agent.put("/v1/snapshot", archive);
        eventually(|| restore(&archive[1..]).text().contains("not a snapshot archive"));
        eventually(|| restore(&archive).status == 200);
        cluster.agents().for_each(|agent| eventually_eq(|| keys(agent), big));
        archive = save(agent);
    }
    // The first archive knew none of these members.
    cluster.wait_until_formed();

    cluster.servers[1..].iter_mut().for_each(Agent::kill);
    let client = &cluster.clients[0];
    eventually(|| {
        let saved = client.get("/v1/snapshot?stale");
        archive.clone_from(&saved.body);
        saved.header("x-consul-knownleader") == Some("false")
    });
    source.delete("/v1/kv/big?recurse").ok();
    source.put("/v1/snapshot", archive).ok();
    assert!(source.get("/v1/kv/big/3?raw").body == value);
}

#[test]
fn a_failed_save_keeps_the_last_file() {
    let agent = dev().start();
    agent.write("one.snap", "the last backup");
    let flags = ["snapshot", "save", "-datacenter=elsewhere", &path(&agent, "one.snap")];
    agent.cli(&flags).fails_with("No path to datacenter");
    assert_eq!(agent.read("one.snap"), "the last backup");
}
