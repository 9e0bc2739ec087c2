//! TCP and unix sockets, as one kind.

use std::fs::{self, Permissions};
use std::io;
use std::net::{Shutdown, SocketAddr};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpSocket, TcpStream, UnixListener, UnixSocket, UnixStream};
use tribune_model::LocalAddress;

/// The kernel lowers this to its own limit.
const BACKLOG: u32 = 65_535;
/// Finds a peer that has vanished within two minutes, and outpaces the idle limits of NATs.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(60))
    .with_interval(Duration::from_secs(10))
    .with_retries(6);

/// Unless told otherwise it is reset when dropped, so that a stream cut short never looks whole.
pub struct Socket {
    stream: Stream,
    closes_gently: bool,
}

enum Stream {
    Tcp(TcpStream),
    Unix(UnixStream),
}

pub enum Listener {
    Tcp(TcpListener),
    Unix(UnixListener, String),
}

impl Socket {
    fn new(stream: Stream) -> Self {
        Self { stream, closes_gently: false }
    }

    fn tcp(stream: TcpStream) -> io::Result<Self> {
        tune(&SockRef::from(&stream))?;
        Ok(Self::new(Stream::Tcp(stream)))
    }

    pub async fn connect(address: &LocalAddress) -> io::Result<Self> {
        match address {
            LocalAddress::Tcp(address) => Self::tcp(TcpStream::connect(address).await?),
            LocalAddress::Unix { path, .. } => {
                Ok(Self::new(Stream::Unix(UnixStream::connect(path).await?)))
            }
        }
    }

    pub async fn connect_to_host(host: &str, port: u16) -> io::Result<Self> {
        Self::tcp(TcpStream::connect((host.trim_matches(['[', ']']), port)).await?)
    }

    pub fn peer_address(&self) -> Option<SocketAddr> {
        match &self.stream {
            Stream::Tcp(stream) => stream.peer_addr().ok(),
            Stream::Unix(_) => None,
        }
    }

    /// Where it was going before iptables sent it here. `None` if it was not redirected.
    pub fn original_destination(&self) -> Option<SocketAddr> {
        let (socket, own) = (self.options(), self.options().local_addr().ok()?);
        let dialed =
            if own.is_ipv6() { socket.original_dst_v6() } else { socket.original_dst_v4() };
        dialed.ok()?.as_socket().filter(|dialed| Some(*dialed) != own.as_socket())
    }

    /// Waits for the first byte from a TCP peer. False if it leaves without sending one.
    pub async fn has_input(&self) -> bool {
        match &self.stream {
            Stream::Tcp(stream) => stream.peek(&mut [0]).await.is_ok_and(|size| size > 0),
            Stream::Unix(_) => true,
        }
    }

    pub fn end_output(&self) -> io::Result<()> {
        self.options().shutdown(Shutdown::Write)
    }

    pub fn close_gently(&mut self) {
        self.closes_gently = true;
    }

    fn options(&self) -> SockRef<'_> {
        match &self.stream {
            Stream::Tcp(stream) => stream.into(),
            Stream::Unix(stream) => stream.into(),
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if !self.closes_gently {
            let _ = self.options().set_linger(Some(Duration::ZERO));
        }
    }
}

fn tune(socket: &SockRef<'_>) -> io::Result<()> {
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_keepalive(&KEEPALIVE)
}

impl Listener {
    pub fn bind(address: &LocalAddress) -> io::Result<Self> {
        match address {
            LocalAddress::Tcp(address) => Self::tcp(*address),
            LocalAddress::Unix { path, mode } => Self::unix(path, *mode),
        }
    }

    fn tcp(address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        // Accepted connections inherit these.
        tune(&SockRef::from(&socket))?;
        socket.bind(address)?;
        socket.listen(BACKLOG).map(Self::Tcp)
    }

    fn unix(path: &str, mode: Option<u32>) -> io::Result<Self> {
        let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
        if is_socket && std::os::unix::net::UnixStream::connect(path).is_err() {
            // A sidecar that was killed left it.
            fs::remove_file(path)?;
        }
        // Nobody can connect until it listens, by when it has its mode.
        let socket = UnixSocket::new_stream()?;
        socket.bind(path)?;
        if let Some(mode) = mode {
            fs::set_permissions(path, Permissions::from_mode(mode))?;
        }
        Ok(Self::Unix(socket.listen(BACKLOG)?, path.into()))
    }

    pub async fn accept(&self) -> io::Result<Socket> {
        Ok(Socket::new(match self {
            Self::Tcp(listener) => Stream::Tcp(listener.accept().await?.0),
            Self::Unix(listener, _) => Stream::Unix(listener.accept().await?.0),
        }))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Self::Unix(_, path) = self {
            let _ = fs::remove_file(path);
        }
    }
}

macro_rules! on_stream {
    ($socket:ident.$method:ident($($argument:ident),*)) => {
        match &mut $socket.get_mut().stream {
            Stream::Tcp(stream) => Pin::new(stream).$method($($argument),*),
            Stream::Unix(stream) => Pin::new(stream).$method($($argument),*),
        }
    };
}

type Polled<T> = Poll<io::Result<T>>;

impl AsyncRead for Socket {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, room: &mut ReadBuf<'_>) -> Polled<()> {
        on_stream!(self.poll_read(cx, room))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Polled<usize> {
        on_stream!(self.poll_write(cx, bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled<()> {
        on_stream!(self.poll_flush(cx))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled<()> {
        on_stream!(self.poll_shutdown(cx))
    }
}
