//! Which service of the mesh each Kubernetes Service leads to. Its pods decide that, so the
//! endpoints controller writes it, and the gateway controller reads it.

use std::collections::BTreeMap;

use crate::mirror::Key;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    pub service: Key,
    /// In the mesh.
    pub name: String,
    /// Those of the Service that lead to the port which the mesh reaches.
    pub ports: Vec<i32>,
}

#[derive(Default)]
pub struct Directory {
    /// Once every pod has been planned.
    pub is_complete: bool,
    by_pod: BTreeMap<Key, Vec<Member>>,
    /// With how many pods say so.
    counts: BTreeMap<Member, usize>,
}

impl Directory {
    /// Returns whether that has changed where any Service leads.
    pub fn set(&mut self, pod: &Key, members: Vec<Member>) -> bool {
        let mut has_changed = false;
        for member in &members {
            let count = self.counts.entry(member.clone()).or_default();
            has_changed |= *count == 0;
            *count += 1;
        }
        for member in self.by_pod.remove(pod).unwrap_or_default() {
            match self.counts.get_mut(&member) {
                Some(count) if *count > 1 => *count -= 1,
                _ => has_changed |= self.counts.remove(&member).is_some(),
            }
        }
        self.by_pod.extend((!members.is_empty()).then(|| (pod.clone(), members)));
        has_changed
    }

    pub fn behind(&self, service: &Key) -> impl Iterator<Item = &Member> + use<'_> {
        let first = Member { service: service.clone(), name: String::new(), ports: Vec::new() };
        let all = self.counts.range(first.clone()..).map(|(member, _)| member);
        all.take_while(move |member| member.service == first.service)
    }
}
