//! The end of a connection that faces the mesh.

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll};

use super::end::End;
use super::{Scratch, Socket, with_scratch};
use crate::tls::{Outgoing, Output, Session};

pub struct Secured {
    session: Session,
    pub(super) end: End,
    /// What arrived with the end of the handshake.
    pub(super) first_bytes: Vec<u8>,
}

impl Secured {
    pub async fn handshake(socket: Socket, session: Session) -> io::Result<Self> {
        let mut peer = Self { session, end: End::new(socket), first_bytes: Vec::new() };
        poll_fn(|cx| with_scratch(|scratch| peer.poll_handshake(cx, scratch))).await?;
        Ok(peer)
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    fn poll_handshake(
        &mut self,
        cx: &mut Context<'_>,
        scratch: &mut Scratch,
    ) -> Poll<io::Result<()>> {
        self.end.flush(cx);
        // A client speaks first.
        self.send(cx, Outgoing::Nothing, &mut scratch.output)?;
        while self.session.is_handshaking() {
            if self.end.is_exhausted {
                return Poll::Ready(Err(io::Error::other("the peer closed during the handshake")));
            } else if !self.receive(cx, scratch)? {
                return Poll::Pending;
            }
        }
        self.first_bytes = scratch.output.for_application.take().to_vec();
        Poll::Ready(self.end.fault.take().map_or(Ok(()), Err))
    }

    /// Leaves what it decrypts in `scratch`. Returns whether anything arrived.
    pub(super) fn receive(
        &mut self,
        cx: &mut Context<'_>,
        scratch: &mut Scratch,
    ) -> io::Result<bool> {
        let Scratch { input, output } = scratch;
        input.extend(self.session.unfinished());
        let (read, input) = (self.end.read(cx, input), input.take());
        match read? {
            None => return Ok(false),
            // Many programs close without close_notify, but none in the middle of a record.
            Some(0) if !input.is_empty() => return Err(io::ErrorKind::UnexpectedEof.into()),
            Some(_) => {}
        }
        let outcome = self.session.receive(input, output);
        self.end.write(cx, output.for_peer.take());
        self.end.is_exhausted |= self.session.has_peer_closed();
        outcome.map(|()| true)
    }

    pub(super) fn send(
        &mut self,
        cx: &mut Context<'_>,
        outgoing: Outgoing<'_>,
        output: &mut Output,
    ) -> io::Result<()> {
        self.session.send(outgoing, output)?;
        self.end.write(cx, output.for_peer.take());
        Ok(())
    }
}
