//! Where Envoy finds the agent's gRPC port, and whether it speaks TLS there.

use anyhow::{Context, Result, bail};
use clap::Args;
use tribune_client::Client;
use tribune_model::GrpcInfo;
use tribune_xds::bootstrap::AgentAddress;

use super::read_authorities;
use crate::cli::api::non_empty;

#[derive(Args)]
pub struct GrpcFlags {
    /// The agent's gRPC port, as host:port, https://host:port or unix://path; the agent is asked
    /// if this is not given
    #[arg(long, value_name = "ADDRESS", env = "CONSUL_GRPC_ADDR")]
    grpc_addr: Option<String>,
    /// The authority that signed that port's certificate; the agent is asked if this is not given
    #[arg(long, value_name = "FILE", env = "CONSUL_GRPC_CACERT")]
    grpc_ca_file: Option<String>,
    /// A directory of such authorities
    #[arg(long, value_name = "DIRECTORY", env = "CONSUL_GRPC_CAPATH")]
    grpc_ca_path: Option<String>,
}

/// What the user and the agent have said.
struct Known<'a> {
    address: Option<&'a str>,
    has_ca: bool,
    is_https: bool,
    ports: &'a GrpcInfo,
}

impl GrpcFlags {
    /// With the authority, as PEM, if Envoy is to speak TLS.
    pub async fn resolve(self, client: &Client) -> Result<(AgentAddress, Option<String>)> {
        let ports = client.get("agent/connect/grpc").json::<GrpcInfo>().await;
        let ports = ports.context("Error asking the agent for its gRPC ports")?;
        let ca = read_authorities(self.grpc_ca_file, self.grpc_ca_path)?;
        let address = non_empty(self.grpc_addr.map(|address| address.trim().into()));
        let (has_ca, is_https) = (ca.is_some(), client.is_https());
        let known = Known { address: address.as_deref(), has_ca, is_https, ports: &ports };
        let (address, uses_tls) = known.decide()?;
        let ca = ca.or(non_empty(Some(ports.ca))).filter(|_| uses_tls);
        if uses_tls && ca.is_none() {
            bail!(
                "The agent has no certificate for gRPC: set cert_file and key_file in its tls.grpc, \
                 or use a plaintext port"
            );
        }
        Ok((address, ca))
    }
}

impl Known<'_> {
    /// The address, and whether it speaks TLS.
    fn decide(&self) -> Result<(AgentAddress, bool)> {
        let GrpcInfo { plaintext, tls, ca } = self.ports;
        let wants_tls = self.has_ca || self.is_https;
        let speaks_tls = |port: i32| port == *tls && (port != *plaintext || wants_tls);
        let Some(address) = self.address else {
            let open = [(!ca.is_empty()).then_some(*tls), Some(*plaintext), Some(*tls)];
            let port = open.into_iter().flatten().find_map(|port| u16::try_from(port).ok()).context(
                "The agent has no gRPC port: set `ports { grpc = 8502 }` there, or give -grpc-addr",
            )?;
            return Ok((AgentAddress::Host("127.0.0.1".into(), port), speaks_tls(port.into())));
        };
        let (scheme, rest) = address.split_once("://").unwrap_or(("", address));
        if scheme.eq_ignore_ascii_case("unix") {
            // Nomad pipes this socket to the TLS port whenever it speaks HTTPS, and does not say so.
            let uses_tls = self.has_ca || (self.is_https && *tls > 0);
            return Ok((AgentAddress::Unix(rest.into()), uses_tls));
        }
        let parts = rest.trim_end_matches('/').rsplit_once(':');
        let (host, port) = (parts.and_then(|(host, port)| Some((host, port.parse::<u16>().ok()?))))
            .with_context(|| format!("Invalid gRPC address {address:?}: write it as host:port"))?;
        let uses_tls = match scheme.to_ascii_lowercase().as_str() {
            // It may be a balancer's port, of which the agent knows nothing.
            "" => speaks_tls(port.into()) || (self.has_ca && i32::from(port) != *plaintext),
            "http" => false,
            "https" => true,
            _ => {
                bail!("Invalid gRPC address {address:?}: start it with https://, unix:// or a host")
            }
        };
        let host = if matches!(host, "" | "localhost") { "127.0.0.1" } else { host };
        Ok((AgentAddress::Host(host.trim_matches(['[', ']']).into(), port), uses_tls))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decide(address: &str, is_https: bool, (plaintext, tls): (i32, i32)) -> String {
        let ports = GrpcInfo { plaintext, tls, ca: "PEM".into() };
        let address = Some(address).filter(|it| !it.is_empty());
        match (Known { address, has_ca: false, is_https, ports: &ports }).decide() {
            Ok((AgentAddress::Host(host, port), tls)) => format!("{host} {port} {tls}"),
            Ok((AgentAddress::Unix(path), tls)) => format!("{path} {tls}"),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_ca_means_tls_on_any_port_not_known_to_be_plaintext() {
        let ports = GrpcInfo { plaintext: 8502, tls: -1, ca: String::new() };
        let known = |address| Known { address, has_ca: true, is_https: false, ports: &ports };
        let uses_tls = |address| known(Some(address)).decide().unwrap().1;
        assert_eq!(["balancer:443", "localhost:8502"].map(uses_tls), [true, false]);
    }

    #[test]
    fn envoy_speaks_what_the_port_does() {
        for (address, is_https, ports, expected) in [
            ("", false, (8502, -1), "127.0.0.1 8502 false"),
            ("", false, (8502, 8503), "127.0.0.1 8503 true"),
            ("", false, (8502, 8502), "127.0.0.1 8502 false"),
            ("", true, (8502, 8502), "127.0.0.1 8502 true"),
            ("", true, (-1, -1), "The agent has no gRPC port"),
            ("localhost:8502", true, (8502, 8503), "127.0.0.1 8502 false"),
            ("[::1]:8503", false, (8502, 8503), "::1 8503 true"),
            ("HTTPS://servers:443/", false, (8502, -1), "servers 443 true"),
            ("unix://alloc/grpc.sock", false, (8502, 8503), "alloc/grpc.sock false"),
            ("unix://alloc/grpc.sock", true, (8502, 8503), "alloc/grpc.sock true"),
            ("8502", false, (8502, -1), "Invalid gRPC address"),
        ] {
            let decided = decide(address, is_https, ports);
            assert!(decided.starts_with(expected), "{address:?}: {decided}");
        }
    }
}
