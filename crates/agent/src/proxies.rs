//! The ports that the agent chooses for proxies: a sidecar's own, and those of exposed checks.

use std::collections::BTreeSet;

use imbl::OrdMap;
use tribune_model::{
    CheckKind, Error, ExposedPath, HttpProbe, Probe, Protocol, Result, Service, ServiceSpec,
};
use url::Url;

use crate::ProxyPorts;
use crate::registry::Edit;

const GRPC_HEALTH_PATH: &str = "/grpc.health.v1.Health/Check";

/// A check that goes through its service's proxy.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Exposure {
    pub proxy_id: String,
    pub path: ExposedPath,
    /// The check's own, aimed at the proxy.
    pub probe: Probe,
}

impl Edit {
    /// Each service, and then its sidecar as one of its own, with a port.
    pub fn with_sidecars(
        &mut self,
        specs: Vec<ServiceSpec>,
        ports: &ProxyPorts,
    ) -> Result<Vec<ServiceSpec>> {
        let mut all = Vec::new();
        for mut spec in specs {
            let sidecar = spec.sidecar.take();
            self.set_sidecar(&spec.service.id, false);
            sidecar.iter().for_each(|sidecar| self.set_sidecar(&sidecar.service.id, true));
            all.extend([spec].into_iter().chain(sidecar.map(|sidecar| *sidecar)));
        }
        let lacks_port =
            |spec: &ServiceSpec| spec.service.sidecar().is_some() && spec.service.port == 0;
        if !all.iter().any(lacks_port) {
            return Ok(all);
        }
        let services = &self.registry.services;
        let given: BTreeSet<_> = all.iter().map(|spec| spec.service.port).collect();
        let held: BTreeSet<_> = services.values().map(|entry| entry.value.port).collect();
        let mut free =
            ports.sidecars.clone().filter(|it| !given.contains(it) && !held.contains(it));
        for spec in all.iter_mut().filter(|spec| lacks_port(spec)) {
            let own = services.get(&spec.service.id).map(|entry| entry.value.port);
            let port = own.filter(|port| !given.contains(port)).or_else(|| free.next());
            spec.assign_port(port.ok_or_else(|| exhausted("sidecar"))?);
        }
        Ok(all)
    }

    fn set_sidecar(&mut self, id: &str, is_sidecar: bool) {
        let sidecars = &mut self.registry.sidecars;
        let was = if is_sidecar { sidecars.insert(id.into()) } else { sidecars.remove(id) };
        if was.is_some() != is_sidecar {
            self.services.insert(id.into());
        }
    }

    /// Brings the exposed checks into line with the rest. A check keeps its port.
    pub fn expose_checks(&mut self, ports: &ProxyPorts) -> Result<()> {
        let (registry, mut exposed) = (&self.registry, OrdMap::new());
        let port_of = |id: &str| registry.exposed.get(id).map(|it| it.path.listener_port);
        let held: BTreeSet<_> = registry.exposed.keys().filter_map(|id| port_of(id)).collect();
        let mut free = ports.exposed.clone().filter(|port| !held.contains(port));
        for entry in registry.exposing.iter().filter_map(|id| registry.services.get(id)) {
            let Some(proxy) = &entry.value.proxy else { continue };
            // Its token was checked for the name, so the ID must not lead to another service.
            let is_own = |id: &&String| {
                registry.services.get(*id).is_some_and(|it| proxy.stands_for(&it.value))
            };
            let service_id = Some(&proxy.destination_service_id).filter(is_own);
            for check in service_id.into_iter().flat_map(|id| registry.checks_of(id)) {
                let CheckKind::Probe { probe, .. } = &check.value.kind else { continue };
                if through(&entry.value, probe, 0).is_some() {
                    let own =
                        |port: &u16| proxy.expose.paths.iter().all(|it| it.listener_port != *port);
                    let port = port_of(&check.value.id).or_else(|| free.find(own));
                    let exposure =
                        through(&entry.value, probe, port.ok_or_else(|| exhausted("expose"))?);
                    exposed.extend(exposure.map(|it| (check.value.id.clone(), it)));
                }
            }
        }
        let ids = exposed.keys().chain(registry.exposed.keys());
        self.checks.extend(ids.filter(|id| exposed.get(*id) != registry.exposed.get(*id)).cloned());
        self.registry.exposed = exposed;
        Ok(())
    }
}

/// `None` for a probe that a proxy cannot carry.
fn through(proxy: &Service, probe: &Probe, listener_port: u16) -> Option<Exposure> {
    let host = match proxy.address.as_str() {
        "" => "127.0.0.1".into(),
        v6 if v6.contains(':') => format!("[{v6}]"),
        other => other.into(),
    };
    let (probe, path, local_path_port, protocol) = match probe {
        Probe::Http(http) => {
            let mut url = Url::parse(&http.url).ok().filter(|url| url.scheme() == "http")?;
            let (path, port) = (url.path().into(), url.port_or_known_default()?);
            url.set_host(Some(&host)).ok().and(url.set_port(Some(listener_port)).ok())?;
            (Probe::Http(HttpProbe { url: url.into(), ..http.clone() }), path, port, Protocol::Http)
        }
        Probe::Grpc { target, tls: None } => {
            let (address, service) = target.split_at(target.find('/').unwrap_or(target.len()));
            let port = address.rsplit_once(':')?.1.parse().ok()?;
            let probe =
                Probe::Grpc { target: format!("{host}:{listener_port}{service}"), tls: None };
            (probe, GRPC_HEALTH_PATH.into(), port, Protocol::Http2)
        }
        _ => return None,
    };
    let path =
        ExposedPath { listener_port, path, local_path_port, protocol, parsed_from_check: true };
    Some(Exposure { proxy_id: proxy.id.clone(), path, probe })
}

fn exhausted(kind: &str) -> Error {
    Error::Invalid(format!(
        "no port is left between ports.{kind}_min_port and ports.{kind}_max_port: widen that \
         range, or give the port yourself"
    ))
}
