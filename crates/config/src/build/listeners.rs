//! Where HTTP, HTTPS, DNS and gRPC listen.

use std::net::{Ipv4Addr, SocketAddr};

use super::Builder;
use crate::{Listener, Listeners, Role, UnixSockets};

const UNIX_ADDRESSES: [&str; 3] = ["addresses.http", "addresses.grpc", "addresses.grpc_tls"];

const UNIX_KEYS: &[&str] = &["unix_sockets.user", "unix_sockets.group", "unix_sockets.mode"];

impl Builder<'_> {
    pub(super) fn listeners(
        &mut self,
        role: Role,
        gossip: SocketAddr,
        rpc: SocketAddr,
    ) -> Listeners {
        let shared = self.client_addresses();
        let http = self.listen("http", 8500, &shared);
        let dns: Vec<_> = self.listen("dns", 8600, &shared).iter().filter_map(tcp).collect();
        let https = self.https(&shared);
        let plain: Vec<_> = http.iter().filter_map(tcp).collect();
        let (grpc, grpc_port_for_https) = self.grpc(role, &shared, !https.is_empty());
        let on = |key| {
            Vec::from_iter(grpc.iter().filter(|it| it.key == key).filter_map(|it| tcp(&it.address)))
        };
        self.refuse_overlaps(&[
            ("HTTP", "http", &plain),
            ("HTTPS", "https", &https),
            ("DNS", "dns", &dns),
            ("gossip", "serf_lan", &[gossip]),
            ("RPC", "server", role.is_server().then_some(rpc).as_slice()),
            ("gRPC", "grpc", &on("grpc")),
            ("gRPC over TLS", "grpc_tls", &on("grpc_tls")),
        ]);
        if !http
            .iter()
            .chain(grpc.iter().map(|it| &it.address))
            .any(|listener| matches!(listener, Listener::Unix(_)))
        {
            self.unused(UNIX_KEYS, "`addresses` names no unix socket");
        }
        Listeners { http, https, dns, grpc, grpc_port_for_https, unix_sockets: self.unix_sockets() }
    }

    fn https(&mut self, shared: &[Listener]) -> Vec<SocketAddr> {
        if self.port("ports.https", 0).is_some() && !self.has_certificate("https") {
            let reason = "HTTPS needs `cert_file` and `key_file`, in `tls.https` or `tls.defaults`";
            self.unused(&["ports.https", "addresses.https"], reason);
            return Vec::new();
        }
        self.listen("https", 0, shared).iter().filter_map(tcp).collect()
    }

    /// `None` if the port is turned off.
    pub(super) fn port(&self, path: &str, default: u16) -> Option<u16> {
        let port: i64 = self.settings.int(path).unwrap_or(default.into());
        u16::try_from(port).ok().filter(|port| *port > 0)
    }

    fn client_addresses(&mut self) -> Vec<Listener> {
        let Some(setting) = self.settings.get("client_addr") else {
            return vec![Listener::Tcp((Ipv4Addr::LOCALHOST, 0).into())];
        };
        if setting.text().trim().is_empty() {
            let message = "`client_addr` is empty, so only what `addresses` names will listen";
            self.findings.warn(&setting.at, message, "remove it to listen on 127.0.0.1");
        }
        self.addresses("client_addr")
    }

    pub(super) fn listen(
        &mut self,
        protocol: &str,
        default_port: u16,
        shared: &[Listener],
    ) -> Vec<Listener> {
        let (own, port) = (format!("addresses.{protocol}"), format!("ports.{protocol}"));
        let Some(number) = self.port(&port, default_port) else {
            self.unused(&[&own], &format!("`{port}` turns that listener off"));
            return Vec::new();
        };
        let mut listeners =
            if self.settings.text(&own).is_some() { self.addresses(&own) } else { shared.to_vec() };
        for listener in &mut listeners {
            if let Listener::Tcp(address) = listener {
                address.set_port(number);
            }
        }
        listeners
    }

    /// The distinct addresses at `path`, as yet without a port.
    fn addresses(&mut self, path: &str) -> Vec<Listener> {
        let Some(setting) = self.settings.get(path) else { return Vec::new() };
        let mut listeners = Vec::new();
        for word in self.expand(path, setting) {
            let listener = match word.strip_prefix("unix://") {
                Some(socket) if UNIX_ADDRESSES.contains(&path) && !socket.is_empty() => {
                    Listener::Unix(socket.into())
                }
                _ => {
                    let Some(address) = self.ip(path, setting, &word) else { continue };
                    self.warn_if_foreign(path, address);
                    Listener::Tcp((address, 0).into())
                }
            };
            if !listeners.contains(&listener) {
                listeners.push(listener);
            }
        }
        listeners
    }

    /// Each protocol has a name, its key in `ports` and its addresses.
    fn refuse_overlaps(&mut self, protocols: &[(&str, &str, &[SocketAddr])]) {
        let all: Vec<_> = protocols
            .iter()
            .flat_map(|&(name, key, addresses)| {
                addresses.iter().map(move |address| (name, key, *address))
            })
            .collect();
        let mut pairs = all
            .iter()
            .enumerate()
            .flat_map(|(index, a)| all[index + 1..].iter().map(move |b| (a, b)));
        let Some((&(first, first_key, a), &(second, second_key, b))) =
            pairs.find(|(a, b)| overlap(a.2, b.2))
        else {
            return;
        };
        let (keys, fix) = match first == second {
            true => (
                [format!("addresses.{first_key}"), "client_addr".into()],
                "keep only the wildcard, which covers both",
            ),
            false => (
                [second_key, first_key].map(|key| format!("ports.{key}")),
                "give each its own port",
            ),
        };
        let at = keys.iter().find_map(|key| self.settings.at(key));
        self.findings.error(
            at,
            format!("{first} on {a} and {second} on {b} would take the same port"),
            fix,
        );
    }

    fn unix_sockets(&mut self) -> UnixSockets {
        let text = |path| self.settings.text(path).map(str::to_owned);
        let written = text("unix_sockets.mode");
        let mode = written
            .as_ref()
            .and_then(|mode| u32::from_str_radix(mode, 8).ok())
            .filter(|mode| *mode <= 0o7777);
        if written.is_some() && mode.is_none() {
            let message = "`unix_sockets.mode` is not an octal file mode";
            self.findings.error(
                self.settings.at("unix_sockets.mode"),
                message,
                "write it like \"0660\"",
            );
        }
        UnixSockets { user: text("unix_sockets.user"), group: text("unix_sockets.group"), mode }
    }
}

fn tcp(listener: &Listener) -> Option<SocketAddr> {
    if let Listener::Tcp(address) = listener { Some(*address) } else { None }
}

fn overlap(a: SocketAddr, b: SocketAddr) -> bool {
    let wildcard =
        a.is_ipv4() == b.is_ipv4() && (a.ip().is_unspecified() || b.ip().is_unspecified());
    a.port() == b.port() && (a.ip() == b.ip() || wildcard)
}
