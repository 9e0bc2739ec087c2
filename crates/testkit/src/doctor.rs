//! Running `tribune doctor`, and doing what it says.

use std::env;
use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf, absolute};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::wait::poll;
use crate::{Agent, Output};

#[must_use]
pub struct Doctor {
    /// Has the binary as `tribune`, which is how fixes name it.
    programs: TempDir,
    directory: PathBuf,
    variables: Vec<(String, String)>,
    arguments: Vec<String>,
}

pub struct Finding(Value);

impl Doctor {
    /// It runs in `directory`, with no variables but `PATH`.
    pub fn new(binary: impl AsRef<Path>, directory: PathBuf) -> Self {
        let programs = TempDir::new().expect("a temporary directory");
        let link = absolute(binary).and_then(|it| symlink(it, programs.path().join("tribune")));
        link.expect("a link to the binary");
        Self { programs, directory, variables: Vec::new(), arguments: Vec::new() }
    }

    /// For this agent alone, which may be Consul.
    pub fn of(binary: impl AsRef<Path>, agent: &Agent) -> Self {
        Self::new(binary, agent.path(""))
            .env("CONSUL_HTTP_ADDR", agent.http_addr())
            .args(&["-skip=nomad,kubernetes"])
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.into(), value.to_string()));
        self
    }

    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.arguments.extend(arguments.iter().map(ToString::to_string));
        self
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let path =
            format!("{}:{}", self.programs.path().display(), env::var("PATH").unwrap_or_default());
        let mut command = Command::new(program);
        command.current_dir(&self.directory).env_clear().env("PATH", path);
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        Output::of(self.command("tribune").arg("doctor").args(&self.arguments).args(arguments))
    }

    #[track_caller]
    fn findings(&self) -> Vec<Value> {
        let output = self.run(&["-format=json"]);
        let findings = output.json()["Findings"].as_array().cloned().expect("a list");
        output.exits(if findings.is_empty() { 0 } else { 2 });
        findings
    }

    /// Waits for a finding of this rule that has the phrase anywhere in it.
    #[track_caller]
    pub fn finds(&self, rule: &str, phrase: &str) -> Finding {
        let is_it = |it: &Finding| it.0["Rule"] == rule && it.text().contains(phrase);
        let Some(finding) = poll(|| self.findings().into_iter().map(Finding).find(is_it)) else {
            panic!("no {rule} finding with {phrase:?}:\n{}", self.run(&[]).text());
        };
        finding
    }

    #[track_caller]
    pub fn finds_nothing(&self) {
        let is_sound = poll(|| self.findings().is_empty().then_some(())).is_some();
        assert!(is_sound, "{}", self.run(&[]).text());
    }

    /// A shell that runs the fix's commands.
    pub fn fixing(&self, finding: &Finding) -> Command {
        let mut shell = self.command("sh");
        shell.args(["-ec", &finding.code().join("\n")]);
        shell
    }

    #[track_caller]
    pub fn apply(&self, finding: &Finding) {
        assert!(!finding.code().is_empty(), "there is nothing to run: {}", finding.text());
        Output::of(&mut self.fixing(finding)).ok();
    }
}

impl Finding {
    /// The fix's commands, or lines of configuration.
    pub fn code(&self) -> Vec<&str> {
        let lines = self.0["Fix"].as_str().unwrap_or_default().lines();
        lines.filter_map(|line| line.strip_prefix("    ")).collect()
    }

    fn text(&self) -> String {
        let evidence = self.0["Evidence"].as_array().into_iter().flatten();
        let parts = ["Symptom", "Cause", "Fix"].iter().map(|field| &self.0[field]).chain(evidence);
        Vec::from_iter(parts.filter_map(Value::as_str)).join("\n")
    }

    #[track_caller]
    pub fn mentions(self, phrase: &str) -> Self {
        assert!(self.text().contains(phrase), "{phrase:?} is not in:\n{}", self.text());
        self
    }
}
