//! Both sides of a join or a full sync, and pings over TCP.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc};

use super::link::{EXCHANGE_TIMEOUT, Link, LinkError, within};
use super::shared::Shared;
use crate::Refusal;
use crate::protocol::Node;
use crate::wire::{Frame, Greeting, NameHash, Profile, Request, State};

/// Even the largest rumors fit a frame at this count.
const RUMORS_PER_FRAME: usize = 200;
const MAX_DIALS: usize = 64;
/// Short enough for both sides to dial back within one exchange.
const DIAL_BACK_TIMEOUT: Duration = Duration::from_secs(3);

pub enum Dial {
    Ping(Arc<Profile>),
    Sync(Arc<Profile>),
}

#[derive(PartialEq)]
pub enum Reached {
    Peer,
    /// A list of addresses to join often includes the agent's own.
    Ourselves,
}

/// Makes the connections that the node asks for.
pub async fn dial(shared: Arc<Shared>, mut dials: mpsc::Receiver<Dial>) {
    let slots = Arc::new(Semaphore::new(MAX_DIALS));
    while let (Ok(slot), Some(dial)) = (slots.clone().acquire_owned().await, dials.recv().await) {
        let task = perform(shared.clone(), dial);
        shared.spawn(async move {
            task.await;
            drop(slot);
        });
    }
}

async fn perform(shared: Arc<Shared>, dial: Dial) {
    let (Dial::Ping(member) | Dial::Sync(member)) = &dial;
    let outcome = match dial {
        Dial::Ping(_) => {
            ping(&shared, member, Request::Probe, shared.options.tuning.probe_timeout * 2)
                .await
                .map(|profile| shared.act(|node| node.pong(profile)))
        }
        Dial::Sync(_) => {
            call(&shared, member.address, Some(member.id().name), false).await.map(drop)
        }
    };
    match outcome {
        Ok(()) => {}
        Err(LinkError::Refused(refusal)) => shared.warnings.refused(member.address, &refusal),
        Err(error) => tracing::debug!("cannot reach member {:?}: {error}", member.name),
    }
}

pub async fn call(
    shared: &Shared,
    address: SocketAddr,
    to: Option<NameHash>,
    is_join: bool,
) -> Result<Reached, LinkError> {
    within(EXCHANGE_TIMEOUT, async {
        let (ours, state) = shared.read(|node| (node.greeting(), node.state()));
        if state != State::Alive && is_join {
            return Err(Refusal::Left.into());
        }
        let run = ours.profile.run;
        let request = if is_join { Request::Join(ours) } else { Request::Sync(ours) };
        let (mut link, answer) = Link::open(shared, address, to, request).await?;
        let Frame::Welcome { greeting, about_you } = answer else {
            return Err(Refusal::NotGossip.into());
        };
        if greeting.profile.run == run {
            return Ok(Reached::Ourselves);
        }
        if is_join && let Err(refusal) = admit(shared, &greeting.profile).await {
            let _ = link.refuse(&refusal).await;
            return Err(refusal.into());
        }
        let pass_on = shared.act(|node| node.begin_sync(&greeting, about_you));
        push(shared, &mut link).await?;
        pull(shared, &mut link, pass_on).await?;
        if is_join {
            shared.act(Node::joined);
        }
        Ok(Reached::Peer)
    })
    .await
}

pub async fn answer(
    shared: &Shared,
    link: &mut Link<'_>,
    peer: Greeting,
    is_join: bool,
) -> Result<(), LinkError> {
    let greeting = shared.read(Node::greeting);
    if peer.profile.run == greeting.profile.run {
        return Ok(link.send(&Frame::Welcome { greeting, about_you: None }).await?);
    }
    if is_join {
        admit(shared, &peer.profile).await?;
    }
    let about_you = shared.read(|node| node.claim_about(peer.profile.id().name));
    link.send(&Frame::Welcome { greeting, about_you }).await?;
    let pass_on = shared.act(|node| node.begin_sync(&peer, None));
    pull(shared, link, pass_on).await?;
    push(shared, link).await
}

/// Checks that the peer's name and ID are free, and that it is found where it says it is.
async fn admit(shared: &Shared, peer: &Profile) -> Result<(), Refusal> {
    let last_run = shared.read(|node| node.admit(peer))?;
    let cause = match ping(shared, peer, Request::Ping, DIAL_BACK_TIMEOUT).await {
        Ok(found) if found.run == peer.run => None,
        Ok(found) => {
            return Err(Refusal::DuplicateName { name: found.name.clone(), address: peer.address });
        }
        Err(LinkError::Refused(_)) => Some("something else answers there".into()),
        Err(LinkError::Io(error)) => Some(error.to_string()),
    };
    if let Some(cause) = cause {
        return Err(Refusal::Unreachable { name: peer.name.clone(), address: peer.address, cause });
    }
    if let Some(old) = last_run
        && let Ok(found) =
            ping(shared, &old, Request::Ping, shared.options.tuning.probe_timeout).await
        && found.run != peer.run
    {
        return Err(Refusal::DuplicateName { name: old.name.clone(), address: old.address });
    }
    Ok(())
}

async fn ping(
    shared: &Shared,
    member: &Profile,
    request: Request,
    limit: Duration,
) -> Result<Arc<Profile>, LinkError> {
    let name = member.id().name;
    match within(limit, Link::open(shared, member.address, Some(name), request)).await? {
        (_, Frame::Pong(profile)) if profile.is_valid() && profile.id().name == name => Ok(profile),
        _ => Err(Refusal::NotGossip.into()),
    }
}

async fn push(shared: &Shared, link: &mut Link<'_>) -> Result<(), LinkError> {
    for part in shared.read(Node::full_state).chunks(RUMORS_PER_FRAME) {
        link.send(&Frame::State(part.to_vec())).await?;
    }
    Ok(link.send(&Frame::State(Vec::new())).await?)
}

async fn pull(shared: &Shared, link: &mut Link<'_>, pass_on: bool) -> Result<(), LinkError> {
    loop {
        match link.receive().await? {
            Frame::State(part) if part.is_empty() => return Ok(()),
            Frame::State(part) => shared.act(|node| node.merge(part, pass_on)),
            _ => return Err(Refusal::NotGossip.into()),
        }
        // A large state must not hold up probes.
        tokio::task::yield_now().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{Claim, MAX_TAG_BYTES, Rumor};
    use crate::{Gossip, Options};

    async fn start(name: &str) -> Gossip {
        let mut options = Options::new(name, name, "dc1", ([127, 0, 0, 1], 0).into());
        options.tuning.probe_interval = Duration::from_secs(3600);
        Gossip::start(options).await.unwrap()
    }

    #[tokio::test]
    async fn a_join_brings_ten_thousand_members_with_the_largest_tags() {
        let (seed, joiner) = (start("seed").await, start("joiner").await);
        // All claim a socket of ours, so that nothing is sent anywhere else.
        let sink = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let mut member = seed.shared.read(|node| Profile::clone(node.profile()));
        member.address = sink.local_addr().unwrap();
        member.tags = [("t".into(), "v".repeat(MAX_TAG_BYTES - 5))].into();
        let others = (0..10_000).map(|number| {
            (member.name, member.node_id) = (format!("n{number}"), format!("{number:036}"));
            Rumor::Member(Claim::new(member.clone().into(), State::Alive))
        });
        seed.shared.act(|node| node.merge(others.collect(), false));

        joiner.join(seed.local().address).await.unwrap();
        let members = joiner.members().borrow().clone();
        assert_eq!(members.len(), 10_002);
        assert!(members == *seed.members().borrow());
    }
}
