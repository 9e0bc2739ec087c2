//! Keyring requests. Each live member is asked over TCP, so each answers for itself.

use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::link::{EXCHANGE_TIMEOUT, Link, LinkError, within};
use super::shared::Shared;
use super::{Gossip, files};
use crate::keyring::Keyring;
use crate::wire::{Frame, NameHash, Request};
use crate::{KeyError, KeyOp, KeyringReport, Peer, Refusal};

const MEMBERS_AT_ONCE: usize = 64;

impl Gossip {
    /// Carries out `op` on every live member. The only error is [`KeyError::NotEncrypted`];
    /// what goes wrong on a member, this one included, is in the report.
    pub async fn keyring(&self, op: KeyOp) -> Result<KeyringReport, KeyError> {
        let shared = &self.shared;
        shared.keyring().primary().ok_or(KeyError::NotEncrypted)?;
        let members = shared.members.borrow().clone();
        let is_asked =
            |peer: &&Arc<Peer>| peer.status.is_live() && peer.name != shared.options.name;
        let others: Vec<_> = members.values().filter(is_asked).cloned().collect();
        let mut answers = stream::iter(others)
            .map(|peer| ask(shared.clone(), peer, op.clone()))
            .buffer_unordered(MEMBERS_AT_ONCE);
        let mut report = KeyringReport::default();
        while let Some((peer, answer)) = answers.next().await {
            report.add(&peer.name, answer);
        }
        // Last, so that the requests go out under the key that has worked until now.
        report.add(&shared.options.name, apply(shared, op.clone()).await);
        Ok(report)
    }
}

async fn ask(
    shared: Arc<Shared>,
    peer: Arc<Peer>,
    op: KeyOp,
) -> (Arc<Peer>, Result<Keyring, String>) {
    let exchange =
        Link::open(&shared, peer.address, Some(NameHash::of(&peer.name)), Request::Keys(op));
    let answer = match within(EXCHANGE_TIMEOUT, exchange).await {
        Ok((link, Frame::Keys(answer))) if link.is_sealed => answer,
        Ok(_) => Err(Refusal::NotGossip.to_string()),
        Err(error) => Err(format!("cannot ask {}: {error}", peer.address)),
    };
    (peer, answer)
}

pub async fn answer(shared: &Arc<Shared>, link: &mut Link<'_>, op: KeyOp) -> Result<(), LinkError> {
    // Even while plain gossip is accepted, only a holder of a key may see or change the keys.
    if !link.is_sealed {
        return Err(Refusal::EncryptionMismatch.into());
    }
    Ok(link.send(&Frame::Keys(apply(shared, op).await)).await?)
}

/// A change takes effect only once it is on disk.
async fn apply(shared: &Arc<Shared>, op: KeyOp) -> Result<Keyring, String> {
    let shared = shared.clone();
    let change = move || -> Result<Keyring, KeyError> {
        let _writing = shared.writing.lock();
        let old = shared.keyring();
        let new = old.after(&op)?;
        if new != *old {
            files::save_keyring(&shared.options, &new)
                .map_err(|e| KeyError::Save(e.to_string()))?;
            shared.set_keyring(new.clone());
        }
        Ok(new)
    };
    let outcome = tokio::task::spawn_blocking(change).await.map_err(|error| error.to_string())?;
    outcome.map_err(|error| error.to_string())
}
