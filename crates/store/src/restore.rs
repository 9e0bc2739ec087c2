//! Replacing the state with a user's snapshot, which is too large for one command.
//!
//! Its records are loaded into a second state, which nothing reads, and one last command swaps
//! that in. So a restore that stops anywhere before has changed nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tribune_model::{Error, Index, Outcome, Result};

use crate::{Applied, State};

/// Clients that keep numbers as floating point count exactly only to twice this.
const MAX_INDEX: Index = 1 << 52;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RestoreStep {
    /// Displaces any other restore.
    Begin,
    /// Whole records, as a [`crate::RecordReader`] gave them.
    Load(Bytes),
    Finish,
    Abort,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Staged {
    pub id: String,
    pub state: State,
}

impl State {
    /// The index of the last restore, or 0. An index below it may be from another history.
    pub fn restored_at(&self) -> Index {
        self.history.restored_at
    }

    /// The ID of the restore that has begun, and has not ended.
    pub fn staged_restore(&self) -> Option<&str> {
        self.staged.as_ref().map(|staged| staged.id.as_str())
    }

    /// What a user's snapshot holds: no trace of the writes and restores that are under way.
    pub fn settled(&self) -> Self {
        Self { receipts: Default::default(), staged: None, ..self.clone() }
    }

    /// No topic is named: whoever watches must look at [`Self::restored_at`].
    pub(crate) fn restore(&mut self, id: String, step: RestoreStep) -> Applied {
        let outcome = self.take_step(id, step).map(|()| Outcome::Done);
        Applied { outcome, topics: BTreeSet::new() }
    }

    fn take_step(&mut self, id: String, step: RestoreStep) -> Result<()> {
        // Taken out, so that a step that fails ends its restore.
        let own = self.staged.take_if(|staged| staged.id == id).map(Arc::unwrap_or_clone);
        match (step, own) {
            (RestoreStep::Begin, _) => {
                self.staged = Some(Arc::new(Staged { id, state: Self::default() }));
            }
            (RestoreStep::Abort, _) => {}
            (RestoreStep::Load(records), Some(mut staged)) => {
                let loaded = staged.state.load_batch(&records);
                loaded.map_err(|error| Error::Rejected(error.to_string()))?;
                self.staged = Some(Arc::new(staged));
            }
            (RestoreStep::Finish, Some(staged)) => self.replace_with(staged.state)?,
            (RestoreStep::Load(_) | RestoreStep::Finish, None) => {
                return Err(Error::Rejected(
                    "The restore was called off, by another or by a change of leader, and changed \
                     nothing: try again"
                        .into(),
                ));
            }
        }
        Ok(())
    }

    fn replace_with(&mut self, mut restored: Self) -> Result<()> {
        if restored.index() > MAX_INDEX {
            return Err(Error::Rejected("the snapshot is damaged: its index is too large".into()));
        }
        restored.history.resume_at(self.index().max(restored.index()) + 1);
        // A write that is retried across the restore must still be applied only once.
        restored.receipts = std::mem::take(&mut self.receipts);
        *self = restored;
        Ok(())
    }
}
