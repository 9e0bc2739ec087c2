use std::sync::Arc;

use async_trait::async_trait;
use futures_util::stream;

use super::*;
use crate::cluster::{Allegiance, ClusterId};
use crate::compaction::Floor;
use crate::network::Local;
use crate::network::wire::{Hello, Welcome};
use crate::storage::Home;
use crate::timing::Timing;
use crate::types::Vote;
use crate::{Peer, Stream, Transport};

/// A follower that accepts so many requests, and then falls silent.
struct Follower(usize);

#[async_trait]
impl Transport for Follower {
    async fn connect(&self, _peer: &Peer) -> io::Result<Box<dyn Stream>> {
        let (ours, theirs) = tokio::io::duplex(1 << 16);
        let (mut connection, answers) = (Connection::new(Box::new(theirs)), self.0);
        tokio::spawn(async move {
            let _: Hello = connection.reader.next().await.unwrap();
            let _: Entries = connection.call(&Welcome::Accepted).await.unwrap();
            for _ in 0..answers {
                connection.writer.send(&Appended::Yes).await.unwrap();
            }
            while connection.reader.frame().await.is_ok() {}
        });
        Ok(Box::new(ours))
    }
}

/// The first index acknowledged to openraft, of requests that end at these.
async fn first_result(ends: [u64; 2], answers: usize, floor: u64) -> Result<u64, io::ErrorKind> {
    let local = Local {
        id: 1,
        name: String::new(),
        allegiance: Allegiance::new(Some(ClusterId(1)), Home::Memory),
        transport: Arc::new(Follower(answers)),
        floor: Floor::default(),
        timing: Timing::new(1).unwrap(),
    };
    local.floor.raise(floor);
    let input = ends.map(|end| Append {
        vote: Vote::new_committed(1, 1),
        prev_log_id: Some(LogId::new_term_index(1, end)),
        entries: Vec::new(),
        leader_commit: None,
    });
    let (remote, mut idle) = (Remote::new(Arc::new(local), 2), None);
    let advanced = Pipeline::new(&remote, &mut idle, stream::iter(input).boxed()).advance().await;
    Ok(advanced.map_err(|error| error.kind())?.unwrap().0.unwrap().unwrap().index)
}

#[tokio::test(start_paused = true)]
async fn an_answer_never_stands_for_a_later_request() {
    assert_eq!(first_result([10, 11], 1, 0).await, Ok(10));
    assert_eq!(first_result([10, 10], 1, 0).await, Err(io::ErrorKind::TimedOut));
    assert_eq!(first_result([10, 10], 2, 0).await, Ok(10));
}

#[tokio::test(start_paused = true)]
async fn a_follower_below_the_floor_is_let_go() {
    assert_eq!(first_result([10, 11], 2, 11).await, Ok(10));
    assert_eq!(first_result([10, 11], 2, 12).await, Err(io::ErrorKind::Other));
}
