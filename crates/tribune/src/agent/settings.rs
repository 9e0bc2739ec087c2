//! From the configuration to what each part is started or reloaded with.

use std::net::SocketAddr;

use anyhow::Result;
use tribune_agent::{CheckPolicy, Scripts};
use tribune_checks::{AgentTls, ProberOptions};
use tribune_config::{Config, LogLevel, ScriptChecks};
use tribune_model::{CheckDefinition, Node, ServiceDefinition, VERSION};
use tribune_telemetry::{
    Level, LogFileOptions, LogFormat, LogOptions, MetricsFilter, MetricsOptions, SyslogOptions,
};

pub fn logs(Config { log, .. }: &Config) -> LogOptions {
    LogOptions {
        level: match log.level {
            LogLevel::Trace => Level::TRACE,
            LogLevel::Debug => Level::DEBUG,
            LogLevel::Info => Level::INFO,
            LogLevel::Warn => Level::WARN,
            LogLevel::Error => Level::ERROR,
        },
        format: if log.json { LogFormat::Json } else { LogFormat::Text },
        stdout: true,
        file: log.file.as_ref().map(|file| LogFileOptions {
            path: file.path.clone(),
            rotate_bytes: file.rotate_bytes,
            rotate_duration: file.rotate_duration,
            rotate_max_files: file.rotate_max_files,
        }),
        syslog: log.syslog_facility.as_ref().map(SyslogOptions::local),
    }
}

pub fn metrics(config: &Config) -> MetricsOptions {
    let telemetry = config.telemetry.clone();
    MetricsOptions {
        metrics_prefix: telemetry.metrics_prefix,
        disable_hostname: telemetry.disable_hostname,
        filter: MetricsFilter {
            allowed_prefixes: telemetry.allowed_prefixes,
            blocked_prefixes: telemetry.blocked_prefixes,
            filter_default: telemetry.filter_default,
        },
        prometheus_retention_time: telemetry.prometheus_retention_time,
        statsd_address: telemetry.statsd_address,
        dogstatsd_addr: telemetry.dogstatsd_addr,
        dogstatsd_tags: telemetry.dogstatsd_tags,
    }
}

pub fn server(Config { node, server, .. }: &Config, node_id: &str) -> tribune_server::Settings {
    tribune_server::Settings {
        datacenter: node.datacenter.clone(),
        node_id: node_id.into(),
        node_name: node.name.clone(),
        address: SocketAddr::new(node.address, node.server_port),
        session_ttl_min: server.session_ttl_min,
        snapshot_threshold: server.raft_snapshot_threshold,
        trailing_logs: server.raft_trailing_logs,
        raft_multiplier: server.raft_multiplier,
        mesh: Some(tribune_server::MeshSettings::default()),
    }
}

pub fn prober(Config { check_policy, .. }: &Config) -> ProberOptions {
    let agent_tls = check_policy.tls.clone().map(|tls| {
        let (cert_file, key_file) = tls.identity.map(|own| (own.cert_file, own.key_file)).unzip();
        AgentTls { ca_file: tls.ca_file, ca_path: tls.ca_path, cert_file, key_file }
    });
    ProberOptions { output_max_size: check_policy.output_max_size, agent_tls }
}

pub fn local(config: &Config, node_id: &str) -> Result<tribune_agent::Settings> {
    let policy = &config.check_policy;
    Ok(tribune_agent::Settings {
        node: node(config, node_id),
        services: config
            .services
            .iter()
            .map(ServiceDefinition::resolve)
            .collect::<Result<_, _>>()?,
        checks: config.checks.iter().map(CheckDefinition::resolve).collect::<Result<_, _>>()?,
        policy: CheckPolicy {
            scripts: match policy.scripts {
                ScriptChecks::Off => Scripts::None,
                ScriptChecks::Local => Scripts::FromConfig,
                ScriptChecks::All => Scripts::All,
            },
            update_interval: policy.update_interval,
            output_max_size: policy.output_max_size,
            discard_output: policy.discard_output,
        },
    })
}

/// This agent's entry in the catalog.
pub fn node(Config { node, .. }: &Config, id: &str) -> Node {
    let own_meta = [("consul-network-segment", ""), ("consul-version", VERSION)];
    let mut meta = node.meta.clone();
    meta.extend(own_meta.map(|(key, value)| (key.into(), value.into())));
    Node {
        id: id.into(),
        name: node.name.clone(),
        address: node.address.to_string(),
        datacenter: node.datacenter.clone(),
        tagged_addresses: Some(node.tagged_addresses.clone()),
        meta: Some(meta),
        locality: node.locality.clone().map(Box::new),
        ..Node::default()
    }
}

pub fn http(config: &Config) -> Result<tribune_http::Settings> {
    let Config { http, limits, .. } = config;
    let headers =
        (http.response_headers.iter()).map(|(name, value)| Ok((name.parse()?, value.parse()?)));
    Ok(tribune_http::Settings {
        pretty: config.process.dev,
        block_endpoints: http.block_endpoints.clone(),
        response_headers: headers.collect::<Result<_>>()?,
        allow_write_from: http.allow_write_from.clone(),
        use_cache: http.use_cache,
        default_query_time: http.default_query_time,
        max_query_time: http.max_query_time,
        discovery_max_stale: Some(http.discovery_max_stale).filter(|limit| !limit.is_zero()),
        translate_wan_addrs: http.translate_wan_addrs,
        allow_unprintable_paths: http.disable_unprintable_char_filter,
        validate_keys: !http.disable_kv_key_validation,
        coordinates: !config.server.disable_coordinates,
        max_connections_per_client: limits.http_max_conns_per_client,
        max_header_size: limits.max_header_bytes,
        max_value_size: limits.kv_max_value_size,
        max_txn_size: limits.txn_max_req_len,
    })
}
