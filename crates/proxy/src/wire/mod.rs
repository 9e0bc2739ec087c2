//! Moves bytes. Every connection on a thread works in the same buffers, and keeps a copy only of
//! what a socket would not take, so one that is idle holds none.

mod end;
mod relay;
mod secured;
mod socket;

use std::cell::RefCell;

pub use relay::relay;
pub use secured::Secured;
pub use socket::{Listener, Socket};

use crate::tls::{Buffer, Output};

/// Four whole TLS records.
const READ_SIZE: usize = 64 << 10;

#[derive(Default)]
struct Scratch {
    input: Buffer,
    output: Output,
}

/// `work` finds it empty, whatever became of the connection that had it last.
fn with_scratch<T>(work: impl FnOnce(&mut Scratch) -> T) -> T {
    thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());
    SCRATCH.with_borrow_mut(|scratch| {
        scratch.input.take();
        scratch.output.for_application.take();
        scratch.output.for_peer.take();
        work(scratch)
    })
}
