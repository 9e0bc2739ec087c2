//! Turns merged settings into a [`Config`], one subsystem to a file. The defaults live here.
//!
//! A step that meets a bad value reports it and carries on with a stand-in, so that one run shows every mistake.

mod addresses;
mod checks;
mod dns;
mod http;
mod listeners;
mod node;
mod observability;
mod server;
mod services;
mod tls;
mod watches;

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
    let (services, checks) = builder.definitions(check_policy.scripts);
    let config = Config {
        process: builder.process(),
        server: builder.server(),
        listeners: builder.listeners(),
        http: builder.http(),
        limits: builder.limits(),
        dns: builder.dns(&node.datacenter),
        log: builder.log(),
        telemetry: builder.telemetry(),
        watches: builder.watches(&node.datacenter),
        node,
        check_policy,
        services,
        checks,
    };
    if !config.watches.is_empty() && config.listeners.http.is_empty() {
        let message = "`watches` use the agent's own HTTP API, which is off";
        findings.error(settings.at("watches"), message, "open `ports.http`, or remove them");
    }
    config
}

impl Builder<'_> {
    /// Warns of those `paths` that are set, though another setting leaves them without effect.
    fn unused(&mut self, paths: &[&str], reason: &str) {
        let asks = |value: &Value| !matches!(value, Value::Text(text) if text.is_empty());
        let is_set =
            |path: &&str| self.settings.get(path).is_some_and(|setting| asks(&setting.value));
        let set: Vec<_> = paths.iter().copied().filter(is_set).collect();
        if let Some(at) = set.first().and_then(|path| self.settings.at(path)) {
            fates::no_effect(&set, at, reason, self.findings);
        }
    }
}
