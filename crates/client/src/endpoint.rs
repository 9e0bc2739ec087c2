//! Connections to one HTTP server, over TCP, TLS or a unix socket.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::{AUTHORIZATION, HOST};
use http::{HeaderValue, Method, Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::TlsConnector;
use url::{Position, Url};

use crate::settings::basic_auth;
use crate::{Error, TlsSettings};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_IDLE_CONNECTIONS: usize = 4;

type Connection = SendRequest<Full<Bytes>>;
pub(crate) type Upload = UnsyncBoxBody<Bytes, std::io::Error>;

/// What a connection can send.
trait Outgoing: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + 'static {}

impl Outgoing for Full<Bytes> {}
impl Outgoing for Upload {}

#[derive(Clone)]
pub struct Endpoint {
    socket: Socket,
    host_header: String,
    /// From the `user:password@` of a URL.
    credentials: Option<HeaderValue>,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    idle: Arc<Mutex<Vec<Connection>>>,
}

#[derive(Clone)]
enum Socket {
    /// `host:port`
    Tcp(String),
    Unix(PathBuf),
}

impl Endpoint {
    pub(crate) fn tcp(address: SocketAddr) -> Self {
        Self::plain(Socket::Tcp(address.to_string()), address.to_string())
    }

    pub(crate) fn unix(path: PathBuf) -> Self {
        Self::plain(Socket::Unix(path), "localhost".into())
    }

    pub(crate) fn is_https(&self) -> bool {
        self.tls.is_some()
    }

    fn plain(socket: Socket, host_header: String) -> Self {
        Self { socket, host_header, credentials: None, tls: None, idle: Arc::default() }
    }

    /// The server at a URL or `host:port`, and the URL's path and query.
    pub fn parse(address: &str, use_tls: bool, tls: &TlsSettings) -> Result<(Self, String), Error> {
        let invalid = |cause: &dyn fmt::Display| {
            Error::Invalid(format!(
                "invalid address {address:?}: {cause}; write it as host:port, \
                 https://host:port or unix:///path"
            ))
        };
        let (scheme, rest) = address.split_once("://").unwrap_or(("http", address));
        let use_tls = match scheme.to_ascii_lowercase().as_str() {
            "unix" => return Ok((Self::unix(rest.into()), String::new())),
            "http" => use_tls,
            "https" => true,
            _ => return Err(invalid(&"unknown protocol scheme")),
        };
        let scheme = if use_tls { "https" } else { "http" };
        // To Go, `:8500` is a port of this machine.
        let implied_host = if rest.starts_with(':') { "127.0.0.1" } else { "" };
        let url = Url::parse(&format!("{scheme}://{implied_host}{rest}"));
        let url = url.map_err(|error| invalid(&error))?;
        let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default());

        let socket = Socket::Tcp(format!("{host}:{}", port.unwrap_or_default()));
        let mut endpoint =
            Self::plain(socket, url[Position::BeforeHost..Position::AfterPort].into());
        let userinfo = &url[Position::BeforeUsername..Position::AfterPassword];
        if !userinfo.is_empty() {
            let credentials = percent_decode_str(userinfo).decode_utf8_lossy();
            endpoint.credentials = Some(basic_auth(&credentials));
        }
        if use_tls {
            let name = tls.server_name.as_deref().unwrap_or(host.trim_matches(['[', ']']));
            let name = ServerName::try_from(name.to_owned())
                .map_err(|_| Error::Invalid(format!("{name:?} is not a valid TLS server name")))?;
            endpoint.tls = Some((Arc::new(tls.load()?).into(), name));
        }
        Ok((endpoint, url[Position::BeforePath..Position::AfterQuery].into()))
    }

    /// Sends a request and reads the whole reply.
    /// Boxed, or each crate that calls it would compile an HTTP client of its own.
    pub(crate) fn exchange(
        &self,
        request: Request<Bytes>,
    ) -> BoxFuture<'_, Result<Response<Bytes>, Error>> {
        Box::pin(async move {
            let (connection, response) = self.send(request).await?;
            let (head, body) = response.into_parts();
            let body = body.collect().await.map_err(|error| self.broken(&error))?.to_bytes();
            let mut idle = self.idle.lock();
            if idle.len() < MAX_IDLE_CONNECTIONS {
                idle.push(connection);
            }
            Ok(Response::from_parts(head, body))
        })
    }

    /// Sends a request, whose URI is a path and query, and returns once the reply begins.
    pub async fn stream(&self, request: Request<Bytes>) -> Result<Response<Incoming>, Error> {
        Ok(self.send(request).await?.1)
    }

    /// On a new connection, because the body cannot be sent twice.
    pub(crate) async fn upload(
        &self,
        request: Request<Upload>,
    ) -> Result<Response<Incoming>, Error> {
        let mut connection = self.within(CONNECT_TIMEOUT, self.connect()).await?;
        connection.send_request(self.addressed(request)).await.map_err(|error| self.broken(&error))
    }

    fn addressed<B>(&self, mut request: Request<B>) -> Request<B> {
        if let Ok(host) = HeaderValue::try_from(&self.host_header) {
            request.headers_mut().entry(HOST).or_insert(host);
        }
        if let Some(credentials) = &self.credentials {
            request.headers_mut().entry(AUTHORIZATION).or_insert(credentials.clone());
        }
        request
    }

    async fn send(
        &self,
        request: Request<Bytes>,
    ) -> Result<(Connection, Response<Incoming>), Error> {
        let request = self.addressed(request.map(Full::new));
        let idle = self.idle.lock().pop();
        if let Some(mut connection) = idle
            && connection.ready().await.is_ok()
        {
            // The server may have closed it meanwhile. Only a read is safe to send twice.
            match connection.try_send_request(request.clone()).await {
                Ok(response) => return Ok((connection, response)),
                Err(error) if error.message().is_some() || request.method() == Method::GET => {}
                Err(error) => return Err(self.broken(error.error())),
            }
        }
        let mut connection = self.within(CONNECT_TIMEOUT, self.connect()).await?;
        let response = connection.send_request(request).await;
        Ok((connection, response.map_err(|error| self.broken(&error))?))
    }

    async fn connect<B: Outgoing>(&self) -> Result<SendRequest<B>, Error> {
        let refused = |cause| Error::Connect { address: self.to_string(), cause };
        let address = match &self.socket {
            Socket::Tcp(address) => address,
            Socket::Unix(path) => {
                return self.speak_http(UnixStream::connect(path).await.map_err(refused)?).await;
            }
        };
        let stream = TcpStream::connect(address).await.map_err(refused)?;
        stream.set_nodelay(true).map_err(refused)?;
        let Some((connector, name)) = &self.tls else { return self.speak_http(stream).await };
        match connector.connect(name.clone(), stream).await {
            Ok(stream) => self.speak_http(stream).await,
            Err(cause) => Err(Error::Handshake { address: self.to_string(), cause }),
        }
    }

    async fn speak_http<S, B: Outgoing>(&self, stream: S) -> Result<SendRequest<B>, Error>
    where
        S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let handshake = handshake(TokioIo::new(stream)).await;
        let (connection, driver) = handshake.map_err(|error| self.broken(&error))?;
        // It ends when `connection` and the reply's body are dropped.
        tokio::spawn(driver);
        Ok(connection)
    }

    pub async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let timed = tokio::time::timeout(limit, work).await;
        timed.unwrap_or_else(|_| Err(Error::Timeout { address: self.to_string(), limit }))
    }

    pub(crate) fn broken(&self, error: &hyper::Error) -> Error {
        let source = std::error::Error::source(error);
        let cause = source.map_or_else(|| error.to_string(), ToString::to_string);
        Error::Connection { address: self.to_string(), cause }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.socket {
            Socket::Tcp(address) if self.tls.is_some() => write!(f, "https://{address}"),
            Socket::Tcp(address) => write!(f, "http://{address}"),
            Socket::Unix(path) => write!(f, "unix://{}", path.display()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(address: &str, use_tls: bool) -> Result<String, Error> {
        let tls = TlsSettings { skip_verify: true, ..TlsSettings::default() };
        Endpoint::parse(address, use_tls, &tls).map(|(server, path)| format!("{server} {path}"))
    }

    #[test]
    fn addresses_are_read_as_consul_reads_them() {
        for (address, use_tls, expected) in [
            ("agent:8500", false, "http://agent:8500 /"),
            (":8500", false, "http://127.0.0.1:8500 /"),
            ("http://agent:8501", true, "https://agent:8501 /"),
            ("HTTPS://[::1]/consul/", false, "https://[::1]:443 /consul/"),
            ("http://me:secret@agent/hook?a=b", false, "http://agent:80 /hook?a=b"),
            ("unix:///run/consul.sock", true, "unix:///run/consul.sock "),
        ] {
            assert_eq!(parse(address, use_tls).unwrap(), expected);
        }
        for address in ["tcp://agent:8500", "agent:port", "http://"] {
            assert!(matches!(parse(address, false), Err(Error::Invalid(_))), "{address}");
        }
    }
}
