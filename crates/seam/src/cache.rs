//! A cache of answers that is bounded in bytes, and lets go of what nobody asks for any more.

use std::hash::Hash;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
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
/// While others are added, an answer outlasts its last use by one to two of these.
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

pub struct AnswerCache<K, V> {
    entries: Cache<K, Arc<Cached<V>>, ByWeight>,
    swept_at: Mutex<Instant>,
}

pub struct Cached<V> {
    value: V,
    bytes: u64,
    /// Since the last sweep.
    was_used: AtomicBool,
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
        entry.was_used.store(true, Relaxed);
        Some(entry)
    }

    pub fn insert(&self, key: K, value: V, bytes: u64) -> Arc<Cached<V>> {
        if self.take_turn_to_sweep() {
            // A watch holds its entry, and may wait far longer.
            self.entries
                .retain(|_, it| it.was_used.swap(false, Relaxed) || Arc::strong_count(it) > 1);
        }
        let entry = Arc::new(Cached { value, bytes, was_used: true.into() });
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
        cache.insert("asked for", (), 1);
        cache.insert("forgotten", (), 1);
        for _ in 0..2 {
            assert!(cache.entries.contains_key("forgotten"));
            tokio::time::advance(SWEEP_INTERVAL).await;
            cache.get(&"asked for");
            cache.insert("new", (), 1);
        }
        let kept = ["held", "asked for", "new", "forgotten"].map(|key| cache.get(&key).is_some());
        assert_eq!(kept, [true, true, true, false]);
    }

    #[test]
    fn it_never_holds_more_than_its_capacity() {
        let cache = AnswerCache::default();
        (0..200).for_each(|key| drop(cache.insert(key, (), 1 << 20)));
        assert!((1..=64).contains(&cache.entries.len()));
    }
}
