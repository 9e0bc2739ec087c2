//! Loss, partitions, starvation and restarts.

use super::*;
use crate::Status::Failed;
use crate::wire::Body;

#[test]
fn a_death_is_known_to_all_of_a_small_cluster_within_five_seconds() {
    for size in [2, 3, 5, 9] {
        let mut times = Vec::new();
        each_seed(200, |mut sim| {
            sim.grow(size);
            let (victim, wait) = (sim.dice.random_range(0..size), sim.dice.random_range(0..5000));
            sim.run(millis(wait));
            sim.kill(victim);
            times.push(sim.all_see(victim, Some(Failed), secs(5)));
        });
        times.sort();
        println!("{size} members: median {:?}, worst {:?}", times[times.len() / 2], times.last());
    }
}

#[test]
fn heavy_loss_kills_nobody() {
    each_seed(10, |mut sim| {
        sim.grow(7);
        sim.loss = 0.15;
        sim.run(secs(1800));
        sim.settle(Duration::ZERO);
    });
}

#[test]
fn one_broken_link_kills_nobody() {
    each_seed(20, |mut sim| {
        sim.grow(3);
        sim.partition(0..1, 1..2);
        sim.ever_cut.clear();
        sim.run(secs(300));
        sim.settle(Duration::ZERO);
    });
}

#[test]
fn a_partition_heals_without_deaths_inside_either_side() {
    each_seed(20, |mut sim| {
        sim.grow(12);
        sim.partition(0..4, 4..12);
        sim.until(secs(60), |sim| {
            (0..4)
                .all(|a| (4..12).all(|b| [sim.status(a, b), sim.status(b, a)] == [Some(Failed); 2]))
        });
        sim.fire(0, "meanwhile");
        sim.run(secs(60));
        sim.cut.clear();
        sim.settle(secs(40));
        sim.until(secs(60), |sim| sim.running().all(|process| process.events == ["meanwhile"]));
    });
}

#[test]
fn a_deaf_or_mute_member_fails_and_takes_nobody_with_it() {
    for (from, to) in [(0..1, 1..6), (1..6, 0..1)] {
        each_seed(20, |mut sim| {
            sim.grow(6);
            sim.cut_one_way(from.clone(), to.clone());
            sim.run(secs(120));
            assert!((1..6).all(|observer| sim.status(observer, 0) == Some(Failed)));
            sim.cut.clear();
            sim.settle(secs(40));
        });
    }
}

#[test]
fn a_stopped_member_blames_nobody() {
    each_seed(50, |mut sim| {
        sim.grow(2 + sim.seed as usize % 4);
        for _ in 0..10 {
            let (wait, pause) = (sim.dice.random_range(0..2000), sim.dice.random_range(0..30_000));
            sim.run(millis(wait));
            sim.pause(0, millis(pause));
            sim.run(millis(pause));
        }
        sim.settle(secs(10));
    });
}

#[test]
fn a_starved_member_blames_nobody_even_when_it_drops_packets() {
    each_seed(20, |mut sim| {
        sim.grow(5);
        sim.processes[0].starvation = secs(3);
        sim.processes[0].stalled = true;
        for _ in 0..10 {
            sim.run(secs(20));
            // Its socket overflows, for longer than a healthy member would wait.
            sim.cut.extend((1..5).map(|other| (other, 0)));
            sim.run(secs(20));
            sim.cut.clear();
        }
        sim.processes[0].starvation = Duration::ZERO;
        sim.settle(secs(30));
    });
}

#[test]
fn events_arrive_once_and_are_not_replayed_after_a_restart() {
    each_seed(20, |mut sim| {
        sim.grow(8);
        sim.loss = 0.1;
        for number in 0..100 {
            sim.fire(number % 8, &number.to_string());
        }
        sim.until(secs(90), |sim| sim.running().all(|process| process.events.len() == 100));
        sim.kill(7);
        let restarted = sim.add(sim.moved(7), 0).unwrap();
        sim.fire(restarted, "new");
        sim.run(secs(90));
        assert_eq!(sim.processes[restarted].events, ["new"]);
        assert_eq!(sim.processes[3].events.len(), 101);
    });
}

#[test]
fn coordinates_predict_round_trips() {
    each_seed(5, |mut sim| {
        // Two sites, 40 ms apart.
        sim.latency = |a, b| if a % 2 == b % 2 { millis(1) } else { millis(20) };
        sim.grow(8);
        sim.run(secs(600));
        for (a, b) in (0..8).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let node = &sim.processes[a].node;
            let estimate =
                node.coordinate().seconds_to(node.coordinate_of(&format!("n{b}")).unwrap());
            let truth = (sim.latency)(a, b).as_secs_f64() * 2.0;
            assert!((estimate - truth).abs() < 0.001 + truth / 10.0, "{estimate} for {truth}");
        }
    });
}

#[test]
fn mangled_packets_do_not_stop_a_member_from_answering() {
    each_seed(10, |mut sim| {
        sim.grow(2);
        let source = sim.profile(1).address;
        let mut samples = Vec::new();
        for step in 0..5000 {
            if step % 1000 == 0 {
                sim.act(1, |node| node.set_tags([("step".into(), step.to_string())].into()))
                    .unwrap();
            }
            sim.run(millis(1));
            samples.extend(sim.inputs.values().filter_map(|input| match input {
                (0, Input::Packet(_, packet)) => postcard::to_allocvec(packet).ok(),
                _ => None,
            }));
        }
        let now = sim.now;
        let node = &mut sim.processes[0].node;
        for (step, mut bytes) in (0..5000).zip(samples.into_iter().cycle()) {
            let position = sim.dice.random_range(0..bytes.len());
            bytes[position] = sim.dice.random();
            if let Ok(packet) = postcard::from_bytes(&bytes) {
                node.receive(source, packet);
            }
            node.at(now + millis(step)).run_timers();
            node.take_effects();
        }
        let mut ping = node.packet(node.id.name, Body::Ping { on_behalf_of: None });
        ping.from.name = NameHash::of("n1");
        node.receive(source, ping);
        let answer = node.take_effects().pop();
        assert!(matches!(answer, Some(Effect::Send(_, Packet { body: Body::Ack { .. }, .. }))));
    });
}

#[test]
fn random_faults_end_in_agreement() {
    each_seed(40, |mut sim| {
        sim.grow(9);
        sim.loss = 0.05;
        for step in 0..30 {
            let running: Vec<_> =
                (0..sim.processes.len()).filter(|&i| sim.processes[i].running).collect();
            // Process 0 is never killed, so that there is always someone to join.
            let (chosen, count) =
                (running[sim.dice.random_range(1..running.len())], sim.processes.len());
            let length = millis(sim.dice.random_range(0..15_000));
            match sim.dice.random_range(0..7) {
                0 => sim.partition(0..chosen, chosen..count),
                1 => sim.cut_one_way(chosen..count, 0..chosen),
                2 => sim.cut.clear(),
                3 => sim.pause(chosen, length),
                4 => sim.fire(chosen, &step.to_string()),
                5 => sim
                    .act(chosen, |node| node.set_tags([(step.to_string(), "".into())].into()))
                    .unwrap(),
                _ => {
                    sim.kill(chosen);
                    sim.add(sim.moved(chosen), 0).unwrap();
                }
            }
            sim.run(length / 2);
        }
        sim.cut.clear();
        sim.settle(secs(120));
    });
}
