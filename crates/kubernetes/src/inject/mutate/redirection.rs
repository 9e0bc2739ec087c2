//! What is sent through a transparent pod's sidecar, and what is not.

use k8s_openapi::api::core::v1::PodSpec;
use tribune_mesh::redirection::{Redirection, check_port, check_user, parse_network};

use super::containers::{INIT_USER, SIDECAR_USER};
use super::{Context, probes};
use crate::pods::{Annotations, Brief, DNS_PORT, Listing, STATUS_PORT, list};

const TRANSPARENT: &str = "transparent-proxy";
const EVERYWHERE: [&str; 2] = ["0.0.0.0/0", "::/0"];

/// Fills in the brief, and moves the probes that would no longer reach the application.
pub fn plan(
    given: &mut Annotations,
    spec: &mut PodSpec,
    listing: &Listing,
    context: &Context,
    brief: &mut Brief,
) {
    let mut redirection = exclusions(given, listing.is_transparent);
    let moves_probes = given.switch("transparent-proxy-overwrite-probes") != Some(false);
    let takes_dns = given.switch("consul-dns") == Some(true);
    refuse_reserved_users(given, spec, listing.is_transparent);
    if !listing.is_transparent {
        if takes_dns {
            given.ignore("consul-dns", "it needs transparent-proxy");
        }
        return;
    } else if spec.host_network == Some(true) {
        return given.refuse(
            TRANSPARENT,
            "with hostNetwork it would redirect the whole node: set it to \"false\"",
        );
    }
    if takes_dns {
        (redirection.resolvers, redirection.dns_port) =
            (resolvers(spec, context.resolvers), DNS_PORT);
    }
    if moves_probes {
        brief.probes = probes::move_to_sidecar(given, spec, &redirection.exclude_inbound_ports);
    }
    let open = brief.probes.iter().map(|it| it.port).chain([STATUS_PORT]);
    redirection.exclude_inbound_ports.extend(open.map(|port| port.to_string()));
    if context.settings.uses_cni {
        let (mut whole, mut service) = (redirection.clone(), listing.proxy(0, "any"));
        service.proxy = service.proxy.map(|it| Box::new(it.with_defaults(context.central)));
        brief.by_plugin = whole.adopt(&service).ok().map(|()| whole);
    }
    brief.redirection = Some(redirection);
}

fn exclusions(given: &mut Annotations, is_transparent: bool) -> Redirection {
    let mut excluded = |what: &str, check: fn(&str) -> Result<(), String>| {
        let key = format!("transparent-proxy-exclude-{what}");
        if !is_transparent {
            given.ignore(&key, "the pod has no transparent proxy");
        }
        given.read(&key, list(|item| check(item).map(|()| item.to_owned()))).unwrap_or_default()
    };
    Redirection {
        proxy_user: SIDECAR_USER.to_string(),
        exclude_inbound_ports: excluded("inbound-ports", check_port),
        exclude_outbound_ports: excluded("outbound-ports", check_port),
        exclude_outbound_networks: excluded("outbound-cidrs", |it| parse_network(it).map(drop)),
        exclude_users: [vec![INIT_USER.to_string()], excluded("uids", check_user)].concat(),
        ..Redirection::default()
    }
}

/// Those that the pod will find in its resolv.conf, which stays as its owner wrote it.
fn resolvers(spec: &PodSpec, of_cluster: &[String]) -> Vec<String> {
    let own = spec.dns_config.as_ref().and_then(|it| it.nameservers.clone()).unwrap_or_default();
    match spec.dns_policy.as_deref() {
        Some("None") => own,
        // The node's, which are not known yet.
        Some("Default") => EVERYWHERE.map(String::from).into(),
        _ => [of_cluster, &own].concat(),
    }
}

/// Their traffic would pass the sidecar by.
fn refuse_reserved_users(given: &mut Annotations, spec: &PodSpec, is_transparent: bool) {
    let of_pod = spec.security_context.as_ref().and_then(|it| it.run_as_user);
    let sidecars = spec.init_containers.iter().flatten().filter(|it| it.restart_policy.is_some());
    for container in spec.containers.iter().chain(sidecars).filter(|_| is_transparent) {
        let user = container.security_context.as_ref().and_then(|it| it.run_as_user).or(of_pod);
        if let Some(user @ (SIDECAR_USER | INIT_USER)) = user {
            let name = &container.name;
            given.mistakes.push(format!("the container {name} runs as user {user}, whose traffic passes the mesh by: give it another runAsUser"));
        }
    }
}
