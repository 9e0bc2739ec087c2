//! The CNI plugin's dealings with Kubernetes: putting it on a node, and finding a pod's rules.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::Complaint;
use crate::pods::{REDIRECTION, TRANSPARENT_STATUS, prefixed};

pub const PLUGIN: &str = "consul-cni";
/// Runtimes read `.conf`, `.conflist` and `.json`, and pass this by.
const KUBECONFIG: &str = "ZZZ-consul-cni-kubeconfig";
const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// The cluster's own plugin may rewrite its file at any time.
const INTERVAL: Duration = Duration::from_secs(1);

/// A pod whose network is being set up.
pub struct NewPod {
    api: Api<Pod>,
    name: String,
}

impl NewPod {
    pub async fn find(kubeconfig: &Path, namespace: &str, name: &str) -> Result<Self> {
        Ok(Self {
            api: Api::namespaced(crate::connect(Some(kubeconfig)).await?, namespace),
            name: name.into(),
        })
    }

    /// As JSON. `None` if it is not to be redirected.
    pub async fn redirection(&self) -> Result<Option<String>> {
        // A static pod starts before Kubernetes knows of it.
        let pod = self.api.get_metadata_opt(&self.name).await?;
        Ok(pod.and_then(|pod| pod.annotations().get(&prefixed(REDIRECTION)).cloned()))
    }

    /// Only for people to read, so a failure stops nothing.
    pub async fn report(&self, status: &str) {
        let change = json!({"metadata": {"annotations": {prefixed(TRANSPARENT_STATUS): status}}});
        self.api
            .patch_status(&self.name, &PatchParams::default(), &Patch::Merge(change))
            .await
            .ok();
    }
}

/// The node's directories, which are mounted at the same paths.
pub struct Installer {
    pub programs: PathBuf,
    pub networks: PathBuf,
}

impl Installer {
    /// Keeps the plugin in the node's chain until `stop`, and then takes it out: with no valid token
    /// it would keep every pod from starting.
    pub async fn run(&self, stop: impl Future) -> Result<()> {
        write(&self.programs.join(PLUGIN), File::open(std::env::current_exe()?)?, 0o755)?;
        self.install()?;
        let keeping = async {
            let mut complaint = Complaint::default();
            loop {
                tokio::time::sleep(INTERVAL).await;
                self.install().unwrap_or_else(|error| {
                    complaint.make("keep the CNI plugin installed", &error)
                });
            }
        };
        tokio::select! {
            () = keeping => {}
            _ = stop => {}
        }
        self.chain(false)?;
        Ok(fs::remove_file(self.networks.join(KUBECONFIG))?)
    }

    fn install(&self) -> Result<()> {
        self.write_kubeconfig().and_then(|()| self.chain(true))
    }

    /// With this pod's token, which Kubernetes replaces from time to time.
    fn write_kubeconfig(&self) -> Result<()> {
        let [token, ca] =
            ["token", "ca.crt"].map(|name| fs::read_to_string(Path::new(ACCOUNT).join(name)));
        let server = kube::Config::incluster()?.cluster_url.to_string();
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": PLUGIN,
            "clusters": [{"name": PLUGIN, "cluster": {"server": server, "certificate-authority-data": BASE64_STANDARD.encode(ca?)}}],
            "users": [{"name": PLUGIN, "user": {"token": token?}}],
            "contexts": [{"name": PLUGIN, "context": {"cluster": PLUGIN, "user": PLUGIN}}],
        });
        let (path, text) = (self.networks.join(KUBECONFIG), config.to_string());
        if fs::read_to_string(&path).is_ok_and(|found| found == text) {
            Ok(())
        } else {
            write(&path, text.as_bytes(), 0o600)
        }
    }

    /// Of the node's networks, runtimes use the first by name.
    fn chain(&self, is_wanted: bool) -> Result<()> {
        let paths = fs::read_dir(&self.networks)?.filter_map(|entry| Some(entry.ok()?.path()));
        let is_network = |path: &PathBuf| {
            path.extension().is_some_and(|it| it == "conflist" || it == "conf" || it == "json")
        };
        let path = paths.filter(is_network).min().with_context(|| {
            format!("{:?} has no network: check connectInject.cni.cniNetDir", self.networks)
        })?;
        let found: Value = serde_json::from_slice(&fs::read(&path)?)
            .with_context(|| format!("cannot read {path:?}"))?;
        let own = is_wanted
            .then(|| json!({"type": PLUGIN, "kubeconfig": self.networks.join(KUBECONFIG)}));
        let wanted = with_plugin(&found, own).with_context(|| format!("{path:?} is not a list of plugins, so none can be added: turn connectInject.cni.enabled off"))?;
        if wanted != found {
            write(
                &path,
                format!("{wanted:#}\n").as_bytes(),
                fs::metadata(&path)?.permissions().mode(),
            )?;
            tracing::info!(?path, is_wanted, "changed the node's chain of plugins");
        }
        Ok(())
    }
}

fn with_plugin(network: &Value, own: Option<Value>) -> Option<Value> {
    let others = network["plugins"].as_array()?.iter().filter(|plugin| plugin["type"] != PLUGIN);
    let mut network = network.clone();
    network["plugins"] = others.cloned().chain(own).collect();
    Some(network)
}

/// Whoever reads it meanwhile finds the old file or the new.
fn write(path: &Path, mut content: impl Read, mode: u32) -> Result<()> {
    let mut replace = || {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        io::copy(&mut content, &mut file)?;
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        file.as_file().sync_all()?;
        anyhow::Ok(file.persist(path).map(drop)?)
    };
    replace().with_context(|| format!("cannot write {path:?}"))
}
