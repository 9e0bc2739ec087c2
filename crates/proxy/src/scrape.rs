//! Where the sidecar's metrics are served.

use std::net::SocketAddr;

use tribune_model::{Service, parse_bind_address};

pub const ADDRESS_KEY: &str = "envoy_prometheus_bind_addr";

/// `None` if the registration asks for no metrics.
pub fn registered_address(registration: &Service) -> Option<Result<SocketAddr, String>> {
    let config = &registration.proxy.as_ref()?.config;
    let (_, value) = config.iter().find(|(key, _)| key.eq_ignore_ascii_case(ADDRESS_KEY))?;
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    (!text.is_empty()).then(|| parse_bind_address(&text))
}
