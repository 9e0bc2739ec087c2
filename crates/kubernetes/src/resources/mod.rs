//! Custom resources that stand for config entries. Each of the `kinds` is handled alike.

mod definition;
mod kinds;
mod linked;
mod plan;
mod reconcile;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::future::join_all;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{DynamicObject, Patch, PatchParams};
use kube::core::admission::AdmissionRequest;
use kube::runtime::conditions::is_crd_established;
use kube::runtime::wait::await_condition;
use kube::{Api, Client};
use serde_json::Value;
use tribune_model::ServiceName;

pub use self::definition::KEEP_UNKNOWN;
use self::kinds::KINDS;
pub use self::kinds::{GROUP, VERSION};
pub use self::linked::grant;
pub use self::plan::Owner;
use crate::mirror::Key;
use crate::{Servers, persist};

/// Returns once Kubernetes serves each kind. The chart does not hold the definitions, since Helm
/// would either never upgrade them, or delete every resource when it uninstalls.
pub async fn define(client: &Client) {
    apply(client, KINDS.iter().map(definition::of).collect(), true).await;
}

/// As [`define`], for those of these that there are not.
pub async fn define_missing(client: &Client, definitions: Vec<Value>) {
    apply(client, definitions, false).await;
}

async fn apply(client: &Client, definitions: Vec<Value>, replaces: bool) {
    let (api, params) = (
        Api::<CustomResourceDefinition>::all(client.clone()),
        PatchParams::apply("tribune").force(),
    );
    let named = Vec::from_iter(
        definitions.iter().filter_map(|it| Some((it["metadata"]["name"].as_str()?, it))),
    );
    let apply = async || {
        let mut made = Vec::new();
        for (name, definition) in &named {
            if replaces || api.get_metadata_opt(name).await?.is_none() {
                match api.patch(name, &params, &Patch::Apply(definition)).await {
                    // The Gateway API's own bundle has a policy that admits no other's definitions.
                    Err(kube::Error::Api(it)) if !replaces && matches!(it.code, 403 | 422) => {
                        tracing::warn!(
                            cause = it.message,
                            "cannot define {name}: to use it, apply the Gateway API's own"
                        );
                        continue;
                    }
                    other => other?,
                };
            }
            made.push(name);
        }
        for name in made {
            await_condition(api.clone(), name, is_crd_established()).await?;
        }
        Ok(())
    };
    persist("define the custom resources", apply).await;
}

/// It never returns.
pub async fn run(client: &Client, servers: &Servers, owner: Owner<'_>) {
    join_all(KINDS.iter().map(|kind| reconcile::run(client, servers, kind, owner))).await;
}

/// Warnings, or why a resource may not be made or changed.
pub async fn admit(
    client: &Client,
    request: &AdmissionRequest<DynamicObject>,
    datacenter: &str,
) -> Result<Vec<String>> {
    let name = &request.kind.kind;
    let kind = KINDS.iter().find(|kind| kind.name == name);
    let object = request.object.as_ref().context("the review has no object")?;
    let old = request.old_object.as_ref();
    if old.is_some_and(|old| old.data["spec"] == object.data["spec"]) {
        return Ok(Vec::new());
    } else if let Some(verdict) = crate::gateways::admit(name, object) {
        return verdict.map(|()| Vec::new());
    }
    let kind = kind.with_context(|| {
        format!("this version of tribune does not have {name}, so it would do nothing")
    })?;
    let entry = kind.entry_of(object).map_err(|fault| anyhow!(fault))?;
    let (warnings, entry) = (entry.warnings(datacenter), entry.key().1);
    let is_for_entry = |other: &DynamicObject| ServiceName::new(&kind.entry_name(other)) == entry;
    if let Some(old) = old {
        ensure!(is_for_entry(old), "spec.destination.name cannot change: make another {name}");
        return Ok(warnings);
    }
    let others = kind.api(client, None).list(&Default::default()).await?;
    match others.iter().filter(|it| is_for_entry(it)).map(Key::of).find(|it| *it != Key::of(object))
    {
        Some(other) => Err(anyhow!(
            "the {name} {other} is already for {entry}, and the mesh has no namespaces: change that one"
        )),
        None => Ok(warnings),
    }
}
