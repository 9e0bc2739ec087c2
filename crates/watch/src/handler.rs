//! Tells a program or an HTTP endpoint of a change.

use std::ffi::OsStr;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Request, StatusCode};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tribune_client::{Endpoint, TlsSettings};
use tribune_model::{HttpHandler, WatchHandler};

use crate::Change;

const MAX_LOGGED_OUTPUT: u64 = 4096;
/// How long after a handler's exit its output is awaited; a daemon it started may hold the pipe.
const OUTPUT_GRACE: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum HandlerError {
    #[error("cannot run {0:?}: {1}")]
    Run(String, io::Error),
    #[error("{}{}{output}", describe_exit(*status), if output.is_empty() { "" } else { ": " })]
    Failed { status: ExitStatus, output: String },
    #[error(transparent)]
    Unreachable(#[from] tribune_client::Error),
    #[error("the handler's method or headers are not valid HTTP: {0}")]
    Malformed(#[from] http::Error),
    #[error("{address} answered {status}")]
    Refused { address: String, status: StatusCode },
}

/// How a program ended. An exit code is in Go's words, which scripts and alerts match.
pub fn describe_exit(status: ExitStatus) -> String {
    status.code().map_or_else(|| status.to_string(), |code| format!("exit status {code}"))
}

/// Where a program's standard output and error go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Inherit,
    Log,
}

/// A command for the user's shell.
pub fn shell_command(script: impl AsRef<OsStr>) -> Command {
    let shell = std::env::var_os("SHELL").filter(|shell| !shell.is_empty());
    let mut command = Command::new(shell.unwrap_or_else(|| "/bin/sh".into()));
    command.arg("-c").arg(script);
    command
}

/// A program and its arguments.
pub fn program_command(words: &[impl AsRef<OsStr>]) -> Command {
    let mut command = Command::new(words.first().map_or(OsStr::new(""), AsRef::as_ref));
    command.args(words.iter().skip(1));
    command
}

pub(crate) async fn call(handler: &WatchHandler, change: &Change) -> Result<(), HandlerError> {
    let command = match handler {
        WatchHandler::Program(words) => program_command(words),
        WatchHandler::Shell(script) => shell_command(script),
        WatchHandler::Http(handler) => return send(handler, change).await,
    };
    Program::start(command, change, Output::Log)?.finish().await
}

/// A running handler. Dropping it leaves it running.
pub struct Program {
    name: String,
    child: Child,
}

impl Program {
    /// Starts a command with the change on its standard input and in `CONSUL_INDEX`.
    pub fn start(
        mut command: Command,
        change: &Change,
        output: Output,
    ) -> Result<Self, HandlerError> {
        command.env("CONSUL_INDEX", change.index.to_string()).stdin(Stdio::piped());
        if output == Output::Log {
            command.stdout(Stdio::piped()).stderr(Stdio::piped());
        }
        let name = command.as_std().get_program().to_string_lossy().into_owned();
        let mut child = command.spawn().map_err(|cause| HandlerError::Run(name.clone(), cause))?;
        if let Some(mut stdin) = child.stdin.take() {
            let input = payload(change);
            // A handler need not read its input. Like the readers, this ends with its pipe.
            tokio::spawn(async move { stdin.write_all(&input).await.ok() });
        }
        Ok(Self { name, child })
    }

    pub fn id(&self) -> Option<u32> {
        self.child.id()
    }

    pub async fn finish(self) -> Result<(), HandlerError> {
        let Self { name, mut child } = self;
        let readers =
            [tokio::spawn(head(child.stdout.take())), tokio::spawn(head(child.stderr.take()))];
        let status = child.wait().await.map_err(|cause| HandlerError::Run(name.clone(), cause))?;

        let mut output = String::new();
        for reader in readers {
            if let Ok(Ok(bytes)) = tokio::time::timeout(OUTPUT_GRACE, reader).await {
                output += &String::from_utf8_lossy(&bytes);
            }
        }
        output.truncate(output.trim_end().len());
        if !status.success() {
            return Err(HandlerError::Failed { status, output });
        }
        tracing::debug!(program = name, output, "Watch handler finished");
        Ok(())
    }
}

/// The start of what is written to a pipe. The rest is read too, so that the writer never blocks.
async fn head(pipe: Option<impl AsyncRead + Unpin>) -> Vec<u8> {
    let mut kept = Vec::new();
    if let Some(mut pipe) = pipe {
        (&mut pipe).take(MAX_LOGGED_OUTPUT).read_to_end(&mut kept).await.ok();
        tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await.ok();
    }
    kept
}

async fn send(handler: &HttpHandler, change: &Change) -> Result<(), HandlerError> {
    let tls = TlsSettings { skip_verify: handler.tls_skip_verify, ..TlsSettings::default() };
    let (endpoint, path) = Endpoint::parse(&handler.url, false, &tls)?;
    let mut request = Request::builder().method(handler.method.as_str()).uri(path);
    if !handler.headers.keys().any(|name| name.eq_ignore_ascii_case(CONTENT_TYPE.as_str())) {
        request = request.header(CONTENT_TYPE, "application/json");
    }
    for (name, values) in &handler.headers {
        request = values.iter().fold(request, |request, value| request.header(name, value));
    }
    let request = request.header("x-consul-index", change.index).body(payload(change))?;
    let status = endpoint.within(handler.timeout, endpoint.stream(request)).await?.status();
    if status.is_success() {
        Ok(())
    } else {
        Err(HandlerError::Refused { address: endpoint.to_string(), status })
    }
}

fn payload(change: &Change) -> Bytes {
    format!("{}\n", change.value).into()
}
