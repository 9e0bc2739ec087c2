//! Follows the host names that nodes and services give as their addresses.

use futures_util::future::join_all;
use hickory_proto::rr::RecordType;

use super::Resolver;
use crate::record::{Entry, Name, Record, Records};
use crate::request::Request;
use crate::response::{Choice, answer_limit};
use crate::route::{Route, route};

/// How many aliases inside our domains are followed, one after another.
const MAX_ALIASES: usize = 8;
/// How many host names are resolved to go with one reply's SRV records.
const MAX_RESOLVED_TARGETS: usize = 8;
/// For one target, so that a host with many addresses does not crowd out the SRV records.
const MAX_GLUE_RECORDS: usize = 4;

impl Resolver {
    /// Whether the reply would name a host without giving its address.
    pub(super) fn names_hosts(&self, choice: &Choice, request: &Request) -> bool {
        match request.kind {
            RecordType::SRV => self.unresolved(choice, request).next().is_some(),
            RecordType::CNAME => false,
            _ => choice.alias().is_some(),
        }
    }

    /// The targets that lack glue, each with the group that it belongs in.
    fn unresolved<'a>(
        &self,
        choice: &'a Choice,
        request: &Request,
    ) -> impl Iterator<Item = (usize, Name)> + use<'a> {
        choice.entries().take(answer_limit(request, &self.settings)).filter_map(|entry| {
            let glue = entry.glue.filter(|&glue| choice.records.groups[glue].is_empty())?;
            Some((glue, entry.record.target_name()?))
        })
    }

    /// Adds the addresses of hosts. A client that gets none can still look the host up itself.
    pub(super) async fn resolve_hosts(&self, choice: Choice, request: &Request) -> Choice {
        let groups = choice.records.groups.clone();
        let mut records = Records { groups, ..choice.entries().cloned().collect() };
        if let Some(host) = choice.alias() {
            let chain = self.follow(host, request.kind, request).await;
            records.entries.extend(chain.into_iter().map(Entry::answer));
        }
        let mut targets: Vec<(usize, Name)> = Vec::new();
        for target in self.unresolved(&choice, request) {
            if targets.len() < MAX_RESOLVED_TARGETS && !targets.contains(&target) {
                targets.push(target);
            }
        }
        let resolving = targets.into_iter().map(|(glue, host)| async move {
            (glue, self.follow(host, RecordType::A, request).await)
        });
        for (glue, mut chain) in join_all(resolving).await {
            chain.truncate(MAX_GLUE_RECORDS);
            records.groups[glue] = chain;
        }
        Choice::in_order(records)
    }

    /// The aliases and then the addresses that `host` leads to, as far as they can be found.
    async fn follow(&self, mut host: Name, kind: RecordType, request: &Request) -> Vec<Record> {
        let mut chain: Vec<Record> = Vec::new();
        for _ in 0..MAX_ALIASES {
            let visited = |record: &Record| record.owner.as_ref().is_some_and(|o| o.matches(&host));
            if host.matches(&request.name) && kind == request.kind || chain.iter().any(visited) {
                break;
            }
            let Route::Zone(zone, lookup) = route(&self.zones, &host, kind) else {
                let mut found = self.recursors.addresses(&host, kind).await;
                if let limit @ 1.. = self.settings.a_record_limit {
                    let aliases = found.iter().filter(|record| record.kind == RecordType::CNAME);
                    found.truncate(limit.saturating_add(aliases.count()));
                }
                chain.extend(found);
                break;
            };
            let Some(lookup) = lookup else { break };
            let Ok(Some(choice)) = self.choose(zone, lookup, kind, request).await else { break };
            chain.extend(choice.entries().map(|entry| entry.record.clone().owned_by(&host)));
            let Some(next) = choice.alias() else { break };
            host = next;
        }
        chain
    }
}
