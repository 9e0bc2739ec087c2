//! The containers and volumes that a pod is given.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Capabilities, Container, ContainerPort, EmptyDirVolumeSource, EnvVar, EnvVarSource,
    HTTPGetAction, Lifecycle, LifecycleHandler, ObjectFieldSelector, PodSpec, Probe,
    ProjectedVolumeSource, ResourceRequirements, SeccompProfile, SecretVolumeSource,
    SecurityContext, ServiceAccountTokenProjection, Volume, VolumeMount, VolumeProjection,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::de::DeserializeOwned;

use super::{Context, Settings};
use crate::pods::{
    Annotations, BRIEF_VARIABLE, Brief, DEPARTURE_PATH, INIT_CONTAINER, Listing, READY_PATH,
    SHARED_DIRECTORY, STATUS_PORT, list, number,
};

pub const SIDECAR_USER: i64 = 5995;
pub const INIT_USER: i64 = 5996;
const SHARED_VOLUME: &str = "consul-connect-inject-data";
const TOKEN_DIRECTORY: &str = "/consul/login";
const MAX_NAME_BYTES: usize = 63;
/// In seconds, unless the pod says otherwise. The servers may be electing a leader.
const STARTUP_PATIENCE: i32 = 120;

pub struct Additions {
    resources: ResourceRequirements,
    volumes: Vec<Volume>,
    mounts: Vec<VolumeMount>,
    /// The containers that get the shared volume too.
    sharers: Vec<String>,
    startup: Probe,
    liveness_failures: Option<i32>,
}

impl Additions {
    pub fn read(given: &mut Annotations, spec: &PodSpec) -> Self {
        let mut quantities = |bound: &str| {
            let read = |what: &str| {
                Some((
                    what.to_owned(),
                    given.read(&format!("sidecar-proxy-{what}-{bound}"), quantity)?,
                ))
            };
            Some(["cpu", "memory"].into_iter().filter_map(read).collect::<BTreeMap<_, _>>())
                .filter(|it| !it.is_empty())
        };
        let resources = ResourceRequirements {
            requests: quantities("request"),
            limits: quantities("limit"),
            claims: None,
        };
        let mut count = |key| given.read(key, number::<u16>).map(i32::from).filter(|it| *it > 0);
        let failures = [
            count("sidecar-proxy-startup-failure-seconds"),
            count("sidecar-probe-failure-threshold"),
        ];
        let startup = Probe {
            initial_delay_seconds: count("sidecar-initial-probe-check-delay-seconds"),
            period_seconds: count("sidecar-probe-period-seconds").or(Some(1)),
            timeout_seconds: count("sidecar-probe-check-timeout-seconds").or(Some(5)),
            failure_threshold: failures.into_iter().flatten().max().or(Some(STARTUP_PATIENCE)),
            ..Probe::default()
        };
        let liveness_failures = count("sidecar-proxy-liveness-failure-seconds");
        let container = |name: &str| match spec.containers.iter().any(|it| it.name == name) {
            true => Ok(name.to_owned()),
            false => Err(format!("the pod has no container {name:.80?}")),
        };
        Self {
            volumes: given.read("consul-sidecar-user-volume", array).unwrap_or_default(),
            mounts: given.read("consul-sidecar-user-volume-mount", array).unwrap_or_default(),
            sharers: given.read("connect-inject-mount-volume", list(container)).unwrap_or_default(),
            resources,
            startup,
            liveness_failures,
        }
    }

    pub fn add_to(self, spec: &mut PodSpec, listing: &Listing, brief: &Brief, context: &Context) {
        for container in spec.containers.iter_mut().filter(|it| self.sharers.contains(&it.name)) {
            container
                .volume_mounts
                .get_or_insert_default()
                .push(mount(SHARED_VOLUME, SHARED_DIRECTORY));
        }
        let mut volumes = vec![shared_volume()];
        let (mut inits, mut sidecars) = (Vec::new(), Vec::new());
        for position in 0..listing.names.len().max(1) {
            let mut brief = Brief { position: position as u16, ..brief.clone() };
            brief.service =
                listing.names.get(position).filter(|_| listing.is_multi_port()).cloned();
            let login = context.settings.auth_method.as_ref().map(|_| token_volume(spec, &brief));
            let base = base(&brief, login.as_ref(), context.settings, context.servers_ca);
            inits.push(init(base.clone(), &brief, context));
            sidecars.push(self.sidecar(base, &brief, listing));
            volumes.extend(login);
        }
        let own = spec.init_containers.get_or_insert_default();
        let at = place_among(own, brief);
        own.splice(at..at, inits.into_iter().chain(sidecars));
        for secret in &context.settings.image_pull_secrets {
            let secrets = spec.image_pull_secrets.get_or_insert_default();
            secrets.extend((!secrets.contains(secret)).then(|| secret.clone()));
        }
        spec.volumes.get_or_insert_default().extend(volumes.into_iter().chain(self.volumes));
    }

    fn sidecar(&self, mut base: Container, brief: &Brief, listing: &Listing) -> Container {
        let http_get = status_page(brief, READY_PATH);
        let probe = |period, failures| Probe {
            http_get: http_get.clone(),
            period_seconds: Some(period),
            timeout_seconds: Some(5),
            failure_threshold: Some(failures),
            ..Probe::default()
        };
        base.volume_mounts.get_or_insert_default().extend(self.mounts.clone());
        let scraped = |port: u16| {
            vec![ContainerPort {
                name: Some("prometheus".into()),
                container_port: port.into(),
                ..Default::default()
            }]
        };
        Container {
            name: suffixed("consul-dataplane", brief),
            command: Some(["tribune", "k8s", "dataplane"].map(String::from).into()),
            restart_policy: Some("Always".into()),
            resources: Some(self.resources.clone()),
            security_context: Some(unprivileged(SIDECAR_USER)),
            ports: listing.scrape_port.map(scraped),
            startup_probe: Some(Probe { http_get: http_get.clone(), ..self.startup.clone() }),
            readiness_probe: Some(probe(5, 3)),
            liveness_probe: self.liveness_failures.map(|failures| probe(1, failures)),
            ..base
        }
    }
}

/// The only container of a gateway's pod, and its volumes.
pub fn standalone_proxy(
    brief: &Brief,
    settings: &Settings,
    servers_ca: Option<&str>,
) -> (Container, Vec<Volume>) {
    let login = settings.auth_method.as_ref().map(|_| token_volume(&PodSpec::default(), brief));
    let departure =
        LifecycleHandler { http_get: status_page(brief, DEPARTURE_PATH), ..Default::default() };
    let container = Container {
        name: "gateway".into(),
        command: Some(["tribune", "k8s", "dataplane"].map(String::from).into()),
        security_context: Some(unprivileged(SIDECAR_USER)),
        readiness_probe: Some(Probe {
            http_get: status_page(brief, READY_PATH),
            period_seconds: Some(2),
            timeout_seconds: Some(5),
            ..Probe::default()
        }),
        lifecycle: Some(Lifecycle { pre_stop: Some(departure), ..Lifecycle::default() }),
        ..base(brief, login.as_ref(), settings, servers_ca)
    };
    (container, [shared_volume()].into_iter().chain(login).collect())
}

fn status_page(brief: &Brief, path: &str) -> Option<HTTPGetAction> {
    let port = IntOrString::Int((STATUS_PORT + brief.position).into());
    Some(HTTPGetAction { path: Some(path.into()), port, ..Default::default() })
}

fn shared_volume() -> Volume {
    let memory = Some(EmptyDirVolumeSource { medium: Some("Memory".into()), size_limit: None });
    Volume { name: SHARED_VOLUME.into(), empty_dir: memory, ..Volume::default() }
}

/// Before the first of the pod's own init containers whose traffic will be redirected.
fn place_among(own: &[Container], brief: &Brief) -> usize {
    let is_redirected = |it: &Container| {
        brief.by_plugin.is_some() || brief.redirection.is_some() && it.restart_policy.is_some()
    };
    own.iter().position(is_redirected).unwrap_or(own.len())
}

fn init(base: Container, brief: &Brief, context: &Context) -> Container {
    let mut security = unprivileged(INIT_USER);
    if brief.redirection.is_some() && brief.by_plugin.is_none() {
        (security.run_as_user, security.run_as_group, security.run_as_non_root) =
            (Some(0), Some(0), Some(false));
        security.capabilities.get_or_insert_default().add =
            Some(vec!["NET_ADMIN".into(), "NET_RAW".into()]);
    }
    Container {
        name: suffixed(INIT_CONTAINER, brief),
        command: Some(["tribune", "k8s", "connect-init"].map(String::from).into()),
        resources: Some(context.settings.init_resources.clone()),
        security_context: Some(security),
        ..base
    }
}

/// What the init container and the sidecar share.
fn base(
    brief: &Brief,
    login: Option<&Volume>,
    settings: &Settings,
    servers_ca: Option<&str>,
) -> Container {
    // Or Kubernetes would put variables in for `$(NAME)`.
    let literal = |text: &str| text.replace('$', "$$");
    let fields = [
        ("POD_NAME", "metadata.name"),
        ("POD_NAMESPACE", "metadata.namespace"),
        ("POD_UID", "metadata.uid"),
        ("POD_IP", "status.podIP"),
        ("NODE_NAME", "spec.nodeName"),
        ("HOST_IP", "status.hostIP"),
    ];
    let fields = fields.map(|(name, path)| {
        let field_ref = Some(ObjectFieldSelector { field_path: path.into(), api_version: None });
        EnvVar {
            name: name.into(),
            value: None,
            value_from: Some(EnvVarSource { field_ref, ..Default::default() }),
        }
    });
    let brief = serde_json::json!(brief).to_string();
    let values = [
        (BRIEF_VARIABLE, Some(brief.as_str())),
        ("CONSUL_CACERT_PEM", servers_ca),
        ("CONSUL_LOGIN_AUTH_METHOD", settings.auth_method.as_deref()),
        ("CONSUL_LOGIN_BEARER_TOKEN_FILE", login.map(|_| "/consul/login/token")),
        ("XTABLES_LOCKFILE", Some("/consul/connect-inject/xtables.lock")),
    ];
    let values = values.into_iter().filter_map(|(name, value)| {
        Some(EnvVar { name: name.into(), value: Some(literal(value?)), value_from: None })
    });
    let login = login.map(|volume| VolumeMount {
        read_only: Some(true),
        ..mount(&volume.name, TOKEN_DIRECTORY)
    });
    Container {
        image: Some(settings.image.clone()),
        image_pull_policy: settings.image_pull_policy.clone(),
        args: Some(settings.pod_flags.iter().map(|it| literal(it)).collect()),
        env: Some(fields.into_iter().chain(values).collect()),
        volume_mounts: Some(
            [mount(SHARED_VOLUME, SHARED_DIRECTORY)].into_iter().chain(login).collect(),
        ),
        ..Container::default()
    }
}

/// A token of the pod's own, whatever `automountServiceAccountToken` says. A further service's is
/// in the Secret of its name.
fn token_volume(spec: &PodSpec, brief: &Brief) -> Volume {
    let volume = Volume { name: suffixed("consul-login", brief), ..Volume::default() };
    if brief.service.is_some() && brief.service != spec.service_account_name {
        let secret =
            SecretVolumeSource { secret_name: brief.service.clone(), ..Default::default() };
        return Volume { secret: Some(secret), ..volume };
    }
    let service_account_token =
        Some(ServiceAccountTokenProjection { path: "token".into(), ..Default::default() });
    let sources = Some(vec![VolumeProjection { service_account_token, ..Default::default() }]);
    Volume { projected: Some(ProjectedVolumeSource { sources, default_mode: None }), ..volume }
}

fn suffixed(name: &str, brief: &Brief) -> String {
    match &brief.service {
        None => name.into(),
        Some(service) if name.len() + service.len() < MAX_NAME_BYTES => format!("{name}-{service}"),
        Some(_) => format!("{name}-{}", brief.position),
    }
}

fn mount(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { name: volume.into(), mount_path: path.into(), ..VolumeMount::default() }
}

fn unprivileged(user: i64) -> SecurityContext {
    SecurityContext {
        run_as_user: Some(user),
        run_as_group: Some(user),
        run_as_non_root: Some(true),
        read_only_root_filesystem: Some(true),
        allow_privilege_escalation: Some(false),
        capabilities: Some(Capabilities { add: None, drop: Some(vec!["ALL".into()]) }),
        seccomp_profile: Some(SeccompProfile {
            type_: "RuntimeDefault".into(),
            localhost_profile: None,
        }),
        ..SecurityContext::default()
    }
}

fn quantity(text: &str) -> Result<Quantity, String> {
    const UNITS: [&str; 16] =
        ["", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    let is_amount =
        |amount: &str| amount.parse::<f64>().is_ok_and(|it| it.is_finite() && it >= 0.0);
    match UNITS.iter().filter_map(|unit| text.strip_suffix(unit)).any(is_amount) {
        true => Ok(Quantity(text.into())),
        false => Err(format!("{text:.40?} is not a quantity: write it like 100m or 64Mi")),
    }
}

fn array<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    serde_json::from_str(text)
        .map_err(|error| format!("write a JSON array, as in a pod's spec: {error}"))
}
