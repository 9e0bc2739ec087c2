//! The script probe: exit code 0 passes, 1 warns, and anything else is critical.

use std::io;
use std::process::{ExitStatus, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tribune_model::Status;

use crate::tail::Tail;
use crate::{Attempt, Failure, Outcome};

impl Attempt<'_> {
    pub(crate) async fn script(&self, args: &[String]) -> Result<Outcome, Failure> {
        let (program, args) =
            args.split_first().ok_or_else(|| Failure("the check names no program".to_owned()))?;
        let script = Script::start(program, args).map_err(|error| cannot_start(program, error))?;
        let mut tail = Tail::new(self.output_max_size);
        let exit = tokio::time::timeout_at(self.deadline, script.finish(&mut tail)).await;
        self.verdict(exit.ok().transpose()?.map(|exit| exit.code()), tail)
    }

    /// `exit` is `None` if time ran out, and holds no code if a signal ended the script.
    pub(crate) fn verdict(
        &self,
        exit: Option<Option<i32>>,
        tail: Tail,
    ) -> Result<Outcome, Failure> {
        let output = tail.into_annotated_text();
        let Some(code) = exit else {
            let gap = if output.is_empty() { "" } else { "\n\n" };
            return Err(Failure(format!(
                "Timed out ({}) running check{gap}{output}",
                self.timeout_text()
            )));
        };
        let status = match code {
            Some(0) => Status::Passing,
            Some(1) => Status::Warning,
            _ => Status::Critical,
        };
        Ok(Outcome { status, output })
    }
}

fn cannot_start(program: &str, error: io::Error) -> Failure {
    if error.kind() == io::ErrorKind::NotFound && !program.contains('/') {
        return Failure(format!("exec: {program:?}: executable file not found in $PATH"));
    }
    Failure::from(error).during(format!("fork/exec {program}"))
}

/// The leader of a process group, which dies with all its members if this is dropped before it finishes.
struct Script {
    leader: Child,
    output: pipe::Receiver,
}

impl Script {
    fn start(program: &str, args: &[String]) -> io::Result<Self> {
        // One pipe for both streams keeps their lines in the order written.
        let (reader, writer) = io::pipe()?;
        let output = pipe::Receiver::from_owned_fd(reader.into())?;
        let mut command = Command::new(program);
        command
            .args(args)
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .process_group(0);
        Ok(Self { leader: command.spawn()?, output })
    }

    /// The leader is reaped last: until then its ID cannot be reused, so the group is safe to signal.
    async fn finish(mut self, tail: &mut Tail) -> io::Result<ExitStatus> {
        let mut buffer = Vec::with_capacity(8192);
        while self.output.read_buf(&mut buffer).await? > 0 {
            tail.push(&buffer);
            buffer.clear();
        }
        self.leader.wait().await
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        if let Some(id) = self.leader.id()
            && let Err(error) = killpg(Pid::from_raw(id.cast_signed()), Signal::SIGKILL)
        {
            tracing::warn!(group = id, %error, "Cannot kill a check's script");
        }
    }
}
