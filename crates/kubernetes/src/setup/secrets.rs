//! Secrets in this pod's namespace.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use kube::api::PostParams;
use kube::{Api, Client};

use super::Entry;

pub struct Secrets(Api<Secret>);

impl Secrets {
    pub fn new(client: Client) -> Self {
        Self(Api::default_namespaced(client))
    }

    pub async fn find(&self, name: &str) -> Result<Option<Secret>> {
        self.0.get_opt(name).await.with_context(|| format!("cannot read the Secret {name}"))
    }

    /// Without the line end that `kubectl create secret --from-file` keeps.
    pub(super) async fn get(&self, Entry { name, key }: &Entry) -> Result<Option<String>> {
        let value = self.find(name).await?.and_then(|secret| secret.data?.remove(key));
        let text = value.map(|value| String::from_utf8(value.0)).transpose();
        let text = text.with_context(|| format!("{key} in the Secret {name} is not text"))?;
        Ok(text
            .map(|text| text.trim_start_matches('\u{feff}').trim().into())
            .filter(|it: &String| !it.is_empty()))
    }

    pub(super) async fn require(&self, entry: &Entry) -> Result<String> {
        let Entry { name, key } = entry;
        self.get(entry)
            .await?
            .with_context(|| format!("there is no Secret {name} with the key {key}: create it"))
    }

    pub(super) async fn get_or_make(&self, entry: &Entry, new: String) -> Result<String> {
        if let Some(value) = self.get(entry).await? {
            return Ok(value);
        }
        self.put(&entry.name, [(entry.key.clone(), new.clone())].into(), BTreeMap::new()).await?;
        Ok(new)
    }

    /// Adds to whatever the Secret has. It fails if that changes meanwhile.
    pub async fn put(
        &self,
        name: &str,
        values: BTreeMap<String, String>,
        annotations: BTreeMap<String, String>,
    ) -> Result<()> {
        self.revise(name, self.find(name).await?.unwrap_or_default(), values, annotations)
            .await
            .map(drop)
    }

    /// As [`Self::put`], if the Secret is still as it was found. A blank one stands for none.
    pub async fn revise(
        &self,
        name: &str,
        mut secret: Secret,
        values: BTreeMap<String, String>,
        annotations: BTreeMap<String, String>,
    ) -> Result<Secret> {
        secret.metadata.annotations.get_or_insert_default().extend(annotations);
        secret.string_data = Some(values);
        let written = match secret.metadata.name.replace(name.into()) {
            Some(_) => self.0.replace(name, &PostParams::default(), &secret).await,
            None => self.0.create(&PostParams::default(), &secret).await,
        };
        let written = written.with_context(|| format!("cannot write the Secret {name}"))?;
        tracing::info!(name, "wrote a Secret");
        Ok(written)
    }
}
