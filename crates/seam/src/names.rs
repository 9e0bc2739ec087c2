//! DNS for callers that can reach only the HTTP API.

use std::net::IpAddr;

use async_trait::async_trait;

use crate::Token;

#[async_trait]
pub trait Names: Send + Sync {
    /// The reply to a DNS packet, with what `token` may read. No recursor is asked.
    async fn reply(
        &self,
        token: &Token,
        packet: &[u8],
        client: IpAddr,
        is_udp: bool,
    ) -> Option<Vec<u8>>;
}
