//! The flags of `consul agent`. Most stand for one key, and take their type from it.

use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, ValueEnum, value_parser};
use tribune_hcl::{Entry, Node, Value};

use crate::finding::{COMMAND_LINE, Findings};
use crate::schema::{AGENT, Fate, Kind};
use crate::sources::Document;

/// Flatten this into the command. Every flag is `--long`; a boolean is `--dev` or `--dev=false`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentFlags {
    pub dev: bool,
    /// `-config-file` and `-config-dir`, in the order given. Either may name a file or a directory.
    pub config_paths: Vec<PathBuf>,
    pub config_format: Option<Format>,
    pub hcl: Vec<String>,
    /// The flags that stand for keys, each with its text.
    pub values: Vec<(&'static str, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Hcl,
    Json,
}

/// Each flag's name, the key that it sets, a name for its value, and its help.
#[rustfmt::skip]
const KEY_FLAGS: &[(&str, &str, &str, &str)] = &[
    ("advertise", "advertise_addr", "ADDRESS", "The address by which others reach this node"),
    ("advertise-wan", "advertise_addr_wan", "ADDRESS", "The address by which other datacenters reach this node"),
    ("allow-write-http-from", "http_config.allow_write_http_from", "CIDR", "Accept HTTP writes only from this network"),
    ("alt-domain", "alt_domain", "DOMAIN", "A second domain to answer DNS queries in"),
    ("auto-reload-config", "auto_reload_config", "", "Reload when a file changes"),
    ("bind", "bind_addr", "ADDRESS", "The address for cluster traffic, advertised by default"),
    ("bootstrap", "bootstrap", "", "Let this server elect itself"),
    ("bootstrap-expect", "bootstrap_expect", "COUNT", "How many servers to wait for before the first election"),
    ("check_output_max_size", "check_output_max_size", "BYTES", "How much of a check's output to keep"),
    ("client", "client_addr", "ADDRESSES", "Where HTTP and DNS listen; 127.0.0.1 by default"),
    ("data-dir", "data_dir", "DIR", "Where to keep state"),
    ("datacenter", "datacenter", "NAME", "This agent's datacenter; dc1 by default"),
    ("default-query-time", "default_query_time", "DURATION", "How long a blocking query waits unless it says"),
    ("disable-host-node-id", "disable_host_node_id", "", "Make the node ID at random, not from the machine's"),
    ("disable-keyring-file", "disable_keyring_file", "", "Keep gossip keys off the disk"),
    ("dns-port", "ports.dns", "PORT", "The DNS port, or -1 for none; 8600 by default"),
    ("domain", "domain", "DOMAIN", "The domain to answer DNS queries in; consul by default"),
    ("enable-local-script-checks", "enable_local_script_checks", "", "Run script checks from configuration files"),
    ("enable-script-checks", "enable_script_checks", "", "Run script checks, even those sent over HTTP"),
    ("encrypt", "encrypt", "KEY", "The gossip key"),
    ("grpc-port", "ports.grpc", "PORT", "The gRPC port"),
    ("grpc-tls-port", "ports.grpc_tls", "PORT", "The port for gRPC over TLS"),
    ("http-port", "ports.http", "PORT", "The HTTP port, or -1 for none; 8500 by default"),
    ("https-port", "ports.https", "PORT", "The HTTPS port"),
    ("join", "retry_join", "ADDRESS", "The old name of -retry-join"),
    ("join-wan", "retry_join_wan", "ADDRESS", "The old name of -retry-join-wan"),
    ("log-file", "log_file", "PATH", "Also log to this file"),
    ("log-json", "log_json", "", "Log in JSON"),
    ("log-level", "log_level", "LEVEL", "trace, debug, info, warn or error"),
    ("log-rotate-bytes", "log_rotate_bytes", "BYTES", "Start a new log file at this size"),
    ("log-rotate-duration", "log_rotate_duration", "DURATION", "Start a new log file at this age"),
    ("log-rotate-max-files", "log_rotate_max_files", "COUNT", "How many old log files to keep"),
    ("max-query-time", "max_query_time", "DURATION", "The longest that a blocking query may wait"),
    ("node", "node_name", "NAME", "This node's name; the host's by default"),
    ("node-id", "node_id", "UUID", "This node's ID"),
    ("node-meta", "node_meta", "KEY:VALUE", "Metadata for this node"),
    ("non-voting-server", "read_replica", "", "The old name of -read-replica"),
    ("pid-file", "pid_file", "PATH", "Write the process ID to this file"),
    ("primary-gateway", "primary_gateways", "ADDRESS", "A mesh gateway of the primary datacenter"),
    ("protocol", "protocol", "VERSION", "Consul's protocol version"),
    ("raft-protocol", "raft_protocol", "VERSION", "Consul's Raft version"),
    ("read-replica", "read_replica", "", "Replicate without voting"),
    ("recursor", "recursors", "ADDRESS", "A DNS server for names outside the domain"),
    ("rejoin", "rejoin_after_leave", "", "Rejoin the cluster even after leaving it"),
    ("retry-interval", "retry_interval", "DURATION", "The pause between attempts to join"),
    ("retry-interval-wan", "retry_interval_wan", "DURATION", "The pause between attempts to join the WAN"),
    ("retry-join", "retry_join", "ADDRESS", "An agent to join"),
    ("retry-join-wan", "retry_join_wan", "ADDRESS", "A server of another datacenter to join"),
    ("retry-max", "retry_max", "COUNT", "How often to try to join"),
    ("retry-max-wan", "retry_max_wan", "COUNT", "How often to try to join the WAN"),
    ("segment", "segment", "NAME", "The network segment to join"),
    ("serf-lan-allowed-cidrs", "serf_lan_allowed_cidrs", "CIDR", "Accept LAN gossip only from this network"),
    ("serf-lan-bind", "serf_lan", "ADDRESS", "Where LAN gossip listens"),
    ("serf-lan-port", "ports.serf_lan", "PORT", "The gossip port; 8301 by default"),
    ("serf-wan-allowed-cidrs", "serf_wan_allowed_cidrs", "CIDR", "Accept WAN gossip only from this network"),
    ("serf-wan-bind", "serf_wan", "ADDRESS", "Where WAN gossip listens"),
    ("serf-wan-port", "ports.serf_wan", "PORT", "The WAN gossip port"),
    ("server", "server", "", "Run as a server"),
    ("server-port", "ports.server", "PORT", "A server's RPC port; 8300 by default"),
    ("syslog", "enable_syslog", "", "Also log to syslog"),
    ("ui", "ui_config.enabled", "", "Serve the web UI"),
    ("ui-content-path", "ui_config.content_path", "PATH", "The URL path of the web UI"),
    ("ui-dir", "ui_config.dir", "DIR", "Serve the web UI from this directory"),
];

const PATH_FLAGS: [&str; 2] = ["config-file", "config-dir"];

fn kind_of(path: &str) -> Kind {
    AGENT.get(path).map_or(Kind::Text, |key| key.kind)
}

/// Every flag may repeat, as in Go: a list takes each value, and anything else the last.
fn flag(name: &'static str, value_name: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .value_name(value_name)
        .help(help)
        .action(ArgAction::Append)
        .allow_negative_numbers(true)
}

fn switch(name: &'static str, help: &'static str) -> Arg {
    let optional_value =
        flag(name, "BOOL", help).num_args(0..=1).require_equals(true).default_missing_value("true");
    optional_value.value_parser(BoolishValueParser::new()).hide_possible_values(true)
}

impl Args for AgentFlags {
    fn augment_args(command: Command) -> Command {
        let key_flags = KEY_FLAGS.iter().map(|&(name, path, value_name, help)| {
            let arg = if let Kind::Bool = kind_of(path) {
                switch(name, help)
            } else {
                flag(name, value_name, help)
            };
            match AGENT.get(path).map(|key| key.fate) {
                Some(Fate::NoEffect(_)) => arg.help_heading("Accepted, but without effect"),
                Some(Fate::Needs(_)) => {
                    arg.help_heading("Refused, for features that this build lacks")
                }
                _ => arg,
            }
        });
        let path = value_parser!(PathBuf);
        let format =
            flag("config-format", "FORMAT", "Read every file in this format, whatever its name");
        command
            .arg(switch("dev", "Run a single server in memory, for development"))
            .arg(
                flag("config-file", "FILE", "Read this .hcl or .json file")
                    .value_parser(path.clone()),
            )
            .arg(
                flag("config-dir", "DIR", "Read this directory's .hcl and .json files, by name")
                    .value_parser(path),
            )
            .arg(format.value_parser(value_parser!(Format)).ignore_case(true))
            .arg(flag("hcl", "TEXT", "Configuration in HCL, which wins over files and other flags"))
            .args(key_flags)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for AgentFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let placed = |name| {
            matches.indices_of(name).into_iter().flatten().zip(all::<PathBuf>(matches, name))
        };
        let mut paths: Vec<_> = PATH_FLAGS.into_iter().flat_map(placed).collect();
        paths.sort();
        let values = KEY_FLAGS.iter().flat_map(|&(name, path, ..)| {
            let texts = match kind_of(path) {
                Kind::Bool => all::<bool>(matches, name).iter().map(bool::to_string).collect(),
                _ => all::<String>(matches, name),
            };
            texts.into_iter().map(move |text| (name, text))
        });
        Ok(AgentFlags {
            dev: all(matches, "dev").pop().unwrap_or(false),
            config_paths: paths.into_iter().map(|(_, path)| path).collect(),
            config_format: all(matches, "config-format").pop(),
            hcl: all(matches, "hcl"),
            values: values.collect(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

fn all<T: Clone + Send + Sync + 'static>(matches: &ArgMatches, name: &str) -> Vec<T> {
    matches.get_many(name).into_iter().flatten().cloned().collect()
}

impl AgentFlags {
    /// Each flag as a document of one key: those that add to a list, and the others.
    pub(crate) fn documents(&self, findings: &mut Findings) -> (Vec<Document>, Vec<Document>) {
        let (mut lists, mut others) = (Vec::new(), Vec::new());
        for (name, text) in &self.values {
            match KEY_FLAGS.iter().find(|flag| flag.0 == *name) {
                Some((_, path, ..)) if matches!(kind_of(path), Kind::List(_)) => {
                    lists.push(document(name, path, text))
                }
                Some((_, path, ..)) => others.push(document(name, path, text)),
                None => findings.error(
                    None,
                    format!("unknown flag -{name}"),
                    "see `tribune agent -help`",
                ),
            }
        }
        (lists, others)
    }
}

fn document(name: &str, path: &str, text: &str) -> Document {
    let line = format!("-{name}={text}");
    let node = |value| Node { value, span: line.len() - text.len()..line.len() };
    let entry = |key: &str, value| Entry {
        key: key.to_owned(),
        key_span: 0..name.len() + 1,
        node: node(value),
    };
    let string = |text: &str| Value::String(text.to_owned());
    let value = match kind_of(path) {
        Kind::Bool => text.parse().map_or(string(text), Value::Bool),
        Kind::Int(..) | Kind::Port => text.parse().map_or(string(text), Value::Int),
        Kind::List(_) => Value::List(vec![node(string(text))]),
        Kind::Map(_) => {
            let (key, value) = text.split_once(':').unwrap_or((text, ""));
            Value::Object(vec![entry(key, string(value))])
        }
        _ => string(text),
    };
    let root = match path.split_once('.') {
        Some((block, key)) => entry(block, Value::Object(vec![entry(key, value)])),
        None => entry(path, value),
    };
    Document::new(COMMAND_LINE.into(), line.clone(), vec![root], Format::Hcl)
}
