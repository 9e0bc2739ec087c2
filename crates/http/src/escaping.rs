//! Percent-encodes what people leave bare in a URL, as in `curl '…?filter=Node=="db"'`.
//!
//! Consul takes such a request, but hyper refuses it before any handler sees it. So the bytes are
//! mended on their way in, following the requests just far enough to leave their bodies alone.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Enough of a header's line for the two that delimit a body.
const KEPT_BYTES: usize = 64;

pub(crate) struct Escaping<S> {
    stream: S,
    scanner: Scanner,
    /// Mended, and not yet handed on.
    pending: BytesMut,
}

impl<S> Escaping<S> {
    pub fn new(stream: S) -> Self {
        Self { stream, scanner: Scanner::default(), pending: BytesMut::new() }
    }
}

#[derive(Default)]
struct Scanner {
    place: Place,
    /// The start of the current line.
    line: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    RequestLine,
    Headers {
        body: usize,
    },
    Body {
        left: usize,
    },
    /// After a body of unstated length. The rest of the connection passes as it is.
    Lost,
}

impl Scanner {
    /// Follows the next `bytes` of the connection, and returns the offsets of those to encode.
    fn scan(&mut self, bytes: &[u8]) -> Vec<usize> {
        let (mut bare, mut start) = (Vec::new(), 0);
        while let rest @ [_, ..] = &bytes[start..] {
            match self.place {
                Place::Lost => break,
                Place::Body { left: 0 } => self.place = Place::RequestLine,
                Place::Body { left } => {
                    let taken = left.min(rest.len());
                    self.place = Place::Body { left: left - taken };
                    start += taken;
                }
                Place::RequestLine | Place::Headers { .. } => {
                    let end = rest.iter().position(|byte| *byte == b'\n');
                    let part = &rest[..end.map_or(rest.len(), |end| end + 1)];
                    if matches!(self.place, Place::RequestLine) {
                        let offsets = (start..).zip(part);
                        bare.extend(
                            offsets.filter(|(_, byte)| is_refused(**byte)).map(|(at, _)| at),
                        );
                    }
                    self.line
                        .extend_from_slice(&part[..part.len().min(KEPT_BYTES - self.line.len())]);
                    if end.is_some() {
                        self.place = after_line(self.place, &self.line);
                        self.line.clear();
                    }
                    start += part.len();
                }
            }
        }
        bare
    }
}

fn is_refused(byte: u8) -> bool {
    matches!(byte, b'"' | b'<' | b'>' | b'`')
}

fn after_line(place: Place, line: &[u8]) -> Place {
    let value_of = |name: &str| {
        let (start, value) = line.split_at_checked(name.len())?;
        start.eq_ignore_ascii_case(name.as_bytes()).then_some(value)
    };
    match (place, line) {
        (Place::Headers { body }, b"\r\n" | b"\n") => Place::Body { left: body },
        (_, b"\r\n" | b"\n") => place,
        (Place::RequestLine, _) => Place::Headers { body: 0 },
        _ if value_of("transfer-encoding:").is_some() => Place::Lost,
        _ => value_of("content-length:").map_or(place, |value| {
            let whole = str::from_utf8(value).ok().filter(|value| value.ends_with('\n'));
            let length = whole.and_then(|value| value.trim().parse().ok());
            length.map_or(Place::Lost, |body| Place::Headers { body })
        }),
    }
}

fn encode(bytes: &[u8], offsets: &[usize]) -> BytesMut {
    let (mut encoded, mut start) = (BytesMut::new(), 0);
    for &offset in offsets {
        encoded.extend_from_slice(&bytes[start..offset]);
        encoded.extend_from_slice(percent_encoding::percent_encode_byte(bytes[offset]).as_bytes());
        start = offset + 1;
    }
    encoded.extend_from_slice(&bytes[start..]);
    encoded
}

impl<S: AsyncRead + Unpin> AsyncRead for Escaping<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        out: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.pending.is_empty() {
            let before = out.filled().len();
            ready!(Pin::new(&mut self.stream).poll_read(context, out))?;
            let offsets = self.scanner.scan(&out.filled()[before..]);
            if offsets.is_empty() {
                return Poll::Ready(Ok(()));
            }
            self.pending = encode(&out.filled()[before..], &offsets);
            out.set_filled(before);
        }
        let handed = self.pending.len().min(out.remaining());
        out.put_slice(&self.pending[..handed]);
        self.pending.advance(handed);
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Escaping<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    /// However the bytes are divided among reads.
    async fn check(sent: &str, expected: &str) {
        for size in 1..=sent.len() {
            let (mut stream, mut seen) = (Escaping::new(sent.as_bytes()), Vec::new());
            let mut buffer = vec![0; size];
            while let read @ 1.. = stream.read(&mut buffer).await.unwrap() {
                seen.extend_from_slice(&buffer[..read]);
            }
            assert_eq!(String::from_utf8(seen).unwrap(), expected, "{size} bytes at a time");
        }
    }

    #[tokio::test]
    async fn request_lines_are_mended_and_nothing_else() {
        let put =
            "PUT /a HTTP/1.1\r\nETag: \"x\"\r\nCONTENT-length:  12 \r\n\r\n\r\n\r\nGET /\"\"\n";
        let sent = format!("GET /?a=\"<\" HTTP/1.1\n\n{put}\r\nGET /`> HTTP/1.1\r\n\r\n");
        let mended = format!("GET /?a=%22%3C%22 HTTP/1.1\n\n{put}\r\nGET /%60%3E HTTP/1.1\r\n\r\n");
        check(&sent, &mended).await;
    }

    #[tokio::test]
    async fn a_body_of_unknown_length_is_left_alone() {
        let long_length = format!("Content-Length: {}9", "0".repeat(KEPT_BYTES));
        for header in ["Transfer-Encoding: chunked", &long_length] {
            let sent = format!("PUT /a HTTP/1.1\r\n{header}\r\n\r\n3\r\n\"a\"\r\n0\r\n\r\n");
            check(&sent, &sent).await;
        }
    }
}
