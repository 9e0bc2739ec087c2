//! Help, mistakes, `version` and completion.

use std::fs;
use std::os::unix::process::CommandExt;

use tempfile::TempDir;
use tribune_testkit::Output;

use super::offline;

#[test]
fn mistakes_have_consuls_exit_codes() {
    let home = TempDir::new().unwrap();
    let run = |args: &[&str]| Output::of(&mut offline(home.path(), args));
    run(&["-help"]).ok().mentions("catalog");
    run(&["kv", "get", "-h"]).ok().mentions(" -recurse");
    run(&[]).exits(127).mentions("Usage");
    run(&["membres"]).exits(127).mentions("members");
    run(&["kv"]).exits(1).mentions("export");
    run(&["version", "-fromat=json"]).fails_with("-format");
    run(&["version", "-format=yaml"]).fails_with("json");
    run(&["validate", "-quiet=perhaps", "a.hcl"]).fails_with("perhaps");
}

#[test]
fn a_flag_that_consul_ignores_draws_a_warning() {
    let agent = crate::dev().start();
    for (command, flag) in [
        ("services register -name=web", "-datacenter=dc9"),
        ("services register -name=web", "-stale"),
        ("services deregister -id=web", "-datacenter=dc9"),
        ("acl policy delete -id=a", "-name=b"),
        ("catalog services -node=a", "-node-meta=a=b"),
        ("maint -disable", "-format=json"),
        ("keyring -use=a", "-format=json"),
        ("kv get -recurse", "-separator=:"),
        ("kv get -keys", "-base64=true"),
        ("kv get -keys", "-detailed=true"),
        ("kv put KEY", "-session=a"),
        ("intention delete KEY", "-format=json"),
    ] {
        let warning = format!("{} has no effect", flag.split('=').next().unwrap());
        let (start, operand) = command.split_at(command.find(" KEY").unwrap_or(command.len()));
        let run = |line: String| agent.cli(&Vec::from_iter(line.split(' '))).stderr;
        assert!(run(format!("{start} {flag}{operand}")).contains(&warning), "{command} {flag}");
        assert!(!run(command.into()).contains("has no effect"), "{command}");
    }
}

#[test]
fn version_is_consuls_under_consuls_name() {
    let home = TempDir::new().unwrap();
    let own = env!("CARGO_PKG_VERSION");
    for flag in ["version", "-v", "--version"] {
        let printed = Output::of(&mut offline(home.path(), &[flag]));
        printed.prints(&format!("tribune v{own}\nCompatible with Consul v1.22.0\n"));
    }
    let as_consul = Output::of(offline(home.path(), &["version"]).arg0("/usr/bin/consul"));
    assert_eq!(as_consul.ok().stdout.lines().next(), Some("Consul v1.22.0"));
    let json = Output::of(&mut offline(home.path(), &["version", "-format=json"])).ok().json();
    assert_eq!(json["Version"], format!("1.22.0+tribune.{own}"));
}

#[test]
fn the_shell_is_offered_commands_flags_and_values() {
    let home = TempDir::new().unwrap();
    for (line, offered) in [
        ("tribune cat", "catalog\n"),
        ("tribune kv ", "delete\nexport\nget\nimport\nput\n"),
        ("/usr/bin/tribune kv get -rec", "-recurse\n"),
        ("tribune watch -type key", "key\nkeyprefix\n"),
        ("tribune watch -type=no", "nodes\n"),
    ] {
        Output::of(offline(home.path(), &[]).env("COMP_LINE", line)).prints(offered);
    }
}

#[test]
fn completion_is_installed_once_and_removed_cleanly() {
    let home = TempDir::new().unwrap();
    let run = |args: &[&str]| Output::of(&mut offline(home.path(), args));
    run(&["-autocomplete-install"]).fails_with("completion SHELL");
    let (startup, hook) = (home.path().join(".bashrc"), run(&["completion", "bash"]).ok().stdout);
    fs::write(&startup, "set -o vi\n").unwrap();
    run(&["-autocomplete-install"]).ok();
    run(&["-autocomplete-install"]).ok();
    assert_eq!(fs::read_to_string(&startup).unwrap(), format!("set -o vi\n{hook}"));
    run(&["-autocomplete-uninstall"]).ok();
    assert_eq!(fs::read_to_string(&startup).unwrap(), "set -o vi\n");
}
