//! The webhook's certificate, which all replicas share through a Secret and any of them renews.
//!
//! Each renewal has a new CA, whose key is thrown away. The API server is told to trust it, beside
//! the one before, a round before any replica presents it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration, WebhookClientConfig,
};
use k8s_openapi::api::core::v1::Secret;
use kube::api::PostParams;
use kube::{Api, Client, Resource, ResourceExt};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tribune_tls::PROVIDER;
use tribune_tls::authority::{Authority, CaRequest, CertRequest, Holder};

use super::Settings;
use crate::Complaint;
use crate::setup::{Secrets, is_due, renewal_notes};

const INTERVAL: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// It never returns.
pub async fn keep(
    client: &Client,
    settings: &Settings,
    identity: &watch::Sender<Option<TlsAcceptor>>,
) {
    let (mut announced, mut complaint) = (None, Complaint::default());
    loop {
        match round(client, settings).await {
            Ok(next) => {
                let adopted = announced.replace(next.clone()).unwrap_or(next);
                identity.send_replace(Some(adopted));
                sleep(INTERVAL).await;
            }
            Err(error) => {
                complaint.make("keep the webhook's certificate", &error);
                sleep(RETRY_PAUSE).await;
            }
        }
    }
}

async fn round(client: &Client, settings: &Settings) -> Result<TlsAcceptor> {
    let (secrets, name) = (Secrets::new(client.clone()), &settings.certificate_secret);
    let host = format!("{}.{}.svc", settings.service, client.default_namespace());
    let mut secret = secrets.find(name).await?.unwrap_or_default();
    if is_due(secret.annotations(), &host, Timestamp::now()) {
        let values = renewed(&host, value(&secret, "ca.crt"))?;
        secret = secrets.revise(name, secret, values, renewal_notes(host)).await?;
    }
    let bundle = ByteString([value(&secret, "ca.crt"), value(&secret, "previous-ca.crt")].concat());
    announce(client, &settings.webhook, &bundle, |it: &mut MutatingWebhookConfiguration| {
        it.webhooks.iter_mut().flatten().map(|hook| &mut hook.client_config).collect()
    })
    .await?;
    announce(client, &settings.webhook, &bundle, |it: &mut ValidatingWebhookConfiguration| {
        it.webhooks.iter_mut().flatten().map(|hook| &mut hook.client_config).collect()
    })
    .await?;
    acceptor(&secret).with_context(|| format!("the Secret {name} is damaged: delete it"))
}

fn value<'a>(secret: &'a Secret, key: &str) -> &'a [u8] {
    secret.data.as_ref().and_then(|data| data.get(key)).map_or(&[], |it| &it.0)
}

fn renewed(host: &str, previous_ca: &[u8]) -> Result<BTreeMap<String, String>> {
    let (authority, ca) = Authority::generate(&CaRequest::default())?;
    let mut request = CertRequest::new(Holder::Server, "", "");
    (request.common_name, request.dns_names, request.addresses) =
        ("tribune webhook".into(), vec![host.into()], Vec::new());
    let leaf = authority.issue(&request)?;
    let previous_ca = String::from_utf8_lossy(previous_ca).into_owned();
    let values = [
        ("tls.crt", leaf.certificate),
        ("tls.key", leaf.key),
        ("ca.crt", ca.certificate),
        ("previous-ca.crt", previous_ca),
    ];
    Ok(values.map(|(key, value)| (key.into(), value)).into())
}

async fn announce<K>(
    client: &Client,
    name: &str,
    bundle: &ByteString,
    hooks: fn(&mut K) -> Vec<&mut WebhookClientConfig>,
) -> Result<()>
where
    K: Resource<DynamicType = ()>
        + Clone
        + PartialEq
        + Serialize
        + DeserializeOwned
        + std::fmt::Debug,
{
    let api = Api::<K>::all(client.clone());
    let found = api.get(name).await?;
    let mut wanted = found.clone();
    hooks(&mut wanted).into_iter().for_each(|hook| hook.ca_bundle = Some(bundle.clone()));
    if wanted != found {
        api.replace(name, &PostParams::default(), &wanted).await?;
    }
    Ok(())
}

fn acceptor(secret: &Secret) -> Result<TlsAcceptor> {
    let chain = vec![CertificateDer::from_pem_slice(value(secret, "tls.crt"))?];
    let config = ServerConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_slice(value(secret, "tls.key"))?)?;
    Ok(Arc::new(config).into())
}
