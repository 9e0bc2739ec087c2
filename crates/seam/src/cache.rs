//! A cache of answers that is bounded in bytes, and lets go of what nobody asks for any more.

use std::hash::Hash;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
pub use quick_cache::Equivalent;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};
use tokio::time::Instant;

const CAPACITY_BYTES: u64 = 64 << 20;
/// Few, because an answer larger than one shard is never kept.
const SHARDS: usize = 4;
const EXPECTED_ENTRIES: usize = 4096;
/// While answers are being added.
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);
/// How many sweeps an unused answer outlasts. Many are never asked for again, and would make memory
/// follow the rate of requests.
const SWEEPS_IF_NEW: u8 = 1;
const SWEEPS_IF_REUSED: u8 = 18;

pub struct AnswerCache<K, V> {
    entries: Cache<K, Arc<Cached<V>>, ByWeight>,
    swept_at: Mutex<Instant>,
}

pub struct Cached<V> {
    value: V,
    bytes: u64,
    sweeps_left: AtomicU8,
}

impl<V> Deref for Cached<V> {
    type Target = V;

    fn deref(&self) -> &V {
        &self.value
    }
}

#[derive(Clone)]
struct ByWeight;

impl<K, V> Weighter<K, Arc<Cached<V>>> for ByWeight {
    fn weight(&self, _: &K, entry: &Arc<Cached<V>>) -> u64 {
        entry.bytes
    }
}

impl<K: Eq + Hash, V> Default for AnswerCache<K, V> {
    fn default() -> Self {
        let options = (OptionsBuilder::new().shards(SHARDS))
            .estimated_items_capacity(EXPECTED_ENTRIES)
            .weight_capacity(CAPACITY_BYTES)
            .build()
            .expect("the options are constants");
        let (hasher, lifecycle) = (DefaultHashBuilder::default(), DefaultLifecycle::default());
        let entries = Cache::with_options(options, ByWeight, hasher, lifecycle);
        Self { entries, swept_at: Mutex::new(Instant::now()) }
    }
}

impl<K: Eq + Hash, V> AnswerCache<K, V> {
    pub fn get(&self, key: &(impl Hash + Equivalent<K>)) -> Option<Arc<Cached<V>>> {
        let entry = self.entries.get(key)?;
        entry.sweeps_left.store(SWEEPS_IF_REUSED, Relaxed);
        Some(entry)
    }

    pub fn insert(&self, key: K, value: V, bytes: u64) -> Arc<Cached<V>> {
        if self.take_turn_to_sweep() {
            self.entries.retain(|_, it| {
                let aged =
                    it.sweeps_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
                // A watch holds its entry, and may wait far longer.
                aged.is_ok() || Arc::strong_count(it) > 1
            });
        }
        let entry = Arc::new(Cached { value, bytes, sweeps_left: SWEEPS_IF_NEW.into() });
        self.entries.insert(key, entry.clone());
        entry
    }

    fn take_turn_to_sweep(&self) -> bool {
        let mut swept_at = self.swept_at.lock();
        let is_due = swept_at.elapsed() >= SWEEP_INTERVAL;
        if is_due {
            *swept_at = Instant::now();
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_what_is_asked_for_or_held_stays() {
        let cache = AnswerCache::default();
        let _watch = cache.insert("held", (), 1);
        ["always", "twice", "once"].into_iter().for_each(|key| drop(cache.insert(key, (), 1)));
        cache.get(&"twice");
        let mut seconds_kept = [0; 4];
        for _ in 0..200 {
            tokio::time::advance(Duration::from_secs(1)).await;
            cache.get(&"always");
            cache.insert("new", (), 1);
            for (kept, key) in seconds_kept.iter_mut().zip(["held", "always", "twice", "once"]) {
                *kept += u32::from(cache.entries.contains_key(key));
            }
        }
        assert_eq!(seconds_kept, [200, 200, 94, 9]);
    }

    #[test]
    fn it_never_holds_more_than_its_capacity() {
        let cache = AnswerCache::default();
        (0..200).for_each(|key| drop(cache.insert(key, (), 1 << 20)));
        assert!((1..=64).contains(&cache.entries.len()));
    }
}
