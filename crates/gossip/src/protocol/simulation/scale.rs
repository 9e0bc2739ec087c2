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
#[ignore = "needs 16 GiB of memory, and --release"]
fn ten_thousand_members_hear_each_change_at_five_percent_loss_with_no_false_death() {
    each_seed(1, |mut sim| {
        sim.formed(10_000);
        sim.loss = 0.05;
        sim.run(secs(60));
        let newcomer = sim.add(sim.fresh(), 0).unwrap();
        println!("all saw a join in {:?}", sim.all_see(newcomer, Some(Status::Alive), secs(15)));
        sim.fire(1, "deploy");
        let is_heard = |sim: &Sim| sim.running().all(|process| process.events == ["deploy"]);
        println!("all had an event in {:?}", sim.until(secs(15), is_heard));
        sim.kill(5000);
        println!("all saw a death in {:?}", sim.all_see(5000, Some(Status::Failed), secs(30)));
        assert!(sim.running().all(|process| process.node.live_members() == 10_000));
    });
}

impl Sim {
    /// As [`Self::grow`] would leave it, without the time to pass every join on to every member.
    fn formed(&mut self, size: usize) {
        let mut everyone = Vec::new();
        for _ in 0..size {
            let index = self.start(self.fresh());
            everyone.extend(self.processes[index].node.full_state());
        }
        let view = OrdMap::unions(self.processes.iter().map(|process| process.view.clone()));
        let greeting = self.processes[0].node.greeting();
        for index in 0..size {
            let process = &mut self.processes[index];
            process.node.begin_sync(&greeting, None);
            process.node.merge(everyone.clone(), false);
            process.node.take_effects();
            process.view = view.clone();
            self.act(index, |_| ());
        }
    }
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
