//! `/v1/session`

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tribune_gostyle::GoDuration;
use tribune_model::{
    AGENT_ALIVE_CHECK, Call, DEFAULT_LOCK_DELAY, DefaultTenant, Error, Ignored, NodeName, Outcome,
    Query, Request, Response, Session, SessionBehavior, SessionCheck, SessionScope,
};

use crate::exchange::Exchange;
use crate::response::Handled;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct CreateBody {
    name: String,
    node: String,
    lock_delay: Option<GoDuration>,
    behavior: SessionBehavior,
    #[serde(rename = "TTL")]
    ttl: String,
    /// The older name of `node_checks`.
    checks: Option<Vec<String>>,
    node_checks: Option<Vec<String>>,
    service_checks: Vec<SessionCheck>,
    #[serde(rename = "ID")]
    id: Ignored,
    namespace: DefaultTenant,
    partition: DefaultTenant,
}

impl CreateBody {
    fn into_session(self, own_node: &str) -> Session {
        let node_checks = match (self.node_checks, self.checks) {
            (None, None) => vec![AGENT_ALIVE_CHECK.into()],
            (newer, older) => newer.into_iter().chain(older).flatten().collect(),
        };
        let lock_delay = match self.lock_delay.map_or(DEFAULT_LOCK_DELAY, |delay| delay.0) {
            // Whoever sends so few nanoseconds means seconds.
            tiny if tiny < Duration::from_micros(1) => {
                Duration::from_secs(tiny.subsec_nanos().into())
            }
            delay => delay,
        };
        Session {
            name: self.name,
            node: if self.node.is_empty() { own_node.into() } else { self.node },
            lock_delay_nanos: u64::try_from(lock_delay.as_nanos()).unwrap_or(u64::MAX),
            behavior: self.behavior,
            ttl: self.ttl,
            node_checks,
            service_checks: self.service_checks,
            ..Session::default()
        }
    }
}

pub async fn create(mut x: Exchange) -> Handled {
    let body: CreateBody = x.optional_json().await?;
    let session = body.into_session(&x.backend().node_name);
    match x.write(Request::CreateSession(Box::new(session))).await? {
        Outcome::Created(id) => x.json(&json!({"ID": id})),
        _ => Err(Error::unexpected()),
    }
}

pub async fn destroy(x: Exchange) -> Handled {
    x.write(Request::DestroySession(x.name("session")?.into())).await?;
    x.json(&true)
}

pub async fn renew(x: Exchange) -> Handled {
    let id = x.name("session")?;
    match x.call(Call::RenewSession(id.into())).await? {
        Response::Session(Some(session)) => x.json(&[session]),
        Response::Session(None) => Err(Error::NotFound(format!("Session id '{id}' not found"))),
        _ => Err(Error::unexpected()),
    }
}

pub async fn info(x: Exchange) -> Handled {
    let scope = SessionScope::Id(x.name("session")?.into());
    x.answer(Query::Sessions(scope)).await
}

pub async fn of_node(x: Exchange) -> Handled {
    let scope = SessionScope::Node(NodeName::new(x.name("node name")?));
    x.answer(Query::Sessions(scope)).await
}

pub async fn list(x: Exchange) -> Handled {
    x.answer(Query::Sessions(SessionScope::All)).await
}
