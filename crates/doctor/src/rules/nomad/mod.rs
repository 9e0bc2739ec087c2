//! What Nomad needs before it can run a sidecar.

mod grpc;

use std::path::Path;

use tribune_config::Loaded;

use crate::facts::agent::Agent;
use crate::facts::cluster::Cluster;
use crate::facts::nomad::{Nomad, Process};
use crate::report::word;
use crate::{Finding, Report};

const BRIDGE_PLUGINS: [&str; 5] = ["bridge", "firewall", "host-local", "loopback", "portmap"];
const USUAL_CNI_PATH: &str = "/opt/cni/bin";

pub fn apply(
    nomad: &Nomad,
    agent: Option<&Agent>,
    cluster: Option<&Cluster>,
    loaded: Option<&Loaded>,
    report: &mut Report,
) {
    match (&nomad.files, &nomad.api) {
        (Some(Err(fault)), _) => {
            let finding =
                Finding::new("nomad-config", "Nomad's configuration cannot be read", fault);
            return report.check("", [finding.fix("Correct that file, or -nomad-config.")]);
        }
        (_, Err(why)) if nomad.is_named => {
            return report.unreadable(
                "Nomad's API",
                why,
                "Start Nomad, or correct -nomad-addr or NOMAD_ADDR.",
            );
        }
        (None, Err(why)) => {
            return report
                .unchecked("Nomad", format!("{why}; name it with -nomad-addr or -nomad-config"));
        }
        (_, Err(why)) => report.unchecked("What the running Nomad has fingerprinted", why),
        (_, Ok(_)) => {}
    }
    let config = loaded.and_then(|loaded| loaded.config.as_ref());
    if agent.map(|it| it.is_on("ConnectEnabled")).or(config.map(|it| it.mesh.enabled))
        == Some(false)
    {
        return report.unchecked("Nomad's sidecars", "the mesh is off");
    }
    grpc::on_other_nodes(nomad, report);
    let is_client = match &nomad.api {
        Ok(api) => api.own.is_some(),
        Err(_) => nomad.files.iter().flatten().any(|written| written.is_client),
    };
    if !is_client {
        return report.unchecked(
            "Nomad's sidecars",
            "this Nomad agent is not a client: run the doctor on one",
        );
    }
    grpc::on_this_node(nomad, agent, cluster, loaded, report);
    binary(nomad, report);
    report.check("Nomad has the CNI plugins for bridge networks", plugins(nomad));
}

fn binary(nomad: &Nomad, report: &mut Report) {
    const WHAT: &str = "Whether `consul` is on Nomad's PATH";
    let processes = match &nomad.processes {
        Ok(processes) => processes,
        Err(why) => return report.unchecked(WHAT, why),
    };
    // A server's process needs none, and cannot be told from a client's.
    if processes.iter().any(|process| process.finds_consul) {
        return report.check("`consul` is on Nomad's PATH", None);
    }
    match processes.first() {
        Some(Process { id, path: Ok(path), .. }) => report.check("", [no_binary(*id, path)]),
        Some(Process { path: Err(why), .. }) => report.unchecked(WHAT, why),
        None => {}
    }
}

fn no_binary(process: u32, path: &str) -> Finding {
    let finding = Finding::new(
        "nomad-consul-binary",
        r#"Sidecar tasks fail with `exec: "consul": executable file not found in $PATH`"#,
        "Nomad makes Envoy's bootstrap by running a program named `consul`, from its own PATH.",
    );
    let finding = finding.seen([format!("process {process} has PATH={path}")]);
    let directories = || path.split(':').filter(|directory| directory.starts_with('/'));
    match directories().find(|it| *it == "/usr/local/bin").or(directories().next()) {
        Some(directory) => finding.fix("Link tribune there under that name:").code(format!(
            "ln -s \"$(command -v tribune)\" {}",
            word(format!("{directory}/consul"))
        )),
        None => finding
            .fix("Start Nomad with a PATH that has `consul`, which may be a link to tribune."),
    }
}

fn plugins(nomad: &Nomad) -> Option<Finding> {
    let written = nomad.files.iter().flatten().find_map(|written| written.cni_path.as_ref());
    let api = nomad.api.as_ref().ok();
    let running = api.map(|api| api.cni_path.as_str()).filter(|path| !path.is_empty());
    let path = running.or(written.map(|(path, _)| path.as_str())).unwrap_or(USUAL_CNI_PATH);
    let is_missing = |name: &&str| match api.and_then(|api| api.own.as_ref()) {
        Some(node) => node.attribute(&format!("plugins.cni.version.{name}")).is_none(),
        None => !path.split(':').any(|directory| Path::new(directory).join(name).is_file()),
    };
    let missing = Vec::from_iter(BRIDGE_PLUGINS.into_iter().filter(is_missing));
    let first = missing.first()?;
    let finding = Finding::new(
        "nomad-cni",
        format!(
            "Jobs are not placed: Constraint \"${{attr.plugins.cni.version.{first}}} semver >= 0.4.0\""
        ),
        format!(
            "A sidecar needs a bridge network, and Nomad lacks these CNI plugins: {}.",
            missing.join(", ")
        ),
    );
    let directory = path.split(':').next().unwrap_or(path);
    let finding = finding
        .seen([format!("it looks in {path}")])
        .seen(written.map(|(_, place)| format!("{place} sets `cni_path`")));
    Some(finding.fix(format!(
        "Put the CNI reference plugins in {directory}, and restart Nomad. Debian's package \
         containernetworking-plugins has them, in /usr/lib/cni."
    )))
}
