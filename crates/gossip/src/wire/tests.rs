//! Version 1 of the format, byte for byte.

use std::fmt::{Debug, Write};

use expect_test::expect_file;
use foca::{Codec, Header, Message, PostcardCodec};
use serde::de::DeserializeOwned;

use super::*;
use crate::Key;

fn key() -> Key {
    "AAECAwQFBgcICQoLDA0ODw==".parse().unwrap()
}

fn profile() -> Arc<Profile> {
    Arc::new(Profile {
        name: "web".into(),
        node_id: "id".into(),
        address: "[::1]:8301".parse().unwrap(),
        tags: [("role".into(), "node".into())].into(),
        reconnect_timeout: Some(Duration::from_secs(9)),
        run: 5,
        generation: 6,
    })
}

fn line<T>(value: T, key: Option<&Key>) -> String
where
    T: Serialize + DeserializeOwned + PartialEq + Debug,
{
    let bytes = envelope::wrap(&value, key, [1; 12]);
    let keyring = Keyring(key.into_iter().cloned().collect());
    assert_eq!(envelope::unwrap(&bytes, &keyring, true), Ok((value, key)));
    hex::encode(bytes)
}

#[test]
fn version_1_is_unchanged() {
    let (id, name) = (profile().id(), NameHash::of("DB"));
    let claim = |state| Claim { profile: profile(), state, gone_for: Duration::from_secs(3) };
    let states = [State::Alive, State::Leaving, State::Failed, State::Left, State::Pruned];
    let event =
        UserEvent { name: "go".into(), payload: vec![1].into(), lamport_time: 2, ..<_>::default() };
    let mut rumors = states.map(|state| Rumor::Member(claim(state))).to_vec();
    rumors.push(Rumor::Event(8, Arc::new(event)));
    let mut swim = Vec::new();
    let header = Header { src: id, src_incarnation: 1, dst: id, message: Message::Ack(2) };
    PostcardCodec.encode_header(&header, &mut swim).unwrap();
    PostcardCodec.encode_member(&foca::Member::alive(id), &mut swim).unwrap();

    let packets = [
        Body::Swim(swim, Some(Coordinate::origin())),
        Body::Rumors(rumors),
        Body::Relay(name),
        Body::Ping { on_behalf_of: Some(name) },
        Body::Ack { alive: id, on_behalf_of: None, digest: id.digest() },
        Body::Doubt(Some(claim(State::Failed))),
    ]
    .map(|body| Packet { datacenter: "dc1".into(), from: id, to: name, body });
    let greeting = Greeting { profile: profile(), event_time: 4 };
    let hellos = [KeyOp::List, KeyOp::Install(key()), KeyOp::Use(key()), KeyOp::Remove(key())]
        .map(Request::Keys)
        .into_iter()
        .chain([
            Request::Ping,
            Request::Join(greeting.clone()),
            Request::Sync(greeting.clone()),
            Request::Probe,
        ])
        .map(|request| Frame::Hello { datacenter: "dc1".into(), to: Some(name), request });
    let (text, address) = (String::from, profile().address);
    let refusals = [
        Refusal::WrongKey,
        Refusal::EncryptionMismatch,
        Refusal::Datacenter(text("a"), text("b")),
        Refusal::DuplicateName { name: text("n"), address },
        Refusal::DuplicateId { id: text("i"), name: text("n"), address },
        Refusal::Unreachable { name: text("n"), address, cause: text("c") },
        Refusal::Version { older: 1, newer: 2 },
        Refusal::Consul,
        Refusal::NotAllowed(address.ip()),
        Refusal::NotGossip,
        Refusal::SomeoneElse,
        Refusal::Left,
    ];
    let answers = [
        Frame::Pong(profile()),
        Frame::Welcome { greeting, about_you: None },
        Frame::State(Vec::new()),
        Frame::Keys(Ok(Keyring(vec![key()]))),
    ];

    let mut text = String::new();
    for packet in packets {
        writeln!(text, "packet {}", line(packet, None)).unwrap();
    }
    for frame in hellos.chain(refusals.map(Frame::Refused)).chain(answers) {
        writeln!(text, "frame {}", line(frame, None)).unwrap();
    }
    writeln!(text, "sealed {}", line(Frame::Pong(profile()), Some(&key()))).unwrap();
    writeln!(text, "refusal {}", hex::encode(envelope::wrap_refusal(&Refusal::WrongKey))).unwrap();
    expect_file!["version1.txt"].assert_eq(&text);
}

#[test]
fn no_bit_of_a_sealed_frame_can_be_changed() {
    let keyring = Keyring(vec![key()]);
    let sealed = envelope::wrap(&Frame::Pong(profile()), keyring.primary(), [1; 12]);
    for bit in 0..sealed.len() * 8 {
        let mut changed = sealed.clone();
        changed[bit / 8] ^= 1 << (bit % 8);
        assert!(envelope::unwrap::<Frame>(&changed, &keyring, true).is_err(), "bit {bit}");
    }
}

#[test]
fn the_largest_profile_fits_a_packet() {
    let mut largest = Arc::unwrap_or_clone(profile());
    largest.name = "n".repeat(MAX_NAME_BYTES);
    largest.node_id = "i".repeat(MAX_LABEL_BYTES);
    largest.tags = [("t".into(), "v".repeat(MAX_TAG_BYTES - 5))].into();
    (largest.run, largest.generation) = (u64::MAX, u64::MAX);
    assert!(largest.is_valid());
    let from = largest.id();
    let claim = Claim { profile: largest.into(), state: State::Left, gone_for: Duration::MAX };
    let (datacenter, body) =
        ("d".repeat(MAX_LABEL_BYTES).into(), Body::Rumors(vec![Rumor::Member(claim)]));
    assert!(encoded_size(&Packet { datacenter, from, to: from.name, body }) <= MAX_PACKET_BYTES);
}
