//! Shell completion, computed from the line typed so far.

use std::ffi::OsStr;

use clap::{Arg, Command};

use super::{command_names, find_flag, flag_names, prepare, split_flag, takes_next_word};

/// The words that could end `line`, whose first word is the program's name.
pub fn complete(command: Command, line: &str) -> Vec<String> {
    let root = prepare(command);
    let (finished, partial) = line.rsplit_once(char::is_whitespace).unwrap_or((line, ""));
    let mut command = &root;
    let mut words = finished.split_whitespace().skip(1);
    while let Some(word) = words.next() {
        if let Some((name, value)) = split_flag(OsStr::new(word)) {
            let flag = find_flag(command, &name).filter(|f| value.is_none() && takes_next_word(f));
            if let Some(flag) = flag
                && words.next().is_none()
            {
                return values(flag, partial);
            }
        } else if let Some(subcommand) = command.find_subcommand(word) {
            command = subcommand;
        } else {
            return Vec::new();
        }
    }

    if let Some((name, Some(value))) = split_flag(OsStr::new(partial)) {
        // Shells break words at `=`, so only the value is replaced.
        let flag = find_flag(command, &name);
        flag.map(|flag| values(flag, &value.to_string_lossy())).unwrap_or_default()
    } else if partial.starts_with('-') {
        starting_with(partial, flag_names(command).map(|name| format!("-{name}")))
    } else if let Some(operand) = command.get_positionals().next() {
        values(operand, partial)
    } else {
        starting_with(partial, command_names(command).map(str::to_owned))
    }
}

fn values(arg: &Arg, partial: &str) -> Vec<String> {
    starting_with(partial, arg.get_possible_values().iter().map(|value| value.get_name().into()))
}

fn starting_with(partial: &str, words: impl Iterator<Item = String>) -> Vec<String> {
    words.filter(|word| word.starts_with(partial)).collect()
}
