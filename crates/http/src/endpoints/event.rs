//! `/v1/event`

use std::sync::Arc;

use tokio::time::{Instant, timeout_at};
use tribune_model::{Index, UserEvent};

use crate::body::DEFAULT_LIMIT;
use crate::exchange::Exchange;
use crate::response::{self, Handled};

pub async fn fire(mut x: Exchange) -> Handled {
    x.require_own_datacenter()?;
    let event = UserEvent {
        name: x.name("event name")?.into(),
        node_filter: x.params.text("node").into(),
        service_filter: x.params.text("service").into(),
        tag_filter: x.params.text("tag").into(),
        payload: x.bytes(DEFAULT_LIMIT).await?.into(),
        ..UserEvent::default()
    };
    x.json(&x.backend().peers.fire(event)?)
}

pub async fn list(x: Exchange) -> Handled {
    let (seen, deadline) = (x.seen_index()?, Instant::now() + x.wait()?);
    let name = x.params.given("name");
    let mut recent = x.local().events();
    loop {
        let mut events = recent.borrow_and_update().clone();
        events.retain(|event| name.is_none_or(|name| event.name == name));
        let index = index_of(&events);
        if index == seen
            && let Ok(Ok(())) = timeout_at(deadline, recent.changed()).await
        {
            continue;
        }
        let mut response = x.json(&events)?;
        response.headers_mut().insert(response::INDEX, index.into());
        return Ok(response);
    }
}

/// The two halves of the last event's ID, folded together. Clients repeat the sum to find where
/// they left off.
fn index_of(events: &[Arc<UserEvent>]) -> Index {
    let id =
        events.last().and_then(|last| u128::from_str_radix(&last.id.replace('-', ""), 16).ok());
    id.map_or(1, |id| (id >> 64) as u64 ^ id as u64)
}
