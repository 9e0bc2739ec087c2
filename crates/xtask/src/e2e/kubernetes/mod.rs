//! The chart, catalog sync and the mesh, on a real Kubernetes.

mod guide;
mod mesh;
mod outside;
mod release;
mod reports;
mod servers;
mod sync;

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::Tally;
use crate::kube::Kube;
use crate::tools::{self, stdout_of};
use crate::workspace;

type Case<'a> = (&'a str, &'a (dyn Fn(&Kube) + Sync));

pub(super) fn run(binary: &Path, names: &[String]) -> Result<Tally> {
    let (consul, envoy) = (tools::consul()?, tools::envoy()?);
    let [iptables, ip6tables] = ["iptables", "ip6tables"].map(|it| tools::debian(it, "iptables"));
    let extensions = format!("/usr/lib/{}-linux-gnu/xtables", std::env::consts::ARCH);
    tools::debian("curl", "curl")?;
    let gateway_api = tools::go_module("sigs.k8s.io/gateway-api@v1.5.1")?;
    // Symbols are most of a debug build, and an image is copied several times.
    let stripped = tempfile::tempdir()?;
    let tribune = stripped.path().join("tribune");
    stdout_of(
        Command::new(tools::debian("strip", "binutils")?).arg(binary).arg("-o").arg(&tribune),
    )?;

    let cases: [Case; 6] = [
        ("sync", &|kube| sync::play(kube, binary, "to-tribune")),
        ("sync-consul", &|kube| sync::play(kube, &consul, "to-consul")),
        ("plain", &|kube| reports::play(kube, false)),
        ("secure", &|kube| reports::play(kube, true)),
        ("servers", &servers::play),
        ("guide", &guide::follow),
    ];
    let is_named =
        |name: &str| names.iter().any(|it| it == name || it == "mesh" && name.starts_with(it));
    let is_wanted = |name: &str| names.is_empty() || is_named(name);
    let mut all = cases.iter().map(|it| it.0).chain(mesh::CASES.map(|it| it.0));
    ensure!(all.any(is_wanted), "no case has that name");
    // What the Dockerfile puts in.
    let contents = [&tribune, &envoy, &iptables?, &ip6tables?, Path::new(&extensions)];
    Kube::with(&tribune, |kube| {
        kube.import(concat!("tribune:", env!("CARGO_PKG_VERSION")), &contents)?;
        kube.import("etcd:lab", &[&workspace::path("target/tools/kube/deb/usr/bin/etcd")])?;
        kube.import("busybox:1.37", &[])?;
        let mut tally = Tally::default();
        for (name, play) in cases.iter().filter(|(name, _)| is_wanted(name)) {
            tally.test(name, || play(kube));
        }
        mesh::run(kube, &gateway_api, is_wanted, &mut tally);
        Ok(tally)
    })?
}
