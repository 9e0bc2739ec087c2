//! The fuzzer's way in.

use std::net::SocketAddr;
use std::time::Duration;

use crate::Tuning;
use crate::keyring::Keyring;
use crate::protocol::Node;
use crate::wire::{Frame, Packet, Profile, envelope};

/// Takes the bytes for a frame, and for a member's profile with the packets that it receives.
#[doc(hidden)]
pub fn fuzz(bytes: &[u8]) {
    drop(envelope::unwrap::<Frame>(bytes, &Keyring(Vec::new()), false));
    let Ok((own, mut rest)) = postcard::take_from_bytes::<Profile>(bytes) else { return };
    let (id, source) = (own.id().name, SocketAddr::from(([127, 0, 0, 1], 1)));
    let (mut node, mut now) =
        (Node::new(Profile { generation: 1, ..own }, "dc1", Tuning::default(), 1), Duration::ZERO);
    while let Ok((packet, more)) = postcard::take_from_bytes::<Packet>(rest) {
        (rest, now) = (more, now + Duration::from_millis(300));
        node.at(now).receive(source, Packet { datacenter: "dc1".into(), to: id, ..packet });
        node.run_timers();
        node.take_effects();
    }
}
