//! One of a connection's two sockets, with what it has yet to take.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::{READ_SIZE, Socket};
use crate::tls::Buffer;

pub struct End {
    pub socket: Socket,
    /// Nothing more is read for this end until it is empty, so it holds one read at most.
    backlog: Vec<u8>,
    /// Nothing more will come from it.
    pub is_exhausted: bool,
    /// A write failed. What it sent before that can still be read.
    pub fault: Option<io::Error>,
}

impl End {
    pub fn new(socket: Socket) -> Self {
        Self { socket, backlog: Vec::new(), is_exhausted: false, fault: None }
    }

    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    pub fn takes_more(&self) -> bool {
        !self.has_backlog() && self.fault.is_none()
    }

    /// Adds to `buffer`, and returns how much. `None` if nothing has arrived.
    pub fn read(&mut self, cx: &mut Context<'_>, buffer: &mut Buffer) -> io::Result<Option<usize>> {
        let mut room = ReadBuf::new(buffer.spare(READ_SIZE));
        if Pin::new(&mut self.socket).poll_read(cx, &mut room)?.is_pending() {
            return Ok(None);
        }
        let size = room.filled().len();
        buffer.advance(size);
        self.is_exhausted = size == 0;
        Ok(Some(size))
    }

    pub fn write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) {
        let written = if self.has_backlog() { 0 } else { self.write_some(cx, bytes) };
        self.backlog.extend_from_slice(&bytes[written..]);
    }

    /// Returns whether any of the backlog went.
    pub fn flush(&mut self, cx: &mut Context<'_>) -> bool {
        let mut backlog = std::mem::take(&mut self.backlog);
        let written = self.write_some(cx, &backlog);
        if written < backlog.len() {
            backlog.drain(..written);
            self.backlog = backlog;
        }
        written > 0
    }

    /// Returns how much is dealt with, which after a fault is all.
    fn write_some(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> usize {
        let mut written = 0;
        while written < bytes.len() && self.fault.is_none() {
            match Pin::new(&mut self.socket).poll_write(cx, &bytes[written..]) {
                Poll::Pending => return written,
                Poll::Ready(Ok(0)) => self.fault = Some(io::ErrorKind::WriteZero.into()),
                Poll::Ready(Ok(size)) => written += size,
                Poll::Ready(Err(error)) => self.fault = Some(error),
            }
        }
        bytes.len()
    }
}
