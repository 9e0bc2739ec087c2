//! Cores, and what /proc says of a process.

use std::fs;
use std::path::Path;
use std::process::{self, Command};

use anyhow::{Context, Result, bail};
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::tools::{self, stdout_of};

/// The unit of the times in /proc, whatever the kernel's own tick.
const TICKS_PER_SECOND: f64 = 100.0;

pub struct Cores {
    pub server: usize,
}

impl Cores {
    /// Keeps one core for the server, and moves this process and the load it starts to another.
    pub fn divide() -> Result<Self> {
        let allowed = cpu_list(&field("/proc/self/status", "Cpus_allowed_list")?)?;
        let [server, load, ..] = allowed[..] else { bail!("the benchmark needs two cores") };
        stdout_of(
            Command::new(tools::debian("taskset", "util-linux")?)
                .args(["--all-tasks", "--pid", "--cpu-list"])
                .args([load.to_string(), process::id().to_string()]),
        )?;
        Ok(Self { server })
    }
}

/// Expands a list such as `0-2,5`.
fn cpu_list(list: &str) -> Result<Vec<usize>> {
    let mut cpus = Vec::new();
    for range in list.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<usize>()?..=last.parse()?);
    }
    Ok(cpus)
}

pub fn describe() -> Result<String> {
    let cpu = field("/proc/cpuinfo", "model name");
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    Ok(format!("{}, Linux {}", cpu.as_deref().unwrap_or(std::env::consts::ARCH), kernel.trim()))
}

/// User and system time, over all threads.
pub fn cpu_seconds(pid: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let (_, after_name) = stat.rsplit_once(')').context("no name in /proc/PID/stat")?;
    let ticks = after_name.split_whitespace().skip(11).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
}

/// Until it spends at most a tick in a fifth of a second.
pub fn wait_until_idle(pid: u32) -> Result<()> {
    for _ in 0..300 {
        let before = cpu_seconds(pid)?;
        std::thread::sleep(std::time::Duration::from_millis(200));
        if cpu_seconds(pid)? - before < 1.5 / TICKS_PER_SECOND {
            return Ok(());
        }
    }
    bail!("the server was still busy after a minute")
}

pub fn with_descendants(pid: u32) -> Vec<u32> {
    let children =
        fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    let children = children.split_whitespace().filter_map(|child| child.parse().ok());
    children.flat_map(with_descendants).chain([pid]).collect()
}

/// What this process starts inherits it.
pub fn raise_open_file_limit() -> Result<()> {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, most, most)?)
}

pub fn descriptors(pid: u32) -> Result<usize> {
    Ok(fs::read_dir(format!("/proc/{pid}/fd"))?.count())
}

pub fn resident_mib(pid: u32) -> Result<f64> {
    mib(pid, "VmRSS")
}

/// What no other process shares.
pub fn private_mib(pid: u32) -> Result<f64> {
    mib(pid, "RssAnon")
}

/// Drops a program from the page cache. A file that has just been written is cached in large
/// blocks, and each is resident whole in a process that touches any of it.
pub fn uncache(program: &Path) -> Result<()> {
    let file = fs::File::open(program)?;
    file.sync_all()?;
    Ok(posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED)?)
}

/// The most that has ever been resident.
pub fn peak_mib(pid: u32) -> Result<f64> {
    mib(pid, "VmHWM")
}

fn mib(pid: u32, name: &str) -> Result<f64> {
    let size = field(&format!("/proc/{pid}/status"), name)?;
    Ok(size.trim_end_matches(" kB").parse::<f64>()? / 1024.0)
}

fn field(path: &str, name: &str) -> Result<String> {
    fs::read_to_string(path)?
        .lines()
        .filter_map(|line| line.split_once(':'))
        .find_map(|(key, value)| (key.trim() == name).then(|| value.trim().to_owned()))
        .with_context(|| format!("no {name} in {path}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn cpu_list() {
        assert_eq!(super::cpu_list("0-2,5").unwrap(), [0, 1, 2, 5]);
    }
}
