//! `event`

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use anyhow::{Context, ensure};
use clap::Args;
use regex::Regex;
use tribune_model::UserEvent;

use super::api::{ServerFlags, non_empty};
use super::{Outcome, SUCCESS, output};

#[derive(Args)]
pub struct Event {
    /// The event's name (required)
    #[arg(long)]
    name: Option<String>,
    /// Deliver it only to nodes whose name matches this pattern
    #[arg(long, value_name = "REGEX")]
    node: Option<Regex>,
    /// Deliver it only to nodes with a service whose name matches this pattern
    #[arg(long, value_name = "REGEX")]
    service: Option<Regex>,
    /// With -service: that service must also have a tag that matches this pattern
    #[arg(long, value_name = "REGEX")]
    tag: Option<Regex>,
    #[command(flatten)]
    server: ServerFlags,
    payload: Option<OsString>,
}

impl Event {
    pub async fn run(self) -> Outcome {
        let [node_filter, service_filter, tag_filter] = [self.node, self.service, self.tag]
            .map(|pattern| pattern.map(|pattern| pattern.to_string()).unwrap_or_default());
        ensure!(
            tag_filter.is_empty() || !service_filter.is_empty(),
            "Cannot provide tag filter without service filter: add -service"
        );
        let event = UserEvent {
            name: non_empty(self.name).context("Event name must be specified, with -name")?,
            payload: self.payload.unwrap_or_default().into_vec().into(),
            node_filter,
            service_filter,
            tag_filter,
            ..UserEvent::default()
        };
        let fired = self.server.client()?.fire_event(&event).await.context("Error firing event")?;
        output::line(format_args!("Event ID: {}", fired.id)).and(SUCCESS)
    }
}
