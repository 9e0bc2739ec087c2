//! `/v1/agent` and `/v1/event`: what concerns the agent that is asked.

use std::collections::BTreeMap;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tribune_model::{AgentInfo, Check, Member, ServiceDefinition, UserEvent};

use crate::{Client, Endpoint, Error};

#[derive(Clone, Debug, Default)]
pub struct MemberQuery {
    pub wan: bool,
    pub segment: Option<String>,
    pub filter: Option<String>,
}

/// An agent's log, as it is written.
pub struct LogStream {
    endpoint: Endpoint,
    body: Incoming,
}

impl LogStream {
    /// The next piece of text, or `None` once the agent has ended the stream.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        let frame = self.body.frame().await.transpose();
        let frame = frame.map_err(|error| self.endpoint.broken(&error))?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }
}

impl Client {
    pub async fn agent_info(&self) -> Result<AgentInfo, Error> {
        self.get("agent/self").json().await
    }

    pub async fn members(&self, query: &MemberQuery) -> Result<Vec<Member>, Error> {
        let request = self.get("agent/members").params("wan", query.wan.then_some(1));
        request.params("segment", &query.segment).params("filter", &query.filter).json().await
    }

    pub async fn agent_checks(&self) -> Result<Vec<Check>, Error> {
        let checks: BTreeMap<String, Check> = self.get("agent/checks").json().await?;
        Ok(checks.into_values().collect())
    }

    pub async fn register_service(&self, service: &ServiceDefinition) -> Result<(), Error> {
        let mut service = service.clone();
        // Consul refuses `ID` on a check inside a service.
        for check in service.check.iter_mut().chain(&mut service.checks) {
            let id = std::mem::take(&mut check.id);
            if check.check_id.is_empty() {
                check.check_id = id;
            }
        }
        let body = serde_json::to_vec(&service).expect("a definition is plain data");
        self.put("agent/service/register").body(body).send().await
    }

    pub async fn deregister_service(&self, id: &str) -> Result<(), Error> {
        self.put(format!("agent/service/deregister/{id}")).send().await
    }

    /// Turns maintenance on or off, for a service or else for the node.
    pub async fn set_maintenance(
        &self,
        service_id: Option<&str>,
        enable: bool,
        reason: Option<&str>,
    ) -> Result<(), Error> {
        let request = match service_id {
            Some(id) => self.put(format!("agent/service/maintenance/{id}")),
            None => self.put("agent/maintenance"),
        };
        request.param("enable", enable).params("reason", reason).send().await
    }

    pub async fn monitor(&self, level: &str, as_json: bool) -> Result<LogStream, Error> {
        let request = self.get("agent/monitor").param("loglevel", level);
        let body = request.params("logjson", as_json.then_some(true)).stream().await?;
        Ok(LogStream { endpoint: self.endpoint.clone(), body })
    }

    pub async fn reload(&self) -> Result<(), Error> {
        self.put("agent/reload").send().await
    }

    pub async fn leave(&self) -> Result<(), Error> {
        self.put("agent/leave").send().await
    }

    /// Fires an event with this one's name, payload and filters, and returns it with its ID.
    pub async fn fire_event(&self, event: &UserEvent) -> Result<UserEvent, Error> {
        self.put(format!("event/fire/{}", event.name))
            .params("node", [&event.node_filter])
            .params("service", [&event.service_filter])
            .params("tag", [&event.tag_filter])
            .body(event.payload.0.clone())
            .json()
            .await
    }
}
