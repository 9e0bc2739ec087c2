//! The sockets that clients connect to. All are bound before anything starts, so that a port in
//! use stops the agent before it has touched the cluster.

use std::fs::{self, Permissions};
use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use nix::unistd::{Group, User};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpSocket, UdpSocket, UnixListener};
use tribune_config::{Listener, Listeners, UnixSockets};
use tribune_model::GrpcAccepts;
use tribune_tls::Tls;

/// The kernel lowers this to its own limit.
const SILENCE: Duration = Duration::from_secs(120);
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(60)).with_interval(Duration::from_secs(15));
const BACKLOG: u32 = 65_535;

pub struct Sockets {
    pub http: Vec<tribune_http::Listener>,
    pub dns: Vec<(UdpSocket, TcpListener)>,
    pub grpc: Vec<(tribune_xds::Listener, GrpcAccepts)>,
}

pub async fn bind(config: &Listeners, tls: &Tls) -> Result<Sockets> {
    let unix = |path: &Path| {
        unix(path, &config.unix_sockets)
            .with_context(|| format!("cannot listen on the unix socket {path:?}"))
    };
    let mut sockets = Sockets { http: Vec::new(), dns: Vec::new(), grpc: Vec::new() };
    for listener in &config.http {
        sockets.http.push(match listener {
            Listener::Tcp(address) => tribune_http::Listener::Tcp(tcp(*address, "http")?),
            Listener::Unix(path) => tribune_http::Listener::Unix(unix(path)?),
        });
    }
    for grpc in &config.grpc {
        let listener = match &grpc.address {
            Listener::Tcp(address) => tribune_xds::Listener::Tcp(tcp(*address, grpc.key)?),
            Listener::Unix(path) => tribune_xds::Listener::Unix(unix(path)?),
        };
        sockets.grpc.push((listener, grpc.accepts));
    }
    for &address in &config.https {
        sockets.http.push(tribune_http::Listener::Tls(tcp(address, "https")?, tls.clone()));
    }
    for &address in &config.dns {
        let udp = UdpSocket::bind(address).await.map_err(|error| explain(error, address, "dns"))?;
        sockets.dns.push((udp, tcp(address, "dns")?));
    }
    Ok(sockets)
}

/// `port` is the port's key under `ports`.
pub fn tcp(address: SocketAddr, port: &str) -> Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Accepted connections inherit both. The first ends the watches of a machine that has
        // vanished, and the second a connection whose other end takes nothing that is sent.
        SockRef::from(&socket).set_tcp_keepalive(&KEEPALIVE)?;
        SockRef::from(&socket).set_tcp_user_timeout(Some(SILENCE))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().map_err(|error| explain(error, address, port))
}

fn explain(error: io::Error, address: SocketAddr, port: &str) -> anyhow::Error {
    let fix = match error.kind() {
        io::ErrorKind::AddrInUse => format!("stop the program that has it, or change ports.{port}"),
        io::ErrorKind::PermissionDenied => {
            format!("grant CAP_NET_BIND_SERVICE, or set ports.{port} above 1023")
        }
        _ => "give an address that this machine has".into(),
    };
    anyhow!("cannot listen on {address} for {port}: {error}; {fix}")
}

fn unix(path: &Path, access: &UnixSockets) -> Result<UnixListener> {
    if let Ok(existing) = fs::symlink_metadata(path) {
        ensure!(
            existing.file_type().is_socket(),
            "a file is already there: move it, or choose another path"
        );
        let is_served = std::os::unix::net::UnixStream::connect(path).is_ok();
        ensure!(!is_served, "another program is listening there: stop it, or choose another path");
        fs::remove_file(path)?;
    }
    // Nobody can connect until it listens, by when it has its owner and mode.
    let socket = tokio::net::UnixSocket::new_stream()?;
    socket.bind(path)?;
    let user = access.user.as_deref().map(user_id).transpose()?;
    let group = access.group.as_deref().map(group_id).transpose()?;
    std::os::unix::fs::chown(path, user, group).context("cannot give it to unix_sockets' owner")?;
    if let Some(mode) = access.mode {
        fs::set_permissions(path, Permissions::from_mode(mode))?;
    }
    Ok(socket.listen(BACKLOG)?)
}

fn user_id(name: &str) -> Result<u32> {
    let named = || User::from_name(name).ok().flatten().map(|user| user.uid.as_raw());
    name.parse()
        .ok()
        .or_else(named)
        .with_context(|| format!("unix_sockets.user {name:?} is no user here"))
}

fn group_id(name: &str) -> Result<u32> {
    let named = || Group::from_name(name).ok().flatten().map(|group| group.gid.as_raw());
    name.parse()
        .ok()
        .or_else(named)
        .with_context(|| format!("unix_sockets.group {name:?} is no group here"))
}
