//! RPC between agents.

use std::time::Duration;

use super::Builder;
use crate::{NodeConfig, RpcConfig};

impl Builder<'_> {
    pub(super) fn rpc(&mut self, node: &NodeConfig) -> RpcConfig {
        let settings = self.settings;
        let seconds =
            |path, default| settings.duration(path).unwrap_or(Duration::from_secs(default));
        let connections: i64 = settings.int("limits.rpc_max_conns_per_client").unwrap_or(100);
        RpcConfig {
            bind: (node.bind_address, node.server_port).into(),
            advertise: (node.address, node.server_port).into(),
            hold_timeout: seconds("performance.rpc_hold_timeout", 7),
            handshake_timeout: self.period("limits.rpc_handshake_timeout", Duration::from_secs(5)),
            client_timeout: Some(seconds("limits.rpc_client_timeout", 60))
                .filter(|limit| !limit.is_zero()),
            max_conns_per_client: usize::try_from(connections).ok().filter(|limit| *limit > 0),
        }
    }
}
