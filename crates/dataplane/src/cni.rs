//! The chained CNI plugin `consul-cni`, which redirects a new network namespace's traffic.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use tribune_gostyle::json::{Unknown, from_slice};
use tribune_kubernetes::cni::NewPod;
pub use tribune_kubernetes::cni::PLUGIN;
use tribune_mesh::redirection::Redirection;
use tribune_model::VERSION;

use crate::iptables;

const SPECIFICATIONS: [&str; 5] = ["0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0"];
/// The first of the codes that the specification leaves to plugins.
const FAILED: u32 = 100;
const PATIENCE: Duration = Duration::from_secs(20);

/// Takes its request from the environment and stdin, and answers on stdout.
pub async fn run() -> ExitCode {
    let Ok(command) = env::var("CNI_COMMAND") else {
        // Nomad reads the version from this.
        eprintln!("CNI {PLUGIN} plugin v{VERSION}");
        return ExitCode::SUCCESS;
    };
    let network: Value = serde_json::from_reader(std::io::stdin()).unwrap_or_default();
    let version = &network["cniVersion"];
    let outcome = match command.as_str() {
        "VERSION" => Ok(json!({"cniVersion": version, "supportedVersions": SPECIFICATIONS})),
        "ADD" => add(&network).await,
        // The rules go with their namespace.
        "DEL" | "CHECK" | "GC" | "STATUS" => return ExitCode::SUCCESS,
        other => Err(anyhow!("{other:?} is no CNI command")),
    };
    let code = ExitCode::from(u8::from(outcome.is_err()));
    let failure = |error| json!({"cniVersion": version, "code": FAILED, "msg": format!("{PLUGIN}: {error:#}")});
    println!("{}", outcome.unwrap_or_else(failure));
    code
}

async fn add(network: &Value) -> Result<Value> {
    let result =
        network.get("prevResult").context("it must come after a plugin that makes an interface")?;
    let arguments = env::var("CNI_ARGS").unwrap_or_default();
    let arguments: BTreeMap<_, _> =
        arguments.split(';').filter_map(|it| it.split_once('=')).collect();
    if let Some(rules) = arguments.get("CONSUL_IPTABLES_CONFIG") {
        redirect(&read_rules(rules)?)?;
    } else {
        let pod = arguments.get("K8S_POD_NAMESPACE").zip(arguments.get("K8S_POD_NAME"));
        let (namespace, name) =
            pod.context("CNI_ARGS has neither CONSUL_IPTABLES_CONFIG nor a pod's name")?;
        let kubeconfig =
            network["kubeconfig"].as_str().context("its configuration names no kubeconfig")?;
        let redirected =
            tokio::time::timeout(PATIENCE, redirect_pod(Path::new(kubeconfig), namespace, name))
                .await;
        redirected.context("Kubernetes did not answer")??;
    }
    Ok(result.clone())
}

async fn redirect_pod(kubeconfig: &Path, namespace: &str, name: &str) -> Result<()> {
    let pod = NewPod::find(kubeconfig, namespace, name).await?;
    if let Some(rules) = pod.redirection().await? {
        pod.report("waiting").await;
        redirect(&read_rules(&rules)?)?;
        pod.report("complete").await;
    }
    Ok(())
}

/// Their writer may be newer than this plugin, which must not leave a rule out.
fn read_rules(json: &str) -> Result<Redirection> {
    from_slice(json.as_bytes(), Unknown::RefuseUnlessZero)
        .context("cannot read the rules; if Nomad or the injector is newer, upgrade this plugin")
}

/// Only in the namespace that the runtime names, whatever the rules say.
fn redirect(redirection: &Redirection) -> Result<()> {
    let namespace = env::var_os("CNI_NETNS").context("CNI_NETNS is not set")?;
    let warning = iptables::apply(redirection, Some(Path::new(&namespace)))?;
    warning.iter().for_each(|warning| eprintln!("{PLUGIN}: {warning}"));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_are_read_whole_or_refused() {
        let mut rules = json!({
            "ProxyUserID": "5995", "ProxyInboundPort": 20000, "ProxyOutboundPort": 15001,
            "ExcludeInboundPorts": ["22"], "ExcludeOutboundPorts": ["5432"],
            "ExcludeOutboundCIDRs": ["10.0.0.0/8"], "ExcludeUIDs": ["5996"],
            "ConsulDNSIP": "127.0.0.1", "ConsulDNSPort": 8600, "Resolvers": ["10.96.0.10/32"],
        });
        let read = read_rules(&rules.to_string()).unwrap();
        assert_eq!(json!(read), rules);
        // Go programs write every field that they know.
        (rules["NetNS"], rules["IptablesProvider"]) = (json!("/run/netns/a"), Value::Null);
        rules["Newer"] = json!([]);
        assert_eq!(read_rules(&rules.to_string()).unwrap(), read);
        rules["Newer"] = json!(["53"]);
        let refusal = format!("{:#}", read_rules(&rules.to_string()).unwrap_err());
        assert!(refusal.contains("Newer") && refusal.contains("upgrade"), "{refusal}");
    }
}
