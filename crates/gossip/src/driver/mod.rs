//! Runs the protocol on sockets, behind the [`Gossip`] handle.

mod files;
mod join;
mod keys;
mod link;
mod listen;
mod shared;
mod sync;
mod warnings;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::{broadcast, watch};
use tokio_util::sync::DropGuard;
use tribune_model::{Coordinate, UserEvent};

pub use self::join::{Discover, RetryJoin};
use self::shared::Shared;
use crate::protocol::Node;
use crate::wire::{self, Profile, State};
use crate::{
    EventTooLarge, Members, Options, Peer, StartError, Status, Tags, TagsTooLarge, UnknownMember,
};

/// How long each of the two steps of leaving may take to be heard.
const LONGEST_ANNOUNCEMENT: Duration = Duration::from_secs(2);

/// This agent's membership. Gossip stops, without leaving, when the last clone is dropped.
#[derive(Clone)]
pub struct Gossip {
    shared: Arc<Shared>,
    _stop_on_drop: Arc<DropGuard>,
}

impl Gossip {
    /// Listens, and in the background rejoins the members remembered from the last run.
    pub async fn start(options: Options) -> Result<Self, StartError> {
        check(&options)?;
        let keyring = files::load_keyring(&options)?;
        let remembered = files::load_members(&options)?;
        let listen::Sockets { sender, receiver, listener, bound } = listen::bind(options.bind)
            .await
            .map_err(|cause| StartError::Bind { address: options.bind, cause })?;
        let profile = profile(&options, bound);
        let node = Node::new(profile, &options.datacenter, options.tuning.clone(), rand::random());
        let (shared, dials) = Shared::new(options, bound, node, keyring, sender);
        shared.spawn(listen::packets(shared.clone(), receiver));
        shared.spawn(listen::connections(shared.clone(), listener));
        shared.spawn(sync::dial(shared.clone(), dials));
        shared.spawn(join::rejoin(shared.clone(), remembered));
        shared.spawn(files::keep_members(shared.clone()));
        Ok(Self { _stop_on_drop: Arc::new(shared.stop.clone().drop_guard()), shared })
    }

    pub fn local(&self) -> Peer {
        self.shared
            .read(|node| node.profile().to_peer(node.state().status().unwrap_or(Status::Left)))
    }

    pub fn bound_address(&self) -> SocketAddr {
        self.shared.bound
    }

    /// Clone the snapshot out of a borrow at once: gossip waits while one is held.
    pub fn members(&self) -> watch::Receiver<Members> {
        self.shared.members.subscribe()
    }

    /// Tells the cluster that this member is going for good. Call [`Self::shutdown`] afterwards.
    pub async fn leave(&self) {
        let pause = self.shared.options.tuning.gossip_interval / 4;
        for state in [State::Leaving, State::Left] {
            self.shared.act(|node| node.depart(state));
            let heard = async {
                while self.shared.read(Node::is_announcing) {
                    tokio::time::sleep(pause).await;
                }
            };
            let _ = tokio::time::timeout(LONGEST_ANNOUNCEMENT, heard).await;
        }
        files::save_members(&self.shared).await;
    }

    /// Marks a failed member as left, or with `prune` takes it off the list altogether.
    pub fn force_leave(&self, name: &str, prune: bool) -> Result<(), UnknownMember> {
        self.shared.act(|node| node.force_leave(name, prune))
    }

    /// Replaces all tags.
    pub fn set_tags(&self, tags: Tags) -> Result<(), TagsTooLarge> {
        self.shared.act(|node| node.set_tags(tags))
    }

    /// Sends the event to every member, this one included, and returns its Lamport time.
    pub fn fire(&self, event: UserEvent) -> Result<u64, EventTooLarge> {
        self.shared.act(|node| node.fire(event))
    }

    /// Events from now on, whatever their filters say. A reader that lags loses the oldest.
    pub fn events(&self) -> broadcast::Receiver<UserEvent> {
        self.shared.events.subscribe()
    }

    pub fn coordinate(&self) -> Coordinate {
        self.shared.read(|node| node.coordinate().clone())
    }

    /// Known once the member has answered a probe from here.
    pub fn coordinate_of(&self, name: &str) -> Option<Coordinate> {
        self.shared.read(|node| node.coordinate_of(name).cloned())
    }

    pub fn is_encrypted(&self) -> bool {
        self.shared.keyring().primary().is_some()
    }

    /// The `serf_lan` section of `consul info`.
    /// The members that have lately answered probes over TCP, and not over UDP.
    pub fn only_tcp(&self) -> Vec<String> {
        self.shared.warnings.answering_only_tcp()
    }

    pub fn stats(&self) -> BTreeMap<String, String> {
        let numbers = self.shared.read(Node::stats).map(|(name, value)| (name, value.to_string()));
        let all = numbers.into_iter().chain([("encrypted", self.is_encrypted().to_string())]);
        all.map(|(name, value)| (name.into(), value)).collect()
    }

    /// Stops without a word, so that others see a failure unless [`Self::leave`] came first.
    /// The ports are free when this returns.
    pub async fn shutdown(&self) {
        self.shared.halt().await;
        files::save_members(&self.shared).await;
    }
}

fn check(options: &Options) -> Result<(), StartError> {
    options.tuning.check()?;
    wire::check_tags(&options.tags)?;
    let lengths = [
        ("node_name", &options.name, 1..=wire::MAX_NAME_BYTES),
        ("node_id", &options.node_id, 0..=wire::MAX_LABEL_BYTES),
        ("datacenter", &options.datacenter, 1..=wire::MAX_LABEL_BYTES),
    ];
    let ip = options.advertise.unwrap_or(options.bind).ip();
    let wrong_length = lengths.into_iter().find(|(_, text, range)| !range.contains(&text.len()));
    Err(StartError::Setting(if let Some((setting, _, range)) = wrong_length {
        format!("`{setting}` must be {} to {} bytes long", range.start(), range.end())
    } else if ip.is_unspecified() {
        format!("other members cannot reach {ip}: set `advertise_addr`")
    } else if !options.tuning.allows(ip) {
        format!("this agent's address {ip} is outside `serf_lan_allowed_cidrs`: add its network")
    } else {
        return Ok(());
    }))
}

fn profile(options: &Options, bound: SocketAddr) -> Profile {
    let advertised = options.advertise.unwrap_or(bound);
    let port = if advertised.port() == 0 { bound.port() } else { advertised.port() };
    Profile {
        name: options.name.clone(),
        node_id: options.node_id.clone(),
        address: SocketAddr::new(advertised.ip().to_canonical(), port),
        tags: options.tags.clone(),
        reconnect_timeout: options.advertise_reconnect_timeout,
        run: rand::random(),
        generation: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64,
    }
}
