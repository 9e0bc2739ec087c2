//! An HTTPS server on loopback that gives set replies and records what it is asked.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

pub struct Mock {
    pub url: String,
    pub ca: String,
    state: Arc<Mutex<State>>,
    _server: JoinSet<()>,
}

#[derive(Default)]
struct State {
    replies: HashMap<String, (u16, String)>,
    requests: Vec<Request<Bytes>>,
}

impl Mock {
    pub async fn start() -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
        let config = ServerConfig::builder_with_provider(tribune_tls::PROVIDER.clone())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key);
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let mut server = JoinSet::new();
        let shared = state.clone();
        server.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let Ok(stream) = acceptor.accept(stream).await else { continue };
                let service = service_fn(|request| answer(&shared, request));
                let mut http = http1::Builder::new();
                let _ =
                    http.keep_alive(false).serve_connection(TokioIo::new(stream), service).await;
            }
        });
        Self { url, ca: identity.cert.pem(), state, _server: server }
    }

    /// For a redirect, the body is the location.
    pub fn reply(&self, path: &str, status: u16, body: impl ToString) {
        self.state.lock().replies.insert(path.to_owned(), (status, body.to_string()));
    }

    pub fn requests(&self) -> Vec<Request<Bytes>> {
        self.state.lock().requests.clone()
    }
}

async fn answer(
    state: &Mutex<State>,
    request: Request<Incoming>,
) -> hyper::Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let mut state = state.lock();
    let (status, reply) =
        state.replies.get(head.uri.path()).cloned().unwrap_or((404, String::new()));
    state.requests.push(Request::from_parts(head, body));
    let mut response = Response::builder().status(status);
    if (300..400).contains(&status) {
        response = response.header("location", &reply);
    }
    Ok(response.body(reply.into()).unwrap())
}
