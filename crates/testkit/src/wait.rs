//! Waiting for a condition rather than for a time.

use std::fmt::Debug;
use std::thread;
use std::time::{Duration, Instant};

/// How long any wait lasts. Only a failing test spends it, so it allows for a starved machine.
pub const DEADLINE: Duration = Duration::from_secs(60);

const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// Polls until `condition` holds.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    eventually_some(|| condition().then_some(()));
}

/// Polls until `probe` gives a value, and returns it.
#[track_caller]
pub fn eventually_some<T>(probe: impl FnMut() -> Option<T>) -> T {
    let Some(value) = poll(probe) else { panic!("the condition did not hold within {DEADLINE:?}") };
    value
}

/// Polls until `probe` gives `expected`. A failure shows the last value seen.
#[track_caller]
pub fn eventually_eq<T: PartialEq<U> + Debug, U: Debug>(mut probe: impl FnMut() -> T, expected: U) {
    if poll(|| (probe() == expected).then_some(())).is_none() {
        assert_eq!(probe(), expected, "after {DEADLINE:?}");
    }
}

pub(crate) fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < DEADLINE {
        if let Some(value) = probe() {
            return Some(value);
        }
        thread::sleep((start.elapsed() / 20).clamp(Duration::from_millis(1), LONGEST_PAUSE));
    }
    None
}
