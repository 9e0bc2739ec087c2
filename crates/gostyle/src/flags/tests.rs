use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use expect_test::expect;

use super::*;

#[derive(Debug, Parser)]
#[command(name = "tool")]
enum Tool {
    /// Runs a child
    Run {
        /// Development mode
        #[arg(long)]
        dev: bool,
        #[arg(long)]
        shell: Option<bool>,
        #[arg(long, alias = "count")]
        n: Option<i32>,
        #[arg(long, value_parser = ["red", "green"])]
        tag: Vec<String>,
        child: Vec<String>,
    },
    /// Keys
    #[command(subcommand)]
    Kv(Kv),
}

#[derive(Debug, Subcommand)]
enum Kv {
    Get { key: Option<String> },
}

fn outcome(line: &str) -> String {
    match parse(Tool::command(), line.split_whitespace()) {
        Ok(matches) => format!("{:?}", Tool::from_arg_matches(&matches).unwrap()),
        Err(stop) => format!("{stop:?}"),
    }
}

fn check(lines: &[&str], expected: expect_test::Expect) {
    let results = lines.iter().map(|line| format!("{line} => {}\n", outcome(line)));
    expected.assert_eq(&results.collect::<String>());
}

#[test]
fn flags_are_read_as_go_reads_them() {
    check(
        &[
            "run -dev -n 3 -tag=red --tag green",
            "run -dev -dev=false -shell=0 -n=1 -count -2",
            "run -shell false",
            "run -dev=T ls -dev -- -l",
            "run -- -dev",
            "kv get -",
        ],
        expect![[r#"
            run -dev -n 3 -tag=red --tag green => Run { dev: true, shell: None, n: Some(3), tag: ["red", "green"], child: [] }
            run -dev -dev=false -shell=0 -n=1 -count -2 => Run { dev: false, shell: Some(false), n: Some(-2), tag: [], child: [] }
            run -shell false => Run { dev: false, shell: Some(true), n: None, tag: [], child: ["false"] }
            run -dev=T ls -dev -- -l => Run { dev: true, shell: None, n: None, tag: [], child: ["ls", "-dev", "--", "-l"] }
            run -- -dev => Run { dev: false, shell: None, n: None, tag: [], child: ["-dev"] }
            kv get - => Kv(Get { key: Some("-") })
        "#]],
    );
}

#[test]
fn mistakes_are_named() {
    check(
        &[
            "run -shel",
            "run -zzz",
            "run -n",
            "run -n x",
            "run -dev=maybe",
            "kv get a b",
            "kv get a -recurse",
            "kv gte",
            "rnu",
        ],
        expect![[r#"
            run -shel => Misuse("flag provided but not defined: -shel\nDid you mean -shell?")
            run -zzz => Misuse("flag provided but not defined: -zzz\nSee `tool run -help`.")
            run -n => Misuse("flag needs an argument: -n")
            run -n x => Misuse("error: invalid value 'x' for '-n <N>': invalid digit found in string\n\nFor more information, try '-help'.")
            run -dev=maybe => Misuse("-dev: invalid boolean value \"maybe\": use true or false")
            kv get a b => Misuse("Too many arguments (expected 1, got 2). See `tool kv get -help`.")
            kv get a -recurse => Misuse("Too many arguments (expected 1, got 2). Flags go before the first argument.")
            kv gte => Misuse("Unknown command \"gte\". Did you mean \"get\"?")
            rnu => UnknownCommand("Unknown command \"rnu\". Did you mean \"run\"?")
        "#]],
    );
}

#[test]
fn help_shows_single_dashes() {
    let help = |line: &str| match parse(Tool::command(), line.split_whitespace()) {
        Err(Stop::Help(text)) => text,
        other => panic!("{other:?}"),
    };
    expect![[r#"
        Usage: tool <COMMAND>

        Commands:
          run  Runs a child
          kv   Keys

        Options:
          -help  Print help"#]]
    .assert_eq(&help("-help"));
    let run = help("run -h");
    assert!(run.contains("\n  -dev\n") && !run.contains("--"), "{run}");
}

#[test]
fn completion_follows_the_line() {
    for (line, expected) in [
        ("tool ", "run kv"),
        ("tool kv g", "get"),
        ("tool run -n 3 -sh", "-shell"),
        ("tool run -dev -tag ", "red green"),
        ("tool run -tag=g", "green"),
        ("tool run ls -", ""),
    ] {
        assert_eq!(complete(Tool::command(), line).join(" "), expected, "{line}");
    }
}
