//! What format 1 wrote must stay readable. The fixtures were made from `fixtures/history.txt`.

use std::any::type_name;
use std::collections::HashSet;
use std::fs;
use std::mem::discriminant;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use expect_test::expect_file;
use serde_json::{Map, Value};
use tribune_gostyle::json::{Unknown, from_slice};
use tribune_model::{
    ConfigEntry, EntryKind, MeshRequest, Node, Registration, Request, ServiceDefinition,
};
use tribune_store::{Change, Command, MeshChange, State, decode_outcome, encode_outcome};

use crate::scripts::Script;
use crate::{admitted, language, snapshot};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn history() -> Vec<Command> {
    let script = fs::read_to_string(fixture("history.txt")).unwrap();
    let inputs = script.lines().filter(|line| !line.starts_with(['#', '?']) && !line.is_empty());
    let inputs = inputs.map(|line| line.split(" => ").next().unwrap());
    inputs.map(|line| admitted(language::command(line)).unwrap()).collect()
}

/// Each command, with the outcome that it had.
type Log = Vec<(Bytes, Bytes)>;

#[test]
fn the_log_and_the_snapshot_of_format_1_give_the_expected_state() {
    let mut script = Script::default();
    let path = fixture("history.txt");
    expect_file![&path].assert_eq(&script.run(&fs::read_to_string(&path).unwrap()));

    let log: Log = rmp_serde::from_slice(&fs::read(fixture("log-1.bin")).unwrap()).unwrap();
    let commands: Vec<_> =
        log.iter().map(|(command, _)| Command::decode(command).unwrap()).collect();
    assert_eq!(commands, history());
    let mut replayed = State::default();
    for (command, (_, outcome)) in commands.into_iter().zip(&log) {
        assert_eq!(replayed.apply(command).outcome, decode_outcome(outcome).unwrap());
    }
    assert_eq!(replayed, script.state);
    let restored = State::read_snapshot(&mut fs::File::open(fixture("snapshot-1.bin")).unwrap());
    assert_eq!(restored.unwrap(), script.state);
}

fn documents(name: &str) -> Vec<Map<String, Value>> {
    let lines = fs::read_to_string(fixture(name)).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// With the config entries of `fixtures/entries.jsonl`, and the services of `services.jsonl`.
fn with_entries() -> State {
    let entries = documents("entries.jsonl").into_iter().map(|document| {
        let entry = ConfigEntry::from_document(document).unwrap();
        Request::Mesh(Box::new(MeshRequest::SetEntry { entry, expected: None }))
    });
    let services = documents("services.jsonl").into_iter().map(|document| {
        let definition: ServiceDefinition =
            from_slice(&serde_json::to_vec(&document).unwrap(), Unknown::Refuse).unwrap();
        let node = Node { name: "a".into(), address: "10.0.0.1".into(), ..Node::default() };
        let service = Some(definition.resolve().unwrap().service);
        Request::Register(Box::new(Registration { node, service, ..Registration::default() }))
    });
    let mut state = State::default();
    for request in entries.chain(services) {
        state.apply(Command::new(0, Change::Request(request))).outcome.unwrap();
    }
    state
}

#[test]
fn config_entries_and_services_of_format_1_are_read_whole() {
    let entries = documents("entries.jsonl");
    for kind in EntryKind::WORDS {
        assert!(entries.iter().any(|entry| entry["Kind"] == *kind), "no {kind} is in the fixture");
    }
    let restored = State::read_snapshot(&mut fs::File::open(fixture("entries-1.bin")).unwrap());
    assert_eq!(restored.unwrap(), with_entries());
}

#[test]
fn the_history_has_every_kind_of_command() {
    // Exhaustive, so that a new variant stops here until the history has it.
    let kind = |command: &Command| match &command.change {
        Change::Request(Request::Mesh(request)) => match &**request {
            request @ (MeshRequest::SetEntry { .. }
            | MeshRequest::DeleteEntry { .. }
            | MeshRequest::CreateIntention(_)
            | MeshRequest::UpdateIntention(_)
            | MeshRequest::SetIntention(_)
            | MeshRequest::DeleteIntention(_)
            | MeshRequest::AssignAddresses { .. }) => variant(request),
            MeshRequest::ConfigureCa(_) => unreachable!("the leader logs a new authority instead"),
        },
        Change::Mesh(
            change @ (MeshChange::ReplaceAuthority { .. } | MeshChange::AllowOthers(_)),
        ) => variant(change),
        Change::Request(
            request @ (Request::Register(_)
            | Request::DeregisterNode(_)
            | Request::DeregisterService { .. }
            | Request::DeregisterCheck { .. }
            | Request::Kv(_)
            | Request::Txn(_)
            | Request::CreateSession(_)
            | Request::DestroySession(_)
            | Request::CreateQuery(_)
            | Request::UpdateQuery(_)
            | Request::DeleteQuery(_)
            | Request::SetAutopilot { .. }
            | Request::UpdateCoordinate(_)),
        ) => variant(request),
        change @ Change::Prune { .. } => variant(change),
        Change::Restore { .. } | Change::Acl(_) | Change::Request(Request::Acl(_)) => {
            unreachable!("these have fixtures of their own")
        }
    };
    assert_eq!(history().iter().map(kind).collect::<HashSet<_>>().len(), 23);
}

fn variant<T>(value: &T) -> String {
    format!("{} {:?}", type_name::<T>(), discriminant(value))
}

#[test]
fn a_newer_format_is_refused_with_its_remedy() {
    let refusal = "has format 2, and this tribune reads format 1: a newer version wrote it, so upgrade this one";
    assert_eq!(Command::decode(&[2, 0]).unwrap_err().to_string(), format!("a log entry {refusal}"));
    let error = State::read_snapshot(&mut &[2, 0][..]).unwrap_err();
    assert_eq!(error.to_string(), format!("the snapshot {refusal}"));
    assert!(Command::decode(&[0, 0]).unwrap_err().to_string().contains("damaged"));
}

#[test]
fn a_snapshot_cut_anywhere_is_refused() {
    let whole = fs::read(fixture("snapshot-1.bin")).unwrap();
    for length in 0..whole.len() {
        let error = State::read_snapshot(&mut &whole[..length]).unwrap_err();
        assert!(error.to_string().contains("cut short"), "at {length}: {error}");
    }
}

#[test]
#[ignore = "writes tests/fixtures/*-new.bin: run it when the format changes, and rename the results"]
fn write_fixtures() {
    let mut state = State::default();
    let entry = |command: Command| {
        (command.encode().unwrap(), encode_outcome(&state.apply(command).outcome).unwrap())
    };
    let log: Log = history().into_iter().map(entry).collect();
    fs::write(fixture("log-new.bin"), rmp_serde::to_vec(&log).unwrap()).unwrap();
    fs::write(fixture("snapshot-new.bin"), snapshot(&state)).unwrap();
    fs::write(fixture("entries-new.bin"), snapshot(&with_entries())).unwrap();
}
