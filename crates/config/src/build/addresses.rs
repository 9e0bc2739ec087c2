//! Reads addresses, which may be templates.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use tribune_gostyle::sockaddr;

use super::Builder;
use crate::settings::Setting;

impl Builder<'_> {
    /// The space-separated words that `setting` stands for on this machine.
    pub(super) fn expand(&mut self, path: &str, setting: &Setting) -> Vec<String> {
        let rendered = match sockaddr::render(setting.text(), &self.interfaces) {
            Ok(rendered) => rendered,
            Err(error) => {
                self.findings.error(
                    &setting.at,
                    format!("the template in `{path}` is invalid"),
                    error,
                );
                return Vec::new();
            }
        };
        if rendered.is_empty() && is_template(setting) {
            let message = format!("the template in `{path}` matches no address of this machine");
            let fix = format!("change it to match one of: {}", self.describe_interfaces());
            self.findings.cannot_start(&setting.at, message, fix);
        }
        rendered.split_whitespace().map(str::to_owned).collect()
    }

    pub(super) fn ip(&mut self, path: &str, setting: &Setting, word: &str) -> Option<IpAddr> {
        let parsed = parse_ip(word);
        if parsed.is_none() {
            let fix = if word.starts_with("unix://") {
                "only `addresses.http` takes a unix socket"
            } else if word.contains(',') {
                "separate addresses with spaces"
            } else if word.contains(':') && path == "advertise_addr" {
                "write it like \"10.0.0.7\", \"10.0.0.7:9301\" or \"[fd00::7]:9301\""
            } else if word.contains(':') {
                "give the address alone; ports go in the `ports` block"
            } else {
                "give an IP address or an address template; host names are not looked up"
            };
            self.findings.error(
                &setting.at,
                format!("`{path}` has {word:?}, which is not an IP address"),
                fix,
            );
        }
        parsed
    }

    /// The one address at `path`, if it is set and valid.
    pub(super) fn single_ip(&mut self, path: &str) -> Option<IpAddr> {
        let setting = self.settings.get(path)?;
        let word = self.single_word(path, setting)?;
        self.ip(path, setting, &word)
    }

    /// Likewise, but it may be written with a port.
    pub(super) fn single_ip_and_port(&mut self, path: &str) -> Option<(IpAddr, Option<u16>)> {
        let setting = self.settings.get(path)?;
        let word = self.single_word(path, setting)?;
        match word.parse::<SocketAddr>() {
            Ok(address) if address.port() > 0 => Some((address.ip(), Some(address.port()))),
            _ => Some((self.ip(path, setting, &word)?, None)),
        }
    }

    fn single_word(&mut self, path: &str, setting: &Setting) -> Option<String> {
        let words = self.expand(path, setting);
        if words.len() > 1 {
            let message = format!("`{path}` takes one address, but has {}", words.join(", "));
            if is_template(setting) {
                self.findings.cannot_start(
                    &setting.at,
                    message,
                    "end the template with `| attr \"address\"`",
                );
            } else {
                self.findings.error(&setting.at, message, "keep one of them");
            }
        }
        words.into_iter().next()
    }

    pub(super) fn networks(&mut self, path: &str) -> Vec<IpNet> {
        let network = |item: &Setting| {
            let network = item.text().trim().parse::<IpNet>().ok();
            if network.is_none() {
                self.findings.error(
                    &item.at,
                    format!("{:?} in `{path}` is not a network", item.text()),
                    "write it like \"10.0.0.0/8\", or \"10.0.0.7/32\" for one address",
                );
            }
            network.as_ref().map(IpNet::trunc)
        };
        self.settings.items(path).iter().filter_map(network).collect()
    }

    /// Only a warning, since a system may allow binding an address that it does not hold yet.
    pub(super) fn warn_if_foreign(&mut self, path: &str, address: IpAddr) {
        let held = self.interfaces.iter().any(|interface| interface.address() == address);
        if !(held || address.is_loopback() || address.is_unspecified()) {
            let fix =
                format!("if the agent is to run here, use one of: {}", self.describe_interfaces());
            let message =
                format!("`{path}` has {address}, which is not an address of this machine");
            self.findings.warn(self.settings.at(path), message, fix);
        }
    }

    fn describe_interfaces(&self) -> String {
        let described = self
            .interfaces
            .iter()
            .map(|interface| format!("{} {}", interface.name, interface.network));
        described.collect::<Vec<_>>().join(", ")
    }
}

fn is_template(setting: &Setting) -> bool {
    setting.text().contains("{{")
}

/// An IPv6 address may be in brackets.
pub(super) fn parse_ip(word: &str) -> Option<IpAddr> {
    word.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(word).parse().ok()
}

/// `host:port`, with the port filled in.
pub(super) fn host_and_port(word: &str, default_port: u16) -> Option<String> {
    if let Some(address) =
        parse_ip(word).map(|ip| SocketAddr::new(ip, default_port)).or_else(|| word.parse().ok())
    {
        return (address.port() > 0).then(|| address.to_string());
    }
    let (host, port) = match word.split_once(':') {
        Some((host, port)) => (host, port.parse().ok()?),
        None => (word, default_port),
    };
    // All digits and dots is a mistyped address, not a name.
    let is_name = is_host_name(host.trim_end_matches('.'))
        && host.contains(|c: char| c.is_ascii_alphabetic());
    (is_name && port > 0).then(|| format!("{host}:{port}"))
}

pub(super) fn is_host_name(name: &str) -> bool {
    name.len() <= 253
        && name.split('.').all(|label| tribune_model::is_dns_label(&label.replace('_', "-")))
}
