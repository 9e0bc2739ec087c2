//! `/v1/event`

use std::sync::Arc;

use tokio::time::Instant;
use tribune_model::{Access, Index, Resource, UserEvent};

use crate::body::DEFAULT_LIMIT;
use crate::exchange::Exchange;
use crate::response::{self, Handled};

pub async fn fire(mut x: Exchange) -> Handled {
    x.require_own_datacenter()?;
    x.rights().await?.require(Resource::Event, Access::Write, x.name("event name")?)?;
    let event = UserEvent {
        name: x.operand.clone(),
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
    let mut rights = x.rights().await?;
    loop {
        let (index, response) = {
            let (sieve, mut events) = (rights.sieve(), recent.borrow_and_update().clone());
            events.retain(|event| {
                sieve.shows(Resource::Event, &event.name)
                    && name.is_none_or(|name| event.name == name)
            });
            (index_of(&events), x.json(&events).map(|response| sieve.label(response)))
        };
        if index == seen && rights.outwait(&mut recent, deadline).await? {
            continue;
        }
        let mut response = response?;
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
