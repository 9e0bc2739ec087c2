//! Whether members can be reached where they say they are, in both directions.

use tribune_model::{AGENT_ALIVE_CHECK, Member};

use crate::facts::agent::Agent;
use crate::facts::cluster::{Cluster, gossip_address, rpc_address};
use crate::report::{some_of, word};
use crate::{Finding, Report};

const FLAPPING: &str = "Members flap between alive and failed";

pub fn apply(agent: &Agent, cluster: &Cluster, report: &mut Report) {
    let members = match &cluster.members {
        Ok(members) => members,
        Err(why) => return report.unchecked("Gossip", why),
    };
    let with = |status| members.iter().filter(move |it| it.status == status);
    match &cluster.probes {
        Some(_) => {
            let findings = with(Member::ALIVE).filter_map(|it| unreachable(it, agent, cluster));
            report.check("Advertised addresses answer", findings);
            let untried =
                with(Member::ALIVE).filter(|it| cluster.probe(gossip_address(it)).is_none());
            if let count @ 1.. = untried.count() {
                report.unchecked(format!("{count} clients' addresses"), "only so many are tried");
            }
        }
        None => {
            report.unchecked("Advertised addresses", "run the doctor on a member of the datacenter")
        }
    }
    let (listening, down): (Vec<_>, Vec<_>) =
        with(Member::FAILED).partition(|it| cluster.probe(gossip_address(it)) == Some(&Ok(())));
    report.check("No member has failed", down.into_iter().map(failed));
    if let Err(why) = &agent.condition {
        report.unchecked("Whether gossip passes over UDP as well as TCP", why);
    }
    let one_way = only_tcp(agent, members).into_iter().chain(unheard(agent, cluster));
    report.check(
        "Gossip passes both ways",
        one_way.chain(listening.into_iter().map(failed_but_listening)),
    );
}

fn unreachable(member: &Member, agent: &Agent, cluster: &Cluster) -> Option<Finding> {
    let (address, error) = [gossip_address(member), rpc_address(member)]
        .into_iter()
        .find_map(|address| Some((address?, cluster.probe(address)?.as_ref().err()?)))?;
    let finding = Finding::new(
        "unreachable-address",
        format!("Other agents cannot connect to {:?}", member.name),
        format!("It advertises {address}, where nothing answers."),
    );
    let finding = finding.seen([format!("TCP to {address} from here: {error}")]);
    let is_own = member.name == agent.name();
    let bound = agent.bound_gossip().map(|it| it.ip()).filter(|ip| is_own && *ip != address.ip());
    let is_explicit = |ip: &std::net::IpAddr| agent.text("BindAddr") == ip.to_string();
    Some(match bound.filter(is_explicit) {
        Some(bound) => finding
            .seen(agent.place("advertise_addr"))
            .fix("Advertise the address that it is bound to, and restart it:")
            .code(format!("advertise_addr = \"{bound}\"")),
        None => finding.seen(agent.place("advertise_addr").filter(|_| is_own)).fix(format!(
            "Open {address} in the firewall, or set `advertise_addr` on that agent to an address \
             that leads to it, and restart it."
        )),
    })
}

fn failed(member: &Member) -> Finding {
    Finding::new(
        "failed-member",
        format!("The services on {:?} are out of DNS and of healthy results", member.name),
        "Its agent has stopped answering, and did not leave.",
    )
    .seen([format!("member {:?} at {}:{} is failed", member.name, member.addr, member.port)])
    .fix("Start its agent again. If the machine is gone for good:")
    .code(format!("tribune force-leave -- {}", word(&member.name)))
}

fn open_gossip(finding: Finding, member: &Member) -> Finding {
    let (address, port) = (&member.addr, member.port);
    finding.fix(format!("Open {address}:{port} to all agents for both UDP and TCP, and likewise on the other members."))
}

fn failed_but_listening(member: &Member) -> Finding {
    let cause =
        format!("{:?} accepts connections, but gossip gets no answer from it.", member.name);
    let seen = format!("it is failed, and TCP to {}:{} succeeds", member.addr, member.port);
    open_gossip(Finding::new("one-way-gossip", FLAPPING, cause).seen([seen]), member)
        .fix("If it is open, check that its `encrypt` key and `datacenter` are this agent's.")
}

fn only_tcp(agent: &Agent, members: &[Member]) -> Option<Finding> {
    let names = &agent.condition.as_ref().ok()?.only_tcp;
    // If several are out of reach, the fault is more likely here.
    let culprit = match &names[..] {
        [] => return None,
        [only] => members.iter().find(|member| member.name == *only)?,
        _ => &agent.member,
    };
    let cause = "UDP is lost on its way there, so probes fall back on TCP and news spreads slowly.";
    let seen = format!("reached over TCP alone, again and again: {}", some_of(names));
    Some(open_gossip(Finding::new("one-way-gossip", FLAPPING, cause).seen([seen]), culprit))
}

/// It reaches the servers, or the catalog could not have been read.
fn unheard(agent: &Agent, cluster: &Cluster) -> Option<Finding> {
    let mut checks = cluster.catalog.as_ref().ok()?.own_checks.iter();
    let check = checks.find(|it| it.id == AGENT_ALIVE_CHECK && it.is_critical())?;
    let cause = "This agent reaches the servers, but they cannot reach it.";
    let seen = format!("{AGENT_ALIVE_CHECK} on {:?} is critical: {}", agent.name(), check.output);
    Some(open_gossip(Finding::new("one-way-gossip", FLAPPING, cause).seen([seen]), &agent.member))
}
