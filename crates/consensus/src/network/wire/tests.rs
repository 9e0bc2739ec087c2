use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use bytes::BytesMut;
use serde::de::DeserializeOwned;

use super::*;
use crate::Peer;
use crate::network::frames::{decode, encode};
use crate::types::{Membership, StoredMembership};

fn membership() -> Membership {
    let peer = Peer { id: "id".into(), name: "name".into(), address: "127.0.0.1:8300".into() };
    Membership::new(vec![BTreeSet::from([7])], BTreeMap::from([(7, peer)])).unwrap()
}

fn entries(after: Option<Position>, terms: [u64; 3]) -> Entries {
    let command = Body::Command(Command(Bytes::from_static(b"command")));
    let bodies = [Body::Blank, command, Body::Members(Members::of(&membership()))];
    Entries {
        term: 3,
        after,
        committed: Some((2, 9)),
        entries: terms.into_iter().zip(bodies).collect(),
    }
}

fn record<T: Serialize + DeserializeOwned + PartialEq + Debug>(to: &mut BytesMut, message: T) {
    let len = encode(&message, to).unwrap();
    assert_eq!(decode::<T>(&to[to.len() - len..]).unwrap(), message);
}

/// `TRIBUNE_WRITE_FIXTURE=1` writes the fixture of a new format.
#[test]
fn every_message_is_as_in_the_fixture() {
    let to = &mut BytesMut::new();
    let (ballot, last) = (Ballot { term: 4, server: 8, elected: true }, Some((3, 12)));
    for lane in [Lane::Control, Lane::Entries, Lane::Snapshot] {
        let (cluster, from_name) = (ClusterId::founded_by(&[7, 8]), "name".to_owned());
        record(to, Hello { tribune_raft: FORMAT, cluster, from: 7, from_name, to: 8, lane });
    }
    record(to, Welcome::Accepted);
    for refusal in [Refusal::Format { known: 1 }, Refusal::WrongServer, Refusal::OtherCluster] {
        record(to, Welcome::Refused(refusal));
    }
    record(to, entries(Some((2, 9)), [3; 3]));
    record(to, Control::Heartbeat(Entries { entries: vec![], ..entries(None, [3; 3]) }));
    for answer in [Appended::Yes, Appended::Conflict, Appended::Outvoted(ballot)] {
        record(to, answer);
    }
    record(to, Control::PreVote(Candidacy { term: 4, last, invited: false }));
    record(to, Control::Vote(Candidacy { term: 4, last, invited: true }));
    record(to, Verdict { granted: true, ballot, last });
    record(to, Control::HandOver(HandOver { term: 3, to: 8, last }));
    let last_membership = StoredMembership::new(last.map(log_id), membership());
    let meta = SnapshotMeta { last_log_id: last.map(log_id), last_membership };
    record(to, Offer::of(Vote::new_committed(3, 7), &meta, 5));
    record(to, Chunk::from_static(b"chunk"));
    record(to, Installing::Working);
    record(to, Installing::Done(ballot));

    let fixture = format!("{}/tests/fixtures/wire-{FORMAT}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("TRIBUNE_WRITE_FIXTURE").is_some() {
        std::fs::write(&fixture, &to).unwrap();
    }
    assert_eq!(*to, std::fs::read(fixture).unwrap());
}

#[test]
fn entries_that_no_leader_could_send_are_refused() {
    let append = entries(Some((2, 9)), [2, 3, 3]).into_append(7).unwrap();
    assert_eq!(append.entries[2].log_id, log_id((3, 12)));
    assert_eq!(Entries::of(append), entries(Some((2, 9)), [2, 3, 3]));
    for (after, terms) in [
        ((2, 9), [1, 3, 3]),
        ((2, 9), [3, 2, 3]),
        ((2, 9), [3, 3, 4]),
        ((4, 9), [3; 3]),
        ((2, u64::MAX), [3; 3]),
    ] {
        assert!(entries(Some(after), terms).into_append(7).is_err(), "{after:?} {terms:?}");
    }
    assert!(Entries { term: u64::MAX, ..entries(None, [3; 3]) }.into_append(7).is_err());
}
