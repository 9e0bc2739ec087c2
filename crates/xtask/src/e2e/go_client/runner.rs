//! Compiles the module's tests once, and runs each in a process and a network of its own.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::certificates;
use super::expectations::Outcome;
use crate::tools::{self, stdout_of};
use crate::workspace;

/// Its version is pinned in e2e/go-client/go.mod.
const MODULE: &str = "github.com/hashicorp/consul/api";
/// `watch` goes first, so that its test that waits out the timeout does so beside the others.
const PACKAGES: [Package; 2] =
    [Package { name: "watch", directory: "watch" }, Package { name: "api", directory: "." }];
/// Beside the certificates, which tests read from `../test`.
const WORKING_DIRECTORY: &str = "run";
const TIMEOUT: &str = "90s";
const EXCERPT_LINES: usize = 12;

#[derive(Clone, Copy)]
struct Package {
    name: &'static str,
    directory: &'static str,
}

pub struct Test {
    /// `api.TestAPI_ClientPutGetDelete`
    pub id: String,
    pub function: String,
    package: Package,
}

pub struct Runner {
    /// The test binaries, the link named `consul`, the certificates and the logs.
    output: PathBuf,
    unshare: PathBuf,
    ip: PathBuf,
}

impl Runner {
    pub fn build(binary: &Path) -> Result<Self> {
        let source = tools::go_module(MODULE)?;
        let runner = Self {
            output: workspace::path("target/go-client"),
            unshare: tools::debian("unshare", "util-linux")?,
            ip: tools::debian("ip", "iproute2")?,
        };
        if runner.output.exists() {
            fs::remove_dir_all(&runner.output)?;
        }
        fs::create_dir_all(&runner.output)?;
        symlink(binary, runner.output.join("consul"))?;
        certificates::generate(binary, &runner.output.join("test"))?;
        fs::create_dir(runner.output.join(WORKING_DIRECTORY))?;
        // From inside the module, so that its own go.sum pins what its tests import.
        for package in PACKAGES {
            stdout_of(
                Command::new("go")
                    .current_dir(source.join(package.directory))
                    .env("CGO_ENABLED", "0")
                    .args(["test", "-c", "-vet=off", "-o"])
                    .arg(runner.program(package)),
            )?;
        }
        Ok(runner)
    }

    pub fn tests(&self) -> Result<Vec<Test>> {
        let mut tests = Vec::new();
        for package in PACKAGES {
            let functions = stdout_of(self.command(package)?.arg("-test.list=^Test"))?;
            ensure!(!functions.is_empty(), "the package {} has no tests", package.name);
            tests.extend(functions.lines().map(|function| Test {
                id: format!("{}.{function}", package.name),
                function: function.to_owned(),
                package,
            }));
        }
        Ok(tests)
    }

    /// Runs a test, and returns all that it printed.
    pub fn run(&self, test: &Test) -> Result<String> {
        let scratch = TempDir::new()?;
        let log = File::create(self.log_path(test))?;
        self.command(test.package)?
            .arg("-test.v")
            .arg(format!("-test.timeout={TIMEOUT}"))
            .arg(format!("-test.run=^{}$", test.function))
            .envs([("TMPDIR", scratch.path()), ("HOME", scratch.path())])
            .stdout(log.try_clone()?)
            .stderr(log)
            .status()?;
        Ok(String::from_utf8_lossy(&fs::read(self.log_path(test))?).into_owned())
    }

    pub fn log_path(&self, test: &Test) -> PathBuf {
        self.output.join(format!("{}.log", test.id))
    }

    fn program(&self, package: Package) -> PathBuf {
        self.output.join(format!("{}.test", package.name))
    }

    /// The tests name addresses beyond this machine, so they get a network with only loopback.
    /// The PID namespace ends the agents that a failed test leaves behind.
    fn command(&self, package: Package) -> Result<Command> {
        let is_root = fs::metadata("/proc/self")?.uid() == 0;
        let mut command = Command::new(&self.unshare);
        command
            .args((!is_root).then_some("--map-root-user"))
            .args(["--net", "--pid", "--fork", "--kill-child"])
            .args(["sh", "-c", r#""$0" link set lo up && exec "$@""#])
            .args([&self.ip, &self.program(package)])
            .current_dir(self.output.join(WORKING_DIRECTORY))
            .env_clear()
            // A test registers a Docker check, which must not reach this machine's daemon.
            .env("DOCKER_HOST", "tcp://127.0.0.1:1")
            .env("PATH", format!("{}:/usr/sbin:/usr/bin:/sbin:/bin", self.output.display()));
        Ok(command)
    }
}

/// Reads the result of a test from its verbose log. A panic or a timeout prints no result.
pub fn outcome(function: &str, log: &str) -> Outcome {
    let reports =
        |result| log.lines().any(|l| l.starts_with(&format!("--- {result}: {function} ")));
    if !log.lines().any(|line| line == format!("=== RUN   {function}")) {
        Outcome::NeverRan
    } else if reports("SKIP") {
        Outcome::Skipped
    } else if reports("PASS") && log.lines().any(|line| line == "PASS") {
        Outcome::Passed
    } else {
        Outcome::Failed
    }
}

/// Why the agent would not start, or else the test's own complaint, without the agents' logs.
pub fn excerpt(log: &str) -> String {
    let is_routine = |line: &&str| ["[DEBUG]", "[INFO]", "[WARN]"].iter().any(|l| line.contains(l));
    let lines: Vec<_> = log.lines().filter(|line| !is_routine(line)).collect();
    let is_complaint = |line: &&str| {
        let line = line.trim_start();
        line.contains("_test.go:") || line.starts_with("retry") || line.starts_with("panic:")
    };
    let refusal = lines.iter().position(|line| line.starts_with("error:"));
    let start = refusal.or_else(|| lines.iter().position(is_complaint)).unwrap_or(0);
    lines[start..].iter().take(EXCERPT_LINES).map(|line| format!("    {line:.300}\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outcomes() {
        let of = |rest: &str| outcome("TestA", &format!("=== RUN   TestA\n{rest}"));
        assert_eq!(of("--- PASS: TestA (0.1s)\nPASS\n"), Outcome::Passed);
        assert_eq!(of("--- SKIP: TestA (0.1s)\nPASS\n"), Outcome::Skipped);
        assert_eq!(of("--- FAIL: TestA (1s)\n    --- PASS: TestA/b (1s)\nFAIL\n"), Outcome::Failed);
        assert_eq!(of("--- PASS: TestA (0.1s)\npanic: in a goroutine\n"), Outcome::Failed);
        assert_eq!(of("panic: test timed out after 1m30s\n"), Outcome::Failed);
        assert_eq!(outcome("TestA", "warning: no tests to run\nPASS\n"), Outcome::NeverRan);
    }

    #[test]
    fn an_excerpt_starts_at_the_cause() {
        let failed = "=== RUN\n a_test.go:1: bad\n12:00 [INFO] agent: started\nFAIL\n";
        assert_eq!(excerpt(failed), "     a_test.go:1: bad\n    FAIL\n");
        assert_eq!(
            excerpt(" retry.go:62: api unavailable\nerror: no ACLs\n"),
            "    error: no ACLs\n"
        );
    }
}
