//! The annotations that shape a pod's entries in the catalog. The webhook refuses what the
//! controller could not follow, because both read them here.

use k8s_openapi::api::core::v1::Pod;
use tribune_model::{
    Meta, Opaque, Proxy, ProxyMode, ReservedKeys, Service, ServiceKind, Upstream, is_dns_label,
    validate_meta,
};

use super::{Annotations, INBOUND_PORT, containers, list, port_among, text, upstreams};

/// Each takes a port from ranges that are 100 apart.
const MAX_SERVICES: usize = 100;
/// The controller adds seven, and the catalog takes 64.
const MAX_META: usize = 57;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listing {
    /// Empty if a Service, or else the ServiceAccount, gives the name.
    pub names: Vec<String>,
    /// One for each name, and at least one. 0 is none.
    pub ports: Vec<u16>,
    pub only_service: Option<String>,
    /// Each with the start of its environment variables' names.
    pub upstreams: Vec<(String, Upstream)>,
    pub tags: Vec<String>,
    pub meta: Meta,
    pub config: Opaque,
    pub is_transparent: bool,
    pub scrape_port: Option<u16>,
}

impl Listing {
    pub fn read(given: &mut Annotations, pod: &Pod, datacenter: &str) -> Self {
        let port = |text: &str| port_among(containers(pod), text);
        let names = given.read("connect-service", names).unwrap_or_default();
        let scrape_port = given.read("prometheus-scrape-port", port).unwrap_or(20200);
        let mut listing = Self {
            ports: ports(given, pod, names.len()),
            names,
            only_service: given.read("kubernetes-service", service_name),
            upstreams: given
                .read("connect-service-upstreams", list(|it| upstreams::parse(it, port)))
                .unwrap_or_default(),
            tags: given
                .read("service-tags", |text| Ok(crate::split_tags(text)))
                .unwrap_or_default(),
            meta: meta(given),
            config: Opaque::new(),
            is_transparent: given.switch("transparent-proxy") == Some(true),
            scrape_port: (given.switch("enable-metrics") == Some(true)).then_some(scrape_port),
        };
        if let Err(fault) = listing.check(datacenter) {
            given.refuse("connect-service-upstreams", fault);
        } else if let Some(config) = given.read("proxy-config-map", config) {
            listing.config = config;
            listing
                .check(datacenter)
                .unwrap_or_else(|fault| given.refuse("proxy-config-map", fault));
        }
        listing
    }

    pub fn is_multi_port(&self) -> bool {
        self.names.len() > 1
    }

    /// The sidecar of the service at this position, without its ID, address and labels.
    pub fn proxy(&self, position: usize, name: &str) -> Service {
        let port = self.ports.get(position).copied().unwrap_or_default();
        let mut config = self.config.clone();
        config.extend(
            self.scrape_port.map(|port| {
                ("envoy_prometheus_bind_addr".into(), format!("0.0.0.0:{port}").into())
            }),
        );
        let proxy = Proxy {
            destination_service_name: name.into(),
            local_service_address: if port == 0 { "" } else { "127.0.0.1" }.into(),
            local_service_port: port,
            mode: if self.is_transparent { ProxyMode::Transparent } else { ProxyMode::Direct },
            upstreams: self
                .upstreams
                .iter()
                .filter(|_| position == 0)
                .map(|(_, it)| it.clone())
                .collect(),
            config,
            ..Proxy::default()
        };
        Service {
            kind: ServiceKind::ConnectProxy,
            name: format!("{name}-sidecar-proxy"),
            port: INBOUND_PORT + position as u16,
            proxy: Some(Box::new(proxy)),
            ..Service::default()
        }
    }

    fn check(&self, datacenter: &str) -> Result<(), String> {
        if let Some((_, it)) =
            self.upstreams.iter().find(|(_, it)| self.ports.contains(&it.local_bind_port))
        {
            return Err(format!(
                "{} would listen on the pod's own port {}: give it another",
                it.destination_name, it.local_bind_port
            ));
        }
        let proxy = self.proxy(0, "any").proxy.unwrap_or_default();
        proxy.validate().and_then(|()| proxy.require_runnable(datacenter)).map_err(|it| it.message)
    }
}

fn names(text: &str) -> Result<Vec<String>, String> {
    let is_plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    let names = list(super::text)(text)?;
    if let Some(name) = names.iter().find(|it| it.len() > 200 || !it.chars().all(is_plain)) {
        return Err(format!(
            "{name:.80?} is not a name: use up to 200 letters, digits, dashes, dots and underscores"
        ));
    } else if names.len() > MAX_SERVICES {
        return Err(format!("a pod may have {MAX_SERVICES} services"));
    }
    for (at, name) in names.iter().enumerate().filter(|_| names.len() > 1) {
        if names[..at].contains(&service_name(name)?) {
            return Err(format!("{name:?} is there twice"));
        }
    }
    Ok(names)
}

fn service_name(text: &str) -> Result<String, String> {
    match is_dns_label(text) && text == text.to_lowercase() {
        true => Ok(text.into()),
        false => Err(format!(
            "no Service can have the name {text:.80?}: give that of one in the pod's namespace"
        )),
    }
}

fn ports(given: &mut Annotations, pod: &Pod, services: usize) -> Vec<u16> {
    const KEY: &str = "connect-service-port";
    let port = |text: &str| port_among(containers(pod), text);
    let declared = containers(pod).take(1).flat_map(|first| first.ports.iter().flatten());
    let declared = || declared.filter_map(|it| it.container_port.try_into().ok()).collect();
    let mistakes = given.mistakes.len();
    let ports: Vec<_> = given.read(KEY, list(port)).unwrap_or_else(declared);
    if services > 1 {
        if ports.len() != services && given.mistakes.len() == mistakes {
            let fault = format!("{services} names need as many ports, in the same order, in {KEY}");
            given.refuse("connect-service", fault);
        }
        return ports;
    }
    let chosen =
        given.read("connect-service-default-port", port).or(ports.first().copied()).unwrap_or(0);
    if ports.len() > 1 && given.is_own(KEY) {
        given.warnings.push(format!("Only port {chosen} is in the mesh: to serve the others, give connect-service a name for each"));
    }
    vec![chosen]
}

fn meta(given: &mut Annotations) -> Meta {
    let mut meta = Meta::new();
    for (at, key) in given.meta_keys().into_iter().enumerate() {
        let pair = |value: &str| {
            let pair = Meta::from([(key.clone(), text(value)?)]);
            validate_meta(&pair, ReservedKeys::Refuse).map_err(|it| it.message)?;
            if at < MAX_META {
                Ok(pair)
            } else {
                Err(format!("a pod may have {MAX_META} of these"))
            }
        };
        meta.extend(given.read(&format!("service-meta-{key}"), pair).unwrap_or_default());
    }
    meta
}

fn config(text: &str) -> Result<Opaque, String> {
    serde_json::from_str(text).map_err(|error| {
        format!("write a JSON object, such as {{\"protocol\": \"http\"}}: {error}")
    })
}
