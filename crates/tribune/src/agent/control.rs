//! The running agent, as the HTTP API sees and steers it.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value, json};
use tokio::sync::{mpsc, oneshot, watch};
use tribune_config::{Config, Listener, Listeners, ScriptChecks};
use tribune_model::{
    AgentIdentity, AgentInfo, DefaultPolicy, DownPolicy, ENVOY_VERSIONS, Error, GrpcAccepts,
    GrpcInfo, Result, VERSION, figures,
};
use tribune_seam::{Control, Guard, Local, Profile, Token};
use tribune_tls::Tls;

use super::cluster::Membership;
use super::condition::Examiner;
use super::{acl, settings};

/// Carried out one at a time, by the task that owns the agent.
pub enum Order {
    Reload,
    Leave,
}

pub type Orders = mpsc::Sender<(Order, oneshot::Sender<Result<()>>)>;

pub struct Controller {
    pub config: watch::Receiver<Config>,
    pub node_id: String,
    pub membership: Membership,
    pub guard: Arc<dyn Guard>,
    pub local: Arc<dyn Local>,
    pub tls: Tls,
    pub orders: Orders,
    pub examiner: Examiner,
}

#[async_trait]
impl Control for Controller {
    fn describe(&self) -> AgentInfo {
        let (config, gossip) = (self.config.borrow(), &self.membership.gossip);
        let mut stats = self.membership.stats();
        let default_policy = self.guard.default_policy();
        let acl = if default_policy.is_some() { "enabled" } else { "disabled" };
        stats.entry("consul".into()).or_default().insert("acl".into(), acl.into());
        let counts = [
            ("checks", self.local.checks().len().to_string()),
            ("services", self.local.services().len().to_string()),
        ];
        stats.insert("agent".into(), figures(counts));
        stats.insert("build".into(), figures([("version", VERSION.into())]));
        AgentInfo {
            config: AgentIdentity {
                datacenter: config.node.datacenter.clone(),
                primary_datacenter: config.node.datacenter.clone(),
                node_name: config.node.name.clone(),
                node_id: self.node_id.clone(),
                revision: String::new(),
                server: config.role.is_server(),
                version: VERSION.into(),
            },
            debug_config: debug_config(&config, &self.node_id, default_policy),
            coord: (!config.server.disable_coordinates).then(|| gossip.coordinate()),
            member: gossip.local().to_member(),
            stats,
            meta: settings::node(&config, &self.node_id).meta.unwrap_or_default(),
            xds: xds(&config.listeners),
        }
    }

    fn grpc(&self) -> GrpcInfo {
        let listeners = &self.config.borrow().listeners;
        let tls = listeners.grpc_port_for_https.map_or(-1, i32::from);
        GrpcInfo { plaintext: plaintext_grpc_port(listeners), tls, ca: self.tls.grpc_ca() }
    }

    async fn condition(&self) -> Result<Value> {
        Ok(json!(self.examiner.condition().await?))
    }

    async fn diagnose(&self, token: &Token, path: Option<(&str, &str)>) -> Result<Value> {
        Ok(json!(self.examiner.diagnose(token, path).await?))
    }

    async fn profile(&self, profile: Profile) -> Result<Vec<u8>> {
        if !self.config.borrow().http.enable_debug {
            let fix = "Profiles are off: set enable_debug = true, and reload the agent";
            return Err(Error::NotFound(fix.into()));
        }
        tribune_profiles::take(profile).await
    }

    async fn reload(&self) -> Result<()> {
        self.order(Order::Reload).await
    }

    async fn leave(&self) -> Result<()> {
        self.order(Order::Leave).await
    }
}

impl Controller {
    async fn order(&self, order: Order) -> Result<()> {
        let (reply, result) = oneshot::channel();
        // If it cannot be sent, dropping `reply` ends the wait below.
        drop(self.orders.send((order, reply)).await);
        result.await.unwrap_or_else(|_| Err(Error::Failed("The agent is shutting down".into())))
    }
}

fn grpc_port(listeners: &Listeners, is_wanted: impl Fn(GrpcAccepts) -> bool) -> i32 {
    let mut wanted = listeners.grpc.iter().filter(|listener| is_wanted(listener.accepts));
    let port = wanted.find_map(|listener| match listener.address {
        Listener::Tcp(address) => Some(address.port()),
        Listener::Unix(_) => None,
    });
    port.map_or(-1, i32::from)
}

fn plaintext_grpc_port(listeners: &Listeners) -> i32 {
    grpc_port(listeners, |accepts| accepts != GrpcAccepts::Tls)
}

/// Consul's servers announce their gRPC ports in gossip.
pub fn grpc_tags(listeners: &Listeners) -> impl Iterator<Item = (String, String)> + use<> {
    let tls = grpc_port(listeners, |accepts| accepts == GrpcAccepts::Tls);
    let ports = [("grpc_port", plaintext_grpc_port(listeners)), ("grpc_tls_port", tls)];
    ports
        .into_iter()
        .filter(|(_, port)| *port > 0)
        .map(|(tag, port)| (tag.into(), port.to_string()))
}

/// Clients take the `TLS` port wherever there is one, so it is never one that accepts both.
fn xds(listeners: &Listeners) -> Option<Value> {
    let plaintext = plaintext_grpc_port(listeners);
    let tls = grpc_port(listeners, |accepts| accepts == GrpcAccepts::Tls);
    (!listeners.grpc.is_empty()).then(|| {
        json!({
            "SupportedProxies": {"envoy": ENVOY_VERSIONS},
            "Port": if tls > 0 { tls } else { plaintext },
            "Ports": {"Plaintext": plaintext, "TLS": tls},
        })
    })
}

/// The settings that other programs look up, under Consul's names. None is a secret.
fn debug_config(
    config: &Config,
    node_id: &str,
    default_policy: Option<DefaultPolicy>,
) -> Map<String, Value> {
    let Config { node, listeners, .. } = config;
    let http_addresses = listeners.http.iter().map(Listener::to_string);
    let http_port = listeners.http.iter().find_map(|listener| match listener {
        Listener::Tcp(address) => Some(i32::from(address.port())),
        Listener::Unix(_) => None,
    });
    let dns_addresses = (listeners.dns.iter())
        .flat_map(|address| [format!("tcp://{address}"), format!("udp://{address}")]);
    let enforcement = config.acl.enforcement.as_ref();
    let default_policy = acl::policy_name(default_policy.unwrap_or(DefaultPolicy::Allow));
    let down_policy = enforcement.map_or(DownPolicy::ExtendCache, |acl| acl.down_policy).as_str();
    let settings = json!({
        "ACLDefaultPolicy": default_policy,
        "ACLResolverSettings": {
            "ACLDefaultPolicy": default_policy,
            "ACLDownPolicy": down_policy,
            "ACLsEnabled": enforcement.is_some(),
        },
        "ACLTokens": {"EnablePersistence": enforcement.is_some_and(|acl| acl.persist_tokens)},
        "ACLsEnabled": enforcement.is_some(),
        "AdvertiseAddrLAN": node.address,
        "AdvertiseAddrWAN": node.wan_address,
        "BindAddr": node.bind_address,
        "ConnectEnabled": config.mesh.enabled,
        "DNSAddrs": dns_addresses.collect::<Vec<_>>(),
        "DNSDomain": format!("{}.", config.dns.domain),
        "DNSPort": listeners.dns.first().map_or(-1, |address| i32::from(address.port())),
        "DNSRecursors": config.dns.recursors,
        "DataDir": config.process.data_dir.as_ref().map(|path| path.to_string_lossy()).unwrap_or_default(),
        "Datacenter": node.datacenter,
        "DevMode": config.process.dev,
        "EnableLocalScriptChecks": config.check_policy.scripts != ScriptChecks::Off,
        "EnableRemoteScriptChecks": config.check_policy.scripts == ScriptChecks::All,
        "GRPCPort": plaintext_grpc_port(listeners),
        "GRPCTLSPort": listeners.grpc_port_for_https.map_or(-1, i32::from),
        "HTTPAddrs": http_addresses.collect::<Vec<_>>(),
        "HTTPPort": http_port.unwrap_or(-1),
        "HTTPSAddrs": listeners.https.iter().map(|address| format!("tcp://{address}")).collect::<Vec<_>>(),
        "HTTPSPort": listeners.https.first().map_or(-1, |address| i32::from(address.port())),
        "NodeID": node_id,
        "NodeMeta": node.meta,
        "NodeName": node.name,
        "PrimaryDatacenter": node.datacenter,
        "SerfAdvertiseAddrLAN": format!("tcp://{}", config.gossip.advertise),
        "RPCAdvertiseAddr": format!("tcp://{}", config.rpc.advertise),
        "SerfBindAddrLAN": format!("tcp://{}", config.gossip.bind),
        "SerfPortLAN": node.gossip_port,
        "ServerMode": config.role.is_server(),
        "ServerPort": node.server_port,
        "TaggedAddresses": node.tagged_addresses,
        "Version": VERSION,
    });
    settings.as_object().cloned().unwrap_or_default()
}
