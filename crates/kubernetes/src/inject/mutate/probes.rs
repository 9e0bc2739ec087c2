//! The kubelet's calls to the application. It has no certificate, so redirection would stop them.

use std::time::Duration;

use k8s_openapi::api::core::v1::{
    self as core, Container, HTTPGetAction, LifecycleHandler, PodSpec,
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use tribune_model::{HttpProbe, Probe};

use crate::pods::{Annotations, DEPARTURE_PATH, MovedProbe, STATUS_PORT, port_among};

/// For the first container's liveness, readiness and startup. The next one has the ports after.
const FIRST_PORTS: [u16; 3] = [20300, 20400, 20500];
const MAX_CONTAINERS: usize = 100;

/// Those to a port that is `open` stay as they are.
pub fn move_to_sidecar(
    given: &mut Annotations,
    spec: &mut PodSpec,
    open: &[String],
) -> Vec<MovedProbe> {
    let mut moved = Vec::new();
    let containers = spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten());
    for (at, container) in containers.enumerate().take(MAX_CONTAINERS) {
        let declared = container.clone();
        warn_of_hooks(given, &declared);
        let Container { liveness_probe, readiness_probe, startup_probe, .. } = container;
        let probes = [liveness_probe, readiness_probe, startup_probe].map(Option::as_mut);
        for (first, probe) in
            FIRST_PORTS.into_iter().zip(probes).filter_map(|(first, it)| Some((first, it?)))
        {
            match target(probe, &declared) {
                Ok(Some((port, own))) if !open.contains(&port.to_string()) => {
                    moved.push(replace(probe, own, first + at as u16));
                }
                Ok(_) => {}
                Err(fault) => given
                    .mistakes
                    .push(format!("in a probe of the container {}, {fault}", declared.name)),
            }
        }
    }
    moved
}

/// `None` for a command, or a probe of another host.
fn target(probe: &core::Probe, container: &Container) -> Result<Option<(u16, Probe)>, String> {
    let resolve = |port: &IntOrString| match port {
        IntOrString::Int(number) => port_among([container], &number.to_string()),
        IntOrString::String(name) => port_among([container], name),
    };
    let is_local = |host: &Option<String>| host.as_deref().unwrap_or_default().is_empty();
    Ok(if let Some(get) = probe.http_get.as_ref().filter(|it| is_local(&it.host)) {
        let (port, scheme) =
            (resolve(&get.port)?, get.scheme.as_deref().unwrap_or("HTTP").to_lowercase());
        let path = get.path.as_deref().unwrap_or_default().trim_start_matches('/');
        let url = format!("{scheme}://127.0.0.1:{port}/{path}");
        Some((port, Probe::Http(HttpProbe { url, method: "GET".into(), ..HttpProbe::default() })))
    } else if let Some(socket) = probe.tcp_socket.as_ref().filter(|it| is_local(&it.host)) {
        let port = resolve(&socket.port)?;
        Some((port, Probe::Tcp { address: format!("127.0.0.1:{port}"), tls: None }))
    } else if let Some(grpc) = &probe.grpc {
        let port = resolve(&IntOrString::Int(grpc.port))?;
        let service = grpc.service.as_ref().filter(|it| !it.is_empty()).map(|it| format!("/{it}"));
        Some((
            port,
            Probe::Grpc {
                target: format!("127.0.0.1:{port}{}", service.unwrap_or_default()),
                tls: None,
            },
        ))
    } else {
        None
    })
}

fn replace(probe: &mut core::Probe, own: Probe, port: u16) -> MovedProbe {
    let get = probe.http_get.take().unwrap_or_default();
    probe.http_get = Some(HTTPGetAction {
        port: IntOrString::Int(port.into()),
        scheme: Some("HTTP".into()),
        ..get
    });
    (probe.tcp_socket, probe.grpc) = (None, None);
    let timeout =
        Duration::from_secs(probe.timeout_seconds.unwrap_or(1).max(1).unsigned_abs().into());
    MovedProbe { port, probe: own, timeout }
}

/// They are not moved, since anybody could then call them.
fn warn_of_hooks(given: &mut Annotations, container: &Container) {
    let mut hooks =
        container.lifecycle.iter().flat_map(|it| it.post_start.iter().chain(&it.pre_stop));
    if hooks.any(|hook| hook.http_get.is_some()) {
        let name = &container.name;
        given.warnings.push(format!("The kubelet cannot make {name}'s httpGet hooks unless their port is in transparent-proxy-exclude-inbound-ports: use exec"));
    }
}

/// Holds SIGTERM back until other sidecars have stopped sending to the pod. A container that has
/// its own hook is left to that.
pub fn delay_stopping(spec: &mut PodSpec) {
    let get = HTTPGetAction {
        path: Some(DEPARTURE_PATH.into()),
        port: IntOrString::Int(STATUS_PORT.into()),
        ..Default::default()
    };
    for container in &mut spec.containers {
        let hook = || LifecycleHandler { http_get: Some(get.clone()), ..Default::default() };
        container.lifecycle.get_or_insert_default().pre_stop.get_or_insert_with(hook);
    }
}
