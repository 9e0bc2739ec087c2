//! The agent's own tokens, which fail without a word to anybody but its log.

use std::collections::BTreeSet;

use crate::facts::agent::Agent;
use crate::facts::cluster::{Catalog, Cluster};
use crate::report::{some_of, word};
use crate::{Finding, Report};

pub fn apply(agent: &Agent, cluster: &Cluster, report: &mut Report) {
    if !agent.is_on("ACLsEnabled") && agent.settings["ACLResolverSettings"]["ACLsEnabled"] != true {
        return;
    }
    let catalog = match cluster.members.as_ref().and(cluster.catalog.as_ref()) {
        Ok(catalog) => catalog,
        Err(why) => return report.unchecked("The agent's tokens", why),
    };
    report.check("The agent's token may update its node", node(agent, catalog));
    match &agent.services {
        Ok(_) => report.check("The agent's services are in the catalog", services(agent, catalog)),
        Err(why) => report.unchecked("The agent's services", why),
    }
    match &catalog.lookups {
        Ok(lookups) if lookups.is_empty() => {
            report.unchecked("DNS", "the token sees no healthy service")
        }
        Ok(lookups) => report.check("DNS answers", dns(agent, lookups)),
        Err(why) => report.unchecked("DNS", why),
    }
}

/// With a policy, since every version of Consul has those.
fn give(finding: Finding, agent: &Agent, purpose: &str, rules: &str) -> Finding {
    let name =
        format!("{purpose}-{}", agent.name()).replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    finding
        .fix("With a management token, make one that may, and give it to the agent:")
        .code(format!("name={name}-$(date +%s) && tribune acl policy create -name=$name -rules={} &&", word(rules)))
        // An empty one would unset the token that the agent has.
        .code(r#"token=$(tribune acl token create -policy-name=$name | sed -n 's/^SecretID: *//p') && [ -n "$token" ] &&"#)
        .code(format!(r#"tribune acl set-agent-token {purpose} "$token""#))
        .fix(format!("To outlast a restart, it must also be in `acl.tokens.{purpose}`, unless `acl.enable_token_persistence` is on."))
}

fn node(agent: &Agent, catalog: &Catalog) -> Option<Finding> {
    let seen = match &agent.condition {
        Ok(condition) => condition.token_fault.clone()?,
        // The leader lists every member, and only the member's own agent adds these.
        Err(_) if catalog.own.as_ref()?.node.tagged_addresses.is_empty() => {
            "the catalog has none of the node's tagged addresses".into()
        }
        Err(_) => return None,
    };
    let finding = Finding::new(
        "agent-token",
        "The node's metadata, checks and coordinates never reach the catalog",
        format!("The agent's own token lacks node:write on {:?}.", agent.name()),
    );
    let rules = format!(
        r#"node {:?} {{ policy = "write" }} service_prefix "" {{ policy = "read" }}"#,
        agent.name()
    );
    Some(give(finding.seen([seen]).seen(agent.place("acl.tokens.agent")), agent, "agent", &rules))
}

fn services(agent: &Agent, catalog: &Catalog) -> Option<Finding> {
    let (listed, own) = (&catalog.own.as_ref()?.services, agent.services.as_ref().ok()?);
    let missing = Vec::from_iter(own.values().filter(|service| !listed.contains_key(&service.id)));
    let names = BTreeSet::from_iter(missing.iter().map(|service| &service.name));
    names.first()?;
    let finding = Finding::new(
        "service-token",
        format!("The agent has services that nobody can discover: {}", some_of(&names)),
        "The token with which they were registered lacks service:write on them. For a service in a \
         file that is its `token`, or else one of the agent's.",
    );
    let seen = missing
        .iter()
        .map(|it| format!("{:?} is in /v1/agent/services, and not in the catalog", it.id));
    if !agent.is_since(15) {
        // Its only other choice is `default`, which would let anybody write them.
        let fix =
            "Give each a `token` with service:write in its definition, and register it again.";
        return Some(finding.seen(seen).fix(fix));
    }
    // The new token replaces one that may have served the others.
    let all = BTreeSet::from_iter(own.values().map(|service| &service.name));
    let rules = Vec::from_iter(
        all.iter().map(|name| format!(r#"service {name:?} {{ policy = "write" }}"#)),
    );
    Some(give(finding.seen(seen), agent, "config_file_service_registration", &rules.join(" ")))
}

/// A token may be meant to show only some services, so one answer is enough.
fn dns(agent: &Agent, lookups: &[(String, bool)]) -> Option<Finding> {
    lookups.iter().all(|(_, is_found)| !is_found).then_some(())?;
    let purpose = if agent.is_since(17) { "dns" } else { "default" };
    let finding = Finding::new(
        "dns-token",
        "DNS answers NXDOMAIN for services that are healthy",
        format!(
            "A DNS query has no token, so the agent's `{purpose}` token is used, or else the anonymous one. It may not read them."
        ),
    );
    let seen = lookups.iter().take(3).map(|(name, _)| format!("{name} has no records"));
    let rules =
        ["node", "service", "query"].map(|it| format!(r#"{it}_prefix "" {{ policy = "read" }}"#));
    let finding = give(finding.seen(seen), agent, purpose, &rules.join(" "));
    Some(match purpose {
        "dns" => finding,
        _ => finding.fix("This Consul uses that token for HTTP requests without one too, so they can then read the catalog."),
    })
}
