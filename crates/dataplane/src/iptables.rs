//! Puts a [`Redirection`] in force.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::{env, thread};

use anyhow::{Context, Result, anyhow, ensure};
use nix::sched::{CloneFlags, setns};
use tribune_mesh::redirection::{OUTBOUND_JUMP, Redirection, Rules};

/// In the network namespace at that path, or else this one. Doing it again replaces the rules.
/// Returns a warning, if one is due.
pub fn apply(redirection: &Redirection, namespace: Option<&Path>) -> Result<Option<String>> {
    let [ipv4, ipv6] =
        [false, true].map(|is_ipv6| redirection.rules(is_ipv6).map_err(|it| anyhow!(it)));
    let (ipv4, ipv6) = (ipv4?, ipv6?);
    let inside = || {
        if let Some(path) = namespace {
            let entered =
                File::open(path).and_then(|file| Ok(setns(file, CloneFlags::CLONE_NEWNET)?));
            entered.with_context(|| format!("cannot enter the network namespace {path:?}"))?;
        }
        let warning = match install("ip6tables", &ipv6) {
            Err(error) if has_routable_ipv6() => {
                return Err(error.context("IPv6 would be a way around the proxy"));
            }
            Err(error) => Some(format!(
                "IPv6 is not redirected, so neighbours on this link can pass the proxy by: {error:#}"
            )),
            Ok(()) => None,
        };
        install("iptables", &ipv4).map(|()| warning)
    };
    // A thread of its own, since it does not come back from the namespace.
    thread::scope(|scope| scope.spawn(inside).join())
        .unwrap_or_else(|it| std::panic::resume_unwind(it))
}

pub(crate) fn is_applied() -> bool {
    run("iptables", "--check", OUTBOUND_JUMP).is_ok()
}

fn install(program: &str, Rules { chains, own, jumps }: &Rules) -> Result<()> {
    for chain in chains {
        run(program, "--new-chain", chain).or_else(|_| run(program, "--flush", chain))?;
    }
    own.iter().try_for_each(|rule| run(program, "--append", rule))?;
    jumps.iter().try_for_each(|rule| {
        run(program, "--check", rule).or_else(|_| run(program, "--insert", rule))
    })
}

fn run(program: &str, action: &str, rule: &str) -> Result<()> {
    let mut command = Command::new(program);
    // A container runtime's PATH may lack the administrator's programs.
    command.env("PATH", env::var("PATH").unwrap_or_default() + ":/usr/sbin:/sbin");
    let output = command.args(["--wait", "--table", "nat", action]).args(rule.split(' ')).output();
    let output = output.with_context(|| format!("cannot run {program}: install it"))?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{program} {action} {rule} failed, as it does without root and NET_ADMIN: {}",
        said.trim()
    );
    Ok(())
}

fn has_routable_ipv6() -> bool {
    let addresses = fs::read_to_string("/proc/thread-self/net/if_inet6").unwrap_or_default();
    // The fourth column is the scope.
    addresses.lines().any(|line| line.split_whitespace().nth(3) == Some("00"))
}
