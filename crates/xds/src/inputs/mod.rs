//! All that is known of one proxy, and the resources that follow from it.

mod known;
mod planning;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use tribune_mesh::Origin;
use tribune_model::{AccessLogs, Principal, Service};

use self::known::{Asker, all};
pub use self::known::{Brought, Feed};
use self::planning::{Halt, Plan, Planner, known};
pub use self::planning::{Registration, Surroundings};
use crate::resources::{Draft, Members, Resources, Upstream};

pub struct Inputs {
    surroundings: Surroundings,
    principal: Option<Arc<Principal>>,
    registration: Option<Registration>,
    known: HashMap<Feed, Brought>,
    wanted: HashSet<Feed>,
    /// Those of `wanted` that have brought nothing yet.
    awaited: HashSet<Feed>,
    is_outdated: bool,
    current: Option<Current>,
    fault: Option<String>,
    /// Those for which the proxy has rejected a listener.
    unusable_logs: Option<AccessLogs>,
}

/// The last plan that could be made, and what came of it.
struct Current {
    plan: Plan,
    resources: Resources,
    upstreams: HashMap<Origin, Vec<Upstream>>,
}

/// What has not been said before.
#[derive(Default)]
pub struct Replanned {
    /// Why there is no new plan.
    pub fault: Option<String>,
    pub caveats: Vec<String>,
}

impl Inputs {
    pub fn new(surroundings: Surroundings, principal: Option<Arc<Principal>>) -> Self {
        Self {
            surroundings,
            principal,
            registration: None,
            known: HashMap::new(),
            wanted: HashSet::new(),
            awaited: HashSet::new(),
            is_outdated: false,
            current: None,
            fault: None,
            unusable_logs: None,
        }
    }

    /// `None` if ACLs are off.
    pub fn principal(&self) -> Option<&Principal> {
        self.principal.as_deref()
    }

    pub fn registered(&self) -> Option<&Service> {
        self.registration.as_ref().map(|it| &*it.service)
    }

    /// `None` until everything is known: a proxy that reconnects must not be given less than it has.
    pub fn resources(&self) -> Option<&Resources> {
        self.current.as_ref().map(|it| &it.resources)
    }

    /// What is changed here lasts until the next plan.
    pub fn resources_mut(&mut self) -> Option<&mut Resources> {
        self.current.as_mut().map(|it| &mut it.resources)
    }

    pub fn feeds(&self) -> &HashSet<Feed> {
        &self.wanted
    }

    pub fn set_principal(&mut self, principal: Option<Arc<Principal>>) {
        (self.principal, self.is_outdated) = (principal, true);
    }

    /// One entry sets every proxy's access logs, so a mistake in it must not close their listeners.
    pub fn learn_of_rejection(&mut self, message: &str) {
        let logs = self.current.as_ref().map(|it| &it.plan.setting().access_logs);
        let is_cause = |logs: &&AccessLogs| {
            let names_file = !logs.path.is_empty() && message.contains(&logs.path);
            // Envoy's word for an unknown variable.
            logs.enabled && (names_file || message.contains("StreamInfo"))
        };
        if let Some(logs) = logs.filter(is_cause) {
            (self.unusable_logs, self.is_outdated) = (Some(logs.clone()), true);
        }
    }

    pub fn register(&mut self, registration: Registration) {
        self.is_outdated |= self.registration.as_ref() != Some(&registration);
        self.registration = Some(registration);
    }

    /// Instances and certificates take effect at once, and the rest at the next [`Self::replan`].
    pub fn learn(&mut self, feed: Feed, brought: Brought) {
        let Some(earlier) = self.known.insert(feed.clone(), brought.clone()) else {
            self.is_outdated |= self.awaited.remove(&feed) && self.awaited.is_empty();
            return;
        };
        match (feed, earlier, brought, &mut self.current) {
            (Feed::Read(_), Brought::Answer(earlier), Brought::Answer(now), _) => {
                self.is_outdated |= earlier.answer != now.answer;
            }
            (
                Feed::Instances(origin),
                Brought::Answer(earlier),
                Brought::Answer(now),
                Some(current),
            ) => {
                for upstream in current.upstreams.get(&origin).into_iter().flatten() {
                    let [earlier, now] = [&earlier, &now].map(|it| Members::of(it, upstream));
                    current.resources.set_members(
                        current.plan.setting(),
                        upstream,
                        Some(&earlier),
                        &now,
                    );
                }
            }
            (Feed::Leaf(subject), _, Brought::Leaf(leaf), Some(current))
                if current.plan.subjects().contains(&subject) =>
            {
                current.resources.set_leaf(&leaf);
            }
            _ => {}
        }
    }

    /// `None` if nothing that shapes the plan, or the feeds, has changed.
    pub fn replan(&mut self) -> Option<Replanned> {
        let registration =
            self.registration.as_ref().filter(|_| std::mem::take(&mut self.is_outdated))?;
        let (surroundings, principal) = (&self.surroundings, self.principal.as_deref());
        let mut planner = Planner { asker: Asker::new(&self.known), surroundings, principal };
        let (mut next, mut news) = (
            planner
                .plan(registration)
                .and_then(|it| build(it.without(self.unusable_logs.as_ref()), &mut planner)),
            Replanned::default(),
        );
        match &next {
            Ok(Current { plan, .. }) => {
                let said = self
                    .current
                    .as_ref()
                    .map_or(BTreeSet::new(), |it| it.plan.setting().caveats.clone());
                news.caveats.extend(plan.setting().caveats.difference(&said).cloned());
                self.fault = None;
            }
            Err(Halt::Fault(fault)) => {
                news.fault = Some(fault.clone())
                    .filter(|_| self.fault.replace(fault.clone()).as_ref() != Some(fault));
            }
            Err(Halt::Waiting) => {}
        }
        if let (Err(_), Some(last)) = (&next, &self.current) {
            next = planner
                .with_new_intentions(last.plan.clone())
                .and_then(|it| build(it, &mut planner));
        }
        self.wanted = planner.asker.asked;
        self.current = next.ok().or(self.current.take());
        self.known.retain(|feed, _| self.wanted.contains(feed));
        self.awaited =
            self.wanted.iter().filter(|feed| !self.known.contains_key(feed)).cloned().collect();
        Some(news)
    }
}

fn build(plan: Plan, planner: &mut Planner) -> Result<Current, Halt> {
    let Planner { asker, surroundings, .. } = planner;
    let Draft { mut resources, upstreams, .. } = match &plan {
        Plan::Sidecar(plan) => Draft::of_sidecar(plan, &surroundings.own_addresses),
        Plan::Gateway(plan, _) => Draft::of_gateway(plan),
    }?;
    let (roots, leaves) = (asker.roots(), all(plan.subjects().iter().map(|it| asker.leaf(it))));
    let members = all(upstreams.values().map(|upstream| match &upstream.pool.origin {
        Origin::Fixed(endpoints) => Some(Members::fixed(upstream, endpoints)),
        origin => asker.shared(Feed::Instances(origin.clone())).map(|it| Members::of(it, upstream)),
    }));
    resources.set_roots(known(roots)?);
    known(leaves)?.into_iter().for_each(|leaf| resources.set_leaf(leaf));
    let mut by_origin = HashMap::<_, Vec<_>>::new();
    for (upstream, members) in upstreams.into_values().zip(known(members)?) {
        resources.set_members(plan.setting(), &upstream, None, &members);
        by_origin.entry(upstream.pool.origin.clone()).or_default().push(upstream);
    }
    Ok(Current { plan, resources, upstreams: by_origin })
}
