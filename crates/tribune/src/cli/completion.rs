//! Shell completion. The shell runs this binary with the line so far in `COMP_LINE`, as it runs
//! Consul's, so a hook that Consul installed keeps working.

use std::io::Write;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, bail};
use clap::{Args, ValueEnum};

use super::{Outcome, SUCCESS, output, program_name};

#[derive(Args)]
pub struct Completion {
    shell: Shell,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl Completion {
    pub fn run(self) -> Outcome {
        output::line(self.shell.hook())?;
        SUCCESS
    }
}

impl Shell {
    fn hook(self) -> String {
        let name = program_name();
        let bash = format!("complete -o default -C {name} {name}");
        match self {
            Self::Bash => bash,
            Self::Zsh => format!("autoload -U +X bashcompinit && bashcompinit && {bash}"),
            Self::Fish => {
                format!("complete -c {name} -a '(env COMP_LINE=(commandline -cp) {name})'")
            }
        }
    }

    fn startup_file(self) -> &'static str {
        match self {
            Self::Bash => ".bashrc",
            Self::Zsh => ".zshrc",
            Self::Fish => ".config/fish/config.fish",
        }
    }
}

/// The line up to the cursor, if a shell is asking for it to be completed.
pub fn requested_line() -> Option<String> {
    let line = env::var("COMP_LINE").ok()?;
    // Another program's completion may run this one as an ordinary command.
    line.split_whitespace().next().filter(|program| program.ends_with(program_name()))?;
    let cursor = env::var("COMP_POINT").ok().and_then(|point| point.parse().ok());
    Some(line.chars().take(cursor.unwrap_or(usize::MAX)).collect())
}

pub fn install() -> Outcome {
    for (path, text, hook) in startup_files()? {
        if !text.lines().any(|line| line.trim() == hook) {
            let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            let file = fs::OpenOptions::new().append(true).open(&path);
            file.and_then(|mut file| writeln!(file, "{gap}{hook}"))
                .with_context(|| format!("Error writing {}", path.display()))?;
        }
        output::line(format_args!("Completion is set up in {}", path.display()))?;
    }
    SUCCESS
}

pub fn uninstall() -> Outcome {
    for (path, text, hook) in startup_files()? {
        let kept: String = text.split_inclusive('\n').filter(|line| line.trim() != hook).collect();
        if kept != text {
            fs::write(&path, kept).with_context(|| format!("Error writing {}", path.display()))?;
            output::line(format_args!("Completion is removed from {}", path.display()))?;
        }
    }
    SUCCESS
}

/// Each startup file that the user has: its path, its text, and the hook for its shell.
fn startup_files() -> anyhow::Result<Vec<(PathBuf, String, String)>> {
    let home = env::home_dir().context("Error! There is no home directory: set HOME")?;
    let mut files = Vec::new();
    for shell in Shell::value_variants() {
        let path = home.join(shell.startup_file());
        if path.exists() {
            let text = fs::read_to_string(&path);
            let text = text.with_context(|| format!("Error reading {}", path.display()))?;
            files.push((path, text, shell.hook()));
        }
    }
    if files.is_empty() {
        bail!(
            "Error! {} has no .bashrc, .zshrc or config.fish. Add the line that \
             `{} completion SHELL` prints to your shell's startup file.",
            home.display(),
            program_name()
        );
    }
    Ok(files)
}
