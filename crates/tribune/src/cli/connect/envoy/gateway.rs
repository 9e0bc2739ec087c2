//! The flags that make Envoy a gateway, and register it as one.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use serde_json::{Value, json};
use tribune_client::Client;
use tribune_config::Host;
use tribune_gostyle::{GoDuration, sockaddr};
use tribune_model::{
    CheckDefinition, Opaque, Proxy, Service, ServiceDefinition, ServiceKind, parse_bind_address,
};

use crate::cli::api::non_empty;
use crate::cli::connect::sidecar::Registered;
use crate::cli::output;
use crate::machine::ThisMachine;

const DEFAULT_PORT: u16 = 8443;
const CHECK_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct GatewayFlags {
    /// Runs a gateway: ingress, terminating or api
    #[arg(long, value_name = "KIND", value_parser = kind)]
    gateway: Option<ServiceKind>,
    /// The gateway's name, and so its config entry's; by default KIND-gateway
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// Registers the gateway with the agent first
    #[arg(long)]
    register: bool,
    /// The gateway's address and port, by default :8443. Sidecars reach a terminating gateway
    /// there, and the others answer /ready there
    #[arg(long, value_name = "ADDRESS")]
    address: Option<String>,
    /// With -register: NAME=ADDRESS:PORT to listen on in place of -address; may be repeated
    #[arg(long, value_name = "NAME=ADDRESS", requires = "register")]
    bind_address: Vec<String>,
    /// With -register: removes the gateway once its check has failed for this long
    #[arg(long, value_name = "DURATION", requires = "register")]
    deregister_after_critical: Option<GoDuration>,
    #[arg(long, hide = true)]
    mesh_gateway: bool,
    #[arg(long, hide = true)]
    expose_servers: bool,
    #[arg(long, hide = true)]
    wan_address: Option<String>,
}

const NO_MESH_GATEWAYS: &str =
    "this version of tribune does not have mesh gateways, which join datacenters";

fn kind(word: &str) -> Result<ServiceKind, String> {
    match format!("{}-gateway", word.trim()).parse() {
        Ok(ServiceKind::MeshGateway) => Err(NO_MESH_GATEWAYS.into()),
        other => other.map_err(|_| "use ingress, terminating or api".into()),
    }
}

impl GatewayFlags {
    /// `named` is the proxy that other flags name.
    pub async fn find(
        &self,
        client: &Client,
        named: Option<Registered>,
    ) -> Result<Option<Registered>> {
        ensure!(!self.mesh_gateway && !self.expose_servers, NO_MESH_GATEWAYS);
        output::idle_flag(self.wan_address.is_some(), "-wan-address", "without mesh gateways");
        let Some(kind) = self.gateway else {
            output::idle_flag(self.address.is_some(), "-address", "without -gateway");
            ensure!(
                !self.register && self.service.is_none(),
                "-register and -service need -gateway"
            );
            return Ok(named);
        };
        let name = non_empty(self.service.clone());
        if self.register {
            ensure!(
                named.as_ref().is_none_or(|it| it.node.is_none()),
                "-register needs an agent: leave out -node-name"
            );
            let name = name.unwrap_or(kind.to_string());
            let id = named.map_or(name.clone(), |it| it.id);
            let definition = self.definition(kind, name, id.clone())?;
            client.register_service(&definition).await.context("Error registering the gateway")?;
            return Ok(Some(Registered { id, node: None }));
        } else if named.is_some() {
            return Ok(named);
        }
        let all: BTreeMap<String, Service> =
            client.get("agent/services").json().await.context("Error looking up the gateway")?;
        let is_meant = |it: &Service| {
            it.kind == kind && name.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(&it.name))
        };
        match &Vec::from_iter(all.into_values().filter(is_meant).map(|it| it.id))[..] {
            [] => bail!("The agent has no such {kind} that the token can read: add -register"),
            [id] => Ok(Some(Registered { id: id.clone(), node: None })),
            several => bail!(
                "More than one {kind} is registered: name one of {} with -proxy-id",
                several.join(", ")
            ),
        }
    }

    /// Where `/ready` is served for the gateway's health check, if its own port is not used otherwise.
    pub fn ready_address(&self, service: &Service) -> Result<Option<SocketAddr>> {
        let (id, actual) = (&service.id, service.kind);
        match self.gateway {
            Some(kind) if kind != actual => bail!("{id:?} is not registered as a {kind}"),
            Some(ServiceKind::IngressGateway | ServiceKind::ApiGateway)
                if self.register || self.address.is_some() =>
            {
                self.address().map(Some)
            }
            _ => Ok(None),
        }
    }

    fn address(&self) -> Result<SocketAddr> {
        let Some(given) = non_empty(self.address.clone()) else {
            return Ok((Ipv4Addr::UNSPECIFIED, DEFAULT_PORT).into());
        };
        bind_address(&given).context("Invalid -address")
    }

    fn definition(&self, kind: ServiceKind, name: String, id: String) -> Result<ServiceDefinition> {
        let (address, mut config) = (self.address()?, Opaque::new());
        let named = |text: &String| {
            let (name, address) = text.split_once('=').context("write it as NAME=ADDRESS:PORT")?;
            let address = bind_address(address)?;
            anyhow::Ok((name.to_owned(), json!({"address": address.ip(), "port": address.port()})))
        };
        if !self.bind_address.is_empty() {
            let binds: Value = self
                .bind_address
                .iter()
                .map(named)
                .collect::<Result<_>>()
                .context("Invalid -bind-address")?;
            config.insert("envoy_gateway_bind_addresses".into(), binds);
            config.insert("envoy_gateway_no_default_bind".into(), true.into());
        }
        let own = Some(address.ip()).filter(|ip| !ip.is_unspecified());
        let check = CheckDefinition {
            name: format!("{kind} listening"),
            tcp: SocketAddr::new(own.unwrap_or(IpAddr::from(Ipv4Addr::LOCALHOST)), address.port())
                .to_string(),
            interval: CHECK_INTERVAL.into(),
            deregister_critical_service_after: self.deregister_after_critical.unwrap_or_default(),
            ..CheckDefinition::default()
        };
        Ok(ServiceDefinition {
            kind,
            id,
            name,
            address: own.map(|ip| ip.to_string()).unwrap_or_default(),
            port: address.port(),
            proxy: Proxy { config, ..Proxy::default() },
            check: Some(check),
            ..ServiceDefinition::default()
        })
    }
}

/// It may be an address template, as in an agent's configuration.
fn bind_address(text: &str) -> Result<SocketAddr> {
    let rendered = sockaddr::render(text, &ThisMachine.interfaces()?)?;
    parse_bind_address(&rendered).map_err(|fault| anyhow!(fault))
}
