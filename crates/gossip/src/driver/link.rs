//! A TCP connection between two members. Each frame is an envelope with the length of its body,
//! four bytes big-endian, put in after the header.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use thiserror::Error;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::shared::Shared;
use crate::wire::envelope::{self, HEADER_BYTES, MAGIC};
use crate::wire::{Frame, NameHash, Request};
use crate::{Key, Refusal};

/// All that is read from a peer which has not yet shown that it belongs.
pub const MAX_HELLO_BYTES: u32 = 4 << 10;
const MAX_FRAME_BYTES: u32 = 256 << 10;
pub const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Error)]
pub enum LinkError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, LinkError>>,
) -> Result<T, LinkError> {
    let late = |_| io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {limit:?}"));
    tokio::time::timeout(limit, work).await.map_err(late)?
}

pub struct Link<'a> {
    shared: &'a Shared,
    stream: TcpStream,
    /// Seals what we send. Once the peer has used a key we keep to it, since it surely has it.
    key: Option<Key>,
    /// Whether the last frame received was sealed.
    pub is_sealed: bool,
}

impl<'a> Link<'a> {
    pub fn new(shared: &'a Shared, stream: TcpStream) -> Self {
        // Without it the exchange is only slower.
        let _ = stream.set_nodelay(true);
        Self { shared, stream, key: shared.outgoing_key(), is_sealed: false }
    }

    /// Connects, makes the request, and reads the first answer.
    pub async fn open(
        shared: &'a Shared,
        address: SocketAddr,
        to: Option<NameHash>,
        request: Request,
    ) -> Result<(Self, Frame), LinkError> {
        let mut link = Self::new(shared, TcpStream::connect(address).await?);
        if let Request::Keys(_) = request {
            // Keys never travel in the clear, whatever `encrypt_verify_outgoing` says.
            link.key = Some(shared.keyring().primary().ok_or(Refusal::EncryptionMismatch)?.clone());
        }
        let datacenter = shared.options.datacenter.as_str().into();
        link.send(&Frame::Hello { datacenter, to, request }).await?;
        let answer = link.receive().await?;
        Ok((link, answer))
    }

    pub async fn send(&mut self, frame: &Frame) -> io::Result<()> {
        self.write(envelope::wrap(frame, self.key.as_ref(), rand::random())).await
    }

    /// Tells the peer why it is turned away, in a form that it can read.
    pub async fn refuse(&mut self, refusal: &Refusal) -> io::Result<()> {
        match refusal {
            Refusal::Consul | Refusal::NotGossip => Ok(()),
            Refusal::WrongKey
            | Refusal::EncryptionMismatch
            | Refusal::Version { .. }
            | Refusal::NotAllowed(_) => self.write(envelope::wrap_refusal(refusal)).await,
            _ => self.send(&Frame::Refused(refusal.clone())).await,
        }
    }

    pub async fn receive(&mut self) -> Result<Frame, LinkError> {
        self.receive_up_to(MAX_FRAME_BYTES).await
    }

    pub async fn receive_up_to(&mut self, limit: u32) -> Result<Frame, LinkError> {
        let mut bytes = vec![0; HEADER_BYTES];
        self.stream.read_exact(&mut bytes).await.map_err(hung_up)?;
        if !bytes.starts_with(&MAGIC) {
            let is_consul = envelope::is_consul_stream(&bytes);
            return Err(if is_consul { Refusal::Consul } else { Refusal::NotGossip }.into());
        }
        let length = self.stream.read_u32().await.map_err(hung_up)?;
        // With its body left out, a frame that is too long still gets the right refusal.
        if length <= limit {
            bytes.resize(HEADER_BYTES + length as usize, 0);
            self.stream.read_exact(&mut bytes[HEADER_BYTES..]).await.map_err(hung_up)?;
        }
        let keyring = self.shared.keyring();
        let verify = self.shared.options.encrypt_verify_incoming;
        let (frame, key) = envelope::unwrap(&bytes, &keyring, verify)?;
        self.is_sealed = key.is_some();
        self.key = key.cloned().or(self.key.take());
        match frame {
            Frame::Refused(refusal) => Err(refusal.into()),
            frame => Ok(frame),
        }
    }

    async fn write(&mut self, mut envelope: Vec<u8>) -> io::Result<()> {
        let length = (envelope.len() - HEADER_BYTES) as u32;
        envelope.splice(HEADER_BYTES..HEADER_BYTES, length.to_be_bytes());
        self.stream.write_all(&envelope).await
    }
}

fn hung_up(error: io::Error) -> io::Error {
    match error.kind() {
        kind @ io::ErrorKind::UnexpectedEof => io::Error::new(kind, "the peer hung up"),
        _ => error,
    }
}
