//! The agent as a running program: what it is, what it is doing, and how to steer it.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use tribune_model::{AgentInfo, GrpcInfo, Result};

use crate::Token;

#[async_trait]
pub trait Control: Send + Sync {
    fn describe(&self) -> AgentInfo;
    fn grpc(&self) -> GrpcInfo;
    /// What the doctor cannot learn from Consul's endpoints.
    async fn condition(&self) -> Result<serde_json::Value>;
    /// The doctor's report, as far as the token can see: on all, or on the path between two services.
    async fn diagnose(
        &self,
        token: &Token,
        path: Option<(&str, &str)>,
    ) -> Result<serde_json::Value>;
    /// Fails unless `enable_debug` is set.
    async fn profile(&self, profile: Profile) -> Result<Vec<u8>>;
    /// Reads the configuration again. If that fails, the running one stays.
    async fn reload(&self) -> Result<()>;
    /// Leaves the datacenter, and then stops the agent.
    async fn leave(&self) -> Result<()>;
}

#[derive(Clone, Copy, Debug)]
pub enum Profile {
    Cpu(Duration),
    Scheduler(Duration),
    Memory,
    Tasks,
}

pub trait Diagnostics: Send + Sync {
    /// The body of `/v1/agent/metrics`.
    fn metrics_json(&self) -> serde_json::Value;
    /// `None` unless `telemetry.prometheus_retention_time` turns it on.
    fn metrics_prometheus(&self) -> Option<String>;
    /// Log lines from now on, each with its newline. Fails if `level` is not a log level.
    fn monitor(&self, level: &str, json: bool) -> Result<BoxStream<'static, String>>;
}
