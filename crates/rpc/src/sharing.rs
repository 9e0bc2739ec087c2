//! Work that is under way, joined by whoever wants the same.

use std::collections::HashMap;
use std::hash::Hash;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;

pub(crate) struct Flights<K, T>(Mutex<HashMap<K, Flight<T>>>);

struct Flight<T> {
    work: Shared<BoxFuture<'static, T>>,
    waiters: usize,
}

impl<K, T> Default for Flights<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, T: Clone> Flights<K, T> {
    /// The result of the work for `key`, which `start` begins unless it is under way. The work
    /// stops when its last waiter does.
    pub async fn join(&self, key: K, start: impl FnOnce() -> BoxFuture<'static, T>) -> T {
        let work = {
            let mut flights = self.0.lock();
            // Finished work is not joined: its result may be older than the newcomer.
            let under_way = flights.remove(&key).filter(|flight| flight.work.peek().is_none());
            let mut flight =
                under_way.unwrap_or_else(|| Flight { work: start().shared(), waiters: 0 });
            flight.waiters += 1;
            flights.entry(key.clone()).or_insert(flight).work.clone()
        };
        let _waiter = Waiter { flights: self, key, work: work.clone() };
        work.await
    }
}

struct Waiter<'a, K: Eq + Hash, T> {
    flights: &'a Flights<K, T>,
    key: K,
    work: Shared<BoxFuture<'static, T>>,
}

impl<K: Eq + Hash, T> Drop for Waiter<'_, K, T> {
    fn drop(&mut self) {
        let mut flights = self.flights.0.lock();
        if let Some(flight) = flights.get_mut(&self.key).filter(|it| it.work.ptr_eq(&self.work)) {
            flight.waiters -= 1;
            if flight.waiters == 0 {
                flights.remove(&self.key);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::poll;
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn work_is_shared_until_it_ends_or_nobody_waits() {
        let flights = Flights::<&str, u8>::default();
        let (finish, finished) = oneshot::channel();
        let mut first = Box::pin(flights.join("a", || async { finished.await.unwrap() }.boxed()));
        let mut second = Box::pin(flights.join("a", || unreachable!()));
        let mut third = Box::pin(flights.join("a", || unreachable!()));
        assert!(poll!(&mut first).is_pending() && poll!(&mut second).is_pending());
        assert!(poll!(&mut third).is_pending());
        drop(first);
        finish.send(1).unwrap();
        assert_eq!(second.await, 1);
        assert_eq!(flights.join("a", || async { 2 }.boxed()).await, 2);
        assert_eq!(third.await, 1);

        let (finish, finished) = oneshot::channel();
        assert!(
            flights
                .join("b", || async { finished.await.unwrap() }.boxed())
                .now_or_never()
                .is_none()
        );
        assert!(finish.is_closed() && flights.0.lock().is_empty());
    }
}
