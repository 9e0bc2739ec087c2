//! Keeps config entries in agreement: a write may not leave any of them invalid.

use std::collections::BTreeSet;

use tribune_model::{EntryKind, Error, Result, ServiceName};
use tribune_routing::Entries as _;

use super::Entries;

/// The kinds that rely on other entries.
const RELYING: [EntryKind; 5] = [
    EntryKind::ServiceRouter,
    EntryKind::ServiceSplitter,
    EntryKind::ServiceResolver,
    EntryKind::IngressGateway,
    EntryKind::ServiceIntentions,
];

impl Entries {
    /// After this entry has been written or deleted.
    pub fn require_agreement(&self, kind: EntryKind, name: &ServiceName) -> Result<()> {
        let concerned: Vec<_> = match kind {
            EntryKind::ProxyDefaults => {
                RELYING.into_iter().flat_map(|it| self.of_kind(it)).collect()
            }
            EntryKind::JwtProvider => self.of_kind(EntryKind::ServiceIntentions).collect(),
            _ if kind == EntryKind::ServiceDefaults || EntryKind::CHAIN.contains(&kind) => {
                let first_of_chain =
                    |it| EntryKind::CHAIN.into_iter().find_map(|kind| self.get(kind, &it));
                let chains = self.leading_to(name).into_iter().filter_map(first_of_chain);
                let gateways = self.naming(EntryKind::IngressGateway, name);
                chains.chain(gateways).chain(self.get(EntryKind::ServiceIntentions, name)).collect()
            }
            _ => self.get(kind, name).into_iter().collect(),
        };
        let verdict =
            concerned.into_iter().try_for_each(|entry| tribune_routing::check(self, entry));
        verdict.map_err(|fault| {
            Error::Rejected(format!("Cannot change {kind} {:?}: {fault}", name.as_str()))
        })
    }

    /// The service, and every one whose chain may lead to it.
    fn leading_to(&self, service: &ServiceName) -> BTreeSet<ServiceName> {
        let (mut pending, mut found) = (vec![service.clone()], BTreeSet::new());
        while let Some(service) = pending.pop() {
            if found.insert(service.clone()) {
                let naming =
                    EntryKind::CHAIN.into_iter().flat_map(|kind| self.naming(kind, &service));
                pending.extend(naming.map(|entry| entry.key().1));
            }
        }
        found
    }
}
