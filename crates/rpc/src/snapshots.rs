//! Saving or restoring one snapshot, over a connection that carries nothing else.
//!
//! ```text
//! save      -> Ask   <- Saving   <- Chunk…   <- End
//! restore   -> Ask   <- Ready    -> Chunk…   -> End   <- End
//! ```
//!
//! `Failed` can take the place of any frame from the server. Each frame is its length, in four
//! bytes, and then MessagePack.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream as Chunks, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{sleep, timeout};
use tribune_model::{Error, Loss, Result};
use tribune_seam::{Archive, Caller, Provenance};

use crate::{Handler, Purpose, Remote, Sender, Stream, message};

const CHUNK_BYTES: usize = 64 << 10;
const MAX_FRAME_BYTES: usize = 2 * CHUNK_BYTES;
/// How long either end of a transfer may stand still.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// What is in the network's buffers may unpack to a great deal.
const VERDICT_TIMEOUT: Duration = Duration::from_secs(600);
const LINGER: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Frame {
    Ask { from: Sender, caller: Caller, wish: Wish },
    Saving(Provenance),
    Ready,
    Chunk(Bytes),
    End,
    Failed(Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Wish {
    Save,
    Restore,
    RestoreWithLoss,
}

/// An archive to restore. It can be offered to one server after another, until one starts to read.
pub struct Upload<'a> {
    archive: Mutex<Option<Archive<'a>>>,
    pub loss: Loss,
}

impl<'a> Upload<'a> {
    pub fn new(archive: Archive<'a>, loss: Loss) -> Self {
        Self { archive: Mutex::new(Some(archive)), loss }
    }

    /// No failure from here on is transient, as there can be no second attempt.
    pub async fn spend<F>(&self, restore: impl FnOnce(Archive<'a>) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        let archive = self.archive.lock().take();
        let result = match archive {
            Some(archive) => restore(archive).await,
            None => Err(Error::NoLeader),
        };
        result.map_err(|error| match error.is_transient() {
            true => Error::Failed(format!(
                "The restore was interrupted ({error}). It took effect wholly or not at all: run \
                 it again"
            )),
            false => error,
        })
    }
}

impl Remote {
    pub async fn save(&self, caller: &Caller) -> Result<(Provenance, Archive<'static>)> {
        match self.ask_for(caller, Wish::Save).await? {
            (Frame::Saving(provenance), server) => {
                Ok((provenance, receive_archive(server).boxed()))
            }
            _ => Err(Error::unexpected()),
        }
    }

    pub async fn restore(&self, caller: &Caller, upload: &Upload<'_>) -> Result<()> {
        let wish = if upload.loss == Loss::Allowed { Wish::RestoreWithLoss } else { Wish::Restore };
        let (Frame::Ready, server) = self.ask_for(caller, wish).await? else {
            return Err(Error::unexpected());
        };
        upload.spend(|archive| upload_to(server, archive)).await
    }

    async fn ask_for(&self, caller: &Caller, wish: Wish) -> Result<(Frame, Box<dyn Stream>)> {
        let mut server = self.dial(Purpose::Snapshot).await?;
        send(&mut server, &Frame::Ask { from: self.sender(), caller: caller.clone(), wish })
            .await?;
        Ok((promptly(receive(&mut server)).await?, server))
    }
}

async fn upload_to(server: Box<dyn Stream>, archive: Archive<'_>) -> Result<()> {
    let (mut incoming, mut outgoing) = io::split(server);
    let sending = async {
        send_archive(&mut outgoing, archive).await?;
        sleep(VERDICT_TIMEOUT).await;
        Err(broken("the server gave no verdict"))
    };
    // A refusal can come at any point.
    tokio::select! {
        biased;
        verdict = receive(&mut incoming) => match verdict? {
            Frame::End => Ok(()),
            _ => Err(Error::unexpected()),
        },
        failure = sending => failure,
    }
}

/// The server's end.
pub(crate) async fn serve(handler: &dyn Handler, mut agent: Box<dyn Stream>) {
    let Ok(Frame::Ask { from, caller, wish }) = promptly(receive(&mut agent)).await else { return };
    let served = async {
        if wish == Wish::Save {
            let (provenance, archive) = handler.save(from, &caller).await?;
            send(&mut agent, &Frame::Saving(provenance)).await?;
            return send_archive(&mut agent, archive).await;
        }
        // Asked for only when it is first read, so that until then the agent can try elsewhere.
        let archive = stream::once(async {
            send(&mut agent, &Frame::Ready).await?;
            Ok::<_, Error>(receive_archive(&mut agent))
        });
        let loss = if wish == Wish::RestoreWithLoss { Loss::Allowed } else { Loss::Refused };
        handler.restore(from, &caller, Upload::new(archive.try_flatten().boxed(), loss)).await?;
        send(&mut agent, &Frame::End).await
    };
    if let Err(error) = served.await
        && send(&mut agent, &Frame::Failed(error)).await.is_ok()
    {
        // Closing on unread bytes would discard the reason.
        timeout(LINGER, io::copy(&mut agent, &mut io::sink())).await.ok();
    }
}

async fn send_archive(to: &mut (impl AsyncWrite + Unpin), mut archive: Archive<'_>) -> Result<()> {
    while let Some(bytes) = archive.try_next().await? {
        for chunk in bytes.chunks(CHUNK_BYTES) {
            send(to, &Frame::Chunk(bytes.slice_ref(chunk))).await?;
        }
    }
    send(to, &Frame::End).await
}

fn receive_archive(from: impl AsyncRead + Unpin) -> impl Chunks<Item = Result<Bytes>> {
    stream::try_unfold(from, |mut from| async {
        match promptly(receive(&mut from)).await? {
            Frame::Chunk(bytes) => Ok(Some((bytes, from))),
            Frame::End => Ok(None),
            _ => Err(Error::unexpected()),
        }
    })
}

async fn send(to: &mut (impl AsyncWrite + Unpin), frame: &Frame) -> Result<()> {
    let frame = message::encode(frame)?;
    let framed = [&(frame.len() as u32).to_be_bytes(), &frame[..]].concat();
    promptly(async {
        to.write_all(&framed).await.map_err(broken)?;
        to.flush().await.map_err(broken)
    })
    .await
}

async fn receive(from: &mut (impl AsyncRead + Unpin)) -> Result<Frame> {
    let length = from.read_u32().await.map_err(broken)? as usize;
    if length > MAX_FRAME_BYTES {
        return Err(Error::TooLarge(format!("A frame may have {MAX_FRAME_BYTES} bytes")));
    }
    let mut frame = vec![0; length];
    from.read_exact(&mut frame).await.map_err(broken)?;
    match message::decode(&mut &frame[..])? {
        Frame::Failed(error) => Err(error),
        frame => Ok(frame),
    }
}

async fn promptly<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    let stalled = |_| Err(broken(format_args!("nothing moved for {STALL_TIMEOUT:?}")));
    timeout(STALL_TIMEOUT, step).await.unwrap_or_else(stalled)
}

fn broken(cause: impl std::fmt::Display) -> Error {
    Error::Interrupted(format!("rpc error making call: a snapshot's transfer broke off: {cause}"))
}

#[cfg(test)]
mod tests {
    use expect_test::expect_file;

    use super::*;

    /// `Chunk("hi")` and `End`, in version 1.
    const TRANSFER: &[u8] = b"\0\0\0\x0b\x81\xa5Chunk\xc4\x02hi\0\0\0\x04\xa3End";

    #[test]
    fn the_other_frames_of_version_1_stay_readable() {
        let frames = [
            Frame::Ask { from: Sender::Client, caller: Caller::default(), wish: Wish::Save },
            Frame::Ask { from: Sender::Server, caller: Caller::default(), wish: Wish::Restore },
            Frame::Saving(Provenance { index: 9, known_leader: true, last_contact: LINGER }),
            Frame::Ready,
            Frame::Failed(Error::NoLeader),
        ];
        let bytes = message::encode(&frames).unwrap();
        expect_file!["../fixtures/transfer-1.txt"]
            .assert_eq(&format!("{}\n", bytes.escape_ascii()));
    }

    #[tokio::test]
    async fn an_archive_that_is_cut_anywhere_ends_with_an_error() {
        let received = |bytes: &'static [u8]| receive_archive(bytes).try_collect::<Vec<_>>();
        assert_eq!(received(TRANSFER).await.unwrap(), ["hi"]);
        for length in 0..TRANSFER.len() {
            assert!(received(&TRANSFER[..length]).await.is_err(), "at {length}");
        }
        assert!(matches!(received(b"\xff\xff\xff\xff").await, Err(Error::TooLarge(_))));
    }

    #[tokio::test]
    async fn an_archive_whose_source_fails_is_not_ended() {
        let (source, mut sent) =
            (stream::iter([Ok("hi".into()), Err(Error::NoLeader)]), Vec::new());
        assert_eq!(send_archive(&mut sent, source.boxed()).await, Err(Error::NoLeader));
        assert_eq!(sent, TRANSFER[..15]);
    }
}
