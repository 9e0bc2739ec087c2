//! What the catalog should hold, what it does hold, and the writes between the two.

use std::collections::{BTreeMap, BTreeSet};

use super::catalog::{Instance, Write};
use crate::mirror::Key;
use crate::notices::Notice;

/// With three operations each, they fit the 64 that every Consul allows a transaction.
const MAX_WRITES: usize = 21;
/// Well within the 512 KiB of a transaction.
const MAX_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Ledger {
    wanted: BTreeMap<Key, BTreeMap<String, Instance>>,
    /// The Services that want each ID. The first has it.
    claims: BTreeMap<String, BTreeSet<Key>>,
    listed: BTreeMap<String, Instance>,
    /// The IDs in which the two may differ.
    to_set: BTreeSet<String>,
    to_remove: BTreeSet<String>,
    /// Those that the servers would not take, and why.
    refused: BTreeMap<String, String>,
}

impl Ledger {
    pub fn name_of(&self, service: &Key) -> Option<&str> {
        self.wanted.get(service)?.values().next().map(|instance| instance.name.as_str())
    }

    /// Returns the other Services that want, or wanted, one of the same IDs.
    pub fn want(&mut self, service: &Key, instances: BTreeMap<String, Instance>) -> BTreeSet<Key> {
        let (old, mut rivals) = (self.wanted.remove(service).unwrap_or_default(), BTreeSet::new());
        let ids =
            old.keys().chain(instances.keys()).filter(|id| old.get(*id) != instances.get(*id));
        for id in ids.cloned().collect::<BTreeSet<_>>() {
            let claims = self.claims.entry(id.clone()).or_default();
            claims.remove(service);
            rivals.extend(claims.iter().cloned());
            claims.extend(instances.contains_key(&id).then(|| service.clone()));
            if claims.is_empty() {
                self.claims.remove(&id);
            }
            self.refused.remove(&id);
            self.doubt(id);
        }
        if !instances.is_empty() {
            self.wanted.insert(service.clone(), instances);
        }
        rivals
    }

    /// What keeps the Service's instances out of the catalog.
    pub fn notices(&self, service: &Key) -> BTreeSet<Notice> {
        let notice = |id: &String| match (self.claims.get(id)?.first()?, self.refused.get(id)) {
            (first, _) if first != service => Some(Notice::warning(
                "DuplicateInstance",
                format!(
                    "The Service {first} has the same name in the catalog and the same address, so only it is registered there: give each its own service-name"
                ),
            )),
            (_, cause) => {
                Some(Notice::warning("Refused", format!("The catalog refused it: {}", cause?)))
            }
        };
        self.wanted.get(service).into_iter().flat_map(BTreeMap::keys).filter_map(notice).collect()
    }

    /// Takes what the catalog holds. Returns the IDs in which that is not what was last known.
    pub fn observe(&mut self, instances: Vec<Instance>) -> Vec<String> {
        let with_ports = |mut instance: Instance| {
            // An older server has dropped them.
            if let Some(wanted) = self.winner(&instance.id).filter(|_| instance.ports.is_empty()) {
                instance.ports.clone_from(
                    self.listed.get(&instance.id).map_or(&wanted.ports, |it| &it.ports),
                );
            }
            (instance.id.clone(), instance)
        };
        let new: BTreeMap<_, _> = instances.into_iter().map(with_ports).collect();
        let old = std::mem::replace(&mut self.listed, new);
        let ids = old.keys().chain(self.listed.keys().filter(|id| !old.contains_key(*id)));
        let surprises: Vec<_> =
            ids.filter(|id| old.get(*id) != self.listed.get(*id)).cloned().collect();
        surprises.iter().for_each(|id| self.doubt(id.clone()));
        surprises
    }

    /// The next transaction. Nothing is removed while anything is yet to be registered.
    pub fn next_writes(&mut self) -> Vec<Write> {
        let (mut writes, mut bytes) = (Vec::new(), 0);
        while writes.len() < MAX_WRITES && bytes < MAX_BYTES {
            let Some(id) = self.to_set.pop_first().or_else(|| self.to_remove.pop_first()) else {
                break;
            };
            let (old, new) = (self.listed.get(&id).cloned(), self.winner(&id).cloned());
            if old != new && !self.refused.contains_key(&id) {
                let texts = new
                    .iter()
                    .flat_map(|it| it.tags.iter().chain(it.meta.keys()).chain(it.meta.values()));
                bytes += texts.map(String::len).sum::<usize>();
                writes.push(Write { id, old, new });
            }
        }
        writes
    }

    /// Records how a transaction went. Returns the Services of what was refused, or is no longer.
    pub fn settle(
        &mut self,
        writes: Vec<Write>,
        refusals: Option<&BTreeMap<usize, String>>,
    ) -> Vec<Key> {
        let mut services = Vec::new();
        for (at, Write { id, new, .. }) in writes.into_iter().enumerate() {
            match (refusals, new) {
                (Some(none), Some(new)) if none.is_empty() => {
                    drop(self.listed.insert(id.clone(), new))
                }
                (Some(none), None) if none.is_empty() => drop(self.listed.remove(&id)),
                (Some(refusals), _) if refusals.contains_key(&at) => {
                    self.refused.insert(id.clone(), refusals[&at].clone());
                    services.extend(self.claims.get(&id).and_then(BTreeSet::first).cloned());
                }
                _ => {}
            }
            // What is wanted may have changed meanwhile.
            self.doubt(id);
        }
        services
    }

    /// Makes what was refused due again. Returns its Services.
    pub fn retry(&mut self) -> Vec<Key> {
        let ids = Vec::from_iter(std::mem::take(&mut self.refused).into_keys());
        ids.iter().for_each(|id| self.doubt(id.clone()));
        ids.iter().filter_map(|id| self.claims.get(id)?.first().cloned()).collect()
    }

    pub fn instance_count(&self) -> usize {
        self.listed.len()
    }

    fn winner(&self, id: &str) -> Option<&Instance> {
        self.wanted.get(self.claims.get(id)?.first()?)?.get(id)
    }

    fn doubt(&mut self, id: String) {
        if self.claims.contains_key(&id) { &mut self.to_set } else { &mut self.to_remove }
            .insert(id);
    }
}

#[cfg(test)]
mod tests {
    use tribune_model::ServicePort;

    use super::*;

    fn instance(id: &str, port: u16) -> Instance {
        let ports = vec![ServicePort { name: "http".into(), port, default: true }];
        Instance { id: id.into(), port, ports, ..Instance::default() }
    }

    fn want(ledger: &mut Ledger, service: &str, instances: &[(&str, u16)]) {
        let instances = instances.iter().map(|(id, port)| (id.to_string(), instance(id, *port)));
        ledger.want(&Key::default().beside(service), instances.collect());
    }

    fn flush(ledger: &mut Ledger) -> Vec<String> {
        let writes = ledger.next_writes();
        let shown =
            writes.iter().map(|it| format!("{}{}", it.id, it.new.as_ref().map_or(0, |it| it.port)));
        let shown = shown.collect();
        ledger.settle(writes, Some(&BTreeMap::new()));
        shown
    }

    #[test]
    fn only_differences_are_written_and_removals_come_last() {
        let mut ledger = Ledger::default();
        want(&mut ledger, "web", &[("b", 1), ("c", 2), ("d", 1)]);
        let without_ports = |id, port| Instance { ports: Vec::new(), ..instance(id, port) };
        ledger.observe(vec![instance("a", 1), without_ports("b", 1), instance("c", 1)]);
        assert_eq!(flush(&mut ledger), ["c2", "d1", "a0"]);
        assert_eq!(flush(&mut ledger), [""; 0]);
        assert_eq!(ledger.observe(vec![without_ports("b", 1), without_ports("c", 2)]), ["d"]);
        assert_eq!(flush(&mut ledger), ["d1"]);
    }

    #[test]
    fn a_change_during_a_write_is_not_lost() {
        let mut ledger = Ledger::default();
        want(&mut ledger, "web", &[("a", 1)]);
        let writes = ledger.next_writes();
        want(&mut ledger, "web", &[]);
        ledger.settle(writes, Some(&BTreeMap::new()));
        assert_eq!(flush(&mut ledger), ["a0"]);
    }

    #[test]
    fn a_refusal_or_a_rival_holds_up_nothing_else_and_is_explained() {
        let mut ledger = Ledger::default();
        want(&mut ledger, "two", &[("a", 2), ("b", 2), ("c", 2)]);
        want(&mut ledger, "one", &[("a", 1)]);
        let writes = ledger.next_writes();
        ledger.settle(writes, Some(&[(1, "Permission denied".into())].into()));
        assert_eq!(flush(&mut ledger), ["a1", "c2"]);
        let reasons = ledger.notices(&Key::default().beside("two")).into_iter().map(|it| it.reason);
        assert_eq!(reasons.collect::<Vec<_>>(), ["DuplicateInstance", "Refused"]);
        want(&mut ledger, "one", &[]);
        ledger.retry();
        assert_eq!(flush(&mut ledger), ["a2", "b2"]);
    }
}
