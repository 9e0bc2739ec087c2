//! This member's network coordinate: Vivaldi with heights (Dabek et al., 2004), a median filter
//! and gravity (Ledlie et al., 2007), and an adjustment for what geometry misses (Lee et al., 2010).

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rand::RngExt;
use tribune_model::Coordinate;

use super::Dice;
use crate::wire::NameHash;

/// The paper's c_e and c_c: how far one sample moves the error and the position.
const GAIN: f64 = 0.25;
/// The distance from the origin, in seconds, at which gravity would pull by one second.
const GRAVITY_RHO: f64 = 150.0;
const FILTER_SAMPLES: usize = 3;
/// With more peers than this, one is probed too seldom for its old samples to matter.
const FILTERED_PEERS: usize = 256;
const RESIDUALS: usize = 20;
const LONGEST_TRIP: Duration = Duration::from_secs(10);
const TINY: f64 = 1e-6;

pub struct Vivaldi {
    coordinate: Coordinate,
    trips: BTreeMap<NameHash, VecDeque<Duration>>,
    residuals: VecDeque<f64>,
    resets: u64,
}

impl Default for Vivaldi {
    fn default() -> Self {
        let (trips, residuals) = Default::default();
        Self { coordinate: Coordinate::origin(), trips, residuals, resets: 0 }
    }
}

impl Vivaldi {
    pub fn coordinate(&self) -> &Coordinate {
        &self.coordinate
    }

    pub fn resets(&self) -> u64 {
        self.resets
    }

    pub fn observe(
        &mut self,
        peer: NameHash,
        theirs: &Coordinate,
        trip: Duration,
        dice: &mut Dice,
    ) {
        if trip > LONGEST_TRIP {
            return;
        }
        let trip = self.median_trip(peer, trip).as_secs_f64().max(TINY);
        let origin = Coordinate::origin();
        let ours = &mut self.coordinate;

        let miss = trip - geometric_distance(ours, theirs);
        let weight = GAIN * ours.error / (ours.error + theirs.error.max(0.0)).max(TINY);
        ours.error = (weight * miss.abs() / trip + (1.0 - weight) * ours.error).min(origin.error);
        push_away(ours, theirs, weight * miss, dice);
        let pull = (geometric_distance(ours, &origin) / GRAVITY_RHO).powi(2);
        push_away(ours, &origin, -pull, dice);

        push_bounded(&mut self.residuals, trip - geometric_distance(ours, theirs), RESIDUALS);
        // Each end of a trip answers for half of the residual.
        ours.adjustment = self.residuals.iter().sum::<f64>() / (2 * RESIDUALS) as f64;

        if !ours.is_valid() {
            *self = Self { resets: self.resets + 1, ..Self::default() };
        }
    }

    fn median_trip(&mut self, peer: NameHash, trip: Duration) -> Duration {
        if self.trips.len() > FILTERED_PEERS {
            self.trips.clear();
        }
        let trips = self.trips.entry(peer).or_default();
        push_bounded(trips, trip, FILTER_SAMPLES);
        let mut sorted = Vec::from(trips.clone());
        sorted.sort();
        sorted[(sorted.len() - 1) / 2]
    }
}

fn offset(ours: &Coordinate, theirs: &Coordinate) -> Vec<f64> {
    ours.vec.iter().zip(&theirs.vec).map(|(a, b)| a - b).collect()
}

fn length(vector: &[f64]) -> f64 {
    vector.iter().map(|x| x * x).sum::<f64>().sqrt()
}

fn geometric_distance(ours: &Coordinate, theirs: &Coordinate) -> f64 {
    length(&offset(ours, theirs)) + ours.height + theirs.height
}

/// Moves `ours` by `seconds`, shared between the plane and the height as the distance is.
fn push_away(ours: &mut Coordinate, from: &Coordinate, seconds: f64, dice: &mut Dice) {
    let mut direction = offset(ours, from);
    if length(&direction) < TINY {
        direction.fill_with(|| dice.random_range(-1.0..1.0));
    }
    let heights = ours.height + from.height;
    let step = seconds / (length(&direction) + heights);
    ours.vec.iter_mut().zip(direction).for_each(|(x, toward)| *x += toward * step);
    ours.height = (ours.height + heights * step).max(Coordinate::origin().height);
}

fn push_bounded<T>(window: &mut VecDeque<T>, value: T, size: usize) {
    if window.len() == size {
        window.pop_front();
    }
    window.push_back(value);
}
