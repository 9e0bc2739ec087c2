//! Command lines as Go reads them, over clap's definitions.
//!
//! A flag has one dash or two, and its value follows `=` or is the next word, whatever that looks
//! like. A `bool` or `Option<bool>` takes a value only after `=`. The last of a repeated flag
//! wins, unless it is a list, and flags end at the first operand.

mod complete;
#[cfg(test)]
mod tests;

use std::any::TypeId;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, Command};
use regex::Regex;

pub use complete::complete;

/// Why a command line leads to no command being run. Each holds the text to show.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error("{0}")]
    Help(String),
    /// The first word is missing, or is not one of the program's commands.
    #[error("{0}")]
    UnknownCommand(String),
    #[error("{0}")]
    Misuse(String),
}

/// Parses the arguments that follow the program's name.
pub fn parse(
    command: Command,
    args: impl IntoIterator<Item = impl Into<OsString>>,
) -> Result<ArgMatches, Stop> {
    let command = prepare(command);
    let rewritten = rewrite(&command, &mut args.into_iter().map(Into::into), true)?;
    command.no_binary_name(true).try_get_matches_from(rewritten).map_err(|error| {
        let text = single_dashes(&error.render().to_string());
        if error.kind() == ErrorKind::DisplayHelp { Stop::Help(text) } else { Stop::Misuse(text) }
    })
}

/// What Go's `strconv.ParseBool` accepts, in any letter case.
pub fn parse_bool(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "t" | "true" => Ok(true),
        "0" | "f" | "false" => Ok(false),
        _ => Err(format!("invalid boolean value {text:?}: use true or false")),
    }
}

fn prepare(command: Command) -> Command {
    let mut command =
        command.args_override_self(true).next_line_help(true).disable_help_subcommand(true);
    command.build();
    command
}

fn rewrite(
    command: &Command,
    args: &mut dyn Iterator<Item = OsString>,
    is_root: bool,
) -> Result<Vec<OsString>, Stop> {
    let mut rewritten = Vec::new();
    let mut first_operand = None;
    while let Some(word) = args.next() {
        if word == "--" {
            break;
        }
        let Some((name, value)) = split_flag(&word) else {
            first_operand = Some(word);
            break;
        };
        let flag = find_flag(command, &name).ok_or_else(|| unknown_flag(command, &name))?;
        if flag.get_id() == "help" {
            return Err(Stop::Help(help(command)));
        }
        rewrite_flag(flag, value, args, &mut rewritten)?;
    }

    if !command.has_subcommands() {
        let operands: Vec<_> = first_operand.into_iter().chain(args).collect();
        check_operand_count(command, &operands)?;
        rewritten.push("--".into());
        rewritten.extend(operands);
        return Ok(rewritten);
    }
    let stop = if is_root { Stop::UnknownCommand } else { Stop::Misuse };
    let name = first_operand.or_else(|| args.next()).ok_or_else(|| stop(help(command)))?;
    let subcommand = command.find_subcommand(&name);
    let subcommand = subcommand.ok_or_else(|| stop(unknown_command(command, &name)))?;
    rewritten.push(name);
    rewritten.extend(rewrite(subcommand, args, false)?);
    Ok(rewritten)
}

fn rewrite_flag(
    flag: &Arg,
    value: Option<&OsStr>,
    args: &mut dyn Iterator<Item = OsString>,
    rewritten: &mut Vec<OsString>,
) -> Result<(), Stop> {
    let name = flag.get_long().unwrap_or_default();
    let mut long = OsString::from(format!("--{name}"));
    if takes_next_word(flag) {
        let value = value.map(OsString::from).or_else(|| args.next());
        let value =
            value.ok_or_else(|| Stop::Misuse(format!("flag needs an argument: -{name}")))?;
        long.push("=");
        long.push(value);
        rewritten.push(long);
        return Ok(());
    }
    let is_set = value.map_or(Ok(true), |value| parse_bool(&value.to_string_lossy()));
    let is_set = is_set.map_err(|error| Stop::Misuse(format!("-{name}: {error}")))?;
    if flag.get_action().takes_values() {
        rewritten.push(format!("--{name}={is_set}").into());
    } else if is_set {
        rewritten.push(long);
    } else {
        rewritten.retain(|earlier| *earlier != long);
    }
    Ok(())
}

fn split_flag(word: &OsStr) -> Option<(String, Option<&OsStr>)> {
    let flag = word.as_bytes().strip_prefix(b"-").filter(|rest| !rest.is_empty())?;
    let mut parts = flag.strip_prefix(b"-").unwrap_or(flag).splitn(2, |byte| *byte == b'=');
    let name = String::from_utf8_lossy(parts.next()?).into_owned();
    Some((name, parts.next().map(OsStr::from_bytes)))
}

fn find_flag<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    let name = if name == "h" { "help" } else { name };
    command.get_arguments().find(|flag| {
        flag.get_long() == Some(name) || flag.get_all_aliases().is_some_and(|a| a.contains(&name))
    })
}

fn takes_next_word(flag: &Arg) -> bool {
    flag.get_action().takes_values() && flag.get_value_parser().type_id() != TypeId::of::<bool>()
}

fn flag_names(command: &Command) -> impl Iterator<Item = &str> {
    command.get_arguments().filter(|flag| !flag.is_hide_set()).filter_map(Arg::get_long)
}

fn command_names(command: &Command) -> impl Iterator<Item = &str> {
    command.get_subcommands().filter(|command| !command.is_hide_set()).map(Command::get_name)
}

fn check_operand_count(command: &Command, operands: &[OsString]) -> Result<(), Stop> {
    let limit = command
        .get_positionals()
        .map(|operand| operand.get_num_args().map_or(1, |range| range.max_values()))
        .fold(0, usize::saturating_add);
    if operands.len() <= limit {
        return Ok(());
    }
    let advice = if operands.iter().skip(1).any(|word| split_flag(word).is_some()) {
        "Flags go before the first argument.".to_owned()
    } else {
        see_help(command)
    };
    let count = operands.len();
    Err(Stop::Misuse(format!("Too many arguments (expected {limit}, got {count}). {advice}")))
}

fn unknown_flag(command: &Command, name: &str) -> Stop {
    let advice = match closest(name, flag_names(command)) {
        Some(meant) => format!("Did you mean -{meant}?"),
        None => see_help(command),
    };
    Stop::Misuse(format!("flag provided but not defined: -{name}\n{advice}"))
}

fn unknown_command(command: &Command, name: &OsStr) -> String {
    let name = name.to_string_lossy();
    let advice = match closest(&name, command_names(command)) {
        Some(meant) => format!("Did you mean {meant:?}?"),
        None => see_help(command),
    };
    format!("Unknown command {name:?}. {advice}")
}

fn closest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let scored = known.map(|name| (strsim::damerau_levenshtein(&typed, name), name));
    let near = scored.filter(|(edits, name)| *edits <= name.len() / 3 || name.starts_with(&typed));
    near.min().map(|(_, name)| name)
}

fn see_help(command: &Command) -> String {
    format!("See `{} -help`.", command.get_bin_name().unwrap_or(command.get_name()))
}

fn help(command: &Command) -> String {
    // A list of commands reads best as a table; flags have too much to say for one.
    let mut command = command.clone().next_line_help(false);
    if !command.has_subcommands() {
        command = command.next_line_help(true);
    }
    single_dashes(&command.render_help().to_string().replace("-h, --help", "    --help"))
}

fn single_dashes(text: &str) -> String {
    let flag = Regex::new(r"(?m)(?:^ {4}(  )|([\s'\[<|]))--([a-z])").expect("the pattern is valid");
    flag.replace_all(text.trim_end(), "$1$2-$3").into_owned()
}
