//! Loopback ports that parallel tests do not take from one another.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};

/// Ports come in pairs from here up, below the ranges from which kernels give out source ports.
const FIRST: u32 = 22_000;
const PAIRS: u32 = 5_000;

static NEXT: AtomicU32 = AtomicU32::new(0);

/// A port that is free for TCP and UDP, and that no other `Port` in any process names while this
/// one lives, so it stays free across the restart of whatever listens on it.
#[derive(Debug)]
pub struct Port {
    number: u16,
    /// Listening on the port below is the lock, which the kernel releases however the test ends.
    _lock: TcpListener,
}

impl Port {
    pub fn reserve() -> Self {
        let offset = process::id().wrapping_mul(997);
        (0..PAIRS)
            .map(|_| offset.wrapping_add(NEXT.fetch_add(1, Ordering::Relaxed)) % PAIRS)
            .find_map(|pair| Self::claim(u16::try_from(FIRST + 2 * pair + 1).ok()?))
            .expect("a free loopback port")
    }

    fn claim(number: u16) -> Option<Self> {
        let lock = TcpListener::bind((Ipv4Addr::LOCALHOST, number - 1)).ok()?;
        TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        Some(Self { number, _lock: lock })
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    pub fn addr(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reserved_port_is_not_given_out_again() {
        let port = Port::reserve();
        assert!(Port::claim(port.number()).is_none());
    }
}
