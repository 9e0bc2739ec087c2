//! The log on disk. raft-log writes it on a thread of its own, with one fsync for each group of
//! flushes.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use openraft::storage::IOFlushed;
use raft_log::api::raft_log_writer::RaftLogWriter;
use raft_log::codeq::Span;
use raft_log::{RaftLog, chunked_wal};

use super::codec::Stored;
use super::directory::{self, Directory};
use super::log::{Change, Entries, Marks, Store};
use crate::StartError;
use crate::error::{At, Fault};
use crate::types::{Entry, LogId, Payload, Types, Vote, weight};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Wal;

impl raft_log::Types for Wal {
    type LogId = Stored<LogId>;
    type LogPayload = Stored<Payload>;
    type Vote = Stored<Vote>;
    type Callback = Flush;
    type UserData = ();

    fn log_index(id: &Stored<LogId>) -> u64 {
        id.0.index
    }

    fn payload_size(payload: &Stored<Payload>) -> u64 {
        weight(&payload.0)
    }
}

fn config(dir: &str) -> raft_log::Config {
    raft_log::Config {
        wal: chunked_wal::Config {
            // The open chunk is always cached whole, and disk is freed a chunk at a time.
            chunk_max_size: Some(2 << 20),
            chunk_max_records: Some(8192),
            read_buffer_size: Some(64 << 10),
            // `inspect` has already cut what may be cut.
            truncate_incomplete_record: Some(false),
            // With no wait at all, flushes that are already queued would each get their own fsync.
            flush_batch_wait: Some(Duration::from_micros(50)),
            ..chunked_wal::Config::new(dir)
        },
        log_cache_max_items: Some(1024),
        log_cache_capacity: Some(1 << 20),
    }
}

pub(super) struct DiskLog {
    wal: RaftLog<Wal>,
    /// Where the open chunk starts and ends, as offsets in the whole log.
    open_chunk: Range<u64>,
    /// Declared after the log, so that the directory stays locked until the log has closed.
    home: Arc<Home>,
}

struct Home {
    directory: Arc<Directory>,
    fault: Fault,
}

impl Home {
    fn raise(&self, error: io::Error) -> io::Error {
        self.fault.raise(StartError::io(&self.directory.log(), error))
    }
}

impl DiskLog {
    pub fn open(directory: Arc<Directory>, fault: Fault) -> Result<Self, StartError> {
        let path = directory.log();
        let dir = path.to_str().ok_or_else(|| {
            StartError::Failed(format!(
                "{} is not valid UTF-8. Choose another data_dir",
                path.display()
            ))
        })?;
        directory::create_durably(&path).at(&path)?;
        let wal = RaftLog::open(Arc::new(config(dir))).at(&path)?;
        let chunk = wal.stat().open_chunk;
        let open_chunk = chunk.global_start..chunk.global_end;
        let mut log = Self { wal, open_chunk, home: Arc::new(Home { directory, fault }) };
        // What a killed process wrote may still be only in the page cache.
        log.sync().map_err(|error| StartError::Failed(error.to_string()))?;
        Ok(log)
    }

    /// Once the writing thread has died, calls fail with a closed channel; it alone knows why.
    fn raise(&self, error: io::Error) -> io::Error {
        self.home.raise(self.wal.wait_worker_idle().err().unwrap_or(error))
    }
}

impl Store for DiskLog {
    fn marks(&self) -> Marks {
        let state = self.wal.log_state();
        Marks {
            vote: state.vote().map(|vote| vote.0),
            purged: state.purged().map(|id| id.0),
            committed: state.committed().map(|id| id.0),
            last: state.last().map(|id| id.0),
        }
    }

    fn read(&self, indexes: Range<u64>) -> Entries<'_> {
        Box::new(self.wal.read(indexes.start, indexes.end).map(|record| {
            let (Stored(log_id), Stored(payload)) =
                record.map_err(|error| self.home.raise(error))?;
            Ok(Entry { log_id, payload })
        }))
    }

    fn write(&mut self, change: Change) -> io::Result<()> {
        let written = match change {
            Change::Vote(vote) => self.wal.save_vote(Stored(vote)),
            Change::Append(entry) => {
                self.wal.append([(Stored(entry.log_id), Stored(entry.payload))])
            }
            Change::Commit(id) => self.wal.commit(Stored(id)),
            Change::Truncate(index) => self.wal.truncate(index),
            Change::Purge(id) => self.wal.purge(Stored(id)),
        };
        // raft-log returns its last record. If that lies beyond the one just written, it is the
        // checkpoint that begins a new chunk.
        let last = written.map_err(|error| self.raise(error))?;
        if *last.offset() > self.open_chunk.end {
            self.open_chunk.start = *last.offset();
        }
        self.open_chunk.end = *last.end();
        Ok(())
    }

    fn flush(&mut self, done: IOFlushed<Types>) -> io::Result<()> {
        let awaited = !matches!(done, IOFlushed::Noop);
        let chunk = self.open_chunk.start;
        let flush = awaited.then(|| Flush { done: Some(done), chunk, home: self.home.clone() });
        self.wal.flush(true, flush).map_err(|error| self.raise(error))
    }

    fn sync(&mut self) -> io::Result<()> {
        self.flush(IOFlushed::noop())?;
        self.wal.wait_worker_idle().map_err(|error| self.home.raise(error))
    }
}

/// A flush on its way to the disk.
pub(super) struct Flush {
    done: Option<IOFlushed<Types>>,
    chunk: u64,
    home: Arc<Home>,
}

impl raft_log::Callback for Flush {
    fn send(mut self, synced: io::Result<()>) {
        let Home { directory, fault } = &*self.home;
        let result = synced.map_err(|error| self.home.raise(error)).and_then(|()| {
            directory.record_newest_chunk(self.chunk).map_err(|error| fault.raise(error))
        });
        if let Some(done) = self.done.take() {
            done.io_completed(result);
        }
    }
}

impl Drop for Flush {
    /// When the writing thread dies it drops its queue unanswered, and Raft would wait for ever.
    fn drop(&mut self) {
        if let Some(done) = self.done.take() {
            done.io_completed(Err(io::Error::other("the log's writer has stopped")));
        }
    }
}
