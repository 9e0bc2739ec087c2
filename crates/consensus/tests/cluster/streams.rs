//! What a server makes of streams that do not come from a healthy peer.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;
use tribune_consensus::Consensus;

use crate::harness::*;

fn frame(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), &crc32fast::hash(body).to_be_bytes(), body].concat()
}

/// Sends bytes, keeps the stream open, and returns what came back before the server hung up.
async fn exchange(server: &Consensus, bytes: &[u8]) -> Vec<u8> {
    let (mut ours, theirs) = tokio::io::duplex(1 << 20);
    ours.write_all(bytes).await.unwrap();
    timeout(61 * SECOND, server.serve(Box::new(theirs))).await.unwrap();
    let mut answer = Vec::new();
    ours.read_to_end(&mut answer).await.unwrap();
    answer
}

#[tokio::test(start_paused = true)]
async fn garbage_and_silence_are_hung_up_on() {
    let mut cluster = Cluster::empty(Disks::Simulated, 0);
    cluster.start(0).await;
    let mut rng = StdRng::seed_from_u64(1);
    let noise = (0..200).map(|len| (0..len).map(|_| rng.random()).collect::<Vec<u8>>());
    let nested = [&b"\x81\xa1x"[..], &[0x91; 4000]].concat();
    for bytes in noise.chain([nested, vec![0xff; 5000], b"GET / HTTP/1.1\r\n\r\n".to_vec()]) {
        assert_eq!(exchange(&cluster.get(0), &bytes).await, b"");
        assert_eq!(exchange(&cluster.get(0), &frame(&bytes)).await, b"");
    }
    assert!(!cluster.get(0).has_state() && cluster.log.take().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_newer_format_is_told_which_one_this_server_speaks() {
    let cluster = Cluster::of(1).await;
    let answer = exchange(&cluster.get(0), &frame(b"\x81\xactribune_raft\x02")).await;
    assert_eq!(answer, frame(b"\x81\xa7Refused\x81\xa6Format\x81\xa5known\x01"));
}
