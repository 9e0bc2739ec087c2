//! Random histories over a few names, so that commands collide. `SEED=n` replays one.

use std::collections::BTreeSet;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tribune_model::{Answer, NodeName, Outcome, Query, Status};
use tribune_store::{Applied, Reading, State};

use crate::{language, snapshot, wakes, write};

const SEEDS: u64 = 12;
const STEPS: usize = 400;

/// `<a|b>` is a choice, `INDEX` a recent index and `NEW` an ID not used before.
const COMMANDS: &[&str] = &[
    "node <a|A|b|c> <|id=1|id=2> ip=10.0.0.<1|2> <|meta=rack:1>",
    "service <a|b|c> <s|t> name=<web|Web|db> <|tags=x|tags=x,y,x> <|address=10.0.0.3> port=<1|2>",
    "service <a|b|c> <s|t> name=<web|db> <|tags=y>",
    "check <a|b|c> <k|l|serfHealth> <passing|passing|warning|critical> <|of=s|of=t> output=<1|2>",
    "check <a|b> <k|l> <passing|critical> <||follows=n>",
    "<-node|-service|-service|-check|-check> <a|b|c> <s|t|k|l>",
    "<set|set|cas|delete|delete-cas|delete-tree> <a|a/|a/b|a/c/d|ab> <1|2> index=<0|INDEX>",
    "<lock|lock|unlock> <a|a/b|ab> session=SESSION",
    "session NEW <a|b> <|name=n> <||checks=k|checks=l> delay=<0|15> behavior=<release|delete>",
    "-session SESSION",
    "query NEW <web|db> name=<|q|r> <|session=SESSION> <|near=_ip|near=b> <|tags=!x> <|passing=true>",
    "query NEW ${name.suffix} name=<|t-> template=",
    "<update-query|-query> QUERY <web|db> name=<q|r>",
    "coordinate <a|b|c> <0|1|3>",
    "txn <set|delete> <a|ab> 3; service:<set|delete> <a|b> s; <get|check-not-exists> a/b",
    "txn node:<set|cas|delete> <a|c> index=INDEX; check:<set|delete> a k passing; -session SESSION",
    "service <a|b> <s|t> name=<db|proxy> port=1 <for=web|for=db|native=true>",
    "<entry|entry|-entry> <service-defaults web|proxy-defaults global> protocol=<http|tcp>",
    "<entry|-entry> service-intentions <db|*> from=<web:deny|*:allow,api:deny> <|index=INDEX>",
    "<intention|intention|-intention> <web|Web|*> <db|*> <allow|deny> <||id=NEW>",
    "others <allow|deny>",
    "assign <web|db> <|10.1.0.1> <|10.1.0.2>",
    "<prune INDEX|prune INDEX|authority x>",
];

/// Every combination of the choices is watched.
const QUERIES: &[&str] = &[
    "nodes <|meta=rack:1|near=a>",
    "<node|node-services> <a|b|id=1>",
    "services <|meta=rack:1|filter=ServicePort==1>",
    "<placements|health> <web|db> <|tags=x|meta=rack:1|near=b|worst=passing>",
    "<placements|health> <web|db> mesh=true <|merged=true>",
    "<entry service-defaults web|entries service-intentions|defaults web|intentions>",
    "<inbound db|outbound web|allowed web db|intention web db>",
    "checks <|passing|warning|critical> <|meta=rack:1>",
    "<node-checks a|node-checks b|service-checks web|service-checks db> <|meta=rack:1>",
    "owner 10.0.0.<1|2|3>",
    "<key|tree> <a|a/|a/b|ab>",
    "keys <''|a/> /",
    "sessions <|a|b>",
    "<session|queries> id<1|2|3|4|5|6>",
    "<queries|coordinates|coordinates a|roots>",
    "<explain|execute> <q|r|t-web|db> ip=10.0.0.2",
];

/// Each way to make the choices in `pattern`, of those that `pick` keeps.
fn expand(pattern: &str, pick: &mut impl FnMut(Vec<&str>) -> Vec<&str>) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('<') else { return vec![pattern.into()] };
    let (choices, after) = rest.split_once('>').unwrap();
    let picked = pick(choices.split('|').collect());
    picked.iter().flat_map(|choice| expand(&format!("{before}{choice}{after}"), pick)).collect()
}

fn random_command(
    state: &State,
    step: usize,
    ids: &mut usize,
    rng: &mut Xoshiro256PlusPlus,
) -> String {
    let pattern = COMMANDS.choose(rng).unwrap();
    let line = expand(pattern, &mut |choices| vec![*choices.choose(rng).unwrap()]).remove(0);
    *ids += usize::from(line.contains("NEW"));
    let sessions: Vec<_> =
        state.sessions().map(|session| session.id.as_str()).chain(["gone"]).collect();
    let Answer::PreparedQueries(queries) = ask(state, "queries") else { unreachable!() };
    format!("{line} at={step}")
        .replace("NEW", &format!("id{ids}"))
        .replace("INDEX", &state.index().saturating_sub(rng.random_range(0..4)).to_string())
        .replace("SESSION", sessions.choose(rng).unwrap())
        .replace("QUERY", queries.choose(rng).map_or("gone", |query| &query.id))
}

#[test]
fn watchers_miss_nothing_and_the_state_stays_whole() {
    let watched: Vec<_> =
        QUERIES.iter().flat_map(|pattern| expand(pattern, &mut |all| all)).collect();
    let queries: Vec<Query> = watched.iter().map(|line| language::query(line)).collect();
    let read_all =
        |state: &State| queries.iter().map(|query| state.read(query).ok()).collect::<Vec<_>>();
    let replay = std::env::var("SEED").ok().map(|seed| seed.parse().unwrap());
    let mut never_changed: BTreeSet<_> = watched.iter().collect();
    for seed in replay.map_or(0..SEEDS, |seed| seed..seed + 1) {
        let (mut state, mut ids) = (State::default(), 0);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut readings = read_all(&state);
        for step in 0..STEPS {
            let line = random_command(&state, step, &mut ids, &mut rng);
            let context = format!("SEED={seed}, step {step}: {line}");
            let before = state.clone();
            let applied = write(&mut state, &line);
            let is_prune = line.starts_with("prune");
            check_step(&before, &state, &applied, is_prune, &context);
            let previous = std::mem::replace(&mut readings, read_all(&state));
            for ((query, old), new) in watched.iter().zip(&previous).zip(&readings) {
                let Some((old, new)) = old.as_ref().zip(new.as_ref()) else { continue };
                if let Err(fault) = check_watch(old, new, &state, &applied, is_prune) {
                    panic!("{context}: `{query}` {fault}\nbefore: {old:?}\nafter: {new:?}");
                }
                if old.answer != new.answer {
                    never_changed.remove(query);
                }
            }
        }
    }
    // Or the test would be looking at answers that are always empty.
    assert!(replay.is_some() || never_changed.len() < 5, "never changed: {never_changed:?}");
}

fn check_watch(
    old: &Reading,
    new: &Reading,
    state: &State,
    applied: &Applied,
    is_prune: bool,
) -> Result<(), &'static str> {
    let changed = old.answer != new.answer || old.topics != new.topics;
    let woken = wakes(applied, &old.topics);
    let faults = [
        (new.index < old.index, "went back"),
        (new.index > state.index(), "is ahead of the store"),
        (changed && !woken, "changed, and its watchers slept"),
        (changed && new.index != state.index(), "changed, and its index is not the write's"),
        (changed && state.last_change(&old.topics) == old.index, "changed, and stayed cached"),
        (!woken && !is_prune && new.index != old.index, "has a new index for no reason"),
    ];
    faults.into_iter().find(|(found, _)| *found).map_or(Ok(()), |(_, fault)| Err(fault))
}

fn check_step(before: &State, state: &State, applied: &Applied, is_prune: bool, context: &str) {
    if matches!(applied.outcome, Err(_) | Ok(Outcome::Declined | Outcome::Txn(Err(_)))) {
        assert!(applied.topics.is_empty(), "{context}: a failure named topics");
    }
    if !applied.topics.is_empty() {
        assert_eq!(state.index(), before.index() + 1, "{context}");
    } else if !is_prune {
        return assert!(state == before, "{context}: changed, but named no topic");
    }
    // Loading builds every secondary index afresh, so this also compares those with the tables.
    let restored = State::read_snapshot(&mut &snapshot(state)[..]).unwrap();
    assert!(restored == *state, "{context}: the snapshot differs");
    assert_eq!(dangling(state), None, "{context}");
    assert_eq!(ask(state, "services"), ask(state, "services filter=ServicePort!=9"), "{context}");
}

fn ask(state: &State, query: &str) -> Answer {
    state.read(&language::query(query)).unwrap().answer
}

/// A record that refers to something that is gone, or holds an outdated copy of it.
fn dangling(state: &State) -> Option<String> {
    let (Answer::Checks(checks), Answer::Entries(keys), Answer::PreparedQueries(queries)) =
        (ask(state, "checks"), ask(state, "tree"), ask(state, "queries"))
    else {
        unreachable!()
    };
    let listed = |node: &str| match ask(state, &format!("node-services {node}")) {
        Answer::NodeServices(listed) => listed,
        _ => unreachable!(),
    };
    let bad_check = checks.iter().find(|check| {
        let Some(at) = listed(&check.node).filter(|at| at.node.name == check.node) else {
            return true;
        };
        let copy = (&check.service_id, &check.service_name, &check.service_tags);
        !check.service_id.is_empty()
            && !at.services.iter().any(|s| (&s.id, &s.name, &s.tags) == copy)
    });
    let bad_session = state.sessions().find(|session| {
        let on_node = || {
            checks.iter().filter(|check| NodeName::new(&check.node) == NodeName::new(&session.node))
        };
        let holds = |id| {
            on_node()
                .any(|c| c.id == id && (c.status != Status::Critical || c.session_name().is_some()))
        };
        listed(&session.node).is_none() || !session.check_ids().all(holds)
    });
    let mut holders =
        keys.iter().map(|key| &key.session).chain(queries.iter().map(|query| &query.session));
    let ended = holders.find(|id| !id.is_empty() && state.session(id).is_none());
    (bad_check.map(|check| format!("{check:?}")))
        .or(bad_session.map(|session| format!("{session:?}")))
        .or(ended.map(|id| format!("session {id}")))
}
