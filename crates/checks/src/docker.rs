//! The Docker probe: a script that Docker's daemon runs in a container.

use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use http::Request;
use http::header::{CONTENT_TYPE, HOST};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tokio::net::UnixStream;

use crate::net::{Transport, driving};
use crate::tail::Tail;
use crate::{Attempt, Failure, Outcome};

const DEFAULT_HOST: &str = "unix:///var/run/docker.sock";
/// Of any reply but the script's output.
const MAX_REPLY_BYTES: usize = 64 << 10;
/// The daemon may record the exit code a moment after the output has ended.
const FIRST_EXIT_POLL: Duration = Duration::from_millis(10);
const LAST_EXIT_POLL: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct DockerDaemon {
    /// As in `DOCKER_HOST`.
    pub host: Option<String>,
    /// Over TCP, a check then fails instead of going out in the clear.
    pub needs_tls: bool,
}

impl DockerDaemon {
    fn host(&self) -> &str {
        self.host.as_deref().unwrap_or(DEFAULT_HOST)
    }
}

impl Attempt<'_> {
    pub(crate) async fn docker(
        &self,
        container: &str,
        args: &[String],
    ) -> Result<Outcome, Failure> {
        let mut output = Output::new(self.output_max_size);
        let exit = tokio::time::timeout_at(self.deadline, self.exec(container, args, &mut output));
        let exit = exit.await.ok().transpose().map_err(|failure| {
            failure.during(format!("docker exec in {container} through {}", self.docker.host()))
        })?;
        self.verdict(exit.map(|code| i32::try_from(code).ok()), output.tail)
    }

    async fn exec(
        &self,
        container: &str,
        args: &[String],
        output: &mut Output,
    ) -> Result<i64, Failure> {
        let path = |kind, name, verb| {
            format!("/{kind}/{}/{verb}", utf8_percent_encode(name, NON_ALPHANUMERIC))
        };
        let command = json!({"Cmd": args, "AttachStdout": true, "AttachStderr": true});
        let created = self.ask(&path("containers", container, "exec"), Some(command)).await?;
        let id = created["Id"].as_str().ok_or_else(|| Failure("the reply has no Id".into()))?;
        let attached = Some(json!({"Detach": false, "Tty": false}));
        self.exchange(&path("exec", id, "start"), attached, |bytes| output.push(bytes)).await?;
        let mut pause = FIRST_EXIT_POLL;
        loop {
            let state = self.ask(&path("exec", id, "json"), None).await?;
            match state["ExitCode"].as_i64().filter(|_| state["Running"] != true) {
                Some(code) => return Ok(code),
                None => tokio::time::sleep(pause).await,
            }
            pause = LAST_EXIT_POLL.min(pause * 2);
        }
    }

    async fn ask(&self, path: &str, body: Option<Value>) -> Result<Value, Failure> {
        let mut reply = Tail::new(MAX_REPLY_BYTES);
        self.exchange(path, body, |bytes| reply.push(bytes)).await?;
        Ok(serde_json::from_str(&reply.into_text())?)
    }

    /// A request with a body is a POST.
    async fn exchange(
        &self,
        path: &str,
        body: Option<Value>,
        mut receive: impl FnMut(&[u8]),
    ) -> Result<(), Failure> {
        let request = if body.is_some() { Request::post(path) } else { Request::get(path) };
        let request = (request.header(HOST, "docker").header(CONTENT_TYPE, "application/json"))
            .body(Full::<Bytes>::from(body.map(|it| it.to_string()).unwrap_or_default()))?;
        let (mut sender, connection) = http1::handshake(TokioIo::new(self.daemon().await?)).await?;
        let exchange = async {
            let (head, mut body) = sender.send_request(request).await?.into_parts();
            let mut reason = Tail::new(self.output_max_size);
            while let Some(frame) = body.frame().await {
                let bytes = frame?.into_data().unwrap_or_default();
                if head.status.is_success() { receive(&bytes) } else { reason.push(&bytes) }
            }
            match head.status.is_success() {
                true => Ok(()),
                false => Err(Failure(format!("{}: {}", head.status, reason.into_text().trim()))),
            }
        };
        driving(connection, exchange).await
    }

    async fn daemon(&self) -> Result<Box<dyn Transport>, Failure> {
        match self.docker.host().split_once("://") {
            Some(("unix", path)) => Ok(Box::new(UnixStream::connect(path).await?)),
            Some(("tcp", _)) if self.docker.needs_tls => Err(Failure(
                "DOCKER_TLS_VERIFY or DOCKER_TLS asks for TLS, which a Docker check cannot use: \
                 set DOCKER_HOST to unix://PATH"
                    .into(),
            )),
            Some(("tcp", address)) => self.connect(address.trim_end_matches('/'), None, None).await,
            _ => Err(Failure("set DOCKER_HOST to unix://PATH or tcp://HOST:PORT".into())),
        }
    }
}

/// Both streams, which come in frames: four bytes that say which, four of length, and the text.
struct Output {
    tail: Tail,
    unread: BytesMut,
    left_in_frame: usize,
}

impl Output {
    fn new(limit: usize) -> Self {
        Self { tail: Tail::new(limit), unread: BytesMut::new(), left_in_frame: 0 }
    }

    fn push(&mut self, bytes: &[u8]) {
        self.unread.extend_from_slice(bytes);
        loop {
            let text = self.unread.split_to(self.left_in_frame.min(self.unread.len()));
            self.tail.push(&text);
            self.left_in_frame -= text.len();
            let Ok(header) = self.unread.try_get_u64() else { return };
            self.left_in_frame = header as u32 as usize;
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn frames_are_joined_however_they_arrive() {
        let stream = b"\x01\0\0\0\0\0\0\x0astandard, \x01\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\x05error";
        for size in 1..=stream.len() {
            let mut output = super::Output::new(100);
            stream.chunks(size).for_each(|chunk| output.push(chunk));
            assert_eq!(output.tail.into_text(), "standard, error", "{size} bytes at a time");
        }
    }
}
