//! A measurement, and no test: an operation whose cost grows with the catalog stands out.

use std::time::Instant;

use tribune_store::State;

use crate::{language, write};

const OPERATIONS: &[&str] = &[
    "service n1 new name=s1 tags=x",
    "check n1 c1 critical of=i1",
    "check n1 serfHealth critical",
    "node n1 ip=10.9.9.9",
    "session s n1",
    "-service n1 i1",
    "-node n1",
    "txn set a; service:delete n1 i1",
    "prune 0",
    "? node-services n1",
    "? node-checks n1",
    "? health s1 near=n1",
    "? service-checks s1",
    "? checks critical",
    "? owner 10.9.9.9",
    "? services",
];

/// Every node has 20 instances, as does every service.
fn catalog(nodes: usize) -> State {
    let mut state = State::default();
    for node in 0..nodes {
        for slot in 0..20 {
            let service = (node + slot) % nodes;
            write(&mut state, &format!("service n{node} i{slot} name=s{service} tags=x"));
            write(&mut state, &format!("check n{node} c{slot} passing of=i{slot}"));
        }
    }
    state
}

#[test]
#[ignore = "prints timings: cargo test --release -p tribune-store scale -- --ignored --nocapture"]
fn cost_by_size_of_catalog() {
    let states = [100, 10_000].map(catalog);
    println!("{:36} {:>12} {:>12}", "best of 20", "100 nodes", "10,000 nodes");
    for line in OPERATIONS {
        let once = |state: &State| {
            let start = Instant::now();
            match line.strip_prefix("? ") {
                Some(query) => drop(state.read(&language::query(query)).unwrap()),
                None => drop(write(&mut state.clone(), line).outcome.unwrap()),
            }
            start.elapsed()
        };
        let [small, large] =
            states.each_ref().map(|state| (0..20).map(|_| once(state)).min().unwrap());
        println!("{line:36} {small:>12.1?} {large:>12.1?}");
    }
}
