//! From the process's name and arguments to a command.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use tribune_gostyle::flags::{self, Stop};

use super::{SUCCESS, completion, finish, output};

const UNKNOWN_COMMAND: u8 = 127;

/// Consul's commands that tribune does not have, so that none is mistaken for a typo.
const ABSENT: &[&str] = &[
    "connect expose",
    "debug",
    "exec",
    "license",
    "namespace",
    "partition",
    "peering",
    "resource",
    "services export",
    "services exported-services",
    "snapshot decode",
    "troubleshoot",
];

/// `consul` if the binary was started under that name, or else `tribune`.
pub fn program_name() -> &'static str {
    if is_started_as("consul") { "consul" } else { "tribune" }
}

pub fn is_started_as(name: &str) -> bool {
    Path::new(&std::env::args_os().next().unwrap_or_default()).ends_with(name)
}

/// The command to run, or the exit code if all that was due has been printed.
pub fn parse<C: Parser>() -> Result<C, ExitCode> {
    let definition = C::command().name(program_name()).bin_name(program_name());
    if let Some(line) = completion::requested_line() {
        return Err(finish(output::lines(flags::complete(definition, &line)).and(SUCCESS)));
    }
    let mut args: Vec<OsString> = std::env::args_os().skip(1).collect();
    let first_flag = args.first().and_then(|word| word.to_str()?.strip_prefix('-'));
    match first_flag.map(|flag| flag.trim_start_matches('-')) {
        Some("v" | "version") => args[0] = "version".into(),
        Some("autocomplete-install") => return Err(finish(completion::install())),
        Some("autocomplete-uninstall") => return Err(finish(completion::uninstall())),
        _ => {}
    }
    if let Some(name) = ABSENT.iter().find(|name| starts_with(&args, name)) {
        let program = program_name();
        output::warn(format_args!(
            "This version of tribune does not have Consul's {name:?} command. \
             `{program} -help` lists those that it has."
        ));
        return Err(ExitCode::FAILURE);
    }
    let command = flags::parse(definition, args).and_then(|matches| {
        C::from_arg_matches(&matches).map_err(|error| Stop::Misuse(error.to_string()))
    });
    command.map_err(|stop| match stop {
        Stop::Help(text) => finish(output::line(text).and(SUCCESS)),
        Stop::UnknownCommand(text) => {
            output::warn(text);
            ExitCode::from(UNKNOWN_COMMAND)
        }
        Stop::Misuse(text) => {
            output::warn(text);
            ExitCode::FAILURE
        }
    })
}

fn starts_with(args: &[OsString], command: &str) -> bool {
    command.split(' ').enumerate().all(|(at, word)| args.get(at).is_some_and(|arg| arg == word))
}
