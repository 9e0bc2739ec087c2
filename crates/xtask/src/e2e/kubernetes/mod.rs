//! The chart and catalog sync, on a real Kubernetes.

mod guide;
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

type Case<'a> = (&'a str, &'a (dyn Fn(&Kube) + Sync));

pub(super) fn run(binary: &Path, names: &[String]) -> Result<Tally> {
    let consul = tools::consul()?;
    tools::debian("curl", "curl")?;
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
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|it| it == name);
    ensure!(cases.iter().any(|(name, _)| is_wanted(name)), "no case has that name");
    Kube::with(&tribune, |kube| {
        kube.import(concat!("tribune:", env!("CARGO_PKG_VERSION")), &[&tribune])?;
        kube.import("busybox:1.37", &[])?;
        let mut tally = Tally::default();
        for (name, play) in cases.iter().filter(|(name, _)| is_wanted(name)) {
            tally.test(name, || play(kube));
        }
        Ok(tally)
    })?
}
