//! Settings that the config produces and an edge consumes, without either knowing the other.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

/// `dns_config`, and the DNS keys beside it. The defaults are Consul's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DnsSettings {
    /// In lower case and without the final dot, as is `alt_domain`.
    pub domain: String,
    pub alt_domain: Option<String>,
    /// Each is `host:port`, with the port filled in and an IPv6 host in brackets.
    pub recursors: Vec<String>,
    pub recursor_strategy: RecursorStrategy,
    pub recursor_timeout: Duration,
    pub allow_stale: bool,
    pub max_stale: Duration,
    pub node_ttl: Duration,
    /// By service name. A key that ends in `*` is a prefix, and the longest match wins.
    pub service_ttl: BTreeMap<String, Duration>,
    pub only_passing: bool,
    pub enable_truncate: bool,
    pub udp_answer_limit: usize,
    /// 0 for no limit.
    pub a_record_limit: usize,
    pub disable_compression: bool,
    pub enable_additional_node_meta_txt: bool,
    pub soa: Soa,
}

impl Default for DnsSettings {
    fn default() -> Self {
        Self {
            domain: "consul".into(),
            alt_domain: None,
            recursors: Vec::new(),
            recursor_strategy: RecursorStrategy::Sequential,
            recursor_timeout: Duration::from_secs(2),
            allow_stale: true,
            max_stale: Duration::from_secs(87_600 * 3600),
            node_ttl: Duration::ZERO,
            service_ttl: BTreeMap::new(),
            only_passing: false,
            enable_truncate: false,
            udp_answer_limit: 3,
            a_record_limit: 0,
            disable_compression: false,
            enable_additional_node_meta_txt: true,
            soa: Soa { refresh: 3600, retry: 600, expire: 86_400, min_ttl: 0 },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecursorStrategy {
    Sequential,
    Random,
}

/// In seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Soa {
    pub refresh: u32,
    pub retry: u32,
    pub expire: u32,
    pub min_ttl: u32,
}

/// The `tls` block, with its defaults and the older flat keys folded in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsSettings {
    pub datacenter: String,
    pub domain: String,
    pub node_name: String,
    /// Replaces `node_name` in the handshake's SNI, unless `verify_server_hostname` is on.
    pub server_name: Option<String>,
    pub https: TlsProtocol,
    pub internal_rpc: TlsProtocol,
    pub grpc: TlsProtocol,
    /// Whether gRPC, like the others, falls back on the certificate from `auto_encrypt`.
    pub grpc_uses_auto_cert: bool,
    pub auto_encrypt: AutoEncrypt,
    pub verify_outgoing: bool,
    /// Implies `verify_outgoing`.
    pub verify_server_hostname: bool,
    /// For each incoming HTTPS connection.
    pub https_handshake_timeout: Duration,
    /// For each RPC connection, in either direction.
    pub rpc_handshake_timeout: Duration,
}

impl Default for TlsSettings {
    fn default() -> Self {
        Self {
            datacenter: "dc1".into(),
            domain: "consul".into(),
            node_name: String::new(),
            server_name: None,
            https: TlsProtocol::default(),
            internal_rpc: TlsProtocol::default(),
            grpc: TlsProtocol::default(),
            grpc_uses_auto_cert: false,
            auto_encrypt: AutoEncrypt::Off,
            verify_outgoing: false,
            verify_server_hostname: false,
            https_handshake_timeout: Duration::from_secs(5),
            rpc_handshake_timeout: Duration::from_secs(5),
        }
    }
}

/// Certificates for client agents, from the mesh's authority.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AutoEncrypt {
    Off,
    /// A server signs them, and accepts them.
    Grants,
    /// A client asks for one, for these DNS names and addresses.
    Asks(Vec<String>),
}

impl AutoEncrypt {
    /// A client chooses the names by which it is reached, but none that a server could have.
    pub fn refuses_name(name: &str) -> bool {
        name.contains('*') || name.to_ascii_lowercase().starts_with("server.")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GrpcAccepts {
    Plain,
    Tls,
    /// It never asks for a client's certificate, since a client could just leave TLS out.
    Both,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TlsProtocol {
    pub ca_file: Option<PathBuf>,
    /// A directory, read only if there is no `ca_file`.
    pub ca_path: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub min_version: TlsVersion,
    /// For TLS 1.2. Empty allows all.
    pub cipher_suites: Vec<CipherSuite>,
    pub verify_incoming: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TlsVersion {
    #[default]
    Tls12,
    Tls13,
}

/// A TLS 1.2 cipher suite. All use ECDHE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CipherSuite {
    EcdsaAes128Gcm,
    EcdsaAes256Gcm,
    EcdsaChaCha20,
    RsaAes128Gcm,
    RsaAes256Gcm,
    RsaChaCha20,
}
