//! Messages on a stream: a big-endian length and CRC-32, then that much MessagePack.

use std::io;
use std::time::Duration;

use bytes::{Buf, BufMut, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::time::Instant;

use super::Stream;

const HEADER_BYTES: usize = 8;
/// Enough for any message without entries or a snapshot in it.
pub(super) const SMALL_FRAME_BYTES: usize = 4 << 10;
/// A buffer that one large message has grown past this is given back.
const KEPT_BUFFER_BYTES: usize = 1 << 20;
/// The side that answers hangs up after this much silence.
pub(super) const IDLE_LIMIT: Duration = Duration::from_secs(60);

pub(super) struct Connection {
    pub reader: Reader,
    pub writer: Writer,
}

impl Connection {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        let (from, to) = tokio::io::split(stream);
        Self {
            reader: Reader {
                from,
                buffer: BytesMut::new(),
                limit: SMALL_FRAME_BYTES,
                heard: Instant::now(),
            },
            writer: Writer { to, buffer: BytesMut::new(), is_flushed: true },
        }
    }

    pub async fn call<T: DeserializeOwned>(&mut self, message: &impl Serialize) -> io::Result<T> {
        self.writer.send(message).await?;
        self.reader.next().await
    }
}

pub(super) struct Reader {
    from: ReadHalf<Box<dyn Stream>>,
    buffer: BytesMut,
    pub limit: usize,
    /// When the last whole frame came.
    pub heard: Instant,
}

impl Reader {
    pub async fn next<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        decode(&self.frame().await?)
    }

    /// Safe to cancel. Memory grows with the bytes that arrive, not with the length announced.
    pub async fn frame(&mut self) -> io::Result<BytesMut> {
        self.fill(HEADER_BYTES).await?;
        let mut header = &self.buffer[..];
        let (len, checksum) = (header.get_u32() as usize, header.get_u32());
        if len > self.limit {
            return Err(malformed(format!("{len} bytes is over the limit of {}", self.limit)));
        }
        self.fill(HEADER_BYTES + len).await?;
        self.buffer.advance(HEADER_BYTES);
        let frame = self.buffer.split_to(len);
        if len > KEPT_BUFFER_BYTES {
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        if crc32fast::hash(&frame) != checksum {
            return Err(malformed("its checksum does not match"));
        }
        self.heard = Instant::now();
        Ok(frame)
    }

    async fn fill(&mut self, len: usize) -> io::Result<()> {
        while self.buffer.len() < len {
            self.buffer.reserve(SMALL_FRAME_BYTES);
            if self.from.read_buf(&mut self.buffer).await? == 0 {
                return Err(io::Error::new(
                    io::ErrorKind::UnexpectedEof,
                    "the connection was closed",
                ));
            }
        }
        Ok(())
    }
}

pub(super) struct Writer {
    to: WriteHalf<Box<dyn Stream>>,
    buffer: BytesMut,
    pub is_flushed: bool,
}

impl Writer {
    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.queue(message)?;
        self.flush().await
    }

    /// Returns the size of the frame.
    pub fn queue(&mut self, message: &impl Serialize) -> io::Result<usize> {
        self.is_flushed = false;
        encode(message, &mut self.buffer)
    }

    /// Safe to cancel.
    pub async fn flush(&mut self) -> io::Result<()> {
        let is_large = self.buffer.len() > KEPT_BUFFER_BYTES;
        self.to.write_all_buf(&mut self.buffer).await?;
        if is_large {
            self.buffer = BytesMut::new();
        }
        self.to.flush().await?;
        self.is_flushed = true;
        Ok(())
    }
}

pub(super) fn encode(message: &impl Serialize, to: &mut BytesMut) -> io::Result<usize> {
    let start = to.len();
    to.put_bytes(0, HEADER_BYTES);
    rmp_serde::encode::write_named(&mut to.writer(), message).map_err(io::Error::other)?;
    let (mut header, body) = to[start..].split_at_mut(HEADER_BYTES);
    header.put_u32(u32::try_from(body.len()).map_err(io::Error::other)?);
    header.put_u32(crc32fast::hash(body));
    Ok(body.len())
}

pub(super) fn decode<T: DeserializeOwned>(frame: &[u8]) -> io::Result<T> {
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(frame);
    // Unknown fields are skipped by recursion.
    deserializer.set_max_depth(32);
    T::deserialize(&mut deserializer).map_err(malformed)
}

pub(super) fn malformed(problem: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("a malformed Raft message: {problem}"))
}

pub(super) fn timed_out(limit: Duration) -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {limit:?}"))
}

pub(super) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(timed_out(limit)))
}
