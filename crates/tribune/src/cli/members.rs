//! `members`

use std::process::ExitCode;

use anyhow::Context;
use clap::Args;
use regex::Regex;
use tribune_client::MemberQuery;
use tribune_model::Member;

use super::api::AgentFlags;
use super::output::{self, FormatFlag};
use super::{Outcome, SUCCESS};

const NO_MEMBERS: u8 = 2;

#[derive(Args)]
pub struct Members {
    /// Show each member's tags
    #[arg(long)]
    detailed: bool,
    /// Show only members whose status (alive, leaving, left, failed) matches this pattern
    #[arg(long, value_name = "REGEX")]
    status: Option<Regex>,
    /// Show only members that match this filter expression
    #[arg(long, value_name = "EXPRESSION")]
    filter: Option<String>,
    /// List the servers of every datacenter
    #[arg(long)]
    wan: bool,
    /// Only for Consul Enterprise
    #[arg(long, hide = true)]
    segment: Option<String>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Members {
    pub async fn run(self) -> Outcome {
        let query = MemberQuery { wan: self.wan, segment: self.segment, filter: self.filter };
        let members = self.agent.client()?.members(&query).await;
        let mut members = members.context("Error retrieving members")?;
        members.retain(|member| self.status.as_ref().is_none_or(|s| s.is_match(status(member))));
        members.sort_by_cached_key(|member| (!is_server(member), member.name.clone()));

        if self.format.is_json() {
            output::json(&members)?;
        } else if !members.is_empty() {
            members.iter_mut().for_each(fill_in_tags);
            if self.detailed {
                output::table(&["Node", "Address", "Status", "Tags"], members.iter().map(detail))?;
            } else {
                output::table(&SUMMARY, members.iter().map(summary))?;
            }
        }
        if members.is_empty() { Ok(ExitCode::from(NO_MEMBERS)) } else { SUCCESS }
    }
}

const SUMMARY: [&str; 9] =
    ["Node", "Address", "Status", "Type", "Build", "Protocol", "DC", "Partition", "Segment"];

fn summary(member: &Member) -> Vec<String> {
    let kind = match tag(member, "role") {
        "consul" => "server",
        "node" => "client",
        _ => "unknown",
    };
    let build = tag(member, "build").split(':').next().unwrap_or_default();
    let [protocol, datacenter, partition, segment] =
        ["vsn", "dc", "ap", "segment"].map(|name| tag(member, name));
    let rest = [status(member), kind, build, protocol, datacenter, partition, segment];
    [member.name.clone(), address(member)].into_iter().chain(rest.map(Into::into)).collect()
}

fn detail(member: &Member) -> Vec<String> {
    let tags = output::pairs(&member.tags, ",");
    vec![member.name.clone(), address(member), status(member).into(), tags]
}

/// Shows the defaults by name, as Consul does, so that no column is ever blank.
fn fill_in_tags(member: &mut Member) {
    let segment = if is_server(member) { "<all>" } else { "<default>" };
    for (name, default) in [("segment", segment), ("ap", "default")] {
        if tag(member, name).is_empty() {
            member.tags.insert(name.into(), default.into());
        }
    }
}

fn is_server(member: &Member) -> bool {
    tag(member, "role") == "consul"
}

fn tag<'a>(member: &'a Member, name: &str) -> &'a str {
    member.tags.get(name).map_or("", String::as_str)
}

fn address(Member { addr, port, .. }: &Member) -> String {
    if addr.contains(':') { format!("[{addr}]:{port}") } else { format!("{addr}:{port}") }
}

fn status(member: &Member) -> &'static str {
    match member.status {
        Member::ALIVE => "alive",
        Member::LEAVING => "leaving",
        Member::LEFT => "left",
        Member::FAILED => "failed",
        _ => "none",
    }
}
