//! The store through its public API. `language` turns a line of text into a command or a query,
//! and scripts, random histories and fixtures are all written in it.
#![allow(clippy::unwrap_used)]

mod acl;
mod formats;
mod language;
mod random;
mod restore;
mod scale;
mod scripts;
mod show;

use std::time::Duration;

use tribune_model::{MeshRequest, Outcome, Request, Result};
use tribune_store::{Admission, Applied, Change, Command, State, Topic, admit, admit_txn};

/// Admits a command as the leader does, but keeps the ID that its line chose.
fn admitted(mut command: Command) -> Result<Command, Result<Outcome>> {
    let Change::Request(request) = &mut command.change else { return Ok(command) };
    let chosen = id_of(request).map(std::mem::take);
    let session_ttl_min = Duration::from_secs(10);
    let admission = Admission { datacenter: "dc1", session_ttl_min, new_id: String::new };
    admit(request, &admission).map_err(Err)?;
    if let Request::Txn(ops) = request {
        admit_txn(ops, &admission).map_err(|faults| Ok(Outcome::Txn(Err(faults))))?;
    }
    if let Some((id, chosen)) = id_of(request).zip(chosen) {
        *id = chosen;
    }
    Ok(command)
}

fn id_of(request: &mut Request) -> Option<&mut String> {
    match request {
        Request::CreateSession(session) => Some(&mut session.id),
        Request::CreateQuery(query) => Some(&mut query.id),
        Request::Mesh(request) => match &mut **request {
            MeshRequest::CreateIntention(intention) => Some(&mut intention.id),
            _ => None,
        },
        _ => None,
    }
}

/// Takes a line all the way: admission, the log's encoding, and the state.
fn write(state: &mut State, line: &str) -> Applied {
    match admitted(language::command(line)) {
        Ok(command) => state.apply(Command::decode(&command.encode().unwrap()).unwrap()),
        Err(outcome) => Applied { outcome, topics: Default::default() },
    }
}

/// Whether a server would wake the watchers of these topics.
fn wakes(applied: &Applied, watched: &[Topic]) -> bool {
    watched.iter().any(|watched| match watched {
        Topic::Prefix(prefix) => (applied.topics.iter())
            .any(|topic| matches!(topic, Topic::Key(key) if key.starts_with(&**prefix))),
        other => applied.topics.contains(other),
    })
}

fn snapshot(state: &State) -> Vec<u8> {
    let mut bytes = Vec::new();
    state.write_snapshot(&mut bytes).unwrap();
    bytes
}
