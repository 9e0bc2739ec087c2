//! A gRPC server.

use std::net::SocketAddr;

use http::{HeaderMap, HeaderValue, Response};
use tokio::runtime::Runtime;

/// Answers pings, and every call with the health service's SERVING, while the runtime lives.
pub fn serve_grpc(runtime: &Runtime, addr: SocketAddr) {
    let serve = async |stream| -> Result<(), h2::Error> {
        let mut connection = h2::server::handshake(stream).await?;
        while let Some((request, mut respond)) = connection.accept().await.transpose()? {
            tokio::spawn(async move {
                // To answer before the request has ended resets its stream.
                let mut upload = request.into_body();
                while upload.data().await.transpose()?.is_some() {}
                let mut head = Response::new(());
                head.headers_mut()
                    .insert("content-type", HeaderValue::from_static("application/grpc"));
                let mut body = respond.send_response(head, false)?;
                body.send_data(b"\0\0\0\0\x02\x08\x01"[..].into(), false)?;
                let mut trailers = HeaderMap::new();
                trailers.insert("grpc-status", 0.into());
                body.send_trailers(trailers)
            });
        }
        Ok(())
    };
    let listener = runtime.block_on(tokio::net::TcpListener::bind(addr)).expect("a free port");
    runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(serve(stream));
        }
    });
}
