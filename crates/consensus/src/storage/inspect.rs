//! Reads the whole log before raft-log opens it, changing nothing, to tell a torn tail from damage.
//!
//! raft-log repairs as it reads, does not notice a missing first or last chunk, and refuses a
//! record whose second half is zeros, which is what a power cut can leave.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use raft_log::chunked_wal::Config;
use raft_log::codeq::Decode;
use raft_log::{ChunkId, RaftLogAction, RaftLogRecord};

use super::disk::Wal;
use crate::StartError;
use crate::error::At;
use crate::types::LogId;

type Record = RaftLogRecord<Wal>;

pub(super) struct Findings {
    /// The entries up to here live only in the snapshot.
    pub purged: Option<LogId>,
    torn: Vec<Chunk>,
}

struct Chunk {
    path: PathBuf,
    start: u64,
    contents: Contents,
}

#[derive(Default)]
struct Contents {
    /// The bytes taken by whole records.
    whole: u64,
    /// The bytes after them: a write that never finished.
    torn: u64,
    /// The last entry in earlier chunks.
    follows: Option<LogId>,
    purged: Option<LogId>,
}

pub(super) fn log(dir: &Path, newest_chunk: Option<u64>) -> Result<Findings, StartError> {
    let path_of = |start| dir.join(Config::chunk_file_name(ChunkId(start)));
    let mut chunks = Vec::new();
    for start in chunk_starts(dir).at(dir)? {
        let path = path_of(start);
        let contents = parse(&fs::read(&path).at(&path)?).map_err(|offset| {
            StartError::damaged(&path, format!("the record at byte {offset} is corrupt"))
        })?;
        chunks.push(Chunk { path, start, contents });
    }

    // A chunk is created before the one before it is synced, so a crash can leave empty ones.
    let begun = chunks.iter().rposition(|chunk| chunk.contents.whole > 0).map_or(0, |at| at + 1);
    let (begun, unbegun) = chunks.split_at(begun);
    for (chunk, next) in begun.iter().zip(begun.iter().skip(1)) {
        let end = chunk.start + chunk.contents.whole;
        if chunk.contents.torn > 0 || chunk.contents.whole == 0 || end > next.start {
            let problem = format!("it does not end where {} begins", next.path.display());
            return Err(StartError::damaged(&chunk.path, problem));
        }
        if end < next.start {
            let evidence = format!("the log has a gap after {}", chunk.path.display());
            return Err(StartError::missing(&path_of(end), evidence));
        }
    }

    if let Some(newest) =
        newest_chunk.filter(|&newest| begun.last().is_none_or(|last| last.start < newest))
    {
        return Err(if unbegun.iter().any(|chunk| chunk.start == newest) {
            StartError::damaged(&path_of(newest), "it has lost all its records")
        } else {
            StartError::missing(&path_of(newest), "the manifest names it as the newest log file")
        });
    }

    let purged = begun.last().and_then(|chunk| chunk.contents.purged);
    if let Some(first) = begun.first().filter(|first| first.contents.follows > purged) {
        let problem = format!("the log file before {} is missing", first.path.display());
        return Err(StartError::damaged(dir, problem));
    }

    chunks.retain(|chunk| chunk.contents.torn > 0);
    Ok(Findings { purged, torn: chunks })
}

impl Findings {
    pub fn cut_torn_tail(&self) -> Result<(), StartError> {
        for Chunk { path, contents, .. } in &self.torn {
            let file = File::options().write(true).open(path).at(path)?;
            file.set_len(contents.whole).and_then(|()| file.sync_all()).at(path)?;
            tracing::warn!(
                file = %path.display(),
                bytes = contents.torn,
                "dropped an unfinished write from the end of the log"
            );
        }
        Ok(())
    }
}

fn chunk_starts(dir: &Path) -> io::Result<Vec<u64>> {
    let mut starts = Vec::new();
    if dir.try_exists()? {
        for file in fs::read_dir(dir)? {
            starts.extend(Config::parse_chunk_file_name(&file?.file_name().to_string_lossy()));
        }
    }
    starts.sort_unstable();
    Ok(starts)
}

/// Fails with the offset of a damaged record.
fn parse(bytes: &[u8]) -> Result<Contents, u64> {
    let mut contents = Contents::default();
    let mut rest = bytes;
    while !rest.is_empty() {
        let from = rest;
        match Record::decode(&mut rest) {
            Ok(Record::Checkpoint(state)) => {
                contents.follows = state.last().map(|id| id.0);
                contents.purged = state.purged().map(|id| id.0);
            }
            Ok(Record::Action(RaftLogAction::PurgeUpto(id))) => contents.purged = Some(id.0),
            Ok(Record::Action(_)) => {}
            Err(_) if is_torn(from) => return Ok(Contents { torn: from.len() as u64, ..contents }),
            Err(_) => return Err(contents.whole),
        }
        contents.whole += (from.len() - rest.len()) as u64;
    }
    Ok(contents)
}

/// Whether `tail` is the beginning of one record, followed by nothing or by zeros.
fn is_torn(tail: &[u8]) -> bool {
    let written = &tail[..tail.iter().rposition(|&byte| byte != 0).map_or(0, |at| at + 1)];
    let fails =
        |from: &mut &[u8], kind| Record::decode(from).is_err_and(|error| error.kind() == kind);
    if !fails(&mut &*written, io::ErrorKind::UnexpectedEof) {
        return false;
    }

    // A damaged record whose checksum happens to end in zero also looks cut short, so whatever was
    // written of the checksum has to be right.
    let mut rest = tail;
    let mismatch = fails(&mut rest, io::ErrorKind::InvalidData);
    let checksum_at = (tail.len() - rest.len()).checked_sub(size_of::<u64>());
    match checksum_at.filter(|_| mismatch).and_then(|at| written.split_at_checked(at)) {
        Some((record, checksum)) => {
            u64::from(crc32fast::hash(record)).to_be_bytes().starts_with(checksum)
        }
        None => true,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use raft_log::codeq::Encode;

    use super::*;
    use crate::Peer;
    use crate::storage::codec::Stored;
    use crate::types::{Command, Membership, Payload, Vote};

    fn id(index: u64) -> Stored<LogId> {
        Stored(LogId::new_term_index(3, index))
    }

    fn encode(action: RaftLogAction<Wal>) -> Vec<u8> {
        let mut bytes = Vec::new();
        Record::Action(action).encode(&mut bytes).unwrap();
        bytes
    }

    fn command(index: u64, bytes: &[u8]) -> Vec<u8> {
        let payload = Payload::Normal(Command(bytes.to_vec().into()));
        encode(RaftLogAction::Append(id(index), Stored(payload)))
    }

    fn records() -> Vec<Vec<u8>> {
        let peers = BTreeMap::from([(7, Peer::default())]);
        let members = Membership::new(vec![BTreeSet::from([7])], peers).unwrap();
        let checksum_ends_in_zero =
            (0..).map(|index| command(index, b"x")).find(|record| record.ends_with(&[0]));
        vec![
            encode(RaftLogAction::SaveVote(Stored(Vote::new(3, 7)))),
            encode(RaftLogAction::Append(id(1), Stored(Payload::Membership(members)))),
            encode(RaftLogAction::Append(id(2), Stored(Payload::Blank))),
            command(3, b"value\0\0\0"),
            command(4, &command(9, b"a record inside a value")),
            checksum_ends_in_zero.unwrap(),
            encode(RaftLogAction::Commit(id(4))),
            encode(RaftLogAction::TruncateAfter(Some(id(4)))),
            encode(RaftLogAction::PurgeUpto(id(2))),
        ]
    }

    #[test]
    fn any_flipped_bit_is_damage_whatever_follows() {
        for record in records() {
            for after in [vec![], vec![0; 64], encode(RaftLogAction::Commit(id(4)))] {
                for bit in 0..record.len() * 8 {
                    let mut bytes = [&record[..], &after].concat();
                    bytes[bit / 8] ^= 1 << (bit % 8);
                    // Clearing the very last bit that is set is also exactly what a tear does.
                    let could_be_a_tear = bytes[bit / 8..].iter().all(|&byte| byte == 0);
                    assert_eq!(parse(&bytes).is_ok(), could_be_a_tear, "bit {bit} of {record:?}");
                }
            }
        }
    }

    #[test]
    fn a_record_cut_anywhere_is_torn_with_or_without_zeros() {
        let before = command(0, b"kept");
        for record in records() {
            for cut in 1..record.len() {
                for zeros in [0, 1, record.len() - cut, 4096] {
                    let tail = [&record[..cut], &vec![0; zeros]].concat();
                    let kept =
                        before.len() + if tail.starts_with(&record) { record.len() } else { 0 };
                    let whole =
                        parse(&[&before[..], &tail].concat()).map(|contents| contents.whole);
                    assert_eq!(whole, Ok(kept as u64), "{cut} bytes of {record:?}, {zeros} zeros");
                }
            }
        }
    }
}
