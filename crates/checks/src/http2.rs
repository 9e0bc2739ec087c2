//! HTTP/2 connections, and the probe that pings one.

use bytes::Bytes;
use h2::client::{Connection, SendRequest};
use tribune_model::ProbeTls;

use crate::net::{Transport, driving};
use crate::{Attempt, Failure, Outcome};

const MAX_HEADER_BYTES: u32 = 16 * 1024;

type Session = (SendRequest<Bytes>, Connection<Box<dyn Transport>>);

impl Attempt<'_> {
    pub(crate) async fn ping(
        &self,
        address: &str,
        tls: Option<&ProbeTls>,
    ) -> Result<Outcome, Failure> {
        // The connection closes itself once its last sender is gone.
        let (_sender, mut connection) = self.connect_http2(address, tls).await?;
        let mut pings = connection
            .ping_pong()
            .ok_or_else(|| Failure("the connection cannot ping".to_owned()))?;
        let pong =
            async { driving(connection, pings.ping(h2::Ping::opaque())).await.map_err(unanswered) };
        self.within("awaiting the answer", pong)
            .await
            .map_err(|failure| failure.during("HTTP2 ping failed"))?;
        Ok(Outcome::passing("HTTP2 ping was successful".to_owned()))
    }

    pub(crate) async fn connect_http2(
        &self,
        address: &str,
        tls: Option<&ProbeTls>,
    ) -> Result<Session, Failure> {
        let stream = self.connect(address, tls, Some("h2")).await?;
        let handshake = h2::client::Builder::new()
            .enable_push(false)
            .max_header_list_size(MAX_HEADER_BYTES)
            .handshake(stream);
        self.within("starting HTTP/2", async { Ok(handshake.await?) }).await
    }
}

/// A server that expects something else usually just hangs up.
pub(crate) fn unanswered(error: h2::Error) -> Failure {
    let Failure(cause) = error.into();
    Failure(format!("{cause}; check that the server speaks HTTP/2, and whether it expects TLS"))
}
