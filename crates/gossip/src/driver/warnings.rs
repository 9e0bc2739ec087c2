//! Log lines that a peer can cause, limited so that it cannot fill the disk.

use std::collections::{BTreeSet, HashMap};
use std::mem::{Discriminant, discriminant};
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Refusal;
use crate::wire::Profile;

const WINDOW: Duration = Duration::from_secs(60);
/// Counted for each cause, so that noise of one kind cannot hide another.
const HOSTS_PER_WINDOW: usize = 5;

type Cause = Option<Discriminant<Refusal>>;

/// A datagram is lost now and then, but not this many probes within this time.
const TCP_ANSWERS: usize = 3;
const TCP_WINDOW: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Warnings {
    logged: Mutex<HashMap<Cause, Vec<(IpAddr, Instant)>>>,
    /// The last members to answer a probe over TCP alone, this one among them.
    tcp_answers: Mutex<Vec<(String, Instant)>>,
}

impl Warnings {
    pub fn refused(&self, peer: SocketAddr, refusal: &Refusal) {
        // A reused address is routine, and nothing for an operator to fix.
        if *refusal != Refusal::SomeoneElse && self.is_due(Some(discriminant(refusal)), peer.ip()) {
            tracing::warn!("cannot gossip with {peer}: {refusal}");
        }
    }

    /// Empty unless it keeps happening.
    pub fn answering_only_tcp(&self) -> Vec<String> {
        let answers = self.tcp_answers.lock();
        let recent = answers.iter().filter(|(_, at)| at.elapsed() < TCP_WINDOW);
        let names = recent.clone().map(|(name, _)| name.clone());
        let is_lasting = recent.count() == TCP_ANSWERS;
        BTreeSet::from_iter(names.filter(|_| is_lasting)).into_iter().collect()
    }

    pub fn reached_by_tcp(&self, name: &str) {
        let mut answers = self.tcp_answers.lock();
        answers.insert(0, (name.into(), Instant::now()));
        answers.truncate(TCP_ANSWERS);
    }

    pub fn only_tcp(&self, Profile { name, address, .. }: &Profile) {
        self.reached_by_tcp(name);
        if self.is_due(None, address.ip()) {
            tracing::warn!(
                "member {name:?} answered over TCP but not over UDP: if this repeats, open \
                 {address} for UDP"
            );
        }
    }

    fn is_due(&self, cause: Cause, host: IpAddr) -> bool {
        let mut causes = self.logged.lock();
        let recent = causes.entry(cause).or_default();
        recent.retain(|(_, logged)| logged.elapsed() < WINDOW);
        let is_due = recent.len() < HOSTS_PER_WINDOW && recent.iter().all(|(ip, _)| *ip != host);
        if is_due {
            recent.push((host, Instant::now()));
        }
        is_due
    }
}
