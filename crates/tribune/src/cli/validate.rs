//! `validate`

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::ensure;
use clap::Args;
use tribune_config::{AgentFlags, Finding, Format, Purpose};
use tribune_model::Timestamp;

use super::{Outcome, SUCCESS, output};
use crate::machine::ThisMachine;

#[derive(Args)]
pub struct Validate {
    /// Read every file in this format, whatever its extension
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    config_format: Option<Format>,
    /// Print nothing unless the configuration is refused
    #[arg(long)]
    quiet: bool,
    /// Also refuse what is valid, but would stop an agent on this machine
    #[arg(long)]
    strict: bool,
    /// All the files and directories that the agent would read
    #[arg(value_name = "FILE_OR_DIRECTORY", required = true)]
    paths: Vec<PathBuf>,
}

impl Validate {
    pub fn run(self) -> Outcome {
        let purpose = if self.strict { Purpose::Run } else { Purpose::Validate };
        let flags = AgentFlags {
            config_paths: self.paths,
            config_format: self.config_format,
            ..AgentFlags::default()
        };
        let loaded = tribune_config::load(&flags, &ThisMachine);
        let is_valid = loaded.is_fit_for(purpose);
        if !(is_valid && self.quiet) {
            for finding in tribune_doctor::certificates(&loaded, Timestamp::now()) {
                output::warn(format_args!("warning: {}", finding.in_one_line()));
            }
            print_findings(&loaded.findings, purpose);
        }
        ensure!(is_valid, "Config validation failed");
        if !self.quiet {
            output::line("Configuration is valid!")?;
        }
        SUCCESS
    }
}

pub fn print_findings(findings: &[Finding], purpose: Purpose) {
    for finding in findings {
        output::warn(finding.render(purpose, io::stderr().is_terminal()));
    }
}
