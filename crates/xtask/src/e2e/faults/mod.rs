//! Real agents under kills, pauses and partitions, while workers record what they are told.

mod api;
mod cluster;
mod fault;
mod history;
mod lock;
mod network;
mod register;
mod workers;
mod writes;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Args;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use self::cluster::Cluster;
use self::fault::Fault;
use self::workers::Records;
use super::Tally;
use crate::{isolation, workspace};

/// Every fault is injected once, and this many of them a second time.
const REPEATS: usize = 3;

#[derive(Args)]
pub struct Run {
    binary: PathBuf,
    seed: u64,
    directory: PathBuf,
}

/// Starts this program again, inside namespaces of its own, where it calls [`run_isolated`].
pub(super) fn run(binary: &Path, seed: Option<u64>) -> Result<Tally> {
    let seed = seed.unwrap_or_else(|| rand::random::<u32>().into());
    println!("seed {seed}");
    // Not under /tmp, which is often memory, where a flush takes no time.
    let directory = workspace::path(&format!("target/faults/{seed}"));
    if directory.exists() {
        fs::remove_dir_all(&directory)?;
    }
    fs::create_dir_all(&directory)?;
    let status = isolation::command("faults-isolated")?
        .arg(binary)
        .arg(seed.to_string())
        .arg(&directory)
        .status()?;
    if status.success() {
        fs::remove_dir_all(&directory)?;
        return Ok(Tally { passed: 1, failed: 0 });
    }
    println!("Logs, data and histories are in {}", directory.display());
    println!("For the same faults again: cargo xtask e2e faults --seed {seed}");
    Ok(Tally { passed: 0, failed: 1 })
}

/// Returns whether everything passed.
pub fn run_isolated(run: &Run) -> Result<bool> {
    let mut rng = StdRng::seed_from_u64(run.seed);
    let mut cluster = Cluster::start(&run.binary, &run.directory)?;
    lock::register_node(&cluster.wait_until_whole()?.api())?;

    let records = Records::default();
    let faults = records.while_working(rng.random(), || inject(&mut cluster, &records, &mut rng));
    // Even after a fault went wrong, since the histories may show why.
    let verdicts = [
        ("faults", faults),
        ("registers", records.registers.check(&run.directory)),
        ("locks", records.locks.check(&run.directory)),
        ("acknowledged writes", records.writes.check()),
        ("agents", cluster.check().map(|()| "none exited or panicked".to_owned())),
    ];
    for (name, verdict) in &verdicts {
        match verdict {
            Ok(summary) => println!("ok   {name}: {summary}"),
            Err(error) => println!("FAIL {name}: {error:#}"),
        }
    }
    Ok(verdicts.iter().all(|(_, verdict)| verdict.is_ok()))
}

fn inject(cluster: &mut Cluster, records: &Records, rng: &mut StdRng) -> Result<String> {
    let mut schedule = Fault::ALL.to_vec();
    schedule.extend(Fault::ALL.sample(rng, REPEATS));
    schedule.shuffle(rng);
    let start = Instant::now();
    for fault in &schedule {
        let leader = cluster.wait_until_whole()?;
        records.wait_for_progress()?;
        println!("{:5.1} s  {fault:?}, while {leader} leads", start.elapsed().as_secs_f64());
        fault.inflict(cluster, leader, records, rng).with_context(|| format!("{fault:?}"))?;
    }
    cluster.wait_until_whole()?;
    records.wait_for_progress()?;
    Ok(format!("all {} took effect, and the cluster recovered", schedule.len()))
}
