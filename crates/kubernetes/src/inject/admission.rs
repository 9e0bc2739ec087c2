//! The answers to the API server. None waits for tribune's servers.

use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow};
use json_patch::Patch;
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::api::DynamicObject;
use kube::core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview};
use kube::{Api, Resource, ResourceExt};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tribune_model::ConfigEntry;

use super::Settings;
use super::mutate::{self, Choice, Context};
use crate::{ServerSettings, resources};

pub struct Admission {
    pub client: kube::Client,
    pub settings: Arc<Settings>,
    pub servers: ServerSettings,
    pub resolvers: Vec<String>,
    pub central: Mutex<Vec<Arc<ConfigEntry>>>,
}

impl Admission {
    /// Fails if `body` is no review.
    pub async fn review(&self, path: &str, body: &[u8]) -> Result<String> {
        let response = match path {
            "/mutate" => {
                let request = request::<Pod>(body)?;
                let admitted = AdmissionResponse::from(&request);
                let outcome = self.mutate(&request, admitted.clone()).await;
                outcome.unwrap_or_else(|error| {
                    admitted.deny(format!("this pod cannot join the mesh: {error:#}"))
                })
            }
            "/validate" => {
                let request = request::<DynamicObject>(body)?;
                let mut admitted = AdmissionResponse::from(&request);
                match resources::admit(&self.client, &request, &self.settings.datacenter).await {
                    Ok(warnings) => {
                        admitted.warnings = Some(warnings);
                        admitted
                    }
                    Err(error) => admitted.deny(format!("{error:#}")),
                }
            }
            _ => anyhow::bail!("only /mutate and /validate are served"),
        };
        Ok(serde_json::to_string(&response.into_review())?)
    }

    /// As PEM.
    pub fn servers_ca(&self) -> Result<Option<String>> {
        let ca_file = self.servers.tls.as_ref().and_then(|tls| tls.ca_file.as_deref());
        Ok(tribune_tls::files::roots(ca_file, None)?.map(|roots| roots.to_pem()))
    }

    async fn mutate(
        &self,
        request: &AdmissionRequest<Pod>,
        mut admitted: AdmissionResponse,
    ) -> Result<AdmissionResponse> {
        let (pod, namespace) = request
            .object
            .as_ref()
            .zip(request.namespace.as_ref())
            .context("the review has no pod")?;
        if let Choice::Skip(warning) =
            mutate::choose(pod, namespace, &self.settings).map_err(|it| anyhow!(it))?
        {
            admitted.warnings = warning.map(|it| vec![it]);
            return Ok(admitted);
        }
        // Not from a cache, which might lack a namespace that was made a moment ago.
        let namespace = Api::<Namespace>::all(self.client.clone()).get_metadata(namespace).await;
        let namespace = namespace.context("cannot read its namespace's labels")?;
        let servers_ca = self.servers_ca()?;
        let context = Context {
            settings: &self.settings,
            namespace_labels: namespace.labels(),
            resolvers: &self.resolvers,
            needs_cluster_dns: self.servers.addresses.ends_with(".svc"),
            servers_ca: servers_ca.as_deref(),
            central: &self.central.lock().clone(),
        };
        let (injected, warnings) =
            mutate::inject(pod, &context).map_err(|all| anyhow!(all.join("; ")))?;
        admitted.warnings = Some(warnings);
        Ok(admitted.with_patch(patch(json!(pod), &json!(injected))?)?)
    }
}

/// Fields that this version does not know must stay with their containers. So new init containers
/// are inserted first, after which lists differ only in place or at their ends.
fn patch(mut pod: Value, injected: &Value) -> Result<Patch> {
    let [own, all] = [&pod, injected].map(|it| it["spec"]["initContainers"].as_array());
    let is_new =
        |it: &Value| own.is_some_and(|own| own.iter().all(|own| own["name"] != it["name"]));
    let added = all.into_iter().flatten().enumerate().filter(|(_, it)| is_new(it));
    let added = added.map(
        |(at, it)| json!({"op": "add", "path": format!("/spec/initContainers/{at}"), "value": it}),
    );
    let mut patch: Patch = serde_json::from_value(added.collect())?;
    json_patch::patch(&mut pod, &patch)?;
    patch.0.extend(json_patch::diff(&pod, injected).0);
    Ok(patch)
}

fn request<K: Resource + DeserializeOwned>(body: &[u8]) -> Result<AdmissionRequest<K>> {
    Ok(serde_json::from_slice::<AdmissionReview<K>>(body)?.try_into()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_field_stays_with_its_container() {
        let pod = |containers: Value| json!({"spec": {"initContainers": containers}});
        let injected = pod(json!([{"name": "ours"}, {"name": "own", "env": []}]));
        let patch = patch(pod(json!([{"name": "own"}])), &injected).unwrap();
        let mut stored = pod(json!([{"name": "own", "future": 1}]));
        json_patch::patch(&mut stored, &patch).unwrap();
        assert_eq!(stored, pod(json!([{"name": "ours"}, {"name": "own", "env": [], "future": 1}])));
    }
}
