//! The seam over the network, and the port on which servers are reached.
//!
//! A connection opens with a `greeting` that says what it is for. One for the seam then carries
//! HTTP/2, with a stream for each `message`: `remote` sends them and `answer` replies. A client
//! agent's `relay` picks the server, and `hold`s requests through an election. Each of the
//! users' `snapshots` has a connection to itself.

mod answer;
mod census;
mod dial;
mod greeting;
mod hold;
mod listen;
mod message;
mod relay;
mod remote;
mod sharing;
mod snapshots;
mod write_ids;

use std::time::Duration;

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};
use tribune_model::{Call, Index, Outcome, Query, Request, Response, Result, WriteId};
use tribune_seam::{Archive, Caller, Provenance, Reply};

pub use dial::Dialer;
pub use greeting::Purpose;
pub use hold::{hold, hold_watch};
pub use listen::{Limits, serve};
pub use message::{Sender, fuzz};
pub use relay::{KnownServer, Relay};
pub use remote::{Remote, Uplink};
pub use snapshots::{STALL_TIMEOUT, Upload};
pub use write_ids::WriteIds;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for T {}

/// A server, as its port sees it. All but the last are the seam's own.
#[async_trait]
pub trait Handler: Send + Sync + 'static {
    async fn read(&self, from: Sender, caller: &Caller, query: &Query) -> Result<Reply>;

    async fn watch(
        &self,
        from: Sender,
        caller: &Caller,
        query: &Query,
        seen: Index,
        wait: Duration,
    ) -> Result<Reply>;

    async fn write(
        &self,
        from: Sender,
        caller: &Caller,
        id: WriteId,
        request: &Request,
    ) -> Result<Outcome>;

    async fn call(&self, from: Sender, caller: &Caller, call: &Call) -> Result<Response>;

    async fn save(&self, from: Sender, caller: &Caller) -> Result<(Provenance, Archive<'static>)>;

    async fn restore(&self, from: Sender, caller: &Caller, upload: Upload<'_>) -> Result<()>;

    /// Serves another server's Raft traffic until the stream ends.
    async fn raft(&self, stream: Box<dyn Stream>);
}
