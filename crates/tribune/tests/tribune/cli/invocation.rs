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
