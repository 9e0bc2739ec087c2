use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tribune_model::{KvOp, KvVerb, Request, WriteId};
use tribune_store::{Change, Command, State};

use super::*;

const FORMAT_1: &[u8] = include_bytes!("../fixtures/archive-1.snap");

type Members = Vec<(String, Vec<u8>)>;

fn sample() -> Vec<u8> {
    let mut state = State::default();
    let change = Change::Request(Request::Kv(KvOp::new(KvVerb::Set, "a/b")));
    let id = Some(WriteId { origin: 1, sequence: 1, oldest_open: 1 });
    state.apply(Command { id, ..Command::new(0, change) });
    let servers = vec![Server { suffrage: 0, id: "s1".into(), address: "10.0.0.1:8300".into() }];
    let mut archive = Vec::new();
    let occasion = Occasion { unix_ms: 5000, term: 3, servers, configuration_index: 1 };
    write(&state, occasion, &mut archive).unwrap();
    archive
}

/// The ID and the records, or the refusal.
fn contents(archive: &[u8]) -> String {
    let mut records = String::new();
    let read =
        survey(archive, |row| records += &format!(", {} {}", row.kind, row.key.unwrap_or("-")));
    read.map_or_else(|error| error.to_string(), |(meta, _)| meta.id + &records)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn gunzip(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    GzDecoder::new(bytes).read_to_end(&mut plain).ok().map(|_| plain)
}

fn repacked(change: impl FnOnce(&mut Members)) -> Vec<u8> {
    let mut members = Members::new();
    for member in tar::Archive::new(GzDecoder::new(FORMAT_1)).entries().unwrap() {
        let (mut member, mut content) = (member.unwrap(), Vec::new());
        member.read_to_end(&mut content).unwrap();
        members.push((member.path().unwrap().display().to_string(), content));
    }
    change(&mut members);
    let mut tar = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, name, &content[..]).unwrap();
    }
    gzip(&tar.into_inner().unwrap())
}

#[test]
fn format_1_is_read_in_any_order_and_holds_no_receipts() {
    for archive in [FORMAT_1, &sample(), &repacked(|members| members.reverse())] {
        assert_eq!(contents(archive), "3-2-5000, Index -, KVS a/b");
    }
}

#[test]
fn an_archive_cut_or_flipped_anywhere_is_refused() {
    for at in 0..FORMAT_1.len() {
        assert!(verify(&FORMAT_1[..at]).is_err(), "cut at {at}");
        assert!(survey(&FORMAT_1[..at], |_| {}).is_err(), "cut at {at}");
        let mut flipped = FORMAT_1.to_vec();
        flipped[at] ^= 0xff;
        // Some flips change nothing: gzip's time stamp, or where a run of zeros is copied from.
        let is_harmless = gunzip(&flipped) == gunzip(FORMAT_1);
        assert!(is_harmless || survey(&flipped[..], |_| {}).is_err(), "flip at {at}");
    }
}

#[test]
fn each_fault_is_named() {
    let rename_key = |state: &mut Vec<u8>| {
        let at = state.windows(3).position(|bytes| bytes == b"a/b").unwrap();
        state[at] = b'z';
    };
    for (archive, cause) in [
        (b"not an archive".to_vec(), "not a snapshot archive"),
        (repacked(|it| rename_key(&mut it[1].1)), "do not match SHA256SUMS"),
        (repacked(|it| it[2].1.clear()), "do not match SHA256SUMS"),
        (repacked(|it| drop(it.pop())), "has no SHA256SUMS"),
        (repacked(|it| it.push(it[1].clone())), "unexpected file, \"state.bin\""),
        (repacked(|it| it[0].0 = "x".repeat(200)), "unexpected file"),
        (repacked(|it| it[0].1.resize(1 << 20, b' ')), "too large"),
        (repacked(|it| it[0].1 = br#"{"Version":2}"#.into()), "upgrade this one"),
        (repacked(|it| it[1].1[0] = 2), "upgrade this one"),
        (repacked(|it| it[1].1.push(0)), "state.bin goes on past its end"),
        ([FORMAT_1, &gzip(&vec![0; 2 << 20])].concat(), "it goes on past its end"),
    ] {
        let refusal = contents(&archive);
        assert!(refusal.contains(cause), "{refusal} is not {cause}");
    }
}

#[test]
#[ignore = "writes fixtures/archive-new.snap: run it when the format changes, and rename it"]
fn write_fixture() {
    std::fs::write("fixtures/archive-new.snap", sample()).unwrap();
}
