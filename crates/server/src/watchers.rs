//! Who is waiting on which topic. A watcher at rest costs its entry here, and nothing else.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tribune_store::Topic;

const OPEN_WATCHES: &str = "rpc.queries_blocking";

#[derive(Default)]
pub(crate) struct Watchers(Mutex<Registry>);

#[derive(Default)]
struct Registry {
    /// In order of ID, so that those who have waited longest are woken first.
    by_topic: HashMap<Topic, BTreeMap<u64, Arc<Notify>>>,
    /// How many subscriptions are to a prefix of each length. A changed key is then looked up
    /// once for each length in use, however many prefixes are watched.
    prefix_lengths: BTreeMap<usize, usize>,
    next_id: u64,
}

/// Ends when dropped.
pub(crate) struct Subscription<'a> {
    watchers: &'a Watchers,
    id: u64,
    notify: Arc<Notify>,
    pub topics: Vec<Topic>,
}

impl Watchers {
    pub fn subscribe(&self, topics: Vec<Topic>) -> Subscription<'_> {
        let notify = Arc::new(Notify::new());
        metrics::gauge!(OPEN_WATCHES).increment(1);
        let mut registry = self.0.lock();
        registry.next_id += 1;
        let id = registry.next_id;
        for topic in &topics {
            registry.by_topic.entry(topic.clone()).or_default().insert(id, notify.clone());
            if let Topic::Prefix(prefix) = topic {
                *registry.prefix_lengths.entry(prefix.len()).or_default() += 1;
            }
        }
        Subscription { watchers: self, id, notify, topics }
    }

    pub fn wake(&self, changed: &[Topic]) {
        let registry = self.0.lock();
        let wake = |topic: &Topic| {
            let waiting = registry.by_topic.get(topic).into_iter().flat_map(BTreeMap::values);
            waiting.for_each(|notify| notify.notify_one());
        };
        for topic in changed {
            wake(topic);
            if let Topic::Key(key) = topic {
                let lengths = registry.prefix_lengths.range(..=key.len());
                let prefixes = lengths.filter_map(|(length, _)| key.get(..*length));
                prefixes.for_each(|prefix| wake(&Topic::Prefix(prefix.into())));
            }
        }
    }

    pub fn wake_all(&self) {
        self.0.lock().by_topic.values().flat_map(BTreeMap::values).for_each(|n| n.notify_one());
    }
}

impl Subscription<'_> {
    /// Resolves if a topic has changed since the subscription began, or this last resolved.
    pub async fn changed(&self) {
        self.notify.notified().await;
    }
}

impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        metrics::gauge!(OPEN_WATCHES).decrement(1);
        let Registry { by_topic, prefix_lengths, .. } = &mut *self.watchers.0.lock();
        for topic in &self.topics {
            if let Some(waiting) = by_topic.get_mut(topic) {
                waiting.remove(&self.id);
                if waiting.is_empty() {
                    by_topic.remove(topic);
                }
            }
            if let Topic::Prefix(prefix) = topic
                && let Some(count) = prefix_lengths.get_mut(&prefix.len())
            {
                *count -= 1;
                if *count == 0 {
                    prefix_lengths.remove(&prefix.len());
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::stream::FuturesUnordered;
    use futures_util::{FutureExt, StreamExt};

    use super::*;

    #[test]
    fn those_who_have_waited_longest_are_woken_first() {
        let (watchers, key) = (Watchers::default(), Topic::Key("a".into()));
        let subscriptions = Vec::from_iter((0..50).map(|_| watchers.subscribe(vec![key.clone()])));
        let wait = |(n, it): (usize, _)| Subscription::changed(it).map(move |()| n);
        let mut woken =
            FuturesUnordered::from_iter(subscriptions.iter().enumerate().rev().map(wait));
        assert_eq!(woken.next().now_or_never(), None);
        watchers.wake(&[key]);
        assert_eq!(woken.collect().now_or_never(), Some(Vec::from_iter(0..50)));
    }

    #[test]
    fn a_key_wakes_itself_and_its_prefixes_only() {
        let watchers = Watchers::default();
        let prefix = |text: &str| Topic::Prefix(text.into());
        let key = Topic::Key("caf\u{e9}/a".into());
        let topics =
            [key.clone(), prefix(""), prefix("caf"), prefix("cafe"), prefix("caf\u{e9}/ab")];
        let subscriptions = topics.map(|topic| watchers.subscribe(vec![topic]));
        watchers.wake(&[key]);
        let woken = subscriptions.each_ref().map(|s| s.changed().now_or_never().is_some());
        assert_eq!(woken, [true, true, true, false, false]);

        drop(subscriptions);
        let registry = watchers.0.lock();
        assert!(registry.by_topic.is_empty() && registry.prefix_lengths.is_empty());
    }
}
