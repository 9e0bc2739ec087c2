//! A check as it is registered with an agent, alone or inside a service.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tribune_gostyle::GoDuration;

use crate::encoding::is_default;
use crate::{
    AGENT_ALIVE_CHECK, CheckKind, CheckSpec, DefaultTenant, HttpProbe, Invalid, Probe, ProbeTls,
    Secret, Service, Status, Thresholds,
};

const NETWORK_TIMEOUT: Duration = Duration::from_secs(10);
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct CheckDefinition {
    /// Consul takes `ID` on a check of its own and `CheckID` inside a service. Both work in both.
    #[serde(rename = "ID", skip_serializing_if = "is_default")]
    pub id: String,
    #[serde(rename = "CheckID", alias = "check_id", skip_serializing_if = "is_default")]
    pub check_id: String,
    pub name: String,
    pub notes: String,
    #[serde(rename = "ServiceID", alias = "service_id", skip_serializing_if = "is_default")]
    pub service_id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub token: Secret,
    pub status: Status,
    #[serde(rename = "ScriptArgs", alias = "Args", alias = "script_args")]
    pub args: Vec<String>,
    #[serde(rename = "HTTP")]
    pub http: String,
    pub header: BTreeMap<String, Vec<String>>,
    pub method: String,
    pub body: String,
    #[serde(alias = "disable_redirects", skip_serializing_if = "is_default")]
    pub disable_redirects: bool,
    #[serde(rename = "TCP")]
    pub tcp: String,
    #[serde(rename = "TCPUseTLS", alias = "tcp_use_tls", skip_serializing_if = "is_default")]
    pub tcp_use_tls: bool,
    #[serde(rename = "UDP", skip_serializing_if = "is_default")]
    pub udp: String,
    #[serde(rename = "GRPC")]
    pub grpc: String,
    #[serde(rename = "GRPCUseTLS", alias = "grpc_use_tls")]
    pub grpc_use_tls: bool,
    #[serde(rename = "H2PING", skip_serializing_if = "is_default")]
    pub h2ping: String,
    /// True unless stated.
    #[serde(rename = "H2PingUseTLS", alias = "h2ping_use_tls", skip_serializing_if = "is_default")]
    pub h2ping_use_tls: Option<bool>,
    #[serde(rename = "TLSServerName", alias = "tls_server_name")]
    #[serde(skip_serializing_if = "is_default")]
    pub tls_server_name: String,
    #[serde(rename = "TLSSkipVerify", alias = "tls_skip_verify")]
    pub tls_skip_verify: bool,
    #[serde(alias = "alias_node")]
    pub alias_node: String,
    #[serde(alias = "alias_service")]
    pub alias_service: String,
    #[serde(rename = "DockerContainerID", alias = "docker_container_id")]
    pub docker_container_id: String,
    pub shell: String,
    #[serde(rename = "OSService", alias = "os_service", skip_serializing_if = "is_default")]
    pub os_service: String,
    pub interval: GoDuration,
    pub timeout: GoDuration,
    #[serde(rename = "TTL")]
    pub ttl: GoDuration,
    #[serde(alias = "success_before_passing")]
    pub success_before_passing: u32,
    #[serde(alias = "failures_before_warning", skip_serializing_if = "is_default")]
    pub failures_before_warning: u32,
    #[serde(alias = "failures_before_critical")]
    pub failures_before_critical: u32,
    #[serde(alias = "deregister_critical_service_after")]
    pub deregister_critical_service_after: GoDuration,
    #[serde(alias = "output_max_size")]
    pub output_max_size: usize,
    #[serde(skip_serializing)]
    pub namespace: DefaultTenant,
    #[serde(skip_serializing)]
    pub partition: DefaultTenant,
}

impl CheckDefinition {
    /// Resolves a check that is registered on its own.
    pub fn resolve(&self) -> Result<CheckSpec, Invalid> {
        if self.name.is_empty() {
            return Err(Invalid::new("name", "Missing check name: give the check a name"));
        }
        self.spec(self.given_id().unwrap_or(&self.name), &self.name, &self.service_id)
    }

    pub(super) fn resolve_within(
        &self,
        of: &Service,
        default_id: String,
    ) -> Result<CheckSpec, Invalid> {
        let default_name = format!("Service '{}' check", of.name);
        let name = if self.name.is_empty() { &default_name } else { &self.name };
        self.spec(self.given_id().unwrap_or(&default_id), name, &of.id)
    }

    /// Clients send `"Check": {}` for no check.
    pub(super) fn is_blank(&self) -> bool {
        is_default(self)
    }

    fn given_id(&self) -> Option<&str> {
        [&self.id, &self.check_id].into_iter().map(String::as_str).find(|id| !id.is_empty())
    }

    fn spec(&self, id: &str, name: &str, service_id: &str) -> Result<CheckSpec, Invalid> {
        let named = |fault: Invalid| Invalid {
            message: format!("Invalid check {id:?}: {}", fault.message),
            ..fault
        };
        if id == AGENT_ALIVE_CHECK {
            return Err(named(Invalid::new("id", "servers keep this ID; give it another")));
        }
        Ok(CheckSpec {
            id: id.into(),
            name: name.into(),
            notes: self.notes.clone(),
            service_id: service_id.into(),
            initial_status: self.status,
            kind: self.kind().map_err(named)?,
            deregister_after: self.deregister_critical_service_after.non_zero(),
            output_max_size: Some(self.output_max_size).filter(|size| *size > 0),
            token: self.token.clone().non_empty(),
        })
    }

    fn kind(&self) -> Result<CheckKind, Invalid> {
        let (interval, ttl) = (self.interval.non_zero(), self.ttl.non_zero());
        let alias = !self.alias_node.is_empty() || !self.alias_service.is_empty();
        let refuse = |field, message: &str| Err(Invalid::new(field, message));
        match (self.probe()?, interval, ttl) {
            (_, Some(_), Some(_)) | (Some(_), _, Some(_)) => refuse(
                "ttl",
                "Interval and TTL cannot both be specified: keep TTL if the service reports in, \
                 or Interval and a target if the agent should probe it",
            ),
            (Some(_), ..) | (_, Some(_), _) | (.., Some(_)) if alias => refuse(
                "alias_service",
                "an alias check takes no Interval, TTL or target of its own",
            ),
            (Some(_), None, None) => refuse(
                "interval",
                "Interval must be > 0 for Script, HTTP, H2PING, TCP, UDP or gRPC checks: add \
                 one, such as \"10s\"",
            ),
            (Some(probe), Some(interval), None) => {
                let default_timeout =
                    if probe.is_script() { SCRIPT_TIMEOUT } else { NETWORK_TIMEOUT };
                let timeout = self.timeout.non_zero().unwrap_or(default_timeout);
                Ok(CheckKind::Probe { probe, interval, timeout, thresholds: self.thresholds()? })
            }
            (None, None, Some(ttl)) => Ok(CheckKind::Ttl(ttl)),
            (None, None, None) if alias => Ok(CheckKind::Alias {
                node: non_empty(&self.alias_node),
                service_id: non_empty(&self.alias_service),
            }),
            (None, ..) => refuse(
                "ttl",
                "TTL must be > 0 for TTL checks; for another kind give HTTP, TCP, UDP, GRPC, \
                 H2PING or Args with an Interval, or an alias",
            ),
        }
    }

    fn thresholds(&self) -> Result<Thresholds, Invalid> {
        let (warning, critical) = (self.failures_before_warning, self.failures_before_critical);
        if warning > critical {
            let message = "FailuresBeforeWarning can't be higher than FailuresBeforeCritical";
            return Err(Invalid::new("failures_before_warning", message));
        }
        Ok(Thresholds {
            success_before_passing: self.success_before_passing,
            failures_before_warning: if warning == 0 { critical } else { warning },
            failures_before_critical: critical,
        })
    }

    fn probe(&self) -> Result<Option<Probe>, Invalid> {
        let container = non_empty(&self.docker_container_id);
        if container.is_none() && !self.docker_container_id.is_empty() {
            let message = "DockerContainerID is blank: name a container, or leave it out";
            return Err(Invalid::new("docker_container_id", message));
        }
        if container.is_some() && self.args.is_empty() {
            let message = "a Docker check needs Args: the command to run in the container";
            return Err(Invalid::new("docker_container_id", message));
        }
        if !self.os_service.is_empty() {
            let message = "tribune has no OS service checks: use Args with `systemctl is-active`";
            return Err(Invalid::new("os_service", message));
        }
        let tls = ProbeTls {
            server_name: non_empty(&self.tls_server_name),
            skip_verify: self.tls_skip_verify,
        };
        let tls_if = |wanted: bool| wanted.then(|| tls.clone());
        let h2ping_tls = tls_if(self.h2ping_use_tls.unwrap_or(true));
        let mut given = [
            (!self.args.is_empty()).then(|| match container {
                Some(container) => Probe::Docker { container, args: self.args.clone() },
                None => Probe::Script { args: self.args.clone() },
            }),
            non_empty(&self.http).map(|url| Probe::Http(self.http_probe(url, tls.clone()))),
            non_empty(&self.tcp)
                .map(|address| Probe::Tcp { address, tls: tls_if(self.tcp_use_tls) }),
            non_empty(&self.udp).map(|address| Probe::Udp { address }),
            non_empty(&self.grpc)
                .map(|target| Probe::Grpc { target, tls: tls_if(self.grpc_use_tls) }),
            non_empty(&self.h2ping).map(|address| Probe::H2Ping { address, tls: h2ping_tls }),
        ]
        .into_iter()
        .flatten();
        match (given.next(), given.next()) {
            (Some(first), Some(second)) => Err(Invalid::new(
                second.kind(),
                format!(
                    "one check cannot be both {} and {}: make it two checks",
                    first.kind(),
                    second.kind()
                ),
            )),
            (probe, _) => Ok(probe),
        }
    }

    fn http_probe(&self, url: String, tls: ProbeTls) -> HttpProbe {
        HttpProbe {
            url,
            method: non_empty(&self.method).map_or("GET".into(), |method| method.to_uppercase()),
            headers: self.header.clone(),
            body: self.body.clone(),
            disable_redirects: self.disable_redirects,
            tls,
        }
    }
}

fn non_empty(text: &str) -> Option<String> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(String::from)
}
