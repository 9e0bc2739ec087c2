//! The outcomes of writes whose senders may still retry them, so that a retry changes nothing.
//!
//! Each write says which of its origin's earlier ones are finished with. So the table holds about
//! as many outcomes as there are writes in flight.

use imbl::OrdMap;
use serde::{Deserialize, Serialize};
use tribune_model::{Error, Outcome, Result, WriteId};

/// Far longer than any agent goes on retrying.
const IDLE_MS: u64 = 15 * 60 * 1000;
const MAX_OUTCOMES_PER_ORIGIN: usize = 65_536;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Receipts(pub OrdMap<u64, Origin>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// Earlier writes are refused: whether they were applied has been forgotten.
    oldest_open: u64,
    outcomes: OrdMap<u64, Result<Outcome>>,
    last_write_ms: u64,
}

impl Receipts {
    /// What to answer instead of applying the write, if it must not be applied.
    pub fn earlier(&self, id: WriteId) -> Option<Result<Outcome>> {
        let origin = self.0.get(&id.origin)?;
        if id.sequence < origin.oldest_open {
            let reason = "The write arrived too late to tell whether it had been applied already";
            return Some(Err(Error::Failed(reason.into())));
        }
        origin.outcomes.get(&id.sequence).cloned()
    }

    pub fn keep(&mut self, id: WriteId, now_ms: u64, outcome: Result<Outcome>) {
        let origin = self.0.entry(id.origin).or_default();
        origin.last_write_ms = now_ms;
        origin.oldest_open = origin.oldest_open.max(id.oldest_open);
        origin.outcomes.insert(id.sequence, outcome);
        while let Some(&(oldest, _)) = origin.outcomes.get_min()
            && (oldest < origin.oldest_open || origin.outcomes.len() > MAX_OUTCOMES_PER_ORIGIN)
        {
            origin.outcomes.remove(&oldest);
            origin.oldest_open = origin.oldest_open.max(oldest.saturating_add(1));
        }
    }

    pub fn forget_idle(&mut self, now_ms: u64) {
        let is_recent = |origin: &Origin| now_ms.saturating_sub(origin.last_write_ms) < IDLE_MS;
        self.0 = std::mem::take(&mut self.0).into_iter().filter(|(_, it)| is_recent(it)).collect();
    }
}

#[cfg(test)]
mod tests {
    use tribune_model::{KvOp, KvVerb, Request};

    use super::*;
    use crate::{Change, Command, State};

    /// Creates the key, which only the first application can do.
    fn create(state: &mut State, key: &str, sequence: u64, oldest_open: u64) -> Result<Outcome> {
        let change = Change::Request(Request::Kv(KvOp::new(KvVerb::Cas, key)));
        let id = Some(WriteId { origin: 7, sequence, oldest_open });
        state.apply(Command { id, ..Command::new(0, change) }).outcome
    }

    #[test]
    fn a_retry_gets_the_first_outcome_even_after_a_snapshot() {
        let mut state = State::default();
        assert_eq!(create(&mut state, "a", 1, 1), Ok(Outcome::Done));
        assert_eq!(create(&mut state, "a", 2, 1), Ok(Outcome::Declined));
        let mut snapshot = Vec::new();
        state.write_snapshot(&mut snapshot).unwrap();
        let mut restored = State::read_snapshot(&mut &snapshot[..]).unwrap();
        assert_eq!(create(&mut restored, "a", 1, 1), Ok(Outcome::Done));
        assert_eq!(restored, state);
    }

    #[test]
    fn a_write_that_its_origin_gave_up_on_is_never_applied() {
        let mut state = State::default();
        assert_eq!(create(&mut state, "b", 2, 2), Ok(Outcome::Done));
        assert!(create(&mut state, "a", 1, 1).is_err());
        assert_eq!(state.usage().kv_entries, 1);
    }

    #[test]
    fn finished_writes_and_idle_origins_are_forgotten() {
        let mut state = State::default();
        for sequence in 1..=100 {
            create(&mut state, "a", sequence, sequence.saturating_sub(2)).unwrap();
        }
        assert_eq!(state.receipts.0[&7].outcomes.len(), 3);
        for (now_ms, origins) in [(IDLE_MS - 1, 1), (IDLE_MS, 0)] {
            state.apply(Command::new(now_ms, Change::Prune { up_to: 0 }));
            assert_eq!(state.receipts.0.len(), origins);
        }
    }
}
