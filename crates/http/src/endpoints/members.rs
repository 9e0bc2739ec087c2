//! The datacenter's agents, and the keys with which they gossip.

use serde::Deserialize;
use tribune_model::{Error, Member, Resource, Result, compile_filter};
use tribune_seam::KeyOperation;

use crate::exchange::Exchange;
use crate::response::{self, Handled};

const MAX_RELAY_FACTOR: u64 = 5;

pub async fn list(x: Exchange) -> Handled {
    if !matches!(x.params.text("segment"), "" | "_all") {
        let reason = "Network segments are a Consul Enterprise feature: leave ?segment out";
        return Err(Error::Invalid(reason.into()));
    }
    let filter = compile_filter(x.params.text("filter"))?;
    let rights = x.rights().await?;
    let (sieve, mut members) = (rights.sieve(), x.backend().peers.members());
    members.retain(|member| sieve.shows(Resource::Node, &member.name));
    if x.params.given("wan").is_some() && x.params.switch("wan")? {
        members = wan_pool(members, &x.backend().datacenter);
    }
    members.retain(|member| filter.matches(member));
    Ok(sieve.label(x.json(&members)?))
}

/// With one datacenter, the WAN pool is its own servers.
fn wan_pool(mut members: Vec<Member>, datacenter: &str) -> Vec<Member> {
    members.retain(Member::is_server);
    members.iter_mut().for_each(|server| server.name = format!("{}.{datacenter}", server.name));
    members
}

pub async fn join(x: Exchange) -> Handled {
    refuse_wan(&x)?;
    x.backend().peers.join(x.name("address")?).await?;
    Ok(response::done())
}

pub async fn force_leave(x: Exchange) -> Handled {
    refuse_wan(&x)?;
    x.backend().peers.force_leave(x.name("node name")?, x.params.switch("prune")?)?;
    Ok(response::done())
}

fn refuse_wan(x: &Exchange) -> Result<()> {
    match x.params.switch("wan")? {
        true => Err(Error::Unsupported(
            "tribune does not federate, so it has no WAN pool: leave -wan or ?wan out".into(),
        )),
        false => Ok(()),
    }
}

pub async fn list_keys(x: Exchange) -> Handled {
    check_reach(&x)?;
    // Every keyring here is local.
    x.params.switch("local-only")?;
    x.json(&[x.backend().peers.keyring(KeyOperation::List).await?])
}

pub async fn install_key(x: Exchange) -> Handled {
    change_keys(x, KeyOperation::Install).await
}

pub async fn use_key(x: Exchange) -> Handled {
    change_keys(x, KeyOperation::Use).await
}

pub async fn remove_key(x: Exchange) -> Handled {
    change_keys(x, KeyOperation::Remove).await
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct KeyBody {
    key: String,
}

async fn change_keys(mut x: Exchange, operation: fn(String) -> KeyOperation) -> Handled {
    check_reach(&x)?;
    if x.params.switch("local-only")? {
        return Err(Error::Invalid("?local-only is only for listing keys: leave it out".into()));
    }
    let KeyBody { key } = x.lenient_json().await?;
    x.backend().peers.keyring(operation(key)).await?;
    Ok(response::done())
}

fn check_reach(x: &Exchange) -> Result<()> {
    match x.params.number::<u64>("relay-factor")?.unwrap_or(0) {
        0 => {}
        1..=MAX_RELAY_FACTOR => x.api.warnings.once(
            "?relay-factor has no effect: every member is asked about its keys directly".into(),
        ),
        _ => {
            let reason = format!("Invalid relay-factor: use a number from 0 to {MAX_RELAY_FACTOR}");
            return Err(Error::Invalid(reason));
        }
    }
    x.require_own_datacenter()
}
