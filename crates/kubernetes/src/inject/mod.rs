//! The injector. Every replica serves the webhooks, and one runs the controllers.

mod admission;
mod certificate;
mod mutate;
mod settings;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::OptionFuture;
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::sleep;
use tribune_client::{Client, Since};
use tribune_model::EntryKind;

use self::admission::Admission;
pub(crate) use self::mutate::standalone_proxy;
pub use self::settings::Settings;
use crate::lease::Election;
use crate::resources::{self, Owner};
use crate::{ServerSettings, Servers, endpoints, gateways, persist};

/// After it is told to stop, the API server may send it reviews for a moment yet.
const LINGERING: Duration = Duration::from_secs(3);

pub struct Options {
    pub settings: Settings,
    pub servers: ServerSettings,
    pub listener: TcpListener,
    /// The cluster's DNS servers.
    pub resolvers: Vec<String>,
}

/// Runs until `stop`. It is ready once it can admit pods, whether or not the servers are.
pub async fn run(
    client: kube::Client,
    options: Options,
    is_ready: &watch::Sender<bool>,
    stop: impl Future,
) {
    let (settings, servers) = (Arc::new(options.settings), Servers::new(options.servers.clone()));
    let admission = Arc::new(Admission {
        client: client.clone(),
        settings: settings.clone(),
        servers: options.servers,
        resolvers: options.resolvers,
        central: Mutex::default(),
    });
    let (identity, mut has_identity) = watch::channel(None);
    let admitting = async {
        // Only the CNI plugin's rules are fixed before a pod can ask the servers itself.
        let central = async |client: &Client| follow_defaults(client, &admission).await;
        tokio::join!(
            certificate::keep(&client, &settings, &identity),
            webhook::serve(options.listener, identity.subscribe(), admission.clone()),
            OptionFuture::from(
                settings.uses_cni.then(|| servers.keep("read proxy-defaults", central))
            ),
        )
    };
    let mut election = Election::new(client.clone(), settings.lease.clone());
    let controlling = async {
        let work = async || {
            let cluster = &cluster_id(&client).await;
            let servers_ca = persist("read the servers' CA", async || admission.servers_ca()).await;
            let (owner, directory) =
                (Owner { datacenter: &settings.datacenter, cluster }, watch::Sender::default());
            let gateways = gateways::Options {
                kubernetes: &client,
                settings: &settings,
                owner,
                servers_ca: servers_ca.as_deref(),
                directory: directory.subscribe(),
            };
            let roles = &settings.terminating_roles;
            let granting =
                async |servers: &Client| resources::grant(servers, &client, &settings).await;
            tokio::join!(
                endpoints::run(&client, &servers, &settings, cluster, &directory),
                resources::run(&client, &servers, owner),
                gateways::run(gateways, &servers),
                OptionFuture::from(
                    (!roles.is_empty())
                        .then(|| servers.keep("give terminating gateways their rights", granting))
                ),
            );
        };
        let leading = async {
            tokio::join!(resources::define(&client), gateways::define(&client, &settings));
            has_identity.wait_for(Option::is_some).await.ok();
            is_ready.send_replace(true);
            election.lead(work).await;
        };
        tokio::select! {
            () = Box::pin(leading) => {}
            _ = stop => {}
        }
        tokio::join!(election.resign(), servers.log_out(), sleep(LINGERING));
    };
    tokio::select! {
        _ = Box::pin(admitting) => {}
        () = controlling => {}
    }
}

async fn cluster_id(client: &kube::Client) -> String {
    let namespaces = Api::<Namespace>::all(client.clone());
    let read = async || Ok(namespaces.get_metadata("kube-system").await?);
    persist("identify the cluster", read).await.uid().unwrap_or_default()
}

async fn follow_defaults(client: &Client, admission: &Admission) -> Result<()> {
    let mut since = Since::default();
    loop {
        let entries = client.follow_entries(EntryKind::ProxyDefaults, &since).await?;
        since = entries.since();
        *admission.central.lock() = entries.value.into_iter().map(Arc::new).collect();
    }
}
