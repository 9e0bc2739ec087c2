//! How a connection opens, inside TLS if there is any.
//!
//! The caller sends `tribune`, the wire version, its purpose and its datacenter. The server
//! answers with the reason for a refusal, which is empty if there is none.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const MAGIC: &[u8; 7] = b"tribune";
/// Of the greeting and of every message. Raise it when an older server would misread one.
const VERSION: u8 = 1;
const MAX_TEXT_BYTES: usize = 1024;
/// Consul opens with one byte for the kind of connection, and has about this many kinds.
const CONSUL_KINDS: std::ops::RangeInclusive<u8> = 0..=10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Seam = 1,
    /// Has connections of its own, so that it never queues behind other work.
    Raft = 2,
    Snapshot = 3,
    /// The part of the seam that `auto_encrypt` needs, for a caller that has no certificate.
    Certify = 4,
}

pub(crate) async fn send(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    purpose: Purpose,
    datacenter: &str,
) -> io::Result<()> {
    stream.write_all(&[&MAGIC[..], &[VERSION, purpose as u8], &text(datacenter)].concat()).await?;
    stream.flush().await?;
    match read_text(stream).await {
        Ok(refusal) if refusal.is_empty() => Ok(()),
        Ok(refusal) => Err(io::Error::other(format!("the server refused: {refusal}"))),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(io::Error::other(
            "it hung up without an answer: it is shutting down, is over \
             limits.rpc_max_conns_per_client, or is not a tribune server",
        )),
        Err(error) => Err(error),
    }
}

/// What the caller wants, or why it cannot have it.
pub(crate) async fn receive(
    stream: &mut (impl AsyncRead + Unpin),
    datacenter: &str,
) -> io::Result<Result<Purpose, String>> {
    let first = stream.read_u8().await?;
    if CONSUL_KINDS.contains(&first) {
        return Ok(Err("the caller looks like Consul, whose RPC tribune does not speak: a \
                       datacenter is all tribune or all Consul"
            .into()));
    }
    let mut rest = [0; MAGIC.len() - 1];
    if first != MAGIC[0] || stream.read_exact(&mut rest).await.map(|_| rest != MAGIC[1..])? {
        return Ok(Err(
            "the caller is not a tribune agent: this is ports.server, not the HTTP API".into(),
        ));
    }
    let version = stream.read_u8().await?;
    if version != VERSION {
        return Ok(Err(format!(
            "the caller speaks RPC version {version}, and this server version {VERSION}: upgrade \
             servers before clients"
        )));
    }
    let (purpose, theirs) = (stream.read_u8().await?, read_text(stream).await?);
    if theirs != datacenter {
        return Ok(Err(format!(
            "the caller is in datacenter {theirs:?}, and this server in {datacenter:?}: give both \
             the same `datacenter`"
        )));
    }
    let known = [Purpose::Seam, Purpose::Raft, Purpose::Snapshot, Purpose::Certify]
        .into_iter()
        .find(|known| *known as u8 == purpose);
    Ok(known
        .ok_or_else(|| "the caller wants what only a newer server has: upgrade this one".into()))
}

pub(crate) async fn reply(stream: &mut (impl AsyncWrite + Unpin), refusal: &str) -> io::Result<()> {
    stream.write_all(&text(refusal)).await?;
    stream.flush().await
}

fn text(text: &str) -> Vec<u8> {
    let text = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}

async fn read_text(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<String> {
    let length = usize::from(stream.read_u16().await?);
    if length > MAX_TEXT_BYTES {
        return Err(io::Error::other("it does not speak tribune's RPC"));
    }
    let mut text = vec![0; length];
    stream.read_exact(&mut text).await?;
    Ok(String::from_utf8_lossy(&text).replace(char::is_control, " "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn version_1_is_read_and_every_stranger_is_named() {
        let heard = async |mut bytes: &[u8]| receive(&mut bytes, "dc1").await.unwrap();
        assert_eq!(heard(b"tribune\x01\x01\x00\x03dc1").await, Ok(Purpose::Seam));
        assert_eq!(heard(b"tribune\x01\x02\x00\x03dc1").await, Ok(Purpose::Raft));
        for (bytes, cause) in [
            (&b"\x04"[..], "looks like Consul"),
            (b"GET / HTTP/1.1", "not a tribune agent"),
            (b"tribunal", "not a tribune agent"),
            (b"tribune\x02", "RPC version 2"),
            (b"tribune\x01\x01\x00\x03dc2", "datacenter \"dc2\""),
            (b"tribune\x01\x7f\x00\x03dc1", "newer server"),
        ] {
            let refusal = heard(bytes).await.unwrap_err();
            assert!(refusal.contains(cause), "{refusal}");
        }
    }
}
