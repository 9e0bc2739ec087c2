//! What the probes are aimed at.

use std::convert::Infallible;
use std::net::SocketAddr;

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

pub async fn serve<F>(handle: impl Fn(TcpStream) -> F + Send + 'static) -> SocketAddr
where
    F: Future<Output = ()> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(handle(stream));
        }
    });
    address
}

/// A port that refuses connections, and that no other test can take while the socket lives.
pub fn closed_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

/// Accepts connections and says nothing.
pub async fn silent() -> SocketAddr {
    serve(|mut stream| async move { drop(tokio::io::copy(&mut stream, &mut tokio::io::sink()).await) }).await
}

/// Answers a request's head with `start`, and then with `forever` until the client hangs up.
pub async fn raw(start: &'static str, forever: &'static [u8]) -> SocketAddr {
    serve(move |stream| async move {
        let mut lines = BufReader::new(stream).lines();
        while lines.next_line().await.is_ok_and(|line| line.is_some_and(|line| !line.is_empty())) {}
        let mut stream = lines.into_inner();
        let _ = stream.write_all(start.as_bytes()).await;
        while !forever.is_empty() && stream.write_all(forever).await.is_ok() {}
    })
    .await
}

/// `/<status>?<location>` answers with that status and location, and echoes the request.
pub async fn http1(stream: impl AsyncRead + AsyncWrite + Unpin) {
    let echo = |request: Request<Incoming>| async {
        let (head, body) = request.into_parts();
        let body = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
        let mut headers: Vec<_> = head
            .headers
            .iter()
            .map(|(name, value)| format!("{name}={}", value.to_str().unwrap()))
            .collect();
        headers.sort();
        let echo = format!("{}|{}|{body}", head.method, headers.join("|"));
        let response = Response::builder().status(&head.uri.path()[1..]);
        let response = head
            .uri
            .query()
            .into_iter()
            .fold(response, |response, to| response.header("location", to));
        Ok::<_, Infallible>(response.body(Full::<Bytes>::from(echo)).unwrap())
    };
    let service = hyper::service::service_fn(echo);
    let _ = hyper::server::conn::http1::Builder::new()
        .serve_connection(TokioIo::new(stream), service)
        .await;
}

/// The gRPC health service, in bytes written out from the protocol's definition.
pub async fn http2(stream: impl AsyncRead + AsyncWrite + Unpin) {
    let Ok(mut connection) = h2::server::handshake(stream).await else { return };
    while let Some(Ok((mut request, mut respond))) = connection.accept().await {
        tokio::spawn(async move {
            assert_eq!(request.uri().path(), "/grpc.health.v1.Health/Check");
            let head = Response::builder().header("content-type", "application/grpc");
            let reply: &[u8] = match &request.body_mut().data().await.unwrap().unwrap()[..] {
                b"\0\0\0\0\0" | b"\0\0\0\0\x05\x0a\x03a/b" => b"\0\0\0\0\x02\x08\x01",
                b"\0\0\0\0\x06\x0a\x04down" => b"\0\0\0\0\x02\x08\x02",
                b"\0\0\0\0\x06\x0a\x04torn" => b"\0\0\0\0\x09\x08\x01",
                b"\0\0\0\0\x06\x0a\x04huge" => &[0; 20_000],
                _ => {
                    let head =
                        head.header("grpc-status", "5").header("grpc-message", "unknown%20service");
                    return drop(respond.send_response(head.body(()).unwrap(), true));
                }
            };
            let mut body = respond.send_response(head.body(()).unwrap(), false).unwrap();
            body.send_data(Bytes::from_static(reply), false).unwrap();
            body.send_trailers(HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]))
                .unwrap();
        });
    }
}
