//! One test for each way in which a member's standing changes.

use super::*;
use crate::Status::{Alive, Failed, Leaving, Left};
use crate::wire::State;

const AT_ONCE: Duration = millis(300);
const SOON: Duration = secs(5);
const DAY: Duration = secs(24 * 3600);

/// Members 0 to 4, of which 4 is the one that things happen to.
fn five(scenario: impl Fn(&mut Sim)) {
    each_seed(20, |mut sim| {
        sim.grow(5);
        scenario(&mut sim);
    });
}

fn fail(sim: &mut Sim) {
    sim.kill(4);
    sim.all_see(4, Some(Failed), SOON);
}

fn leave(sim: &mut Sim) {
    for (state, status) in [(State::Leaving, Leaving), (State::Left, Left)] {
        sim.act(4, |node| node.depart(state));
        sim.all_see(4, Some(status), secs(1));
    }
    sim.kill(4);
}

fn comes_back(sim: &mut Sim, profile: Profile) {
    sim.add(profile, 0).unwrap();
    sim.settle(AT_ONCE);
    sim.run(secs(60));
    sim.settle(Duration::ZERO);
}

#[test]
fn unknown_to_alive() {
    five(|sim| comes_back(sim, sim.fresh()));
}

#[test]
fn alive_to_alive_with_new_tags() {
    five(|sim| {
        sim.act(4, |node| node.set_tags([("a".into(), "b".into())].into())).unwrap();
        sim.settle(secs(1));
        assert_eq!(sim.processes[0].view[&NameHash::of("n4")].0.tags["a"], "b");
    });
}

#[test]
fn alive_to_failed() {
    five(fail);
}

#[test]
fn alive_to_leaving_to_left_and_never_failed() {
    five(|sim| {
        leave(sim);
        sim.run(secs(60));
        sim.all_see(4, Some(Left), Duration::ZERO);
    });
}

#[test]
fn leaving_to_left_by_falling_silent() {
    five(|sim| {
        sim.act(4, |node| node.depart(State::Leaving));
        sim.run(millis(1));
        sim.kill(4);
        sim.all_see(4, Some(Left), SOON);
    });
}

#[test]
fn failed_to_alive_after_a_pause() {
    five(|sim| {
        sim.pause(4, secs(20));
        sim.run(secs(20) - millis(1));
        assert_eq!(sim.status(0, 4), Some(Failed));
        sim.settle(secs(2));
    });
}

#[test]
fn failed_to_alive_by_being_dialled() {
    five(|sim| {
        fail(sim);
        sim.start(Profile { address: sim.profile(4).address, ..sim.moved(4) });
        sim.settle(secs(40));
    });
}

#[test]
fn failed_to_left_by_force() {
    five(|sim| {
        fail(sim);
        sim.act(1, |node| node.force_leave("N4", false)).unwrap();
        sim.all_see(4, Some(Left), secs(1));
    });
}

#[test]
fn just_killed_to_left_by_force() {
    five(|sim| {
        sim.kill(4);
        sim.act(1, |node| node.force_leave("n4", false)).unwrap();
        sim.all_see(4, Some(Left), SOON);
    });
}

#[test]
fn failed_to_pruned_even_for_one_who_missed_it() {
    five(|sim| {
        fail(sim);
        sim.partition(0..1, 1..4);
        sim.act(1, |node| node.force_leave("n4", true)).unwrap();
        sim.run(secs(20));
        sim.cut.clear();
        sim.all_see(4, None, secs(90));
    });
}

#[test]
fn alive_denies_being_forced_out() {
    for prune in [false, true] {
        five(|sim| {
            sim.act(1, |node| node.force_leave("n4", prune)).unwrap();
            assert_ne!(sim.status(1, 4), Some(Alive));
            sim.settle(SOON);
        });
    }
}

/// Jumps over most of the wait, as if all had been asleep.
fn is_reaped_after(sim: &mut Sim, status: Status, wait: Duration) {
    for index in 0..4 {
        sim.pause(index, wait - secs(30));
    }
    sim.run(wait - secs(10));
    sim.all_see(4, Some(status), Duration::ZERO);
    sim.all_see(4, None, secs(20));
    sim.run(secs(90));
    sim.all_see(4, None, Duration::ZERO);
}

#[test]
fn failed_to_reaped_after_three_days() {
    five(|sim| {
        fail(sim);
        is_reaped_after(sim, Failed, 3 * DAY);
    });
}

#[test]
fn left_to_reaped_after_a_day() {
    five(|sim| {
        leave(sim);
        is_reaped_after(sim, Left, DAY);
    });
}

#[test]
fn failed_to_reaped_at_its_own_timeout_even_for_a_latecomer() {
    each_seed(20, |mut sim| {
        sim.grow(4);
        sim.add(Profile { reconnect_timeout: Some(secs(100)), ..sim.fresh() }, 0).unwrap();
        sim.settle(AT_ONCE);
        fail(&mut sim);
        sim.run(secs(90));
        sim.add(sim.fresh(), 0).unwrap();
        sim.all_see(4, Some(Failed), Duration::ZERO);
        sim.all_see(4, None, secs(20));
    });
}

#[test]
fn alive_failed_or_left_to_alive_on_a_new_address() {
    for end in [|sim: &mut Sim| sim.kill(4), fail, leave] {
        five(|sim| {
            end(sim);
            comes_back(sim, sim.moved(4));
        });
    }
}

#[test]
fn alive_to_alive_on_a_new_address_with_the_clock_set_back() {
    five(|sim| {
        sim.kill(4);
        comes_back(sim, Profile { generation: 1, ..sim.moved(4) });
    });
}

#[test]
fn failed_or_left_to_alive_with_a_new_id() {
    for end in [fail, leave] {
        five(|sim| {
            end(sim);
            comes_back(sim, Profile { node_id: "wiped".into(), ..sim.moved(4) });
        });
    }
}

#[test]
fn alive_to_alive_with_a_new_id_only_at_its_own_address() {
    five(|sim| {
        sim.kill(4);
        let wiped = Profile { node_id: "wiped".into(), ..sim.moved(4) };
        assert!(matches!(sim.add(wiped.clone(), 0), Err(Refusal::DuplicateName { .. })));
        comes_back(sim, Profile { address: sim.profile(4).address, ..wiped });
    });
}

#[test]
fn alive_to_failed_while_another_takes_its_address() {
    five(|sim| {
        sim.kill(4);
        sim.add(Profile { address: sim.profile(4).address, ..sim.fresh() }, 0).unwrap();
        sim.all_see(4, Some(Failed), SOON);
        sim.run(secs(60));
        sim.settle(Duration::ZERO);
    });
}

#[test]
fn alive_keeps_its_name_against_a_stranger_that_slipped_in() {
    five(|sim| {
        let stranger = sim.start(Profile { name: "n4".into(), ..sim.fresh() });
        sim.exchange(stranger, 0);
        sim.run(secs(60));
        assert!(matches!(sim.processes[0].refusals[0], Refusal::DuplicateName { .. }));
        sim.kill(stranger);
        sim.settle(Duration::ZERO);
    });
}
