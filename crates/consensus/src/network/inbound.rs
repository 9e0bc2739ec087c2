//! Answers the streams that other servers open.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use openraft::async_runtime::watch::WatchReceiver;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::frames::{Connection, IDLE_LIMIT, decode, malformed, timed_out, within};
use super::wire::{
    Appended, Control, Entries, FORMAT, Hello, Lane, OTHER_CLUSTER, Offer, Refusal, Verdict,
    Versioned, Welcome,
};
use super::{Local, Stream, pipeline, snapshot};
use crate::leadership::Contact;
use crate::storage::{BATCH_BYTES, Home};
use crate::types::{Append, LogId, Raft, Vote, look};
use crate::{MAX_COMMAND_BYTES, RaftId};

const HELLO_LIMIT: Duration = Duration::from_secs(10);
/// A full batch, the largest entry on top of it, and room for their framing.
const ENTRIES_FRAME_BYTES: usize = MAX_COMMAND_BYTES + 2 * BATCH_BYTES as usize;
/// Far more than the lanes of any cluster, with dead ones that have yet to time out.
const MAX_STREAMS: usize = 256;
const REMEMBERED_COMPLAINTS: usize = 64;

pub(crate) struct Inbound {
    raft: Raft,
    local: Arc<Local>,
    contact: Arc<Contact>,
    home: Home,
    streams: Semaphore,
    /// One snapshot at a time bounds the disk that they take.
    receiving: tokio::sync::Mutex<()>,
    /// Callers retry for ever, and each is worth one line.
    complaints: Mutex<VecDeque<(RaftId, &'static str)>>,
}

impl Inbound {
    pub fn new(raft: Raft, local: Arc<Local>, contact: Arc<Contact>, home: Home) -> Self {
        Self {
            raft,
            local,
            contact,
            home,
            streams: Semaphore::new(MAX_STREAMS),
            receiving: tokio::sync::Mutex::default(),
            complaints: Mutex::default(),
        }
    }

    pub async fn serve(&self, stream: Box<dyn Stream>) {
        if let Err(error) = self.converse(&mut Connection::new(stream)).await {
            tracing::debug!("a Raft stream ended: {error}");
        }
    }

    async fn converse(&self, connection: &mut Connection) -> io::Result<()> {
        let hello = within(HELLO_LIMIT, async {
            let admitted = self.admit(&connection.reader.frame().await?).await?;
            let welcome =
                admitted.as_ref().map_or_else(|it| Welcome::Refused(*it), |_| Welcome::Accepted);
            connection.writer.send(&welcome).await?;
            admitted.map_err(io::Error::other)
        });
        let hello = hello.await?;
        let _stream = self.streams.try_acquire().map_err(io::Error::other)?;
        match hello.lane {
            Lane::Control => loop {
                within(IDLE_LIMIT, self.control(connection, &hello)).await?;
            },
            Lane::Entries => self.entries(connection, &hello).await,
            Lane::Snapshot => self.snapshot(connection, &hello).await,
        }
    }

    async fn admit(&self, frame: &[u8]) -> io::Result<Result<Hello, Refusal>> {
        if decode::<Versioned>(frame)?.tribune_raft != FORMAT {
            return Ok(Err(Refusal::Format { known: FORMAT }));
        }
        let hello: Hello = decode(frame)?;
        if hello.to != self.local.id || hello.from == self.local.id {
            return Ok(Err(Refusal::WrongServer));
        }
        let joined = self.local.allegiance.join(hello.cluster).await;
        if joined
            .map_err(|error| self.complain(&hello, "cannot join the cluster of a server", error))?
        {
            Ok(Ok(hello))
        } else {
            self.complain(&hello, "refused a server", OTHER_CLUSTER);
            Ok(Err(Refusal::OtherCluster))
        }
    }

    async fn control(&self, connection: &mut Connection, hello: &Hello) -> io::Result<()> {
        let Connection { reader, writer } = connection;
        match reader.next().await? {
            Control::Heartbeat(entries) => {
                writer.send(&self.heartbeat(self.checked(entries, hello)?).await?).await
            }
            Control::PreVote(candidacy) => {
                let response = self.raft.pre_vote(candidacy.into_request(hello.from)?).await;
                writer.send(&Verdict::of(response.map_err(io::Error::other)?)).await
            }
            Control::Vote(candidacy) => {
                let response = self.raft.vote(candidacy.into_request(hello.from)?).await;
                writer.send(&Verdict::of(response.map_err(io::Error::other)?)).await
            }
            Control::HandOver(hand_over) => {
                let request = hand_over.into_request(hello.from)?;
                // If this server declines, the leader has still stepped back and an election follows.
                let _ =
                    self.raft.handle_transfer_leader(request).await.map_err(io::Error::other)?;
                writer.send(&()).await
            }
        }
    }

    /// openraft would answer only once all earlier entries are on disk. A heartbeat asks no more
    /// than whether this server still follows its sender, so a slow disk need not cost a leader.
    async fn heartbeat(&self, append: Append) -> io::Result<Appended> {
        if !append.entries.is_empty() {
            return Err(malformed("a heartbeat with entries"));
        }
        let vote = append.vote;
        tokio::select! {
            biased;
            answer = self.append(append) => answer,
            Some(true) = look(&self.raft, move |state| *state.vote_ref() == vote) => {
                self.contact.renew();
                Ok(Appended::Yes)
            }
        }
    }

    async fn entries(&self, connection: &mut Connection, hello: &Hello) -> io::Result<()> {
        let Connection { reader, writer } = connection;
        reader.limit = ENTRIES_FRAME_BYTES;
        let (mut answers, mut sizes) = (FuturesOrdered::new(), VecDeque::new());
        let mut idle = std::pin::pin!(tokio::time::sleep(IDLE_LIMIT));
        loop {
            let (has_room, must_flush) =
                (pipeline::has_room(sizes.iter().copied()), !writer.is_flushed);
            tokio::select! {
                biased;
                Some(answer) = answers.next() => {
                    sizes.pop_front();
                    writer.queue(&answer?)?;
                }
                flushed = writer.flush(), if must_flush => flushed?,
                frame = reader.frame(), if has_room && !must_flush => {
                    let frame = frame?;
                    sizes.push_back(frame.len());
                    answers.push_back(self.append(self.checked(decode(&frame)?, hello)?));
                    idle.as_mut().reset(reader.heard + IDLE_LIMIT);
                }
                () = &mut idle => return Err(timed_out(IDLE_LIMIT)),
            }
        }
    }

    async fn append(&self, append: Append) -> io::Result<Appended> {
        // Unconstrained, so that the first poll hands it to Raft, and batches stay in order.
        let response = tokio::task::unconstrained(self.raft.append_entries(append)).await;
        let answer = Appended::of(response.map_err(io::Error::other)?)?;
        if !matches!(answer, Appended::Outvoted(_)) {
            self.contact.renew();
        }
        Ok(answer)
    }

    async fn snapshot(&self, connection: &mut Connection, hello: &Hello) -> io::Result<()> {
        let stall = self.local.timing.stall;
        connection.reader.limit = snapshot::FRAME_BYTES;
        let offer: Offer = within(stall, connection.reader.next()).await?;
        let bytes = offer.bytes;
        let (vote, meta) = offer.into_parts(hello.from)?;
        self.check_history(hello, vote, meta.last_log_id)?;

        let _receiving = within(stall, async { Ok(self.receiving.lock().await) }).await?;
        let installed = async {
            let image = snapshot::receive(connection, self.home.clone(), bytes, stall).await?;
            snapshot::install(connection, &self.raft, vote, meta, image, stall).await
        };
        installed.await.map_err(|error| match error.kind() {
            // The fault lies with a disk, and not with the connection.
            io::ErrorKind::Other => {
                self.complain(hello, "cannot take a snapshot from a server", error)
            }
            _ => error,
        })
    }

    fn checked(&self, entries: Entries, hello: &Hello) -> io::Result<Append> {
        let append = entries.into_append(hello.from)?;
        let ids = append.prev_log_id.into_iter().chain(append.entries.iter().map(|it| it.log_id));
        self.check_history(hello, append.vote, ids.chain(append.leader_commit))?;
        Ok(append)
    }

    /// Raft never has a leader contradict a committed entry, so openraft does not look. It can
    /// happen after a recovery, or when other servers' directories are put back from a backup.
    fn check_history(
        &self,
        hello: &Hello,
        vote: Vote,
        ids: impl IntoIterator<Item = LogId>,
    ) -> io::Result<()> {
        let (term, committed) = {
            let metrics = self.raft.metrics();
            let metrics = metrics.borrow_watched();
            (metrics.current_term, metrics.local_committed)
        };
        let Some(committed) = committed.filter(|_| vote.leader_id.term >= term) else {
            return Ok(());
        };
        if ids.into_iter().all(|id| id.cmp(&committed) == id.index.cmp(&committed.index)) {
            return Ok(());
        }
        let problem = "this server has applied writes that the leader's log lacks. Stop this \
                       server, and start it with an empty data directory";
        Err(self.complain(hello, "refused a leader", problem))
    }

    fn complain(
        &self,
        hello: &Hello,
        what: &'static str,
        cause: impl std::fmt::Display,
    ) -> io::Error {
        let mut complaints = self.complaints.lock();
        if !complaints.contains(&(hello.from, what)) {
            complaints.truncate(REMEMBERED_COMPLAINTS - 1);
            complaints.push_front((hello.from, what));
            tracing::error!(server = hello.from_name, "{what}: {cause}");
        }
        io::Error::other(cause.to_string())
    }
}
