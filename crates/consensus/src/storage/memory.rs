//! A log that lasts as long as the process.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use openraft::storage::IOFlushed;

use super::log::{Change, Entries, Marks, Store};
use crate::types::{Entry, Types};

#[derive(Clone, Default)]
pub(super) struct MemoryLog {
    marks: Marks,
    entries: BTreeMap<u64, Entry>,
}

impl Store for MemoryLog {
    fn marks(&self) -> Marks {
        self.marks
    }

    fn read(&self, indexes: Range<u64>) -> Entries<'_> {
        Box::new(self.entries.range(indexes).map(|(_, entry)| Ok(entry.clone())))
    }

    fn write(&mut self, change: Change) -> io::Result<()> {
        match change {
            Change::Vote(vote) => self.marks.vote = Some(vote),
            Change::Append(entry) => drop(self.entries.insert(entry.log_id.index, entry)),
            Change::Commit(id) => self.marks.committed = Some(id),
            Change::Truncate(index) => drop(self.entries.split_off(&index)),
            Change::Purge(id) => {
                self.entries = self.entries.split_off(&(id.index + 1));
                self.marks.purged = self.marks.purged.max(Some(id));
            }
        }
        let last = self.entries.last_key_value().map(|(_, entry)| entry.log_id);
        self.marks.last = last.or(self.marks.purged);
        Ok(())
    }

    fn flush(&mut self, done: IOFlushed<Types>) -> io::Result<()> {
        done.io_completed(Ok(()));
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }
}
