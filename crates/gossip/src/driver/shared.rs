//! What the driver's tasks share: the node under a lock, and the outlets for its effects.

use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, broadcast, mpsc, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tribune_model::UserEvent;

use super::sync::Dial;
use super::warnings::Warnings;
use crate::keyring::Keyring;
use crate::protocol::{Effect, Node};
use crate::wire::{Profile, envelope};
use crate::{Key, Members, Options, Status};

const QUEUED_EVENTS: usize = 1024;
const QUEUED_DIALS: usize = 64;

pub struct Shared {
    pub options: Options,
    pub bound: SocketAddr,
    pub members: watch::Sender<Members>,
    pub events: broadcast::Sender<UserEvent>,
    pub warnings: Warnings,
    /// The next timer has moved closer.
    pub rearm: Notify,
    pub stop: CancellationToken,
    /// Held while a file in the directory is rewritten, so that the last change wins.
    pub writing: Mutex<()>,
    node: Mutex<Node>,
    keyring: RwLock<Arc<Keyring>>,
    /// Absent once stopped.
    udp: Mutex<Option<UdpSocket>>,
    dials: mpsc::Sender<Dial>,
    started: Instant,
    tasks: TaskTracker,
}

impl Shared {
    pub fn new(
        options: Options,
        bound: SocketAddr,
        node: Node,
        keyring: Keyring,
        udp: UdpSocket,
    ) -> (Arc<Self>, mpsc::Receiver<Dial>) {
        let (dials, queued_dials) = mpsc::channel(QUEUED_DIALS);
        let shared = Self {
            options,
            bound,
            members: watch::Sender::default(),
            events: broadcast::Sender::new(QUEUED_EVENTS),
            warnings: Warnings::default(),
            rearm: Notify::new(),
            stop: CancellationToken::new(),
            writing: Mutex::new(()),
            node: Mutex::new(node),
            keyring: RwLock::new(Arc::new(keyring)),
            udp: Mutex::new(Some(udp)),
            dials,
            started: Instant::now(),
            tasks: TaskTracker::new(),
        };
        // Lists the local member.
        shared.act(|_| ());
        (Arc::new(shared), queued_dials)
    }

    pub fn read<T>(&self, look: impl FnOnce(&Node) -> T) -> T {
        look(self.node.lock().at(self.started.elapsed()))
    }

    /// Gives the node an input, and carries out the effects under its lock to keep their order.
    pub fn act<T>(&self, input: impl FnOnce(&mut Node) -> T) -> T {
        let mut node = self.node.lock();
        let next_timer = node.next_timer().unwrap_or(Duration::MAX);
        let result = input(node.at(self.started.elapsed()));
        if node.next_timer().is_some_and(|next| next < next_timer) {
            self.rearm.notify_one();
        }
        node.take_effects().into_iter().for_each(|effect| self.perform(effect));
        result
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.read(Node::next_timer).map(|due| self.started + due)
    }

    pub fn keyring(&self) -> Arc<Keyring> {
        self.keyring.read().clone()
    }

    pub fn set_keyring(&self, keyring: Keyring) {
        *self.keyring.write() = Arc::new(keyring);
    }

    pub fn outgoing_key(&self) -> Option<Key> {
        self.keyring().primary().filter(|_| self.options.encrypt_verify_outgoing).cloned()
    }

    /// Runs `task` until gossip stops.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stop.clone().run_until_cancelled_owned(task));
    }

    pub async fn halt(&self) {
        self.stop.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.udp.lock().take();
    }

    /// A full socket or queue loses the item, as the network might have.
    fn perform(&self, effect: Effect) {
        match effect {
            Effect::Send(address, packet) => {
                let bytes = envelope::wrap(&packet, self.outgoing_key().as_ref(), rand::random());
                if let Some(Err(error)) =
                    self.udp.lock().as_ref().map(|udp| udp.send_to(&bytes, address))
                {
                    tracing::debug!("cannot send gossip to {address}: {error}");
                }
            }
            Effect::PingByTcp(member) => drop(self.dials.try_send(Dial::Ping(member))),
            Effect::Sync(member) => drop(self.dials.try_send(Dial::Sync(member))),
            Effect::Listed(member, status) => self.list(&member, status),
            Effect::Unlisted(member) => {
                self.members.send_if_modified(|members| members.remove(&member.name).is_some());
                tracing::info!("member {:?} is no longer listed", member.name);
            }
            Effect::Event(event) => drop(self.events.send(Arc::unwrap_or_clone(event))),
            Effect::Refused(address, refusal) => self.warnings.refused(address, &refusal),
            Effect::OnlyTcp(member) => self.warnings.only_tcp(&member),
        }
    }

    fn list(&self, member: &Profile, status: Status) {
        let peer = Arc::new(member.to_peer(status));
        self.members.send_if_modified(|members| {
            let old = members.get(&peer.name);
            if old == Some(&peer) {
                return false;
            }
            if old.is_none_or(|old| (old.status, old.address) != (status, peer.address)) {
                let verb = match status {
                    Status::Alive => "is alive",
                    Status::Leaving => "is leaving",
                    Status::Left => "has left",
                    Status::Failed => "has failed",
                };
                tracing::info!("member {:?} at {} {verb}", peer.name, peer.address);
            }
            members.insert(peer.name.clone(), peer);
            true
        });
    }
}
