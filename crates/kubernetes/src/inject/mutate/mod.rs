//! From a pod as it was submitted to the same pod in the mesh, or to why it cannot be.

mod containers;
mod metrics;
mod probes;
mod redirection;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{EnvVar, Pod, PodSpec};
use kube::ResourceExt;
use tribune_gostyle::flags::parse_bool;
use tribune_model::{ConfigEntry, VERSION};

use self::containers::Additions;
pub use self::containers::standalone_proxy;
use super::Settings;
use crate::pods::{
    self, Annotations, Brief, INIT_CONTAINER, INJECT_STATUS, Lifecycle, Listing, MANAGED_BY,
    ORIGINAL_POD, REDIRECTION, TRANSPARENT_STATUS, number, prefixed, unprefixed,
};

const INJECT: &str = "connect-inject";
/// The labels of a namespace that its pods inherit.
const INHERITED: [&str; 2] = ["transparent-proxy", "consul-dns"];

/// What is known besides the pod.
pub struct Context<'a> {
    pub settings: &'a Settings,
    pub namespace_labels: &'a BTreeMap<String, String>,
    /// The cluster's DNS servers.
    pub resolvers: &'a [String],
    /// Whether only the cluster's DNS knows the servers' name.
    pub needs_cluster_dns: bool,
    /// The authority of the servers' certificates, as PEM.
    pub servers_ca: Option<&'a str>,
    /// The `proxy-defaults` entry, as last seen.
    pub central: &'a [Arc<ConfigEntry>],
}

#[derive(Debug, PartialEq)]
pub enum Choice {
    Inject,
    /// With a warning, if it had asked to be injected.
    Skip(Option<String>),
}

pub fn choose(pod: &Pod, namespace: &str, settings: &Settings) -> Result<Choice, String> {
    let own = unprefixed(pod.annotations());
    // As when the API server asks again, after another webhook has changed it.
    if pods::containers(pod).any(|it| it.name.starts_with(INIT_CONTAINER)) {
        return Ok(Choice::Skip(None));
    }
    let given = own.get(INJECT).or(settings.defaults.get(INJECT));
    let is_wanted = given.map_or(Ok(false), |it| parse_bool(it.trim()));
    let is_wanted = is_wanted.map_err(|fault| format!("{}: {fault}", prefixed(INJECT)))?;
    let objection = if own.contains_key(INJECT_STATUS) {
        Some(format!("it has the annotation {}: remove that", prefixed(INJECT_STATUS)))
    } else if pod.labels().get("app").is_some_and(|app| app == "consul") {
        Some("the label app: consul marks the chart's own pods".into())
    } else {
        settings.objection_to(namespace)
    };
    let has_asked = is_wanted && own.contains_key(INJECT);
    Ok(match objection {
        None if is_wanted => Choice::Inject,
        Some(reason) if has_asked => {
            Choice::Skip(Some(format!("This pod is not in the mesh, since {reason}")))
        }
        _ => Choice::Skip(None),
    })
}

/// The new pod with warnings, or every mistake.
pub fn inject(original: &Pod, context: &Context) -> Result<(Pod, Vec<String>), Vec<String>> {
    let settings = context.settings;
    let mut inherited = settings.defaults.clone();
    inherited.extend(
        unprefixed(context.namespace_labels)
            .into_iter()
            .filter(|(key, _)| INHERITED.contains(&key.as_str())),
    );
    let given = &mut Annotations::new(unprefixed(original.annotations()), inherited);
    given.switch(INJECT);

    let listing = Listing::read(given, original, &settings.datacenter);
    let mut pod = original.clone();
    let spec = pod.spec.get_or_insert_default();
    let mut brief = brief(given, settings);
    brief.metrics = metrics::read(given, original, &listing, brief.envoy_arguments.is_some());
    redirection::plan(given, spec, &listing, context, &mut brief);
    given.mistakes.extend(dns_fault(spec).filter(|_| context.needs_cluster_dns));
    if listing.is_multi_port() {
        refuse_what_needs_one_service(given, &listing);
    }
    if brief.lifecycle.is_some() && listing.ports.iter().any(|port| *port != 0) {
        probes::delay_stopping(spec);
    }
    tell_of_upstreams(spec, &listing);
    Additions::read(given, spec).add_to(spec, &listing, &brief, context);

    given.warn_of_unknown();
    if !given.mistakes.is_empty() {
        return Err(std::mem::take(&mut given.mistakes));
    }
    stamp(&mut pod, original, &listing, &brief);
    Ok((pod, std::mem::take(&mut given.warnings)))
}

fn brief(given: &mut Annotations, settings: &Settings) -> Brief {
    let lifecycle = Lifecycle {
        port: given
            .read("sidecar-proxy-lifecycle-graceful-port", |it| pods::port_among([], it))
            .unwrap_or(20600),
        startup_path: given
            .read("sidecar-proxy-lifecycle-graceful-startup-path", path)
            .unwrap_or("/graceful_startup".into()),
        shutdown_path: given
            .read("sidecar-proxy-lifecycle-graceful-shutdown-path", path)
            .unwrap_or("/graceful_shutdown".into()),
    };
    let grace = given.read("sidecar-proxy-lifecycle-shutdown-grace-period-seconds", number::<u32>);
    let has_lifecycle = given.switch("enable-sidecar-proxy-lifecycle") != Some(false);
    let native = "the sidecar always starts before the application, and stops after it";
    for key in [
        "enable-consul-dataplane-as-sidecar",
        "enable-sidecar-proxy-lifecycle-shutdown-drain-listeners",
    ] {
        if given.switch(key) == Some(false) {
            given.ignore(key, native);
        }
    }
    // Each asks for what happens anyway.
    given.read("sidecar-proxy-lifecycle-startup-grace-period-seconds", number::<u32>);
    given.switch("use-proxy-health-check");
    Brief {
        datacenter: settings.datacenter.clone(),
        domain: settings.domain.clone(),
        envoy_arguments: envoy_arguments(given),
        drain_timeout: Duration::from_secs(grace.unwrap_or(30).into()) * u32::from(has_lifecycle),
        lifecycle: has_lifecycle.then_some(lifecycle),
        ..Brief::default()
    }
}

fn envoy_arguments(given: &mut Annotations) -> Option<Vec<String>> {
    let is_built_in = given.read("sidecar-proxy-type", |text| match text.to_lowercase().as_str() {
        "envoy" => Ok(false),
        "builtin" | "built-in" => Ok(true),
        _ => Err(format!("{text:.40?} is no sidecar: use envoy or builtin")),
    });
    let keys = ["envoy-extra-args", "consul-envoy-proxy-concurrency"];
    if is_built_in == Some(true) {
        keys.iter().for_each(|key| given.ignore(key, "the sidecar is not Envoy"));
        return None;
    }
    let words = |text: &str| shlex::split(text).ok_or("a quotation mark is not closed".into());
    let mut arguments = given.read(keys[0], words).unwrap_or_default();
    let workers = given.read(keys[1], number::<u16>).unwrap_or(2);
    if !arguments.iter().any(|it| it.starts_with("--concurrency")) {
        arguments.extend(["--concurrency".into(), workers.to_string()]);
    }
    Some(arguments)
}

fn path(text: &str) -> Result<String, String> {
    match text.starts_with('/') && text.parse::<http::uri::PathAndQuery>().is_ok() {
        true => Ok(text.into()),
        false => Err(format!("{text:.80?} is not a path: write it like /metrics")),
    }
}

fn dns_fault(spec: &PodSpec) -> Option<String> {
    let policy = match (spec.dns_policy.as_deref(), spec.host_network) {
        (None | Some("ClusterFirst" | "Default"), Some(true)) => "ClusterFirstWithHostNet",
        (Some("Default"), _) => "ClusterFirst",
        _ => return None,
    };
    Some(format!("with the node's DNS it could not find the servers: set dnsPolicy to {policy}"))
}

fn refuse_what_needs_one_service(given: &mut Annotations, listing: &Listing) {
    for (key, is_on) in [
        ("transparent-proxy", listing.is_transparent),
        ("enable-metrics", listing.scrape_port.is_some()),
    ] {
        if is_on {
            given.refuse(
                key,
                "a pod with several names in connect-service cannot have it: set it to \"false\"",
            );
        }
    }
    given.ignore("kubernetes-service", "each name in connect-service has the Service of that name");
}

fn tell_of_upstreams(spec: &mut PodSpec, listing: &Listing) {
    let variables = listing.upstreams.iter().flat_map(|(name, upstream)| {
        let host =
            Some(upstream.local_bind_address.as_str()).filter(|it| !matches!(*it, "" | "0.0.0.0"));
        [
            ("HOST", host.unwrap_or("127.0.0.1").to_owned()),
            ("PORT", upstream.local_bind_port.to_string()),
        ]
        .map(|(part, value)| EnvVar {
            name: format!("{name}_CONNECT_SERVICE_{part}"),
            value: Some(value),
            value_from: None,
        })
    });
    for container in spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten()) {
        for variable in variables.clone() {
            container.env.get_or_insert_default().push(variable);
        }
    }
}

/// What the pod inherited is written down, so that its entries do not change with the chart.
fn stamp(pod: &mut Pod, original: &Pod, listing: &Listing, brief: &Brief) {
    let pair = |(key, value): (&str, &str)| (prefixed(key), value.to_owned());
    pod.labels_mut().extend([(INJECT_STATUS, "injected"), MANAGED_BY].map(pair));
    let mut without_history = original.clone();
    without_history.metadata.managed_fields = None;
    let original = serde_json::json!(without_history).to_string();
    let annotations = pod.annotations_mut();
    annotations.extend(
        [
            (INJECT_STATUS, "injected"),
            (ORIGINAL_POD, &original),
            ("consul-k8s-version", VERSION),
            ("connect-k8s-version", VERSION),
            ("dual-stack", "false"),
        ]
        .map(pair),
    );
    annotations.extend(listing.is_transparent.then(|| pair((TRANSPARENT_STATUS, "enabled"))));
    annotations.extend(
        brief.by_plugin.as_ref().map(|it| pair((REDIRECTION, &serde_json::json!(it).to_string()))),
    );
    if let Some((port, metrics)) =
        listing.scrape_port.map(|it| it.to_string()).zip(brief.metrics.as_ref())
    {
        annotations
            .extend([("enable-metrics", "true"), ("prometheus-scrape-port", &port)].map(pair));
        let scheme = metrics.tls.as_ref().map(|_| ("scheme", "https"));
        let scraping = [("scrape", "true"), ("port", &port), ("path", &metrics.path)]
            .into_iter()
            .chain(scheme);
        annotations
            .extend(scraping.map(|(key, value)| (format!("prometheus.io/{key}"), value.into())));
    }
}
