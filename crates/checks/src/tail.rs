//! The last bytes of a stream, in bounded memory.

use std::collections::VecDeque;

pub(crate) struct Tail {
    kept: VecDeque<u8>,
    limit: usize,
    seen: u64,
}

impl Tail {
    pub(crate) fn new(limit: usize) -> Self {
        Self { kept: VecDeque::new(), limit, seen: 0 }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.seen += bytes.len() as u64;
        let newest = &bytes[bytes.len().saturating_sub(self.limit)..];
        self.kept.drain(..(self.kept.len() + newest.len()).saturating_sub(self.limit));
        self.kept.extend(newest);
    }

    pub(crate) fn seen(&self) -> u64 {
        self.seen
    }

    pub(crate) fn into_text(mut self) -> String {
        String::from_utf8_lossy(self.kept.make_contiguous()).into_owned()
    }

    /// The text, under a notice if its beginning was lost.
    pub(crate) fn into_annotated_text(self) -> String {
        let (limit, seen) = (self.limit, self.seen);
        let text = self.into_text();
        if seen > limit as u64 {
            format!("Captured {limit} of {seen} bytes\n...\n{text}")
        } else {
            text
        }
    }
}
