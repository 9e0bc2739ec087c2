//! `provider=k8s` in `retry_join`.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use tribune_model::PodSearch;

use crate::PREFIX;

const PATIENCE: Duration = Duration::from_secs(20);

/// The pods that are ready, each as an address with or without a port.
pub async fn hosts(search: &PodSearch) -> Result<Vec<String>> {
    let listed = async {
        let client =
            crate::connect(search.kubeconfig.as_ref().map(PathBuf::from).as_deref()).await?;
        let params =
            ListParams::default().labels(&search.label_selector).fields(&search.field_selector);
        anyhow::Ok(Api::<Pod>::namespaced(client, &search.namespace).list(&params).await?)
    };
    let pods =
        tokio::time::timeout(PATIENCE, listed).await.context("Kubernetes did not answer")??;
    Ok(pods.iter().filter_map(|pod| host(pod, search.host_network)).collect())
}

fn host(pod: &Pod, host_network: bool) -> Option<String> {
    let status = pod.status.as_ref().filter(|status| status.phase.as_deref() == Some("Running"))?;
    if status.conditions.iter().flatten().any(|it| it.type_ == "Ready" && it.status != "True") {
        return None;
    }
    let ip: IpAddr =
        if host_network { &status.host_ip } else { &status.pod_ip }.as_ref()?.parse().ok()?;
    let Some(wanted) = pod.annotations().get(&format!("{PREFIX}auto-join-port")) else {
        return Some(ip.to_string());
    };
    let mut ports =
        pod.spec.iter().flat_map(|it| &it.containers).flat_map(|it| it.ports.iter().flatten());
    let port = match ports.find(|port| port.name.as_deref() == Some(wanted.trim())) {
        Some(port) => {
            let on_host = port.host_port.filter(|number| host_network && *number != 0);
            on_host.unwrap_or(port.container_port).try_into().ok()
        }
        None => wanted.trim().parse().ok(),
    };
    if port.is_none() {
        tracing::warn!(
            pod = pod.name_any(),
            "auto-join-port {wanted:?} is no number, and names no port"
        );
    }
    Some(SocketAddr::new(ip, port?).to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn found(port: Option<&str>, ready: &str, host_network: bool) -> Option<String> {
        let annotations = port.map(|port| json!({"consul.hashicorp.com/auto-join-port": port}));
        let ports = json!([{"name": "serflan", "containerPort": 8301, "hostPort": 9301}]);
        let conditions = json!([{"type": "Ready", "status": ready}]);
        let pod = json!({
            "metadata": {"annotations": annotations},
            "spec": {"containers": [{"name": "agent", "ports": ports}]},
            "status": {"phase": "Running", "podIP": "fd00::2", "hostIP": "10.0.0.1", "conditions": conditions},
        });
        host(&serde_json::from_value(pod).unwrap(), host_network)
    }

    #[test]
    fn a_ready_pod_is_found_at_its_annotated_port() {
        assert_eq!(found(None, "True", false).unwrap(), "fd00::2");
        assert_eq!(found(Some("serflan"), "True", false).unwrap(), "[fd00::2]:8301");
        assert_eq!(found(Some("serflan"), "True", true).unwrap(), "10.0.0.1:9301");
        assert_eq!(found(Some(" 7000"), "True", true).unwrap(), "10.0.0.1:7000");
        assert_eq!([found(Some("other"), "True", true), found(None, "False", true)], [None, None]);
    }
}
