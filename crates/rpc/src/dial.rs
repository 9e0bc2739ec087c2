//! Opening a connection to a server.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use tokio::net::TcpSocket;
use tribune_tls::Tls;

use crate::{Purpose, Stream, greeting};

const DIAL_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Dialer {
    pub datacenter: String,
    /// `bind_addr`, from which connections leave.
    pub source: IpAddr,
    pub tls: Tls,
    /// Whether it only asks for a certificate, and so shows none.
    pub is_applicant: bool,
}

impl Dialer {
    pub async fn dial(&self, server: SocketAddr, purpose: Purpose) -> io::Result<Box<dyn Stream>> {
        let opened = tokio::time::timeout(DIAL_TIMEOUT, self.open(server, purpose)).await;
        opened.unwrap_or_else(|_| {
            let cause =
                format!("no answer in {DIAL_TIMEOUT:?}: it is down, or a firewall is in the way");
            Err(io::Error::new(io::ErrorKind::TimedOut, cause))
        })
    }

    async fn open(&self, server: SocketAddr, purpose: Purpose) -> io::Result<Box<dyn Stream>> {
        let socket = if server.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        if !self.source.is_unspecified() && self.source.is_ipv4() == server.is_ipv4() {
            socket.bind((self.source, 0).into())?;
        }
        let stream = socket.connect(server).await?;
        stream.set_nodelay(true)?;
        let purpose = if self.is_applicant { Purpose::Certify } else { purpose };
        let mut stream: Box<dyn Stream> = match self.tls.uses_outgoing_tls() {
            _ if self.is_applicant => Box::new(self.tls.connect_rpc_anonymously(stream).await?),
            true => Box::new(self.tls.connect_rpc(stream).await.map_err(io::Error::other)?),
            false => Box::new(stream),
        };
        greeting::send(&mut stream, purpose, &self.datacenter).await?;
        Ok(stream)
    }
}
