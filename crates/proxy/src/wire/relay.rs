//! Carries one connection both ways. Each direction ends by itself, and a failure resets both.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep};

use super::end::End;
use super::{Scratch, Secured, Socket, with_scratch};
use crate::meter::{Bytes, Failure, Reason};
use crate::tls::Outgoing;

/// How many reads each way a busy connection gets before the others have their turn.
const TURN: usize = 4;

struct Relay<'a> {
    application: End,
    peer: Secured,
    is_application_told_of_end: bool,
    idle: Option<(Duration, Pin<Box<Sleep>>)>,
    bytes: &'a Bytes,
}

enum Turn {
    Used,
    Finished,
    Idle,
}

pub async fn relay(
    application: Socket,
    peer: Secured,
    idle_timeout: Option<Duration>,
    bytes: &Bytes,
) -> Result<(), Failure> {
    let mut relay = Relay {
        application: End::new(application),
        peer,
        is_application_told_of_end: false,
        idle: idle_timeout.map(|limit| (limit, Box::pin(sleep(limit)))),
        bytes,
    };
    loop {
        match poll_fn(|cx| with_scratch(|scratch| relay.poll_turn(cx, scratch))).await {
            Ok(Turn::Used) => tokio::task::yield_now().await,
            Ok(Turn::Finished) => break,
            Ok(Turn::Idle) => return Err(Reason::Idle.because("local_idle_timeout_ms has passed")),
            // Under TLS 1.3 a client learns that it was refused only when it first reads.
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                return Err(Reason::Handshake.because(error));
            }
            Err(error) => return Err(Reason::Reset.because(error)),
        }
    }
    relay.application.socket.close_gently();
    relay.peer.end.socket.close_gently();
    Ok(())
}

impl Relay<'_> {
    fn poll_turn(&mut self, cx: &mut Context<'_>, scratch: &mut Scratch) -> Poll<io::Result<Turn>> {
        for _ in 0..TURN {
            let moved = self.toward_peer(cx, scratch)? | self.toward_application(cx, scratch)?;
            let (application, peer) = (&mut self.application, &mut self.peer.end);
            if is_over(application, peer) && is_over(peer, application) {
                let fault = application.fault.take().or(peer.fault.take());
                return Poll::Ready(fault.map_or(Ok(Turn::Finished), Err));
            }
            match &mut self.idle {
                Some((limit, timer)) if moved => timer.as_mut().reset(Instant::now() + *limit),
                Some((_, timer)) => return timer.as_mut().poll(cx).map(|()| Ok(Turn::Idle)),
                None if moved => {}
                None => return Poll::Pending,
            }
        }
        Poll::Ready(Ok(Turn::Used))
    }

    /// Returns whether anything moved, as does the next.
    fn toward_peer(&mut self, cx: &mut Context<'_>, scratch: &mut Scratch) -> io::Result<bool> {
        let flushed = self.peer.end.flush(cx);
        if self.application.is_exhausted || !self.peer.end.takes_more() {
            return Ok(flushed);
        }
        let outgoing = match self.application.read(cx, &mut scratch.input)? {
            None => return Ok(flushed),
            // The failed write took the error that this read would have had.
            Some(0) if self.application.fault.is_some() => return Ok(true),
            Some(0) => Outgoing::End,
            Some(size) => {
                self.bytes.sent.increment(size as u64);
                Outgoing::Data(scratch.input.take())
            }
        };
        self.peer.send(cx, outgoing, &mut scratch.output).map(|()| true)
    }

    fn toward_application(
        &mut self,
        cx: &mut Context<'_>,
        scratch: &mut Scratch,
    ) -> io::Result<bool> {
        let mut moved = self.application.flush(cx);
        if !self.peer.first_bytes.is_empty() {
            let first_bytes = std::mem::take(&mut self.peer.first_bytes);
            self.deliver(cx, &first_bytes);
        }
        if !self.peer.end.is_exhausted && self.application.takes_more() {
            moved |= self.peer.receive(cx, scratch)?;
            self.deliver(cx, scratch.output.for_application.take());
        }
        let has_ended = self.peer.end.is_exhausted && self.peer.end.fault.is_none();
        if has_ended && self.application.takes_more() && !self.is_application_told_of_end {
            self.is_application_told_of_end = true;
            self.application.fault = self.application.socket.end_output().err();
            moved = true;
        }
        Ok(moved)
    }

    fn deliver(&mut self, cx: &mut Context<'_>, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.bytes.received.increment(bytes.len() as u64);
            self.application.write(cx, bytes);
        }
    }
}

/// Whether nothing more will pass in this direction.
fn is_over(from: &End, to: &End) -> bool {
    to.fault.is_some() || (from.is_exhausted && !to.has_backlog())
}
