//! What a sidecar should do.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use tribune_model::{
    Balance, Destination, ExposedPath, Intentions, LocalAddress, MeshDefaults, OutsideAddresses,
    Protocol, Proxy, ProxyMode, ProxyOptions, Service, ServiceName, Upstream, UpstreamOptions,
    local_ip,
};
use tribune_routing::{CONNECT_TIMEOUT, Entries, Overrides, compile};

use super::{milliseconds, non_zero};
use crate::{Admission, Dialing, Pool, Realm, Rule, Setting, Target, caveats};

/// Where a transparent proxy takes its application's connections, unless told otherwise.
pub const OUTBOUND_PORT: u16 = 15001;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub struct ProxyPlan {
    pub setting: Setting,
    pub inbound: Inbound,
    pub outbound: Vec<Outbound>,
    /// Each listens on the inbound address, at its own port.
    pub exposed: Vec<ExposedPath>,
    pub transparent: Option<Transparent>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Transparent {
    /// Where the application's connections are redirected to.
    pub binds: Vec<SocketAddr>,
    /// Whether one to no upstream's address goes on as it is.
    pub passes_others: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Inbound {
    /// With a port of 0, it takes no connections.
    pub bind: SocketAddr,
    /// `None` for a service that only makes connections.
    pub application: Option<LocalAddress>,
    /// Where exposed paths are served.
    pub application_ip: IpAddr,
    pub protocol: Protocol,
    pub admission: Admission,
    pub connect_timeout: Duration,
    pub handshake_timeout: Duration,
    /// Zero turns either off, and `None` leaves it to the proxy.
    pub request_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub max_connections: Option<u32>,
    pub exact_balance: bool,
    /// JSON that takes the place of Envoy's listener, and of its cluster for the application.
    pub envoy_listener: String,
    pub envoy_cluster: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outbound {
    pub target: Target,
    pub bind: Option<LocalAddress>,
    /// A redirected connection to one of these is for any of its instances.
    pub addresses: Vec<IpAddr>,
    /// One to one of these is for that instance.
    pub instances: Vec<IpAddr>,
    /// One to one of these is for that address, through the service's terminating gateway.
    pub outside: Option<OutsideAddresses>,
    pub dialing: Dialing,
    /// Empty until [`ProxyPlan::route`].
    pub rules: Vec<Rule>,
    pub exact_balance: bool,
    /// JSON that takes the place of Envoy's listener, and of its cluster.
    pub envoy_listener: String,
    pub envoy_cluster: String,
}

impl ProxyPlan {
    /// `service` has its central defaults already, and `destinations` count only if that makes it
    /// transparent. An error says what to change.
    pub fn new(
        realm: Realm,
        service: &Service,
        intentions: &Intentions,
        mesh: MeshDefaults,
        destinations: &[Destination],
    ) -> Result<Self, String> {
        let proxy = service.sidecar().ok_or_else(|| match service.kind.is_gateway() {
            true => {
                format!("{:?} is a gateway, which needs Envoy: use `connect envoy`", service.id)
            }
            false => format!("the service {:?} is not a proxy: name its sidecar's ID", service.id),
        })?;
        proxy.require_runnable(&realm.datacenter).map_err(|invalid| invalid.message)?;
        let mut plan = Self {
            setting: Setting::new(realm, service, proxy, mesh)?,
            inbound: inbound(service, proxy, Admission::of(intentions))?,
            outbound: proxy.upstreams.iter().map(outbound).collect::<Result<_, _>>()?,
            exposed: proxy.expose.paths.clone(),
            transparent: None,
        };
        if proxy.mode == ProxyMode::Transparent {
            plan.make_transparent(proxy.transparent_proxy.outbound_listener_port, destinations)?;
        }
        Ok(plan)
    }

    /// Those whose chains [`Self::route`] needs.
    pub fn services(&self) -> BTreeSet<ServiceName> {
        let service = |outbound: &Outbound| match &outbound.target {
            Target::Service(name) => Some(name.clone()),
            Target::Query(_) => None,
        };
        self.outbound.iter().filter_map(service).collect()
    }

    /// Gives each upstream the rules of its discovery chain.
    pub fn route(&mut self, entries: &impl Entries) -> Result<(), String> {
        let Setting { realm, caveats: found, .. } = &mut self.setting;
        for Outbound { target, dialing, rules, envoy_cluster, .. } in &mut self.outbound {
            let Target::Service(service) = target else {
                *rules = vec![Rule::to(Pool::in_mesh(
                    target.server_name(realm),
                    target.clone(),
                    dialing,
                ))];
                continue;
            };
            let (protocol, connect_timeout) = (dialing.protocol, dialing.connect_timeout);
            let overrides = Overrides { protocol, connect_timeout, skips_router: false };
            let chain = compile(entries, service, &realm.datacenter, overrides)?;
            dialing.protocol = chain.protocol;
            *rules = Rule::of_chain(&chain, realm, dialing);
            found.extend(caveats(&chain));
            if !chain.is_default() && !std::mem::take(envoy_cluster).is_empty() {
                found.insert(format!(
                    "envoy_cluster_json has no effect on {service}, which has a router, splitter or resolver"
                ));
            }
        }
        Ok(())
    }

    fn make_transparent(&mut self, port: u16, destinations: &[Destination]) -> Result<(), String> {
        let port = if port == 0 { OUTBOUND_PORT } else { port };
        let ipv6 = self.inbound.bind.is_ipv6().then_some((Ipv6Addr::LOCALHOST, port).into());
        self.transparent = Some(Transparent {
            binds: [(Ipv4Addr::LOCALHOST, port).into()].into_iter().chain(ipv6).collect(),
            passes_others: !self.setting.mesh.transparent_proxy.mesh_destinations_only,
        });
        let listed = std::mem::take(&mut self.outbound).into_iter();
        let mut listed: BTreeMap<_, _> = listed.map(|it| (it.target.clone(), it)).collect();
        // An address can lead only one way, so the first to claim it has it.
        let mut claimed = BTreeSet::new();
        let mut claim =
            |ips: &[IpAddr]| Vec::from_iter(ips.iter().copied().filter(|ip| claimed.insert(*ip)));
        for Destination { upstream, addresses, instances, outside } in destinations {
            let own =
                listed.remove(&Target::of(upstream)).map_or_else(|| outbound(upstream), Ok)?;
            self.outbound.push(Outbound {
                addresses: claim(addresses),
                instances: claim(instances),
                outside: outside.clone(),
                ..own
            });
        }
        self.outbound.extend(listed.into_values());
        Ok(())
    }
}

fn inbound(service: &Service, proxy: &Proxy, admission: Admission) -> Result<Inbound, String> {
    let options = ProxyOptions::read(&proxy.config)?;
    let ip = match options.bind_address.as_str() {
        // An address that is a name, or none, is for others to reach it by.
        "" => service.address.parse().unwrap_or(Ipv4Addr::UNSPECIFIED.into()),
        address => local_ip("Config.bind_address", address)?,
    };
    let port = if options.bind_port == 0 { service.port } else { options.bind_port };
    let application_ip = local_ip("LocalServiceAddress", &proxy.local_service_address)?;
    let application = match (proxy.local_service_port, &proxy.local_service_socket_path) {
        (0, path) if path.is_empty() => None,
        (0, path) => Some(LocalAddress::Unix { path: path.clone(), mode: None }),
        (port, _) => Some(LocalAddress::Tcp((application_ip, port).into())),
    };
    Ok(Inbound {
        bind: (ip, port).into(),
        application,
        application_ip,
        protocol: options.protocol,
        admission,
        connect_timeout: options
            .local_connect_timeout_ms
            .and_then(non_zero)
            .unwrap_or(CONNECT_TIMEOUT),
        handshake_timeout: options
            .handshake_timeout_ms
            .and_then(non_zero)
            .unwrap_or(HANDSHAKE_TIMEOUT),
        request_timeout: options.local_request_timeout_ms.map(milliseconds),
        idle_timeout: options.local_idle_timeout_ms.map(milliseconds),
        max_connections: Some(options.max_inbound_connections).filter(|limit| *limit > 0),
        exact_balance: options.balance_inbound_connections == Balance::Exact,
        envoy_listener: options.envoy_public_listener_json,
        envoy_cluster: options.envoy_local_cluster_json,
    })
}

fn outbound(upstream: &Upstream) -> Result<Outbound, String> {
    let options = UpstreamOptions::read(&upstream.config)?;
    Ok(Outbound {
        target: Target::of(upstream),
        bind: upstream.bind()?,
        addresses: Vec::new(),
        instances: Vec::new(),
        outside: None,
        dialing: Dialing {
            protocol: options.protocol,
            connect_timeout: non_zero(options.connect_timeout_ms),
            limits: options.limits.unwrap_or_default(),
            ejection: options.passive_health_check.unwrap_or_default(),
        },
        rules: Vec::new(),
        exact_balance: options.balance_outbound_connections == Balance::Exact,
        envoy_listener: options.envoy_listener_json,
        envoy_cluster: options.envoy_cluster_json,
    })
}
