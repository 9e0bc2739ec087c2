//! Restoring a user's snapshot through the log.

use std::fs;

use bytes::Bytes;
use tribune_model::{KvOp, KvVerb, Outcome, Query, Request, Result, WriteId};
use tribune_store::{Change, Command, RecordReader, RestoreStep, State};

use crate::formats::fixture;
use crate::snapshot;

fn create(state: &mut State, key: &str, sequence: u64) -> Result<Outcome> {
    let change = Change::Request(Request::Kv(KvOp::new(KvVerb::Cas, key)));
    let id = Some(WriteId { origin: 7, sequence, oldest_open: 0 });
    state.apply(Command { id, ..Command::new(0, change) }).outcome
}

fn holding(keys: &[&str]) -> State {
    let mut state = State::default();
    for (key, sequence) in keys.iter().zip(0..) {
        create(&mut state, key, sequence).unwrap();
    }
    state
}

fn command(id: &str, step: RestoreStep) -> Command {
    Command::new(0, Change::Restore { id: id.into(), step })
}

/// With one record to a batch.
fn commands(id: &str, of: &State) -> Vec<Command> {
    let bytes = snapshot(&of.settled());
    let (mut reader, mut steps) =
        (RecordReader::new(&bytes[..]).unwrap(), vec![RestoreStep::Begin]);
    while let Some(record) = reader.read().unwrap() {
        steps.push(RestoreStep::Load(Bytes::copy_from_slice(record.bytes)));
    }
    steps.into_iter().chain([RestoreStep::Finish]).map(|step| command(id, step)).collect()
}

fn keys(state: &State) -> String {
    let all = Query::Keys { prefix: String::new(), separator: String::new() };
    format!("{:?}", state.read(&all).unwrap().answer)
}

#[test]
fn nothing_changes_until_the_last_step_even_across_rafts_own_snapshots() {
    let (saved, before) = (holding(&["a", "b", "c"]), holding(&["x"]));
    let mut state = before.clone();
    for command in commands("r", &saved) {
        assert_eq!(state.settled(), before.settled());
        state = State::read_snapshot(&mut &snapshot(&state)[..]).unwrap();
        assert_eq!(state.apply(command).outcome, Ok(Outcome::Done));
    }
    assert_eq!((keys(&state), state.staged_restore()), (keys(&saved), None));
    assert_eq!(State::read_snapshot(&mut &snapshot(&state)[..]).unwrap(), state);
}

#[test]
fn the_index_rises_above_both_histories_and_keys_keep_theirs() {
    for (running, index) in [(&["x"][..], 4), (&["v", "w", "x", "y", "z"], 7)] {
        let mut state = holding(running);
        commands("r", &holding(&["a", "b"])).into_iter().for_each(|it| drop(state.apply(it)));
        let queries = [Query::Key("a".into()), Query::Key("x".into()), Query::Tree("a".into())];
        assert_eq!(queries.map(|query| state.read(&query).unwrap().index), [2, index, index]);
        assert_eq!((state.index(), state.restored_at()), (index, index));

        // A retry of the running state's first write.
        assert_eq!(create(&mut state, running[0], 0), Ok(Outcome::Done));
        assert_eq!(state.index(), index);
    }
}

#[test]
fn a_restore_that_was_displaced_aborted_or_damaged_cannot_finish() {
    let damage = RestoreStep::Load(Bytes::from_static(b"\xc1"));
    for upset in [
        command("other", RestoreStep::Begin),
        command("r", RestoreStep::Abort),
        command("r", damage),
    ] {
        let (mut state, mut steps) = (holding(&["x"]), commands("r", &holding(&["a"])));
        steps.insert(2, upset);
        let outcomes: Vec<_> = steps.into_iter().map(|step| state.apply(step).outcome).collect();
        assert!(outcomes[3..].iter().all(Result::is_err));
        assert_eq!(state.settled(), holding(&["x"]).settled());
    }
}

/// The snapshot of a state in the middle of its second restore, and the commands that follow.
type Midway = (Bytes, Vec<Bytes>);

#[test]
fn a_restore_under_way_in_format_1_finishes() {
    let (state, rest): Midway =
        rmp_serde::from_slice(&fs::read(fixture("restore-1.bin")).unwrap()).unwrap();
    let mut state = State::read_snapshot(&mut &state[..]).unwrap();
    assert_eq!(state.restored_at(), 3);
    for command in rest {
        assert_eq!(state.apply(Command::decode(&command).unwrap()).outcome, Ok(Outcome::Done));
    }
    assert_eq!(keys(&state), keys(&holding(&["a", "b"])));
}

#[test]
#[ignore = "writes tests/fixtures/restore-new.bin: run it when the format changes, and rename it"]
fn write_fixture() {
    let (mut state, mut steps) = (holding(&["x"]), commands("r", &holding(&["a", "b"])));
    let earlier = commands("q", &holding(&["y"]));
    earlier.into_iter().chain(steps.drain(..3)).for_each(|step| drop(state.apply(step)));
    steps.extend([RestoreStep::Begin, RestoreStep::Abort].map(|step| command("next", step)));
    let midway: Midway =
        (snapshot(&state).into(), steps.iter().map(|step| step.encode().unwrap()).collect());
    fs::write(fixture("restore-new.bin"), rmp_serde::to_vec(&midway).unwrap()).unwrap();
}
