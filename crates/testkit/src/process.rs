//! A child process that cannot outlive its test.

use std::fs;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::thread;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::wait::{DEADLINE, poll};

/// How much of each stream a failing test prints.
const TAIL_LINES: usize = 80;

/// A running program. Dropping it kills it and, if the test is failing, prints its output.
pub struct Process {
    name: String,
    child: Child,
    // Files rather than pipes: they never fill up, and can be read while the program runs.
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_with_stdin(command, "")
    }

    #[track_caller]
    pub fn spawn_with_stdin(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        let mut stdin = tempfile::tempfile().expect("a file for stdin");
        stdin.write_all(input.as_ref()).and_then(|()| stdin.rewind()).expect("room for stdin");
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().expect("a file for output"));
        let handle = |file: &NamedTempFile| file.reopen().expect("a second handle");
        let name = command.get_program().to_string_lossy().into_owned();
        match command.stdin(stdin).stdout(handle(&stdout)).stderr(handle(&stderr)).spawn() {
            Ok(child) => Self { name, child, stdout, stderr },
            Err(error) => panic!("cannot run {name}: {error}"),
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid().cast_signed()), signal).expect("a process to signal");
    }

    /// SIGSTOP, returning once every thread has stopped. SIGCONT undoes it.
    pub fn freeze(&self) {
        self.signal(Signal::SIGSTOP);
        waitpid(Pid::from_raw(self.pid().cast_signed()), Some(WaitPidFlag::WUNTRACED))
            .expect("a child to wait for");
    }

    /// `kill -9`, returning once the process is gone.
    pub fn kill(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).expect("a child to kill");
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().expect("a child to wait for").is_some()
    }

    /// Waits for the program to exit by itself.
    #[track_caller]
    pub fn wait(&mut self) -> Output {
        let Some(status) = poll(|| self.child.try_wait().expect("a child to wait for")) else {
            panic!("{} did not exit within {DEADLINE:?}", self.name)
        };
        Output { status, stdout: self.stdout(), stderr: self.stderr() }
    }

    /// What the program has written to stdout so far.
    pub fn stdout(&self) -> String {
        read(self.stdout.path())
    }

    pub fn stderr(&self) -> String {
        read(self.stderr.path())
    }

    /// Stdout so far, then stderr.
    pub fn log(&self) -> String {
        self.stdout() + &self.stderr()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if !thread::panicking() {
            return;
        }
        for (stream, text) in [("stdout", self.stdout()), ("stderr", self.stderr())] {
            let lines: Vec<_> = text.lines().collect();
            if !lines.is_empty() {
                let tail = lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n");
                eprintln!("---- {stream} of {} ----\n{tail}", self.name);
            }
        }
    }
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// What a finished program left.
#[derive(Debug)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Runs a command to its end.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        Process::spawn(command).wait()
    }

    /// Asserts that the exit code is 0.
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{}; output:\n{}", self.status, self.text());
        self
    }

    /// Asserts that the exit code is 0, and that stdout is exactly `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        let output = self.ok();
        assert_eq!(output.stdout, text);
        output
    }

    /// Asserts that the exit code is 1, with `phrase` on stderr and nothing on stdout.
    #[track_caller]
    pub fn fails_with(self, phrase: &str) -> Self {
        assert_eq!(self.stdout, "", "a failure belongs on stderr");
        self.exits(1).mentions(phrase)
    }

    /// Asserts that one of the streams contains `phrase`.
    #[track_caller]
    pub fn mentions(self, phrase: &str) -> Self {
        assert!(self.text().contains(phrase), "no {phrase:?} in:\n{}", self.text());
        self
    }

    /// Stdout, then stderr.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON ({error}):\n{}", self.text()),
        }
    }
}
