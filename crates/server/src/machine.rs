//! The store as consensus drives it: the one writer, which publishes each new root.

use std::io::{self, Read, Write};
use std::sync::Arc;

use bytes::Bytes;
use tribune_consensus::Machine;
use tribune_store::{Command, State, Topic, encode_outcome};

use crate::Published;

pub(crate) struct StoreMachine {
    state: State,
    /// Since the last publication, as is `restored`.
    changed: Vec<Topic>,
    restored: bool,
    published: Arc<Published>,
}

impl StoreMachine {
    pub fn new(published: Arc<Published>) -> Self {
        Self { state: State::default(), changed: Vec::new(), restored: false, published }
    }
}

impl Machine for StoreMachine {
    fn apply(&mut self, command: &[u8]) -> io::Result<Bytes> {
        let applied = self.state.apply(Command::decode(command)?);
        self.changed.extend(applied.topics);
        encode_outcome(&applied.outcome)
    }

    fn publish(&mut self) {
        let Published { state, watchers, session_timers, replaced } = &*self.published;
        // The root goes first, so that whoever is woken finds the change.
        let last = state.swap(Arc::new(self.state.clone()));
        let changed = std::mem::take(&mut self.changed);
        if std::mem::take(&mut self.restored) || last.restored_at() != self.state.restored_at() {
            watchers.wake_all();
            session_timers.restart_all(state);
            replaced.send_replace(());
        }
        watchers.wake(&changed);
        // Timers follow the log and not the request, which its client may have abandoned.
        for topic in changed {
            if let Topic::Session(id) = topic {
                session_timers.restart(&id, self.state.session(&id).map(Arc::as_ref));
            }
        }
    }

    fn snapshot(&self) -> Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + Send> {
        let state = self.state.clone();
        Box::new(move |out| state.write_snapshot(out))
    }

    fn restore(&mut self, from: &mut dyn Read) -> io::Result<()> {
        self.state = State::read_snapshot(from)?;
        self.restored = true;
        Ok(())
    }
}
