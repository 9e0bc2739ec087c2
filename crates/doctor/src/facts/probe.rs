//! Trying an address from where the doctor runs.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use futures_util::future::join_all;
use hickory_proto::op::{Message, Query};
use hickory_proto::rr::{Name, RecordType};
use tokio::net::{TcpStream, UdpSocket};
use tokio::time::timeout;

use super::Known;

const PATIENCE: Duration = Duration::from_secs(2);

async fn promptly<T>(work: impl Future<Output = std::io::Result<T>>) -> Known<T> {
    let result = timeout(PATIENCE, work).await.map_err(|_| format!("no answer in {PATIENCE:?}"))?;
    result.map_err(|error| error.to_string())
}

/// Nothing is sent.
pub async fn connect_to_each(
    addresses: impl IntoIterator<Item = SocketAddr>,
) -> BTreeMap<SocketAddr, Known<()>> {
    let attempt = async |address| (address, promptly(TcpStream::connect(address)).await.map(drop));
    join_all(BTreeSet::from_iter(addresses).into_iter().map(attempt)).await.into_iter().collect()
}

/// The certificates that a TLS server shows, its own first.
pub async fn certificates(address: SocketAddr) -> Known<Vec<tribune_tls::review::Der>> {
    promptly(async { tribune_tls::review::shown_by(TcpStream::connect(address).await?).await })
        .await
}

/// Whether the server has any SRV record for the name.
pub async fn resolves(server: SocketAddr, name: &str) -> Known<bool> {
    let name = Name::from_ascii(name).map_err(|error| error.to_string())?;
    let mut question = Message::query();
    question.add_query(Query::query(name, RecordType::SRV));
    let question = question.to_vec().map_err(|error| error.to_string())?;
    let any: IpAddr = match server {
        SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let mut reply = [0; 4096];
    let exchange = async {
        let socket = UdpSocket::bind((any, 0)).await?;
        socket.connect(server).await?;
        socket.send(&question).await?;
        socket.recv(&mut reply).await
    };
    let length = promptly(exchange).await?;
    let reply = Message::from_vec(&reply[..length]).map_err(|error| error.to_string())?;
    Ok(!reply.answers.is_empty())
}
