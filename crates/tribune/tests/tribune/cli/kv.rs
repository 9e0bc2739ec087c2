//! `kv`

use std::io::pipe;

use tribune_testkit::{Process, json};

use crate::dev;
use crate::fixtures::create_session;

#[test]
fn a_value_comes_from_an_argument_a_file_or_stdin() {
    let agent = dev().start();
    agent.write("value", b"\xff\0\r\n");
    agent.cli(&["kv", "put", "a b?#%é", "-5"]).prints("Success! Data written to: a b?#%é\n");
    agent.cli(&["kv", "put", "file", "@value"]).ok();
    agent.cli(&["kv", "put", "-base64", "decoded", "aGk="]).ok();
    Process::spawn_with_stdin(&mut agent.command(&["kv", "put", "piped", "-"]), "in").wait().ok();
    agent.cli(&["kv", "get", "/a b?#%é"]).prints("-5\n");
    agent
        .cli(&["kv", "get", "-recurse", "-base64"])
        .prints("a b?#%é:LTU=\ndecoded:aGk=\nfile:/wANCg==\npiped:aW4=\n");
}

#[test]
fn get_lists_and_details() {
    let agent = dev().start();
    for key in ["app/a", "app/db/host", "app/db/port"] {
        agent.cli(&["kv", "put", "-flags=7", key, "x"]).ok();
    }
    agent.cli(&["kv", "get", "-keys", "app/"]).prints("app/a\napp/db/\n");
    agent.cli(&["kv", "get", "-keys", "-separator=", "app/d"]).prints("app/db/host\napp/db/port\n");
    let index = agent.get("/v1/kv/app/a").index();
    agent.cli(&["kv", "get", "-detailed", "app/a"]).prints(&format!(
        "CreateIndex      {index}\nFlags            7\nKey              app/a\n\
         LockIndex        0\nModifyIndex      {index}\nSession          -\nValue            x\n"
    ));

    let json = |flag, key| agent.cli(&["kv", "get", "-format=json", flag, key]).ok().json();
    assert_eq!(json("-keys", "app/"), json!(["app/a", "app/db/"]));
    assert_eq!(json("-recurse", "app/"), agent.get("/v1/kv/app/?recurse").json());
    assert_eq!(json("-recurse", "absent"), json!([]));
    assert_eq!(json("-stale", "app/a")["Value"], "eA==");
}

#[test]
fn conditional_writes_fail_with_1() {
    let agent = dev().start();
    agent.cli(&["kv", "put", "-cas", "-modify-index=0", "a", "1"]).ok();
    agent.cli(&["kv", "put", "-cas", "-modify-index=0", "a", "2"]).fails_with("CAS failed");
    agent.cli(&["kv", "delete", "-cas", "-modify-index=1", "a"]).fails_with("CAS failed");
    let current = format!("-modify-index={}", agent.get("/v1/kv/a").index());
    agent.cli(&["kv", "delete", "-cas", &current, "a"]).prints("Success! Deleted key: a\n");

    let [one, other] = [(); 2].map(|()| create_session(&agent, json!({})));
    let with = |verb, session| agent.cli(&["kv", "put", verb, "-session", session, "lock"]);
    with("-acquire", &one).prints("Success! Lock acquired on: lock\n");
    with("-acquire", &other).fails_with("Did not acquire lock");
    with("-release", &other).fails_with("Did not release lock");
    with("-release", &one).prints("Success! Lock released on: lock\n");
}

#[test]
fn mistakes_change_nothing() {
    let agent = dev().start();
    agent.put("/v1/kv/a/b", "kept").ok();
    for (command, phrase) in [
        ("get absent", "No key exists at: absent"),
        ("get", "Missing KEY"),
        ("delete", "Missing KEY"),
        ("delete a -recurse", "Flags go before"),
        ("delete -recurse a/c/..", "redirected"),
        ("put /a/b x", "must not begin with a '/'"),
        ("put a//b x", "Invalid key"),
        ("put a/b @absent", "absent"),
        ("put -cas a/b x", "-modify-index"),
        ("put -base64 a/b !", "base 64"),
    ] {
        let args: Vec<_> = ["kv"].into_iter().chain(command.split(' ')).collect();
        agent.cli(&args).fails_with(phrase);
    }
    agent.cli(&["kv", "get", "-recurse"]).prints("a/b:kept\n");
}

#[test]
fn what_is_exported_can_be_imported() {
    let agent = dev().start();
    agent.put(&format!("/v1/kv/app/binary?flags={}", u64::MAX), &b"\xff\0"[..]).ok();
    agent.put("/v1/kv/app/folder/", "").ok();
    let exported = agent.cli(&["kv", "export", "app/"]).ok();
    let expected = json!([
        {"key": "app/binary", "flags": u64::MAX, "value": "/wA="},
        {"key": "app/folder/", "flags": 0, "value": ""},
    ]);
    assert_eq!(exported.json(), expected);
    agent.cli(&["kv", "delete", "-recurse"]).ok();
    agent.cli(&["kv", "export"]).prints("[]\n");

    agent.write("saved.json", format!("\u{feff}{}", exported.stdout.replace('\n', "\r\n")));
    agent
        .cli(&["kv", "import", "@saved.json"])
        .prints("Imported: app/binary\nImported: app/folder/\n");
    agent.cli(&["kv", "export", "-format=json"]).prints(&exported.stdout);
    agent.cli(&["kv", "import", "-prefix=copy", "@saved.json"]).ok();
    agent.cli(&["kv", "get", "-base64", "copy/app/binary"]).prints("/wA=\n");
}

#[test]
fn a_bad_entry_stops_an_import_before_it_starts() {
    let agent = dev().start();
    for (entry, phrase) in [
        (json!({"key": "b", "value": "not base64"}), "[1].value"),
        (json!({"key": "b", "vaule": "eA=="}), "vaule"),
        (json!({"value": "eA=="}), "Entry 2"),
        (json!({"key": "b//c"}), "Entry 2"),
        (json!({"key": "b/../c"}), "Entry 2"),
    ] {
        agent.cli(&["kv", "import", &json!([{"key": "a"}, entry]).to_string()]).fails_with(phrase);
    }
    agent.cli(&["kv", "import", "-prefix=x//y", r#"[{"key": "a"}]"#]).fails_with("Entry 1");
    agent.cli(&["kv", "get", "-keys"]).prints("");
}

#[test]
fn the_apis_listing_can_be_imported_too() {
    let agent = dev().start();
    agent.put("/v1/kv/a", "1").ok();
    agent.cli(&["kv", "import", "-prefix=copy", &agent.get("/v1/kv/?recurse").text()]).ok();
    agent.cli(&["kv", "get", "copy/a"]).prints("1\n");
}

#[test]
fn a_reader_that_has_gone_ends_the_command_quietly() {
    let agent = dev().start();
    agent.put("/v1/kv/a", vec![b'x'; 500_000]).ok();
    let (_, closed) = pipe().unwrap();
    let output = agent.command(&["kv", "get", "a"]).stdout(closed).output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(141), &[][..]));
}
