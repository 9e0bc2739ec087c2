//! Roughly how much memory a cached answer takes once it has been rendered.
//!
//! Each row counts for its field names and short values, plus the fields that users can make long.

use std::hash::{Hash, Hasher};

use tribune_model::{AclRecord, Answer, Check, Instance, Meta, Node, Query, Service};

const ENTRY: usize = 512;
const ROW: usize = 320;

pub(crate) fn of(query: &Query, answer: &Answer) -> u64 {
    (ENTRY + size(query) + rendered(answer)) as u64
}

fn rendered(answer: &Answer) -> usize {
    match answer {
        Answer::Nodes(nodes) => sum(nodes, |row| node(row)),
        Answer::NodeServices(found) => {
            sum(found, |found| node(&found.node) + sum(&found.services, |row| service(row)))
        }
        Answer::Placements(rows) => sum(rows, |row| node(&row.node) + service(&row.service)),
        Answer::Instances(rows) => sum(rows, instance),
        Answer::QueryResult(found) => {
            sum(found.iter().flat_map(|found| &found.tiers).flatten(), instance)
        }
        Answer::Checks(rows) => sum(rows, |row| check(row)),
        Answer::Entries(rows) => sum(rows, |row| ROW + row.key.len() + row.value.0.len() * 4 / 3),
        // These own their text, so it is held once here and once rendered.
        Answer::ServiceTags(tags) => 2 * size(tags) + 64 * tags.len(),
        Answer::Summaries(rows) => sum(rows, |row| 2 * (ROW + size(row))),
        Answer::Keys(keys) => 2 * size(keys) + 32 * keys.len(),
        Answer::Sessions(rows) => sum(rows, |row| ROW + size(&(&row.name, &row.node_checks))),
        Answer::PreparedQueries(rows) => {
            sum(rows, |row| 2 * ROW + size(&(&row.name, &row.service.tags)))
        }
        Answer::Coordinates(rows) => ROW * rows.len(),
        Answer::CaRoots(ca) => sum(&ca.roots, |root| ROW + root.root_cert.len()),
        // A policy is held here, rendered, and merged into an authorizer.
        Answer::Grants(found) => {
            sum(found, |it| 4 * ROW + 8 * sum(&it.policies, |it| it.rules.len()))
        }
        Answer::Acl(rows) => sum(rows, |row| match row {
            AclRecord::Policy(policy) => ROW + policy.rules.len(),
            _ => 2 * ROW,
        }),
        Answer::ConfigEntries(rows) => {
            sum(rows, |row| ROW * (2 + row.sources().len()) + 2 * size(&row.body) + size(&row.meta))
        }
        Answer::GatewayServices(rows) => sum(rows, |row| 2 * (ROW + size(row))),
        Answer::Intentions(found) => {
            sum(&found.rows, |row| 2 * (ROW + size(&(&row.meta, &row.permissions, &row.jwt))))
                + size(&found.providers)
        }
        Answer::CaConfig(found) => ROW + size(&found.config),
        Answer::Destinations(rows) => sum(rows, |row| 2 * (ROW + size(&row.instances))),
        Answer::AddressOwner(_) | Answer::Allowed(_) | Answer::VirtualIp(_) => ROW,
    }
}

fn sum<T>(rows: impl IntoIterator<Item = T>, weigh: impl Fn(T) -> usize) -> usize {
    rows.into_iter().map(weigh).sum()
}

fn node(node: &Node) -> usize {
    ROW + size::<[&Option<Meta>; 2]>(&[&node.meta, &node.tagged_addresses])
}

fn service(service: &Service) -> usize {
    let proxy = sum(&service.proxy, |it| {
        ROW + size(&it.config) + sum(&it.upstreams, |it| ROW + size(&it.config))
    });
    ROW + proxy + size(&(&service.id, &service.tags, &service.meta))
}

fn check(check: &Check) -> usize {
    ROW + size(&(&check.output, &check.notes, &check.service_tags))
}

fn instance(row: &Instance) -> usize {
    node(&row.node) + service(&row.service) + sum(&row.checks, |row| check(row))
}

/// The bytes in a value's text and numbers. `Hash` visits exactly those, and copies none.
fn size<T: Hash>(value: &T) -> usize {
    struct Counter(usize);

    impl Hasher for Counter {
        fn write(&mut self, bytes: &[u8]) {
            self.0 += bytes.len();
        }

        fn finish(&self) -> u64 {
            self.0 as u64
        }
    }

    let mut counter = Counter(0);
    value.hash(&mut counter);
    counter.0
}
