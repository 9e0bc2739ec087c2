//! Which sources are read, and which wins.

use clap::{Arg, Args, Command};
use expect_test::expect;
use tribune_config::{AgentFlags, Config};

use crate::machine::{Machine, summary};

#[test]
fn files_in_order_then_flags_then_fragments() {
    let machine = Machine::new()
        .with("d/1.json", r#"{"node_name": "one"}"#)
        .with("d/2.hcl", r#"node_name = "two""#)
        .with("d/sub/3.hcl", r#"node_name = "three""#)
        .with("f.hcl", r#"node_name = "file""#);
    let name = |args: &[&str]| machine.config(&[&["--dev"], args].concat()).node.name;
    assert_eq!(name(&["--config-file=f.hcl", "--config-dir=d"]), "two");
    assert_eq!(name(&["--config-dir=d", "--config-file=f.hcl"]), "file");
    assert_eq!(name(&["--node=first", "--node=flag", "--config-dir=d"]), "flag");
    assert_eq!(name(&["--hcl", r#"node_name = "fragment""#, "--node=flag"]), "fragment");
}

#[test]
fn lists_append_after_the_flags_and_maps_merge() {
    let config = Machine::new()
        .with("d/a.hcl", r#"recursors = ["10.0.0.1"] node_meta { a = "a" b = "a" } ports { http = 1 } service { name = "a" }"#)
        .with("d/b.hcl", r#"recursors = ["10.0.0.2"] node_meta { b = "b" } ports { dns = 2 } service { name = "b" }"#)
        .config(&["--dev", "--config-dir=d", "--recursor=10.0.0.3", "--node-meta=c:x:y"]);
    let names: Vec<_> = config.services.iter().map(|service| &service.name).collect();
    let merged = (
        config.dns.recursors,
        config.node.meta,
        config.listeners.http,
        config.listeners.dns,
        names,
    );
    expect![[r#"(["10.0.0.3:53", "10.0.0.1:53", "10.0.0.2:53"], {"a": "a", "b": "b", "c": "x:y"}, [Tcp(127.0.0.1:1)], [127.0.0.1:2], ["a", "b"])"#]].assert_eq(&format!("{merged:?}"));
}

#[test]
fn a_repeated_json_block_replaces_the_first() {
    let loaded =
        Machine::new().with("a.json", r#"{"ports": {"dns": 1, "http": 2}, "ports": {"http": -1}}"#);
    let listeners = loaded.load(&["--dev", "--config-file=a.json"]).config.unwrap().listeners;
    assert_eq!((listeners.http.len(), listeners.dns[0].port()), (0, 8600));
}

#[test]
fn booleans_and_negative_numbers_are_written_as_in_go() {
    let machine = Machine::new().with("a.hcl", "log_json = true");
    let config = machine.config(&[
        "--dev=false",
        "--dev=1",
        "--config-file",
        "a.hcl",
        "--log-json=F",
        "--dns-port",
        "-1",
    ]);
    assert!(config.process.dev && !config.log.json && config.listeners.dns.is_empty());
}

#[test]
fn the_same_settings_however_they_are_written() {
    let load = |name: &str, text: &str| -> Config {
        Machine::new().with(name, text).config(&["--dev", "--config-file", name])
    };
    let clean =
        load("a.hcl", "log_level = \"warn\"\nports { http = 1 }\nnode_meta { Rack = \"a\" }\n");
    for (name, text) in [
        (
            "a.hcl",
            "\u{feff}Log_Level=\"WARN\"\r\nPORTS = {\r\n\tHTTP = 1,\r\n}\r\nnode_meta { \"Rack\" = \"a\" }",
        ),
        ("a.hcl", r#"{"log_level": "warning", "ports": {"http": 1,}, "node_meta": {"Rack": "a"}}"#),
        (
            "A.JSON",
            r#"{"log_level": "warn", "ports": [{"http": 1.0, "dns": null}], "node_meta": [{"Rack": "a"}]}"#,
        ),
    ] {
        assert_eq!(load(name, text), clean, "{text}");
    }
}

#[test]
fn the_format_comes_from_the_name_or_the_flag() {
    let machine = Machine::new().with("d/agent.conf", r#"node_name = "conf""#);
    assert_eq!(
        machine.config(&["--dev", "--config-dir=d", "--config-format=hcl"]).node.name,
        "conf"
    );
    expect![[r#"
        Warning d/agent.conf is skipped: its name does not end in .hcl or .json; if it is configuration, rename it or pass -config-format
    "#]].assert_eq(&summary(&machine.load(&["--dev", "--config-dir=d"])));
}

#[test]
fn files_that_cannot_be_read() {
    let machine = Machine::new()
        .with("d/latin.hcl", b"\n# caf\xe9")
        .with("d/huge.hcl", vec![b' '; (16 << 20) + 1]);
    let loaded =
        machine.load(&["--config-dir=d", "--config-file=gone.hcl", "--config-dir=nowhere"]);
    expect![[r#"
        Error d/huge.hcl is larger than 16 MiB; split it into smaller files
        Error d/latin.hcl is not UTF-8 at line 2; save it as UTF-8
        Error cannot read gone.hcl: entity not found; check the path and its permissions
        Error cannot read nowhere: entity not found; check the path and its permissions
    "#]]
    .assert_eq(&summary(&loaded));
}

#[test]
fn every_flag_sets_a_key_that_exists() {
    let command = AgentFlags::augment_args(Command::new("agent"));
    for flag in
        command.get_arguments().filter_map(Arg::get_long).filter(|flag| *flag != "config-format")
    {
        let found = summary(&Machine::new().load(&["--dev", &format!("--{flag}=1")]));
        assert!(!found.contains("unknown"), "{found}");
    }
}
