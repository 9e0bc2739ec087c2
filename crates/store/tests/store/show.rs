//! Answers and outcomes, each on one short line. `@2-5` is a create and a modify index.

use std::sync::Arc;

use tribune_model::*;

fn list<T>(items: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    format!("[{}]", items.into_iter().map(show).collect::<Vec<_>>().join(", "))
}

fn unless_empty(label: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(" {label}={text}") }
}

fn node(node: &Arc<Node>) -> String {
    format!("{}@{}-{}", node.name, node.create_index, node.modify_index)
}

fn service(service: &Arc<Service>) -> String {
    format!("{}@{}-{}", service.id, service.create_index, service.modify_index)
}

fn check(check: &Arc<Check>) -> String {
    let copied = unless_empty("of", &check.service_name)
        + &unless_empty("tags", &check.service_tags.join(","));
    format!("{}/{} {}{copied}", check.node, check.id, check.status)
}

fn instance(instance: &Instance) -> String {
    let checks = instance.checks.iter().map(|check| format!("+{}", check.id));
    format!("{}/{}{}", instance.node.name, instance.service.id, checks.collect::<String>())
}

fn entry(entry: &Arc<KvEntry>) -> String {
    let count = |count: u64| if count == 0 { String::new() } else { count.to_string() };
    let details = [
        unless_empty("value", &String::from_utf8_lossy(&entry.value.0)),
        unless_empty("flags", &count(entry.flags)),
        unless_empty("session", &entry.session),
        unless_empty("locks", &count(entry.lock_index)),
    ];
    format!("{}@{}-{}{}", entry.key, entry.create_index, entry.modify_index, details.concat())
}

pub fn answer(answer: &Answer) -> String {
    match answer {
        Answer::Nodes(nodes) => list(nodes, node),
        Answer::NodeServices(Some(at)) => {
            format!("{} {}", node(&at.node), list(&at.services, service))
        }
        Answer::ServiceTags(tags) => format!("{tags:?}"),
        Answer::Placements(all) => list(all, |at| format!("{}/{}", at.node.name, at.service.id)),
        Answer::Instances(instances) => list(instances, instance),
        Answer::Checks(checks) => list(checks, check),
        Answer::AddressOwner(Some(owner)) => format!("{owner:?}"),
        Answer::Entries(entries) => list(entries, entry),
        Answer::Keys(keys) => list(keys, String::clone),
        Answer::Sessions(sessions) => list(sessions, |session| session.id.clone()),
        Answer::PreparedQueries(all) => {
            list(all, |q| format!("{} {} {:?}", q.id, q.service.service, q.service.tags))
        }
        Answer::QueryResult(Some(result)) => list(&result.tiers, |tier| list(tier, instance)),
        Answer::Coordinates(all) => list(all, |at| format!("{} {}", at.node, at.coord.vec[0])),
        Answer::Summaries(all) => list(all, |it| it.name.clone()),
        Answer::CaRoots(roots) => roots.trust_domain.clone(),
        Answer::CaConfig(config) => config.provider.clone(),
        Answer::ConfigEntries(all) => {
            list(all, |it| format!("{}@{}-{}", it.name, it.create_index, it.modify_index))
        }
        Answer::Intentions(found) => list(&found.rows, |it| {
            let id = unless_empty("id", &it.id);
            format!("{}>{} {}{id}", it.source_name, it.destination_name, it.action)
        }),
        Answer::Allowed(allowed) => allowed.to_string(),
        Answer::GatewayServices(rows) => list(rows, |row| row.service.name.clone()),
        Answer::VirtualIp(ip) => format!("{ip:?}"),
        Answer::Destinations(all) => list(all, |it| {
            format!("{}{:?}{:?}", it.upstream.destination_name, it.addresses, it.instances)
        }),
        Answer::Grants(grants) => {
            list(grants.iter().flat_map(|it| &it.policies).collect::<Vec<_>>().as_slice(), |it| {
                it.name.clone()
            })
        }
        Answer::Acl(records) => list(records, |record| record.key().1.to_owned()),
        Answer::NodeServices(None) | Answer::AddressOwner(None) | Answer::QueryResult(None) => {
            "none".into()
        }
    }
}

pub fn outcome(outcome: &Result<Outcome>) -> String {
    match outcome {
        Ok(Outcome::Done | Outcome::Created(_) | Outcome::Acl(_)) => "ok".into(),
        Ok(Outcome::TakenFrom(others)) => format!("from {}", list(others, |it| it.to_string())),
        Ok(Outcome::Declined) => "declined".into(),
        Ok(Outcome::Txn(Ok(results))) => list(results, |result| match result {
            TxnResult::Kv(found) => entry(found),
            TxnResult::Node(found) => node(found),
            TxnResult::Service(found) => service(found),
            TxnResult::Check(found) => check(found),
        }),
        Ok(Outcome::Txn(Err(faults))) => {
            list(faults, |fault| format!("{}: {}", fault.op_index, fault.what))
        }
        Err(error) => format!("error: {error}"),
    }
}
