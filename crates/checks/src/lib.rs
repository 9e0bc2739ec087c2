//! Health probes. Each call is one attempt on a new connection; schedules and thresholds belong to the agent.
//!
//! Outputs keep Consul's wording, which people's alerts match. A probe spawns no task, so dropping its future
//! closes its sockets and kills its processes.

mod docker;
mod failure;
mod grpc;
mod http1;
mod http2;
mod net;
mod script;
mod tail;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tribune_model::{Probe, Status};

pub use crate::docker::DockerDaemon;
use crate::failure::Failure;
use crate::tls::Tls;
pub use crate::tls::{AgentTls, TlsError};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProberOptions {
    /// How many bytes to keep from the end of a response's body or a script's output.
    pub output_max_size: usize,
    /// Set by `enable_agent_tls_for_checks`.
    pub agent_tls: Option<AgentTls>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub status: Status,
    pub output: String,
}

impl Outcome {
    fn passing(output: String) -> Self {
        Self { status: Status::Passing, output }
    }
}

#[derive(Clone)]
pub struct Prober {
    output_max_size: usize,
    tls: Arc<Tls>,
    docker: Arc<DockerDaemon>,
}

impl Prober {
    pub fn new(options: ProberOptions) -> Result<Self, TlsError> {
        let tls = Tls::load(&options.agent_tls.unwrap_or_default())?;
        Ok(Self {
            output_max_size: options.output_max_size,
            tls: Arc::new(tls),
            docker: Arc::default(),
        })
    }

    pub fn with_docker(self, daemon: DockerDaemon) -> Self {
        Self { docker: Arc::new(daemon), ..self }
    }

    /// The same prober, for a check that has its own `OutputMaxSize`.
    pub fn with_output_max_size(&self, output_max_size: usize) -> Self {
        Self { output_max_size, ..self.clone() }
    }

    pub async fn run(&self, probe: &Probe, timeout: Duration) -> Outcome {
        let attempt = Attempt {
            tls: &self.tls,
            docker: &self.docker,
            output_max_size: self.output_max_size,
            timeout,
            // Clamped, because adding to an instant can overflow.
            deadline: Instant::now() + timeout.min(Duration::from_hours(24 * 365)),
        };
        // Boxed, so that thousands of checks waiting for their next turn do not each hold room for a TLS session.
        let outcome = Box::pin(attempt.run(probe)).await;
        outcome.unwrap_or_else(|Failure(output)| Outcome { status: Status::Critical, output })
    }
}

/// What every kind of probe works within.
struct Attempt<'a> {
    tls: &'a Tls,
    docker: &'a DockerDaemon,
    output_max_size: usize,
    timeout: Duration,
    deadline: Instant,
}

impl Attempt<'_> {
    async fn run(&self, probe: &Probe) -> Result<Outcome, Failure> {
        match probe {
            Probe::Http(probe) => self.http(probe).await,
            Probe::Tcp { address, tls } => self.tcp(address, tls.as_ref()).await,
            Probe::Udp { address } => self.udp(address).await,
            Probe::Grpc { target, tls } => self.grpc(target, tls.as_ref()).await,
            Probe::H2Ping { address, tls } => self.ping(address, tls.as_ref()).await,
            Probe::Script { args } => self.script(args).await,
            Probe::Docker { container, args } => self.docker(container, args).await,
        }
    }

    /// Bounds a step by the deadline. `doing` completes "i/o timeout after 5s while ...".
    async fn within<T>(
        &self,
        doing: &str,
        step: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let late = |_| Failure(format!("i/o timeout after {} while {doing}", self.timeout_text()));
        tokio::time::timeout_at(self.deadline, step).await.map_err(late)?
    }

    fn timeout_text(&self) -> String {
        tribune_gostyle::duration::format(self.timeout)
    }
}
