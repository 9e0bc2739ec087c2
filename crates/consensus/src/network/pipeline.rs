//! Sends entries to a follower without waiting for each batch to be answered.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{BoxStream, Fuse};
use openraft::LogIdOptionExt;
use openraft::raft::{StreamAppendError, StreamAppendResult};
use tokio::time::Instant;

use super::frames::{Connection, IDLE_LIMIT, malformed, timed_out};
use super::remote::Remote;
use super::wire::{Appended, Entries, Lane};
use crate::types::{Append, LogId, Types};

/// No batch is added once this many, or this many bytes, are unanswered.
const WINDOW_BATCHES: usize = 64;
const WINDOW_BYTES: usize = 4 << 20;

pub(super) fn has_room(sizes: impl ExactSizeIterator<Item = usize>) -> bool {
    sizes.len() < WINDOW_BATCHES && sizes.sum::<usize>() < WINDOW_BYTES
}

/// The entries of one request.
#[derive(Clone, Copy)]
pub(super) struct Span {
    after: Option<LogId>,
    last: Option<LogId>,
}

impl Span {
    pub fn of(append: &Append) -> Self {
        let last = append.entries.last().map(|entry| entry.log_id);
        Self { after: append.prev_log_id, last: last.or(append.prev_log_id) }
    }

    pub fn result(self, answer: Appended) -> io::Result<StreamAppendResult<Types>> {
        Ok(match answer {
            Appended::Yes => Ok(self.last),
            Appended::Conflict => Err(StreamAppendError::Conflict(
                self.after.ok_or_else(|| malformed("a conflict before the first entry"))?,
            )),
            Appended::Outvoted(ballot) => Err(StreamAppendError::HigherVote(ballot.into_vote()?)),
        })
    }
}

pub(super) struct Pipeline<'a> {
    remote: &'a Remote,
    /// The connection is here only while no answer is owed on it, so that it is safe to reuse
    /// whenever the pipeline is dropped.
    idle: &'a mut Option<Connection>,
    busy: Option<Connection>,
    input: Fuse<BoxStream<'static, Append>>,
    /// With their sizes.
    unanswered: VecDeque<(Span, usize)>,
    waiting_since: Instant,
}

impl<'a> Pipeline<'a> {
    pub fn new(
        remote: &'a Remote,
        idle: &'a mut Option<Connection>,
        input: BoxStream<'static, Append>,
    ) -> Self {
        let (input, unanswered) = (input.fuse(), VecDeque::new());
        Self { remote, idle, busy: None, input, unanswered, waiting_since: Instant::now() }
    }

    pub async fn advance(mut self) -> io::Result<Option<(StreamAppendResult<Types>, Self)>> {
        loop {
            let mut connection = match self.busy.take() {
                Some(connection) => connection,
                None => {
                    // openraft's pause after a failure is inside `input`, so that comes first.
                    let Some(append) = self.input.next().await else { return Ok(None) };
                    let kept =
                        self.idle.take().filter(|it| it.reader.heard.elapsed() < IDLE_LIMIT / 2);
                    let mut connection = match kept {
                        Some(connection) => connection,
                        None => self.remote.open(Lane::Entries).await?,
                    };
                    self.queue(&mut connection, append)?;
                    self.waiting_since = Instant::now();
                    connection
                }
            };
            let answer = self.next_answer(&mut connection).await?;
            self.waiting_since = Instant::now();
            let (span, _) = self.unanswered.pop_front().ok_or_else(|| malformed("unasked for"))?;
            *if self.unanswered.is_empty() { &mut *self.idle } else { &mut self.busy } =
                Some(connection);

            let result = span.result(answer)?;
            if result.is_ok() && span.last.next_index() < self.remote.local.floor.get() {
                return Err(io::Error::other("the follower is too far behind to keep the log for"));
            }
            // openraft takes an answer as proof of leadership at the sending of every request that
            // ends at the same entry. A barrier must not be passed on one that was sent earlier.
            let is_repeated =
                self.unanswered.front().is_some_and(|(next, _)| next.last == span.last);
            if result.is_err() || !is_repeated {
                return Ok(Some((result, self)));
            }
        }
    }

    /// Goes on sending while it waits.
    async fn next_answer(&mut self, connection: &mut Connection) -> io::Result<Appended> {
        let limit = self.patience();
        let mut deadline = std::pin::pin!(tokio::time::sleep_until(self.waiting_since + limit));
        loop {
            let has_room = has_room(self.unanswered.iter().map(|(_, bytes)| *bytes));
            let must_flush = !connection.writer.is_flushed;
            tokio::select! {
                biased;
                Some(append) = self.input.next(), if has_room => self.queue(connection, append)?,
                flushed = connection.writer.flush(), if must_flush => flushed?,
                answer = connection.reader.next() => return answer,
                () = &mut deadline => return Err(timed_out(limit)),
            }
        }
    }

    /// A second longer for each mebibyte in the oldest batch.
    fn patience(&self) -> Duration {
        let bytes = self.unanswered.front().map_or(0, |(_, bytes)| *bytes);
        self.remote.local.timing.stall + Duration::from_secs(bytes as u64 >> 20)
    }

    fn queue(&mut self, connection: &mut Connection, append: Append) -> io::Result<()> {
        let span = Span::of(&append);
        self.unanswered.push_back((span, connection.writer.queue(&Entries::of(append))?));
        Ok(())
    }
}

#[cfg(test)]
mod tests;
