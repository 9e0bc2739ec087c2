//! User events: which apply to this agent, and the last few that did.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use tribune_model::{Error, Result, Service, UserEvent};
use tribune_seam::Local;

use crate::Agent;

const KEPT_EVENTS: usize = 256;
/// An event must fit in a gossip packet.
const MAX_EVENT_BYTES: usize = 512;
const MAX_REGEX_BYTES: usize = 256 * 1024;

/// Checks an event that is about to be fired, and gives it its ID.
pub fn prepare_event(event: UserEvent) -> Result<UserEvent> {
    Audience::of(&event)?;
    Ok(UserEvent { id: uuid::Uuid::new_v4().to_string(), version: 1, ..event })
}

impl Agent {
    /// Keeps an event that gossip has brought, if it applies to this agent.
    pub fn deliver(&self, event: UserEvent) {
        let node = self.0.state.lock().node.name.clone();
        let services = self.services();
        let applies =
            |audience: Audience| audience.includes(&node, services.iter().map(AsRef::as_ref));
        if Audience::of(&event).is_ok_and(applies) {
            self.0.events.send_modify(|recent| {
                recent.push(Arc::new(event));
                recent.drain(..recent.len().saturating_sub(KEPT_EVENTS));
            });
        }
    }
}

struct Audience {
    node: Option<Regex>,
    service: Option<Regex>,
    tag: Option<Regex>,
}

impl Audience {
    fn of(event: &UserEvent) -> Result<Self> {
        let UserEvent { name, payload, node_filter, service_filter, tag_filter, .. } = event;
        let size = payload.0.len()
            + [name, node_filter, service_filter, tag_filter]
                .map(String::len)
                .iter()
                .sum::<usize>();
        if size > MAX_EVENT_BYTES {
            return Err(Error::Rejected(format!(
                "user event exceeds the limit of {MAX_EVENT_BYTES} bytes, at {size}: put the data \
                 in a key, and send its name"
            )));
        }
        if !tag_filter.is_empty() && service_filter.is_empty() {
            return Err(Error::Rejected("Cannot provide tag filter without service filter".into()));
        }
        let compile = |what: &str, pattern: &str| {
            let regex = (!pattern.is_empty())
                .then(|| RegexBuilder::new(pattern).size_limit(MAX_REGEX_BYTES).build());
            regex
                .transpose()
                .map_err(|error| Error::Rejected(format!("Invalid {what} filter: {error}")))
        };
        Ok(Self {
            node: compile("node", node_filter)?,
            service: compile("service", service_filter)?,
            tag: compile("tag", tag_filter)?,
        })
    }

    fn includes<'a>(&self, node: &str, mut services: impl Iterator<Item = &'a Service>) -> bool {
        let is_tagged = |service: &Service| {
            self.tag
                .as_ref()
                .is_none_or(|wanted| service.tags.iter().any(|tag| wanted.is_match(tag)))
        };
        self.node.as_ref().is_none_or(|wanted| wanted.is_match(node))
            && self.service.as_ref().is_none_or(|wanted| {
                services
                    .any(|s| (wanted.is_match(&s.name) || wanted.is_match(&s.id)) && is_tagged(s))
            })
    }
}
