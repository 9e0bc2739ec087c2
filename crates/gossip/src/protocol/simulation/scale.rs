//! Large clusters.

use super::*;

#[test]
fn a_thousand_members_converge_at_five_percent_loss_with_no_false_death() {
    each_seed(1, |mut sim| {
        sim.loss = 0.05;
        let start = sim.now;
        sim.grow(1000);
        println!("converged {:?} after the first started", sim.now - start);
        sim.run(secs(60));
        sim.kill(500);
        println!("all saw a death in {:?}", sim.all_see(500, Some(Status::Failed), secs(15)));
        sim.settle(Duration::ZERO);
    });
}

#[test]
fn a_large_partition_heals() {
    each_seed(1, |mut sim| {
        sim.grow(200);
        sim.loss = 0.05;
        sim.partition(0..100, 100..200);
        let split = |sim: &Sim| sim.running().all(|process| process.node.live_members() == 100);
        println!("split in {:?}", sim.until(secs(180), split));
        sim.cut.clear();
        println!("healed in {:?}", sim.settle(secs(120)));
    });
}
