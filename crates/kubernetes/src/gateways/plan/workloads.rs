//! What runs a Gateway: an account, a Deployment, a Service, and a copy of its certificates.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tribune_model::ServiceKind;

use super::super::api::{ClassConfig, Infrastructure};
use super::super::kinds::Kind;
use super::super::objects::{MANAGED, Object};
use super::Context;
use super::listener::{CERTIFICATE_DIRECTORY, Listener};
use crate::inject::standalone_proxy;
use crate::mirror::Key;
use crate::pods::{Brief, GATEWAY_KIND, GATEWAY_NAME, MANAGED_BY, Metrics, prefixed};

const NAME_LABEL: &str = "gateway.networking.k8s.io/gateway-name";
const SCRAPE_PORT: u16 = 20200;
/// With its departure, within a pod's usual grace period.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Workloads<'a> {
    pub key: &'a Key,
    pub gateway: &'a Object,
    pub infrastructure: &'a Infrastructure,
    pub config: &'a ClassConfig,
    /// Those that are accepted.
    pub listeners: &'a [&'a Listener],
    pub context: &'a Context<'a>,
}

impl ClassConfig {
    pub(super) fn scrape_port(&self) -> Option<u16> {
        (self.metrics.enabled == Some(true)).then(|| self.metrics.port.unwrap_or(SCRAPE_PORT))
    }
}

impl Workloads<'_> {
    pub fn all(&self) -> Vec<(Kind, Value)> {
        let certificates = self.listeners.iter().flat_map(|it| it.certificates.iter().flatten());
        let files = certificates.flat_map(|it| it.files().into_iter().zip([&it.chain, &it.key]));
        let files: BTreeMap<_, _> =
            files.map(|(name, text)| (name, BASE64_STANDARD.encode(text))).collect();
        vec![
            self.object(
                Kind::ServiceAccount,
                &self.key.name,
                json!({"automountServiceAccountToken": false}),
                [],
            ),
            // A pod can mount no Secret of another namespace.
            self.object(Kind::Secret, &self.secret_name(), json!({"data": files}), []),
            self.object(
                Kind::Deployment,
                &self.key.name,
                json!({"spec": self.deployment(files.keys())}),
                [],
            ),
            self.object(
                Kind::Service,
                &self.key.name,
                json!({"spec": self.service()}),
                self.copied_annotations(),
            ),
        ]
    }

    fn secret_name(&self) -> String {
        format!("{}-gateway-certificates", self.key.name)
    }

    fn object(
        &self,
        kind: Kind,
        name: &str,
        mut body: Value,
        annotations: impl IntoIterator<Item = (String, String)>,
    ) -> (Kind, Value) {
        let (own, described) = (self.gateway, kind.describe());
        let owner = json!({"apiVersion": own.api_version, "kind": "Gateway", "name": self.key.name, "uid": own.uid, "controller": true});
        body["apiVersion"] =
            format!("{}/{}", described.group, described.version).trim_start_matches('/').into();
        body["kind"] = described.name.into();
        body["metadata"] = self.metadata([], annotations);
        (body["metadata"]["name"], body["metadata"]["ownerReferences"]) =
            (name.into(), json!([owner]));
        (kind, body)
    }

    fn selector(&self) -> BTreeMap<String, String> {
        [(MANAGED.into(), "true".into()), (NAME_LABEL.into(), self.key.name.clone())].into()
    }

    fn metadata(
        &self,
        labels: impl IntoIterator<Item = (String, String)>,
        annotations: impl IntoIterator<Item = (String, String)>,
    ) -> Value {
        let Infrastructure { labels: mut all_labels, annotations: mut all_annotations } =
            self.infrastructure.clone();
        all_labels.extend(labels.into_iter().chain(self.selector()));
        all_annotations.extend(annotations);
        json!({"labels": all_labels, "annotations": all_annotations})
    }

    fn copied_annotations(&self) -> impl Iterator<Item = (String, String)> {
        self.gateway
            .annotations
            .clone()
            .into_iter()
            .filter(|(key, _)| self.config.copy_annotations.service.contains(key))
    }

    fn service(&self) -> Value {
        let ports: BTreeSet<_> = self
            .listeners
            .iter()
            .filter_map(|it| Some((it.spec.port, it.accepted.as_ref().ok()?.port)))
            .collect();
        let port = |(port, target): &(u16, u16)| json!({"name": format!("tcp-{port}"), "port": port, "targetPort": target, "protocol": "TCP"});
        let kind = self.config.service_type.as_deref().unwrap_or("LoadBalancer");
        json!({"type": kind, "selector": self.selector(), "ports": Vec::from_iter(ports.iter().map(port))})
    }

    fn deployment<'a>(&self, files: impl Iterator<Item = &'a String>) -> Value {
        let (scale, running) =
            (&self.config.deployment, self.context.objects.get(Kind::Deployment, self.key));
        // Whoever has scaled it within the class's bounds has their way.
        let replicas = running
            .and_then(|it| it.spec["replicas"].as_u64())
            .or(scale.default_instances.map(u64::from))
            .unwrap_or(1);
        let replicas = replicas
            .min(scale.max_instances.unwrap_or(8).into())
            .max(scale.min_instances.unwrap_or(1).into());
        let mut annotations = BTreeMap::from([
            (prefixed("connect-inject"), "false".into()),
            (prefixed(GATEWAY_KIND), ServiceKind::ApiGateway.to_string()),
            (prefixed(GATEWAY_NAME), self.key.name.clone()),
            // Envoy follows a file's changes, but does not wait for a new one. So those take new pods.
            (prefixed("gateway-certificates"), Vec::from_iter(files.map(String::as_str)).join(",")),
        ]);
        let path = self.config.metrics.path.clone().unwrap_or("/metrics".into());
        if let Some(port) = self.config.scrape_port() {
            let own =
                [("enable-metrics", "true".into()), ("prometheus-scrape-port", port.to_string())];
            let usual =
                [("scrape", "true".into()), ("port", port.to_string()), ("path", path.clone())];
            annotations.extend(own.map(|(key, value)| (prefixed(key), value)));
            annotations.extend(usual.map(|(key, value)| (format!("prometheus.io/{key}"), value)));
        }
        let metadata = self.metadata([(prefixed(MANAGED_BY.0), MANAGED_BY.1.into())], annotations);
        json!({"replicas": replicas, "selector": {"matchLabels": self.selector()}, "template": {"metadata": metadata, "spec": self.pod(path)}})
    }

    fn pod(&self, metrics_path: String) -> Value {
        let (settings, config) = (self.context.settings, self.config);
        let concurrency = settings.defaults.get("consul-envoy-proxy-concurrency");
        let brief = Brief {
            datacenter: settings.datacenter.clone(),
            domain: settings.domain.clone(),
            envoy_arguments: Some(
                concurrency
                    .iter()
                    .flat_map(|it| ["--concurrency".into(), it.to_string()])
                    .collect(),
            ),
            metrics: config.scrape_port().map(|_| Metrics {
                path: metrics_path,
                tls: None,
                merged: None,
            }),
            drain_timeout: DRAIN_TIMEOUT,
            ..Brief::default()
        };
        let (mut container, volumes) = standalone_proxy(&brief, settings, self.context.servers_ca);
        container.resources = Some(config.deployment.resources.clone());
        let mount = k8s_openapi::api::core::v1::VolumeMount {
            name: "certificates".into(),
            mount_path: CERTIFICATE_DIRECTORY.into(),
            ..Default::default()
        };
        container.volume_mounts.get_or_insert_default().push(mount);
        let certificates =
            json!({"name": "certificates", "secret": {"secretName": self.secret_name()}});
        json!({
            "serviceAccountName": self.key.name,
            "enableServiceLinks": false,
            "imagePullSecrets": settings.image_pull_secrets,
            "nodeSelector": config.node_selector,
            "tolerations": config.tolerations,
            // So that it listens on ports 80 and 443 with no privilege.
            "securityContext": {"sysctls": [{"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}]},
            "containers": [container],
            "volumes": Vec::from_iter(volumes.iter().map(|it| json!(it)).chain([certificates])),
        })
    }
}
