//! Presents a [`Machine`] to openraft as its state machine.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use openraft::RaftSnapshotBuilder;
use openraft::storage::{EntryResponder, RaftStateMachine};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::compaction::Backlog;
use crate::error::{Fault, blocking};
use crate::storage::{Image, Snapshots};
use crate::types::{
    Entry, LogId, Payload, Snapshot, SnapshotMeta, StoredMembership, Types, weight,
};
use crate::{Capture, Machine, StartError};

pub(crate) struct Applier {
    /// Never contended: the lock lets a restore borrow the machine on a blocking thread.
    machine: Arc<Mutex<Box<dyn Machine>>>,
    /// How far the machine has got.
    position: SnapshotMeta,
    snapshots: Arc<Snapshots>,
    backlog: watch::Sender<Backlog>,
    fault: Fault,
}

impl Applier {
    /// Restores the stored snapshot, if there is one. This blocks.
    pub fn new(
        mut machine: Box<dyn Machine>,
        snapshots: Arc<Snapshots>,
        fault: Fault,
    ) -> Result<Self, StartError> {
        let mut position = SnapshotMeta::default();
        let mut backlog = Backlog::default();
        if let Some(stored) = snapshots.current() {
            restore(&mut *machine, &stored.snapshot)?;
            backlog.saved(stored.snapshot.len());
            position = stored.meta;
        }
        let machine = Arc::new(Mutex::new(machine));
        Ok(Self { machine, position, snapshots, backlog: watch::Sender::new(backlog), fault })
    }

    pub fn backlog(&self) -> watch::Receiver<Backlog> {
        self.backlog.subscribe()
    }

    fn apply_entry(&mut self, Entry { log_id, payload }: Entry) -> io::Result<Bytes> {
        let bytes = weight(&payload);
        let outcome = match payload {
            Payload::Blank => Bytes::new(),
            Payload::Normal(command) => {
                self.with_machine(|machine| machine.apply(&command.0))?.map_err(|error| {
                    self.fault.raise(format!("cannot apply log entry {}: {error}", log_id.index))
                })?
            }
            Payload::Membership(membership) => {
                self.position.last_membership = StoredMembership::new(Some(log_id), membership);
                Bytes::new()
            }
        };
        self.position.last_log_id = Some(log_id);
        // Compaction is woken once a batch.
        self.backlog.send_if_modified(|backlog| {
            backlog.applied(log_id, bytes);
            false
        });
        Ok(outcome)
    }

    /// A panic would end only openraft's worker, and leave proposers waiting for ever.
    fn with_machine<T>(&self, call: impl FnOnce(&mut dyn Machine) -> T) -> io::Result<T> {
        catch_unwind(AssertUnwindSafe(|| call(&mut **self.machine.lock())))
            .map_err(|_| self.fault.raise("the state machine panicked, which is a bug in tribune"))
    }
}

fn restore(machine: &mut dyn Machine, image: &Image) -> Result<(), StartError> {
    let (_, mut state) = Snapshots::unpack(image)?;
    machine.restore(&mut state).map_err(|error| {
        StartError::Failed(format!("cannot restore {}: {error}", image.path().display()))
    })?;
    machine.publish();
    Ok(())
}

impl RaftStateMachine<Types> for Applier {
    type SnapshotData = Image;
    type SnapshotBuilder = Builder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        Ok((self.position.last_log_id, self.position.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let mut answers = Vec::new();
        while let Some((entry, responder)) = entries.try_next().await? {
            let outcome = self.apply_entry(entry)?;
            answers.extend(responder.map(|responder| (responder, outcome)));
        }
        self.with_machine(|machine| machine.publish())?;
        for (responder, outcome) in answers {
            responder.send(outcome);
        }
        self.backlog.send_modify(|_| ());
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Builder {
        self.backlog.send_modify(Backlog::captured);
        Builder {
            capture: Mutex::new(self.with_machine(|machine| machine.snapshot()).ok()),
            position: self.position.clone(),
            snapshots: self.snapshots.clone(),
            backlog: self.backlog.clone(),
            fault: self.fault.clone(),
        }
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, image: Image) -> io::Result<()> {
        let (machine, snapshots) = (self.machine.clone(), self.snapshots.clone());
        let (size, position) = (image.len(), meta.clone());
        let installed = blocking(move || {
            // Saved only once the machine has accepted it, so that a bad one replaces nothing.
            restore(&mut **machine.lock(), &image)?;
            // The leader's word on the membership counts, not the image's: it may have been forced.
            let (_, mut state) = Snapshots::unpack(&image)?;
            snapshots.save(position, |to| io::copy(&mut state, to).map(drop))
        });
        installed.await.map_err(|error| self.fault.raise(error))?;
        self.position = meta.clone();
        self.backlog.send_modify(|backlog| {
            backlog.captured();
            backlog.saved(size);
        });
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.snapshots.current())
    }
}

pub(crate) struct Builder {
    /// In a lock only because openraft wants a builder to be `Sync`.
    capture: Mutex<Option<Capture>>,
    position: SnapshotMeta,
    snapshots: Arc<Snapshots>,
    backlog: watch::Sender<Backlog>,
    fault: Fault,
}

impl RaftSnapshotBuilder<Types> for Builder {
    type SnapshotData = Image;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let started = Instant::now();
        let capture = self.capture.get_mut().take();
        let capture = capture.ok_or_else(|| io::Error::other("no state was captured"))?;
        let (snapshots, position) = (self.snapshots.clone(), self.position.clone());
        let saved = blocking(move || snapshots.save(position, capture)).await;
        let saved = saved.map_err(|error| self.fault.raise(error))?;

        let bytes = saved.snapshot.len();
        self.backlog.send_modify(|backlog| backlog.saved(bytes));
        metrics::histogram!("raft.snapshot.persist").record(started.elapsed().as_secs_f64() * 1e3);
        tracing::debug!(
            index = saved.meta.last_log_id.map(|id| id.index),
            bytes,
            "saved a snapshot"
        );
        Ok(saved)
    }
}
