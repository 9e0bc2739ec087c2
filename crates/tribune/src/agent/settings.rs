//! From the configuration to what each part is started or reloaded with.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tribune_agent::{CheckPolicy, ProxyPorts, Scripts};
use tribune_checks::{AgentTls, ProberOptions};
use tribune_config::{Bootstrap, Config, LogLevel, ScriptChecks};
use tribune_gossip::{RetryJoin, Tuning};
use tribune_gostyle::GoDuration;
use tribune_model::{
    AutoEncrypt, AutopilotConfig, CheckDefinition, Node, ServiceDefinition, VERSION,
};
use tribune_telemetry::{
    Level, LogFileOptions, LogFormat, LogOptions, MetricsFilter, MetricsOptions, SyslogOptions,
};
use tribune_ui::Ui;

use super::data_dir::DataDir;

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

pub fn server(
    config: &Config,
    node_id: &str,
    bootstrap: Bootstrap,
    directory: Option<&DataDir>,
) -> tribune_server::Settings {
    let Config { node, server, rpc, .. } = config;
    tribune_server::Settings {
        datacenter: node.datacenter.clone(),
        node_id: node_id.into(),
        node_name: node.name.clone(),
        address: rpc.advertise,
        bootstrap: match bootstrap {
            Bootstrap::Never => tribune_server::Bootstrap::Never,
            Bootstrap::Alone => tribune_server::Bootstrap::Alone,
            Bootstrap::Expect(count) => tribune_server::Bootstrap::Expect(count as usize),
        },
        recover: None,
        acl: config.acl.enforcement.as_ref().map(|acl| tribune_server::AclSettings {
            default_policy: acl.default_policy,
            key_list_policy: acl.key_list_policy,
            initial_management: acl.initial_management.clone(),
            reset_file: directory.map(DataDir::bootstrap_reset_file),
        }),
        autopilot: AutopilotConfig {
            cleanup_dead_servers: server.autopilot.cleanup_dead_servers,
            last_contact_threshold: GoDuration(server.autopilot.last_contact_threshold),
            max_trailing_logs: server.autopilot.max_trailing_logs,
            min_quorum: server.autopilot.min_quorum as usize,
            server_stabilization_time: GoDuration(server.autopilot.server_stabilization_time),
            ..AutopilotConfig::default()
        },
        mesh: tribune_server::MeshSetup {
            ca: config.mesh.ca.clone(),
            allows_others: config.mesh.allows_others,
            entries: config.mesh.entries.clone(),
            certifies_agents: config.tls.auto_encrypt == AutoEncrypt::Grants,
        },
        session_ttl_min: server.session_ttl_min,
        snapshot_threshold: server.raft_snapshot_threshold,
        trailing_logs: server.raft_trailing_logs,
        raft_multiplier: server.raft_multiplier,
        hold_timeout: rpc.hold_timeout,
        request_timeout: request_timeout(config),
        limits: tribune_rpc::Limits {
            handshake_timeout: rpc.handshake_timeout,
            max_connections_per_client: rpc.max_conns_per_client,
        },
    }
}

pub fn request_timeout(config: &Config) -> Duration {
    config.rpc.client_timeout.unwrap_or(Duration::MAX)
}

pub fn gossip(
    config: &Config,
    node_id: &str,
    directory: Option<&DataDir>,
) -> Result<tribune_gossip::Options> {
    let (Config { node, gossip, .. }, tuning) = (config, config.gossip.tuning);
    Ok(tribune_gossip::Options {
        advertise: Some(gossip.advertise),
        key: gossip.encrypt.as_ref().map(|key| key.0.parse()).transpose()?,
        encrypt_verify_incoming: gossip.encrypt_verify_incoming,
        encrypt_verify_outgoing: gossip.encrypt_verify_outgoing,
        directory: directory.map(DataDir::gossip),
        disable_keyring_file: gossip.disable_keyring_file,
        rejoin_after_leave: gossip.rejoin_after_leave,
        advertise_reconnect_timeout: gossip.advertise_reconnect_timeout,
        tuning: Tuning {
            gossip_nodes: tuning.gossip_nodes,
            gossip_interval: tuning.gossip_interval,
            probe_interval: tuning.probe_interval,
            probe_timeout: tuning.probe_timeout,
            retransmit_mult: tuning.retransmit_mult,
            suspicion_mult: tuning.suspicion_mult,
            reconnect_timeout: gossip.reconnect_timeout,
            allowed_cidrs: gossip.allowed_cidrs.clone(),
            ..Tuning::default()
        },
        ..tribune_gossip::Options::new(&node.name, node_id, &node.datacenter, gossip.bind)
    })
}

pub fn retry_join(Config { gossip, .. }: &Config) -> RetryJoin {
    RetryJoin {
        targets: gossip.retry_join.clone(),
        default_port: gossip.bind.port(),
        interval: gossip.retry_interval,
        max_attempts: gossip.retry_max.unwrap_or(0),
        providers: super::providers::all(),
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
        ports: ProxyPorts {
            sidecars: config.mesh.sidecar_ports.clone(),
            exposed: config.mesh.exposed_ports.clone(),
        },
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

/// Opens the audit log anew, which is how a reload follows its rotation.
pub fn http(config: &Config) -> Result<tribune_http::Settings> {
    let Config { http, limits, .. } = config;
    let headers =
        (http.response_headers.iter()).map(|(name, value)| Ok((name.parse()?, value.parse()?)));
    let open_audit_log = |path: &std::path::PathBuf| {
        tribune_http::AuditLog::open(path).map_err(|error| {
            anyhow::anyhow!("cannot open the audit log {}: {error}", path.display())
        })
    };
    Ok(tribune_http::Settings {
        pretty: config.process.dev,
        ui: http.ui.clone().map(|ui| tribune_http::Ui {
            path: ui.path,
            site: Arc::new(ui.directory.map_or(Ui::BuiltIn, Ui::Directory)),
        }),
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
        acl_down_policy: config.acl.enforcement.as_ref().map_or("", |it| it.down_policy.as_str()),
        audit: http.audit_log.as_ref().map(open_audit_log).transpose()?,
    })
}
