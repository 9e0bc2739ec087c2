//! Watches: blocking queries that run a handler on each change.
