//! Custom resources that stand for config entries. Each of the `kinds` is handled alike.

mod definition;
mod kinds;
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
use tribune_model::ServiceName;

use self::kinds::{GROUP, KINDS};
pub use self::plan::Owner;
use crate::mirror::Key;
use crate::{Servers, persist};

/// Returns once Kubernetes serves each kind. The chart does not hold the definitions, since Helm
/// would either never upgrade them, or delete every resource when it uninstalls.
pub async fn define(client: &Client) {
    let (api, params) = (
        Api::<CustomResourceDefinition>::all(client.clone()),
        PatchParams::apply("tribune").force(),
    );
    let apply = async || {
        for kind in &KINDS {
            let name = format!("{}.{GROUP}", kind.plural);
            api.patch(&name, &params, &Patch::Apply(definition::of(kind))).await?;
            await_condition(api.clone(), &name, is_crd_established()).await?;
        }
        Ok(())
    };
    persist("define the custom resources", apply).await;
}

/// It never returns.
pub async fn run(client: &Client, servers: &Servers, owner: Owner<'_>) {
    join_all(KINDS.iter().map(|kind| reconcile::run(client, servers, kind, owner))).await;
}

/// Why a resource may not be made, or changed.
pub async fn admit(client: &Client, request: &AdmissionRequest<DynamicObject>) -> Result<()> {
    let name = &request.kind.kind;
    let kind = KINDS.iter().find(|kind| kind.name == name);
    let object = request.object.as_ref().context("the review has no object")?;
    let old = request.old_object.as_ref();
    if old.is_some_and(|old| old.data["spec"] == object.data["spec"]) {
        return Ok(());
    }
    let kind = kind.with_context(|| {
        format!("this version of tribune does not have {name}, so it would do nothing")
    })?;
    let entry = kind.entry_of(object).map_err(|fault| anyhow!(fault))?.key().1;
    let is_for_entry = |other: &DynamicObject| ServiceName::new(&kind.entry_name(other)) == entry;
    if let Some(old) = old {
        ensure!(is_for_entry(old), "spec.destination.name cannot change: make another {name}");
        return Ok(());
    }
    let others = kind.api(client, None).list(&Default::default()).await?;
    match others.iter().filter(|it| is_for_entry(it)).map(Key::of).find(|it| *it != Key::of(object))
    {
        Some(other) => Err(anyhow!(
            "the {name} {other} is already for {entry}, and the mesh has no namespaces: change that one"
        )),
        None => Ok(()),
    }
}
