//! Turns merged settings into a [`Config`], one subsystem to a file. The defaults live here.
//!
//! A step that meets a bad value reports it and carries on with a stand-in, so that one run shows every mistake.

mod acl;
mod addresses;
mod audit;
mod auto_encrypt;
mod checks;
mod dns;
mod gossip;
mod grpc;
mod http;
mod listeners;
mod mesh;
mod node;
mod observability;
mod process;
mod proxies;
mod rpc;
mod server;
mod services;
mod tls;
mod tls_policy;
mod ui;
mod watches;

use std::time::Duration;

pub(crate) use services::services_alone;
use tribune_gostyle::sockaddr::Interface;

use crate::finding::Findings;
use crate::settings::{Settings, Value};
use crate::{Config, Host, fates};

struct Builder<'a> {
    settings: &'a Settings,
    dev: bool,
    host: &'a dyn Host,
    interfaces: Vec<Interface>,
    findings: &'a mut Findings,
}

pub(crate) fn config(
    settings: &Settings,
    dev: bool,
    host: &dyn Host,
    findings: &mut Findings,
) -> Config {
    let interfaces = host.interfaces().unwrap_or_else(|error| {
        findings.warn(
            None,
            format!("cannot list the network interfaces: {error}"),
            "write addresses out in full",
        );
        Vec::new()
    });
    let mut builder = Builder { settings, dev, host, interfaces, findings };
    let node = builder.node();
    let check_policy = builder.check_policy();
    let (services, checks) = builder.definitions(check_policy.scripts, &node.datacenter);
    let role = builder.role();
    let (gossip, rpc) = (builder.gossip(&node, role), builder.rpc(&node));
    let listeners = builder.listeners(role, gossip.bind, rpc.bind);
    let dns = builder.dns(&node.datacenter);
    let config = Config {
        process: builder.process(role),
        server: builder.server(role),
        tls: builder.tls(&node, role, &dns.domain, &listeners, &rpc),
        acl: builder.acl(role),
        mesh: builder.mesh(role),
        http: builder.http(),
        limits: builder.limits(),
        log: builder.log(),
        telemetry: builder.telemetry(),
        watches: builder.watches(&node.datacenter),
        node,
        role,
        gossip,
        rpc,
        listeners,
        dns,
        check_policy,
        services,
        checks,
    };
    // An HTTPS listener always has a certificate, which watches present if `verify_incoming` asks.
    let has_api = !(config.listeners.http.is_empty() && config.listeners.https.is_empty());
    if !config.watches.is_empty() && !has_api {
        let message = "`watches` use the agent's own HTTP API, which is off";
        findings.error(
            settings.at("watches"),
            message,
            "open `ports.http` or `ports.https`, or remove them",
        );
    }
    config
}

impl Builder<'_> {
    /// A duration that cannot be zero.
    fn period(&mut self, path: &str, default: Duration) -> Duration {
        let written = self.settings.duration(path);
        if written.is_some_and(|period| period.is_zero()) {
            self.unused(&[path], &format!("it cannot be zero, so it stays {default:?}"));
        }
        written.filter(|period| !period.is_zero()).unwrap_or(default)
    }

    /// Warns of those `paths` that are set, though another setting leaves them without effect.
    fn unused(&mut self, paths: &[&str], reason: &str) {
        let asks = |value: &Value| match value {
            Value::Text(text) => !text.is_empty(),
            Value::List(items) => !items.is_empty(),
            Value::Opaque(blocks) => blocks.iter().any(|(block, _)| !block.is_empty()),
            _ => true,
        };
        let is_set =
            |path: &&str| self.settings.get(path).is_some_and(|setting| asks(&setting.value));
        let set: Vec<_> = paths.iter().copied().filter(is_set).collect();
        if let Some(at) = set.first().and_then(|path| self.settings.at(path)) {
            fates::no_effect(&set, at, reason, self.findings);
        }
    }
}
