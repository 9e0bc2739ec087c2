//! Deletes the tokens of pods that ended without logging out.

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use serde::Deserialize;
use tribune_client::Client;
use tribune_model::AclToken;

use crate::mirror::Key;

/// The meta of a pod's login.
#[derive(Deserialize)]
struct Holder {
    pod: String,
    #[serde(rename = "pod-uid")]
    uid: Option<String>,
}

/// `is_alive` takes a pod and its UID. It may lag, so Kubernetes is asked before any deletion.
pub async fn sweep(
    kubernetes: &kube::Client,
    client: &Client,
    method: &str,
    is_alive: impl Fn(&Key, &str) -> bool,
) -> Result<()> {
    for token in client.acl_list::<AclToken>(Some(method)).await? {
        let Some((key, uid)) = holder(&token.description) else { continue };
        if uid.as_ref().is_some_and(|uid| is_alive(&key, uid)) {
            continue;
        }
        let found =
            Api::<Pod>::namespaced(kubernetes.clone(), &key.namespace).get_opt(&key.name).await?;
        let found = found.filter(|pod| uid.is_none() || pod.metadata.uid == uid);
        if found.is_none_or(|pod| {
            matches!(pod.status.and_then(|it| it.phase).as_deref(), Some("Succeeded" | "Failed"))
        }) {
            match client.acl_delete::<AclToken>(&token.accessor_id).await {
                Ok(()) => tracing::info!(pod = %key, "deleted the token of a pod that has ended"),
                // It may have logged out meanwhile.
                Err(error) => {
                    tracing::warn!(pod = %key, %error, "cannot delete the token of a pod that has ended")
                }
            }
        }
    }
    Ok(())
}

/// Whoever logs in writes this, so it must be a pod's name before it goes into a path.
fn holder(description: &str) -> Option<(Key, Option<String>)> {
    let Holder { pod, uid } = serde_json::from_str(&description[description.find('{')?..]).ok()?;
    let (namespace, name) = pod.split_once('/')?;
    let is_name = |text: &str| text.len() < 254 && text.split('.').all(tribune_model::is_dns_label);
    (is_name(namespace) && is_name(name))
        .then(|| (Key { namespace: namespace.into(), name: name.into() }, uid))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_pods_name_is_taken_from_a_description() {
        let holder = |pod| {
            super::holder(&format!(r#"token created via login: {{"pod":"{pod}"}}"#))
                .map(|it| it.0.to_string())
        };
        assert_eq!(holder("shop/web-1.a").unwrap(), "shop/web-1.a");
        assert_eq!(
            ["web", "shop/../secrets/x", "shop/a?b", "shop/"].map(holder),
            [None, None, None, None]
        );
    }
}
