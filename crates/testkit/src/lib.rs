//! Real agents for tests, started in one call.
//!
//! ```no_run
//! use tribune_testkit::{Agent, eventually};
//!
//! let agent = Agent::dev("tribune").hcl(r#"service { name = "web" }"#).start();
//! agent.put("/v1/kv/colour", "blue").ok();
//! assert_eq!(agent.cli(&["kv", "get", "colour"]).ok().stdout, "blue\n");
//! eventually(|| agent.dns("web.service.consul", "A").answers() == ["127.0.0.1"]);
//! ```
//!
//! Everything blocks, and everything that goes wrong panics with what was seen.

mod agent;
mod cluster;
mod dns;
mod doctor;
mod http;
mod port;
mod process;
mod raw;
mod setup;
mod stub;
mod wait;

pub use agent::Agent;
pub use cluster::{Cluster, ClusterSetup};
pub use dns::{Dns, DnsReply};
pub use doctor::{Doctor, Finding};
pub use http::{Body, Http, Pending, Request, Response};
pub use nix::sys::signal::Signal;
pub use port::Port;
pub use process::{Output, Process};
pub use raw::{exchange_tcp, exchange_unix};
pub use serde_json::{Value, json};
pub use setup::{NODE, Setup};
pub use stub::Stub;
pub use wait::{DEADLINE, eventually, eventually_eq, eventually_some};
