//! Which endpoint a connection goes to.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tribune_mesh::Endpoint;

/// How long an endpoint that failed comes last. Its health check should have caught up by then.
const AVOIDED_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Balancer {
    failed_at: BTreeMap<Endpoint, Instant>,
}

impl Balancer {
    /// By weight, as `luck` falls. One that failed lately is chosen only if all did.
    pub fn choose<'a>(
        &mut self,
        endpoints: impl Iterator<Item = &'a Endpoint>,
        now: Instant,
        luck: u64,
    ) -> Option<&'a Endpoint> {
        self.failed_at.retain(|_, failed_at| now < *failed_at + AVOIDED_FOR);
        let (avoided, sound): (Vec<_>, Vec<_>) =
            endpoints.partition(|endpoint| self.failed_at.contains_key(endpoint));
        let candidates = if sound.is_empty() { avoided } else { sound };
        let ticket = luck.checked_rem(candidates.iter().map(|it| u64::from(it.weight)).sum())?;
        let mut passed = 0;
        candidates.into_iter().find(|endpoint| {
            passed += u64::from(endpoint.weight);
            ticket < passed
        })
    }

    pub fn avoid(&mut self, endpoint: &Endpoint, now: Instant) {
        self.failed_at.insert(endpoint.clone(), now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoints() -> [Endpoint; 2] {
        [("a", 1), ("b", 3)].map(|(host, weight)| Endpoint { host: host.into(), port: 1, weight })
    }

    fn choices(balancer: &mut Balancer, now: Instant) -> String {
        let endpoints = endpoints();
        let mut choose = |luck| balancer.choose(endpoints.iter(), now, luck).unwrap().host.clone();
        (0..4).map(&mut choose).collect()
    }

    #[test]
    fn endpoints_are_chosen_by_weight() {
        assert_eq!(choices(&mut Balancer::default(), Instant::now()), "abbb");
        assert_eq!(Balancer::default().choose([].iter(), Instant::now(), 7), None);
    }

    #[test]
    fn one_that_failed_comes_last_for_a_while() {
        let (mut balancer, now, [a, b]) = (Balancer::default(), Instant::now(), endpoints());
        balancer.avoid(&b, now);
        assert_eq!(choices(&mut balancer, now), "aaaa");
        balancer.avoid(&a, now + AVOIDED_FOR / 2);
        assert_eq!(choices(&mut balancer, now + AVOIDED_FOR / 2), "abbb");
        assert_eq!(choices(&mut balancer, now + AVOIDED_FOR), "bbbb");
    }
}
