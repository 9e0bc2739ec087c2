//! Addresses on a proxy's own machine.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

/// Where a proxy listens, or where it finds its application.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LocalAddress {
    Tcp(SocketAddr),
    Unix { path: String, mode: Option<u32> },
}

impl fmt::Display for LocalAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(f),
            Self::Unix { path, .. } => path.fmt(f),
        }
    }
}

/// Proxies bind to addresses, not names. Blank is the loopback address.
pub fn local_ip(field: &str, text: &str) -> Result<IpAddr, String> {
    match text {
        "" | "localhost" => Ok(Ipv4Addr::LOCALHOST.into()),
        _ => (text.trim_matches(['[', ']']).parse())
            .map_err(|_| format!("{field} {text:?} is not an IP address: give one")),
    }
}

/// Reads `host:port`. As in Go, `:port` is every address.
pub fn parse_bind_address(text: &str) -> Result<SocketAddr, String> {
    let parts = text.trim().rsplit_once(':');
    let parts = parts.and_then(|(host, port)| Some((host, port.parse().ok().filter(|p| *p > 0)?)));
    let (host, port) = parts.ok_or_else(|| format!("write {text:?} as address:port or :port"))?;
    Ok(SocketAddr::new(local_ip("the host", if host.is_empty() { "0.0.0.0" } else { host })?, port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_go_reads_them() {
        let read = |text| parse_bind_address(text).map(|address| address.to_string()).ok();
        assert_eq!(read(":9102").unwrap(), "0.0.0.0:9102");
        assert_eq!(read(" localhost:80 ").unwrap(), "127.0.0.1:80");
        assert_eq!(read("[::1]:80").unwrap(), "[::1]:80");
        assert_eq!(["9102", "web:80", ":0", ":65536"].map(read), [None, None, None, None]);
    }
}
