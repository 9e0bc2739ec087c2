//! The result of loading: one plain value per subsystem, with nothing left to default or check.

mod cluster;

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;
use tribune_model::{
    AccessSettings, CaConfig, CheckDefinition, ConfigEntry, DnsSettings, GrpcAccepts, Locality,
    MeshSettings, Meta, ServiceDefinition, TlsSettings, WatchHandler, WatchPlan,
};

pub use self::cluster::*;

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub node: NodeConfig,
    pub process: ProcessConfig,
    pub role: Role,
    pub server: ServerConfig,
    pub gossip: GossipConfig,
    pub rpc: RpcConfig,
    /// `https` is empty unless `listeners.https` has an address.
    pub tls: TlsSettings,
    pub acl: AccessSettings,
    pub mesh: MeshConfig,
    pub listeners: Listeners,
    pub http: HttpConfig,
    pub limits: Limits,
    pub dns: DnsSettings,
    pub check_policy: CheckPolicy,
    pub log: LogConfig,
    pub telemetry: TelemetryConfig,
    /// Each resolves, and no two services or checks share an ID.
    pub services: Vec<ServiceDefinition>,
    pub checks: Vec<CheckDefinition>,
    /// They use a plain listener if there is one, and otherwise HTTPS, presenting its own certificate.
    pub watches: Vec<Watch>,
}

/// Who this agent is, and where others find it.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeConfig {
    pub name: String,
    pub id: NodeId,
    /// In lower case. It is also the primary datacenter.
    pub datacenter: String,
    pub meta: Meta,
    pub locality: Option<Locality>,
    pub bind_address: IpAddr,
    /// The advertised address; never a wildcard.
    pub address: IpAddr,
    pub wan_address: IpAddr,
    /// The user's own, with `lan`, `wan` and their `_ipv4` and `_ipv6` forms.
    pub tagged_addresses: Meta,
    pub server_port: u16,
    /// As advertised.
    pub gossip_port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NodeId {
    /// A UUID, in lower case.
    Given(String),
    /// Made on first start and kept in the data directory.
    Random,
    /// Likewise, but derived from the machine's own ID.
    FromHost,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProcessConfig {
    pub dev: bool,
    /// `None` exactly under `-dev`, which keeps everything in memory.
    pub data_dir: Option<PathBuf>,
    pub pid_file: Option<PathBuf>,
    /// `auto_reload_config`.
    pub reloads_on_change: bool,
    pub leave_on_terminate: bool,
    pub leave_on_interrupt: bool,
}

/// Where to listen. An empty list means that the protocol is off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listeners {
    pub http: Vec<Listener>,
    /// If there is any, `tls.https` has a certificate.
    pub https: Vec<SocketAddr>,
    /// Each on both UDP and TCP.
    pub dns: Vec<SocketAddr>,
    pub grpc: Vec<GrpcListener>,
    /// The gRPC port to which Nomad should pipe Envoy when it speaks HTTPS to this agent.
    pub grpc_port_for_https: Option<u16>,
    pub unix_sockets: UnixSockets,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GrpcListener {
    /// Under `ports`.
    pub key: &'static str,
    pub address: Listener,
    pub accepts: GrpcAccepts,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MeshConfig {
    pub enabled: bool,
    /// Only on a server with the mesh on.
    pub ca: Option<CaConfig>,
    /// Whether a server allows the connections that no intention names.
    pub allows_others: bool,
    /// `config_entries.bootstrap`.
    pub entries: Vec<ConfigEntry>,
    pub settings: MeshSettings,
    pub sidecar_ports: RangeInclusive<u16>,
    pub exposed_ports: RangeInclusive<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Listener {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

impl fmt::Display for Listener {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tcp(address) => write!(f, "tcp://{address}"),
            Self::Unix(path) => write!(f, "unix://{}", path.display()),
        }
    }
}

/// Who owns the socket files, by name or number, and their permission bits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnixSockets {
    pub user: Option<String>,
    pub group: Option<String>,
    pub mode: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpConfig {
    /// Where writes and refusals are recorded.
    pub audit_log: Option<PathBuf>,
    /// Path prefixes that answer 403.
    pub block_endpoints: Vec<String>,
    /// Names and values are valid in HTTP.
    pub response_headers: BTreeMap<String, String>,
    /// Empty allows everyone.
    pub allow_write_from: Vec<IpNet>,
    pub use_cache: bool,
    pub default_query_time: Duration,
    pub max_query_time: Duration,
    /// Zero turns stale discovery off.
    pub discovery_max_stale: Duration,
    pub translate_wan_addrs: bool,
    pub disable_unprintable_char_filter: bool,
    pub disable_kv_key_validation: bool,
    pub enable_debug: bool,
    pub ui: Option<UiConfig>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UiConfig {
    /// It starts and ends with a slash.
    pub path: String,
    /// Served in place of the built-in files.
    pub directory: Option<PathBuf>,
}

/// Sizes are in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// `None` for no limit.
    pub http_max_conns_per_client: Option<usize>,
    pub max_header_bytes: usize,
    pub kv_max_value_size: usize,
    /// Never below `kv_max_value_size`.
    pub txn_max_req_len: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckPolicy {
    pub scripts: ScriptChecks,
    /// How long a change of output alone may wait before it reaches the catalog.
    pub update_interval: Duration,
    pub output_max_size: usize,
    pub discard_output: bool,
    /// Set by `enable_agent_tls_for_checks`.
    pub tls: Option<CheckTls>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScriptChecks {
    Off,
    /// Only from configuration files.
    Local,
    /// Over HTTP too.
    All,
}

/// The agent's own TLS material, for checks to trust and present.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckTls {
    pub ca_file: Option<PathBuf>,
    pub ca_path: Option<PathBuf>,
    pub identity: Option<Identity>,
    pub server_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogConfig {
    pub level: LogLevel,
    pub json: bool,
    pub file: Option<LogFile>,
    /// Such as `LOCAL0`. Set only if syslog is on.
    pub syslog_facility: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogFile {
    pub path: PathBuf,
    /// Zero for no limit.
    pub rotate_bytes: u64,
    pub rotate_duration: Duration,
    /// Zero keeps every rotated file, and -1 none.
    pub rotate_max_files: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TelemetryConfig {
    /// Zero turns the Prometheus format off.
    pub prometheus_retention_time: Duration,
    pub metrics_prefix: String,
    pub disable_hostname: bool,
    /// `prefix_filter`, split by sign and without it.
    pub allowed_prefixes: Vec<String>,
    pub blocked_prefixes: Vec<String>,
    pub filter_default: bool,
    pub statsd_address: Option<String>,
    pub dogstatsd_addr: Option<String>,
    pub dogstatsd_tags: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watch {
    pub plan: WatchPlan,
    pub handler: WatchHandler,
}
