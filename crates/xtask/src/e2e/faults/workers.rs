//! Workers of every kind at every agent, and all that they record.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::api::{Api, wait_until};
use super::history::History;
use super::lock::{self, Lock};
use super::network::Host;
use super::register::{self, Register};
use super::writes::Writes;

/// Pauses between a worker's steps leave a debug build on two cores time for its heartbeats.
const LONGEST_PAUSE_MS: u64 = 60;
/// How many operations of each workload are answered during each fault, and between faults.
const PROGRESS: usize = 40;

type Step<'a> = Box<dyn FnMut(&Api, &mut StdRng) -> Result<()> + Send + 'a>;

#[derive(Default)]
pub struct Records {
    pub registers: History<Register>,
    pub locks: History<Lock>,
    pub writes: Writes,
}

impl Records {
    /// Keeps the workers going while `faults` runs, and then reads what they left.
    pub fn while_working<T>(&self, seed: u64, faults: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut seeds = StdRng::seed_from_u64(seed);
        let done = &AtomicBool::new(false);
        let result = thread::scope(|scope| {
            let mut workers = Vec::new();
            for host in Host::all() {
                for step in self.steps() {
                    let rng = StdRng::seed_from_u64(seeds.random());
                    workers.push(scope.spawn(move || work(step, &host.api(), rng, done)));
                }
            }
            let result = faults();
            done.store(true, Ordering::Relaxed);
            for worker in workers {
                worker.join().unwrap_or_else(|panic| resume_unwind(panic))?;
            }
            result
        })?;
        let api = Host::CLIENTS[0].api();
        self.registers.read_all(&api)?;
        self.locks.read_all(&api)?;
        Ok(result)
    }

    /// One agent's workers.
    fn steps(&self) -> [Step<'_>; 4] {
        let on_register = || -> Step<'_> {
            let mut worker = register::Worker::default();
            Box::new(move |api, rng| worker.step(&self.registers, api, rng))
        };
        let mut locker = lock::Worker::default();
        [
            on_register(),
            on_register(),
            Box::new(move |api, rng| locker.step(&self.locks, api, rng)),
            Box::new(|api, _| self.writes.step(api)),
        ]
    }

    pub fn wait_for_progress(&self) -> Result<()> {
        let counts = || [self.registers.answered(), self.locks.answered(), self.writes.count()];
        let goals = counts().map(|count| count + PROGRESS);
        wait_until("the workers to get answers", || {
            Ok(counts().into_iter().zip(goals).all(|(count, goal)| count >= goal))
        })
    }
}

fn work(mut step: Step<'_>, api: &Api, mut rng: StdRng, done: &AtomicBool) -> Result<()> {
    while !done.load(Ordering::Relaxed) {
        step(api, &mut rng)?;
        thread::sleep(Duration::from_millis(rng.random_range(..LONGEST_PAUSE_MS)));
    }
    Ok(())
}
