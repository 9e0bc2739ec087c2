//! How soon a new endpoint reaches a thousand proxies, each on its own xDS connection.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use prost::Message;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tribune_testkit::{Agent, DEADLINE, Port, json};

use super::machine::{self, Cores};
use super::report::Limited;
use super::{data_dir, server};

const STREAMS: usize = 1000;
const ROUNDS: usize = 9;
const METHOD: &str =
    "envoy.service.discovery.v3.AggregatedDiscoveryService/DeltaAggregatedResources";
const CLUSTERS: &str = "type.googleapis.com/envoy.config.cluster.v3.Cluster";
const ENDPOINTS: &str = "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment";

pub fn measure(binary: &Path, cores: &Cores) -> Result<Limited> {
    eprintln!("Measuring {STREAMS} xDS streams of {}", binary.display());
    let (data, grpc) = (data_dir()?, Port::reserve());
    let agent =
        server(binary, cores, data.path()).hcl(format!("ports {{ grpc = {grpc} }}")).start();
    add_database(&agent, 0);
    for n in 0..STREAMS {
        let upstreams = json!([{"DestinationName": "db", "LocalBindPort": 9000}]);
        let proxy = json!({"DestinationServiceName": format!("web-{n}"), "Upstreams": upstreams});
        let name = format!("proxy-{n}");
        let service = json!({"Kind": "connect-proxy", "Name": name, "Port": 21000, "Proxy": proxy});
        agent.put("/v1/agent/service/register", service).ok();
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let median = runtime.block_on(async {
        let (mut proxies, mut times) = (Vec::new(), Vec::new());
        for n in 0..STREAMS {
            proxies.push(Proxy::following_endpoints(grpc.addr(), format!("proxy-{n}")).await?);
        }
        for round in 1..=ROUNDS {
            machine::wait_until_idle(agent.pid())?;
            let start = Instant::now();
            let address = add_database(&agent, round);
            for proxy in &mut proxies {
                while !proxy.receive().await?.mentions(&address) {}
            }
            times.push(start.elapsed());
        }
        times.sort();
        anyhow::Ok(times[ROUNDS / 2])
    })?;
    Ok(("A new endpoint to the last of 1,000 xDS streams (ms)", median.as_secs_f64() * 1e3, 250.0))
}

/// Returns its address.
fn add_database(agent: &Agent, number: usize) -> String {
    let address = format!("127.9.{number}.1");
    let proxy = json!({"DestinationServiceName": "db"});
    let service =
        json!({"Kind": "connect-proxy", "Service": "db-proxy", "Port": 21000, "Proxy": proxy});
    let node = json!({"Node": format!("db-{number}"), "Address": address, "Service": service});
    agent.put("/v1/catalog/register", node).ok();
    address
}

struct Proxy {
    requests: h2::SendStream<Bytes>,
    responses: h2::RecvStream,
    unread: BytesMut,
}

impl Proxy {
    async fn following_endpoints(server: SocketAddr, id: String) -> Result<Self> {
        let socket = TcpStream::connect(server).await?;
        socket.set_nodelay(true)?;
        let (client, connection) = h2::client::handshake(socket).await?;
        tokio::spawn(connection);
        let call = http::Request::post(format!("http://{server}/{METHOD}"));
        let call = call.header("content-type", "application/grpc").body(())?;
        let (response, mut requests) = client.ready().await?.send_request(call, false)?;
        let first = Request { node: Some(Node { id }), kind: CLUSTERS.into(), ..<_>::default() };
        requests.send_data(first.framed()?, false)?;
        let responses = timeout(DEADLINE, response).await??.into_body();

        let mut proxy = Self { requests, responses, unread: BytesMut::new() };
        let clusters = proxy.receive().await?.resources.into_iter().map(|it| it.name);
        let subscribe = clusters.filter(|name| name.starts_with("db.")).collect();
        let wanted = Request { kind: ENDPOINTS.into(), subscribe, ..<_>::default() };
        proxy.requests.send_data(wanted.framed()?, false)?;
        proxy.receive().await?;
        Ok(proxy)
    }

    /// Acknowledges it too.
    async fn receive(&mut self) -> Result<Response> {
        let header = self.read(5).await?;
        let length = header.slice(1..).get_u32().try_into()?;
        let response = Response::decode(self.read(length).await?)?;
        let (kind, nonce) = (response.kind.clone(), response.nonce.clone());
        self.requests.send_data(Request { kind, nonce, ..<_>::default() }.framed()?, false)?;
        Ok(response)
    }

    async fn read(&mut self, length: usize) -> Result<Bytes> {
        while self.unread.len() < length {
            let data =
                timeout(DEADLINE, self.responses.data()).await?.context("the stream ended")??;
            self.responses.flow_control().release_capacity(data.len())?;
            self.unread.extend_from_slice(&data);
        }
        Ok(self.unread.split_to(length).freeze())
    }
}

// The few fields of Envoy's messages that are used: the crate that has them all is slow to build.

#[derive(Message)]
struct Request {
    #[prost(message, optional, tag = "1")]
    node: Option<Node>,
    #[prost(string, tag = "2")]
    kind: String,
    #[prost(string, repeated, tag = "3")]
    subscribe: Vec<String>,
    #[prost(string, tag = "6")]
    nonce: String,
}

#[derive(Message)]
struct Node {
    #[prost(string, tag = "1")]
    id: String,
}

#[derive(Message)]
struct Response {
    #[prost(message, repeated, tag = "2")]
    resources: Vec<Resource>,
    #[prost(string, tag = "4")]
    kind: String,
    #[prost(string, tag = "5")]
    nonce: String,
}

#[derive(Message)]
struct Resource {
    #[prost(bytes = "vec", tag = "2")]
    body: Vec<u8>,
    #[prost(string, tag = "3")]
    name: String,
}

impl Request {
    fn framed(&self) -> Result<Bytes> {
        let mut frame = vec![0];
        frame.put_u32(self.encoded_len().try_into()?);
        self.encode(&mut frame)?;
        Ok(frame.into())
    }
}

impl Response {
    fn mentions(&self, text: &str) -> bool {
        self.resources.iter().any(|it| String::from_utf8_lossy(&it.body).contains(text))
    }
}
