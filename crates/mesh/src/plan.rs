//! What a sidecar should do, whatever its make. Certificates and endpoints are not part of it,
//! since they change far more often.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use tribune_model::{
    Action, Balance, Destination, ExposedPath, Instance, Intentions, LocalAddress, MeshDefaults,
    PassiveHealthCheck, Protocol, Proxy, ProxyMode, ProxyOptions, Service, ServiceName, Status,
    Upstream, UpstreamLimits, UpstreamOptions, WILDCARD, local_ip,
};

use crate::Realm;

/// Where a transparent proxy takes its application's connections, unless told otherwise.
pub const OUTBOUND_PORT: u16 = 15001;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub struct ProxyPlan {
    pub realm: Realm,
    /// The service whose identity it has.
    pub service: ServiceName,
    pub inbound: Inbound,
    pub outbound: Vec<Outbound>,
    /// Each listens on the inbound address, at its own port.
    pub exposed: Vec<ExposedPath>,
    pub transparent: Option<Transparent>,
    pub mesh: MeshDefaults,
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
    pub max_request_headers_kb: Option<u32>,
    pub exact_balance: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outbound {
    pub target: Target,
    pub bind: Option<LocalAddress>,
    /// A redirected connection to one of these is for any of its instances.
    pub addresses: Vec<IpAddr>,
    /// One to one of these is for that instance.
    pub instances: Vec<IpAddr>,
    pub protocol: Protocol,
    pub connect_timeout: Duration,
    pub limits: UpstreamLimits,
    pub ejection: PassiveHealthCheck,
    pub exact_balance: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    Service(ServiceName),
    /// A prepared query's name or ID. Its result says which service to expect.
    Query(String),
}

impl Target {
    pub fn of(upstream: &Upstream) -> Self {
        match upstream.is_query() {
            true => Self::Query(upstream.destination_name.clone()),
            false => Self::Service(ServiceName::new(&upstream.destination_name)),
        }
    }

    pub fn server_name(&self, realm: &Realm) -> String {
        match self {
            Self::Service(name) => realm.server_name(name),
            Self::Query(name) => realm.query_server_name(name),
        }
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Service(name) => name.fmt(f),
            Self::Query(name) => write!(f, "prepared_query:{name}"),
        }
    }
}

/// Which of the realm's services may connect: intentions, with their precedence worked out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    Only(BTreeSet<ServiceName>),
    AllBut(BTreeSet<ServiceName>),
}

impl Admission {
    /// `intentions` are those of one destination.
    pub fn of(intentions: &Intentions) -> Self {
        let (mut seen, mut allowed, mut denied) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let mut allows_others = intentions.allows_others;
        for intention in &intentions.rows {
            let allows = intention.action == Action::Allow;
            if intention.source_name == WILDCARD {
                allows_others = allows;
                break;
            }
            let source = ServiceName::new(&intention.source_name);
            if seen.insert(source.clone()) {
                if allows { &mut allowed } else { &mut denied }.insert(source);
            }
        }
        if allows_others { Self::AllBut(denied) } else { Self::Only(allowed) }
    }

    pub fn admits(&self, source: &ServiceName) -> bool {
        match self {
            Self::Only(allowed) => allowed.contains(source),
            Self::AllBut(denied) => !denied.contains(source),
        }
    }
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
        let proxy = service.proxy.as_deref().ok_or_else(|| {
            format!("the service {:?} is not a proxy: name its sidecar's ID", service.id)
        })?;
        proxy.require_runnable(&realm.datacenter).map_err(|invalid| invalid.message)?;
        let mut plan = Self {
            realm,
            service: ServiceName::new(&proxy.destination_service_name),
            inbound: inbound(service, proxy, Admission::of(intentions))?,
            outbound: proxy.upstreams.iter().map(outbound).collect::<Result<_, _>>()?,
            exposed: proxy.expose.paths.clone(),
            transparent: None,
            mesh,
        };
        if proxy.mode == ProxyMode::Transparent {
            plan.make_transparent(proxy.transparent_proxy.outbound_listener_port, destinations)?;
        }
        Ok(plan)
    }

    fn make_transparent(&mut self, port: u16, destinations: &[Destination]) -> Result<(), String> {
        let port = if port == 0 { OUTBOUND_PORT } else { port };
        let ipv6 = self.inbound.bind.is_ipv6().then_some((Ipv6Addr::LOCALHOST, port).into());
        self.transparent = Some(Transparent {
            binds: [(Ipv4Addr::LOCALHOST, port).into()].into_iter().chain(ipv6).collect(),
            passes_others: !self.mesh.transparent_proxy.mesh_destinations_only,
        });
        let listed = std::mem::take(&mut self.outbound).into_iter();
        let mut listed: BTreeMap<_, _> = listed.map(|it| (it.target.clone(), it)).collect();
        // An address can lead only one way, so the first to claim it has it.
        let mut claimed = BTreeSet::new();
        let mut claim =
            |ips: &[IpAddr]| Vec::from_iter(ips.iter().copied().filter(|ip| claimed.insert(*ip)));
        for Destination { upstream, addresses, instances } in destinations {
            let own =
                listed.remove(&Target::of(upstream)).map_or_else(|| outbound(upstream), Ok)?;
            self.outbound.push(Outbound {
                addresses: claim(addresses),
                instances: claim(instances),
                ..own
            });
        }
        self.outbound.extend(listed.into_values());
        Ok(())
    }
}

fn milliseconds(count: u32) -> Duration {
    Duration::from_millis(count.into())
}

fn timeout_or(count: u32, default: Duration) -> Duration {
    if count == 0 { default } else { milliseconds(count) }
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
        connect_timeout: timeout_or(options.local_connect_timeout_ms.unwrap_or(0), CONNECT_TIMEOUT),
        handshake_timeout: timeout_or(options.handshake_timeout_ms.unwrap_or(0), HANDSHAKE_TIMEOUT),
        request_timeout: options.local_request_timeout_ms.map(milliseconds),
        idle_timeout: options.local_idle_timeout_ms.map(milliseconds),
        max_connections: Some(options.max_inbound_connections).filter(|limit| *limit > 0),
        max_request_headers_kb: options.max_request_headers_kb,
        exact_balance: options.balance_inbound_connections == Balance::Exact,
    })
}

fn outbound(upstream: &Upstream) -> Result<Outbound, String> {
    let options = UpstreamOptions::read(&upstream.config)?;
    Ok(Outbound {
        target: Target::of(upstream),
        bind: upstream.bind()?,
        addresses: Vec::new(),
        instances: Vec::new(),
        protocol: options.protocol,
        connect_timeout: timeout_or(options.connect_timeout_ms, CONNECT_TIMEOUT),
        limits: options.limits.unwrap_or_default(),
        ejection: options.passive_health_check.unwrap_or_default(),
        exact_balance: options.balance_outbound_connections == Balance::Exact,
    })
}

/// An instance that may be sent connections.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Endpoint {
    /// An IP address or a name.
    pub host: String,
    pub port: u16,
    pub weight: u16,
}

impl Endpoint {
    /// `None` for one that is critical, has no weight in its status, or takes no part of the mesh's traffic.
    pub fn of(instance: &Instance) -> Option<Self> {
        let (service, status) = (&instance.service, instance.status());
        service.mesh_name().filter(|_| service.port != 0)?;
        let weight = match status {
            Status::Passing => service.weights.passing,
            Status::Warning => service.weights.warning,
            Status::Critical => 0,
        };
        (weight > 0).then(|| Self { host: instance.address().into(), port: service.port, weight })
    }

    /// Of a prepared query's result, where any critical check is one that the query ignores.
    pub fn chosen_by_query(instance: &Instance) -> Option<Self> {
        let mut instance = instance.clone();
        instance.checks.retain(|check| check.status != Status::Critical);
        Self::of(&instance)
    }
}
