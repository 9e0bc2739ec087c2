//! Which settings a running agent can change.

use std::mem::replace;

use tribune_config::Config;

/// `new`, except where only a restart could apply it. Also returns what was held back.
pub fn reloadable(running: &Config, new: Config) -> (Config, Vec<&'static str>) {
    let (mut next, mut held) = (new, Vec::new());
    macro_rules! hold {
        ($($keys:literal => $($field:ident).+,)+) => {$(
            if replace(&mut next.$($field).+, running.$($field).+.clone()) != running.$($field).+ {
                held.push($keys);
            }
        )+};
    }
    hold! {
        "node_name" => node.name,
        "node_id" => node.id,
        "datacenter" => node.datacenter,
        "bind_addr" => node.bind_address,
        "advertise_addr" => node.address,
        "ports.server" => node.server_port,
        "ports.serf_lan" => node.gossip_port,
        "data_dir" => process.data_dir,
        "pid_file" => process.pid_file,
        "server, bootstrap and bootstrap_expect" => role,
        "autopilot, performance, session_ttl_min, disable_coordinates, snapshot_schedule and raft_*" => server,
        "encrypt, retry_join and the other gossip settings" => gossip,
        "rpc_hold_timeout and limits.rpc_*" => rpc,
        "client_addr, addresses, ports and unix_sockets" => listeners,
        "enable_agent_tls_for_checks and its files" => check_policy.tls,
        "check_output_max_size" => check_policy.output_max_size,
        "acl, other than the agent's own tokens" => acl.enforcement,
        "connect, config_entries and the other mesh settings" => mesh,
        "auto_encrypt" => tls.auto_encrypt,
        "log_json" => log.json,
        "log_file and its rotation" => log.file,
        "enable_syslog and syslog_facility" => log.syslog_facility,
        "telemetry.prometheus_retention_time" => telemetry.prometheus_retention_time,
        "telemetry.metrics_prefix" => telemetry.metrics_prefix,
        "telemetry.disable_hostname" => telemetry.disable_hostname,
        "telemetry.statsd_address" => telemetry.statsd_address,
        "telemetry.dogstatsd_addr" => telemetry.dogstatsd_addr,
        "telemetry.dogstatsd_tags" => telemetry.dogstatsd_tags,
    }
    (next, held)
}
