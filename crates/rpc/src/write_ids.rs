//! Numbering an agent's writes, and knowing which are still open.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use tribune_model::WriteId;

pub struct WriteIds {
    origin: u64,
    /// The last sequence number given out, and those that are open.
    sequences: Mutex<(u64, BTreeSet<u64>)>,
}

/// The write may be retried until this is dropped.
pub struct OpenWrite<'a> {
    pub id: WriteId,
    ids: &'a WriteIds,
}

impl Default for WriteIds {
    fn default() -> Self {
        Self { origin: rand::random(), sequences: Mutex::default() }
    }
}

impl WriteIds {
    pub fn open(&self) -> OpenWrite<'_> {
        let (last, open) = &mut *self.sequences.lock();
        *last += 1;
        let oldest_open = open.first().copied().unwrap_or(*last);
        open.insert(*last);
        OpenWrite { id: WriteId { origin: self.origin, sequence: *last, oldest_open }, ids: self }
    }
}

impl Drop for OpenWrite<'_> {
    fn drop(&mut self) {
        self.ids.sequences.lock().1.remove(&self.id.sequence);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_names_the_oldest_one_that_is_still_open() {
        let ids = WriteIds::default();
        let (first, second) = (ids.open(), ids.open());
        assert_eq!((second.id.sequence, second.id.oldest_open), (2, 1));
        drop(first);
        assert_eq!(ids.open().id.oldest_open, 2);
        drop(second);
        assert_eq!(ids.open().id.oldest_open, 4);
    }
}
