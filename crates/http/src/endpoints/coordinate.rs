//! `/v1/coordinate`

use std::collections::HashSet;

use http::StatusCode;
use serde_json::json;
use tribune_model::{Answer, Error, Member, NodeName, Query, Request};

use crate::exchange::Exchange;
use crate::response::{self, Handled};
use crate::views::Shape;

fn disabled() -> Handled {
    let reason = "Coordinate support disabled: this agent has disable_coordinates set";
    Ok(response::text(StatusCode::UNAUTHORIZED, reason))
}

pub async fn nodes(x: Exchange) -> Handled {
    if !x.settings.coordinates {
        return disabled();
    }
    x.answer(Query::Coordinates(None)).await
}

pub async fn node(mut x: Exchange) -> Handled {
    if !x.settings.coordinates {
        return disabled();
    }
    let query = Query::Coordinates(Some(NodeName::new(x.name("node name")?)));
    let reply = x.read(&query).await?;
    match reply.answer() {
        Answer::Coordinates(found) if found.is_empty() => Ok(x.absent(&reply, "")),
        _ => x.show(&reply, Shape::Plain),
    }
}

/// With one datacenter, the WAN pool is its own servers.
pub async fn datacenters(mut x: Exchange) -> Handled {
    if !x.settings.coordinates {
        return disabled();
    }
    let reply = x.read(&Query::Coordinates(None)).await?;
    let Answer::Coordinates(all) = reply.answer() else { return Err(Error::unexpected()) };
    let members = x.backend().peers.members().into_iter();
    let servers: HashSet<_> = members.filter(Member::is_server).map(|server| server.name).collect();
    let datacenter = &x.backend().datacenter;
    let coordinates: Vec<_> = (all.iter().filter(|known| servers.contains(&known.node)))
        .map(|known| json!({"Node": format!("{}.{datacenter}", known.node), "Segment": "", "Coord": known.coord}))
        .collect();
    let areas = json!([{"Datacenter": datacenter, "AreaID": "wan", "Coordinates": coordinates}]);
    Ok(response::filtered(x.json(&areas)?, reply.filtered))
}

pub async fn update(mut x: Exchange) -> Handled {
    if !x.settings.coordinates {
        return disabled();
    }
    let update = x.lenient_json().await?;
    x.write(Request::UpdateCoordinate(update)).await?;
    Ok(response::done())
}
