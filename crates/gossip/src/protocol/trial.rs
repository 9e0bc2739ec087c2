//! How a member comes to be called failed: never on one missed probe, nor on another's word.
//!
//! A trial asks the suspect in rounds, one probe timeout apart: directly, through other members
//! and over TCP. Any answer ends it. It counts rounds and not time, so a pause convicts nobody.

use std::sync::Arc;
use std::time::Duration;

use super::{Effect, Node, Time, Timer};
use crate::Tuning;
use crate::wire::{Body, Claim, Id, NameHash, Profile, State};

const RELAYS: usize = 3;
/// Checking another's verdict takes one probe timeout, split into this many rounds.
const HEARSAY_ROUNDS: u32 = 3;
/// When half a cluster is reported dead at once, the answers must not overflow our socket.
const TRIALS_PER_ROUND: usize = 32;
const WORST_HEALTH: u32 = 8;

pub struct Trial {
    opened: Time,
    next_round: Time,
    rounds: u32,
    /// Another member's verdict.
    hearsay: Option<Claim>,
}

/// Lifeguard's local health: how little this node should trust its own sense of time.
#[derive(Default)]
pub struct Health {
    score: u32,
    last_heard: Time,
}

impl Health {
    pub fn score(&self) -> u32 {
        self.score
    }

    pub fn heard(&mut self, now: Time) {
        self.last_heard = now;
    }

    pub fn woke(&mut self, late_by: Duration, tuning: &Tuning) {
        let penalty = late_by.div_duration_f64(tuning.probe_timeout / 2) as u32;
        self.score = self.score.saturating_add(penalty).min(WORST_HEALTH);
    }
}

impl Node {
    /// Random probes find a dead member soon on average. So that there is a bound too, each
    /// member also watches the next one around the ring.
    pub(super) fn beat(&mut self) {
        self.after(self.tuning.probe_interval, Timer::Beat);
        self.health.score = self.health.score.saturating_sub(1);
        let next = self.roster.ring_from(self.id.name).find(|name| !self.trials.contains_key(name));
        if let Some(next) = next {
            self.suspect(next);
        }
        if !self.synced {
            // The cluster found us before we joined it.
            self.sync_now();
        }
    }

    pub(super) fn suspect(&mut self, name: NameHash) {
        if !self.trials.contains_key(&name) {
            self.open_trial(name, None);
        }
    }

    pub(super) fn verify(&mut self, verdict: Claim) {
        let name = verdict.profile.id().name;
        match self.trials.get_mut(&name) {
            Some(trial) => trial.hearsay = Some(verdict),
            None => self.open_trial(name, Some(verdict)),
        }
    }

    pub(super) fn acquit(&mut self, id: Id) -> Option<Trial> {
        self.roster.get(id.name).filter(|entry| entry.profile.generation <= id.generation)?;
        let trial = self.trials.remove(&id.name)?;
        if let Some(verdict) = &trial.hearsay {
            // Others believe it, and only the member itself can deny it.
            self.send_to(id.name, Body::Doubt(Some(verdict.clone())));
        }
        Some(trial)
    }

    /// A member answered a ping over TCP.
    pub fn pong(&mut self, profile: Arc<Profile>) {
        if self.acquit(profile.id()).is_some_and(|trial| trial.hearsay.is_none())
            && self.health.score == 0
        {
            self.effects.push(Effect::OnlyTcp(profile.clone()));
        }
        self.learn(Claim::new(profile, State::Alive), true);
    }

    fn open_trial(&mut self, name: NameHash, hearsay: Option<Claim>) {
        let wait = self.tuning.probe_timeout * (self.trials.len() / TRIALS_PER_ROUND) as u32;
        let start = self.now + wait;
        self.trials.insert(name, Trial { opened: start, next_round: start, rounds: 0, hearsay });
        self.after(wait, Timer::Trial(name));
    }

    pub(super) fn continue_trial(&mut self, name: NameHash) {
        let Some(trial) = self.trials.get(&name).filter(|trial| trial.next_round <= self.now)
        else {
            return;
        };
        let Some(suspect) = self.roster.get(name).filter(|entry| entry.state.is_live()) else {
            self.trials.remove(&name);
            return;
        };
        let profile = suspect.profile.clone();
        if trial.rounds >= self.rounds_to_convict(trial) {
            let state = if suspect.state == State::Leaving { State::Left } else { State::Failed };
            return match trial.hearsay.clone() {
                Some(verdict) => self.record(verdict, true),
                None => self.decide(Claim::new(profile, state)),
            };
        }
        // The first round of our own suspicion is a lone ping, which nearly always settles it.
        let (effort, pause) = match trial.hearsay {
            Some(_) => (trial.rounds + 1, self.tuning.probe_timeout / HEARSAY_ROUNDS),
            None => (trial.rounds, self.tuning.probe_timeout),
        };
        self.send_to(name, Body::Ping { on_behalf_of: None });
        if effort > 0 {
            let relays = self.roster.sample(RELAYS + 1, &mut self.dice);
            for relay in relays.into_iter().filter(|relay| *relay != name).take(RELAYS) {
                self.send_to(relay, Body::Relay(name));
            }
        }
        if effort % 3 == 1 {
            self.effects.push(Effect::PingByTcp(profile));
        }
        if let Some(trial) = self.trials.get_mut(&name) {
            trial.rounds += 1;
            trial.next_round = self.now + pause;
        }
        self.after(pause, Timer::Trial(name));
    }

    fn rounds_to_convict(&self, trial: &Trial) -> u32 {
        let suspicion = self.tuning.suspicion(self.live_members());
        let rounds = match trial.hearsay {
            Some(_) => HEARSAY_ROUNDS,
            None => (suspicion.div_duration_f64(self.tuning.probe_timeout).ceil() as u32) + 1,
        };
        // If nobody at all is heard, the fault is more likely ours.
        let is_deaf = self.roster.live() > 1 && self.health.last_heard <= trial.opened;
        rounds.saturating_mul(1 + self.health.score + u32::from(is_deaf))
    }
}
