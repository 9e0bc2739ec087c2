//! One connection through the mesh, link by link, up to the first that is broken.

mod links;

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use jiff::Timestamp;
use serde_json::Value;
use tribune_client::Client;
use tribune_kubernetes::survey::Survey;
use tribune_model::CaRoots;
use tribune_tls::review::Der;

use crate::facts::agent::Condition;
use crate::facts::instance::Instance;
use crate::facts::{Known, ask, probe};
use crate::{Finding, Report, rules};

/// Of the destination's healthy sidecars.
const MOST_PROBED: usize = 8;

/// All that the links are judged by.
struct Path<'a> {
    source: End,
    /// The name that the source asks for.
    destination: &'a str,
    /// Where the discovery chain sends that.
    targets: Vec<End>,
    names: Vec<String>,
    /// For each target: whether it is allowed, and the intentions on it in order of precedence.
    intentions: Known<Vec<(bool, Vec<Value>)>>,
    roots: Known<CaRoots>,
    /// What some of the targets' sidecars show, by their position there.
    shown: BTreeMap<(usize, usize), Known<Vec<Der>>>,
    /// Whether config entries make the source's proxies transparent.
    is_transparent: bool,
    condition: Condition,
    survey: Option<&'a Survey>,
    now: Timestamp,
}

struct End {
    name: String,
    instances: Vec<Instance>,
    /// Its sidecars, terminating gateways and native instances.
    in_mesh: Vec<Instance>,
}

/// `Ok(None)` if the link holds, and an error if that cannot be told.
type Link = fn(&Path) -> Known<Option<Finding>>;

pub async fn walk(client: &Client, from: &str, to: &str, survey: Option<&Survey>) -> Report {
    let mut report = Report::default();
    if let Err(error) = client
        .get("status/leader")
        .send()
        .await
        .or_else(|error| if error.is_leaderless() { Ok(()) } else { Err(error) })
    {
        rules::agent::is_silent(&error, true, &mut report);
        return report;
    }
    let path = match Path::read(client, from, to, survey).await {
        Ok(path) => path,
        Err(why) => {
            let finding = Finding::new("path-registration", "The catalog cannot be read", why);
            report.check("", [finding.fix("Run the doctor without -from and -to, to see why.")]);
            return report;
        }
    };
    let links: [(&str, String, Link); 6] = [
        ("Registration", format!("{from} and {to} are registered"), links::registration),
        ("Health", format!("{to} has a healthy instance"), links::health),
        ("Intention", format!("{from} may call {to}"), links::intention),
        (
            "Certificates",
            "the root is valid, as is any that a sidecar showed".into(),
            links::certificates,
        ),
        ("Sidecar", "both have one that is healthy".into(), links::sidecar),
        ("Upstream", format!("{from}'s sidecar leads to {to}"), links::upstream),
    ];
    for (name, sound, link) in links {
        match report.findings.is_empty().then(|| link(&path)) {
            Some(Ok(finding)) => report.check(&format!("{name}: {sound}"), finding),
            Some(Err(why)) => report.unchecked(name, why),
            None => report.unchecked(name, "an earlier link is broken"),
        }
    }
    report
}

impl End {
    async fn read(client: &Client, name: &str) -> Known<Self> {
        let instances = ask(client.get(format!("health/service/{name}"))).await?;
        let in_mesh = ask(client.get(format!("health/connect/{name}"))).await?;
        Ok(Self { name: name.into(), instances, in_mesh })
    }
}

impl<'a> Path<'a> {
    async fn read(
        client: &Client,
        from: &str,
        to: &'a str,
        survey: Option<&'a Survey>,
    ) -> Known<Self> {
        let chain: Value =
            ask(client.get(format!("discovery-chain/{to}"))).await.unwrap_or_default();
        let named = chain["Chain"]["Targets"].as_object().into_iter().flat_map(|it| it.values());
        let mut names = BTreeSet::from_iter(named.filter_map(|target| target["Service"].as_str()));
        names.extend(names.is_empty().then_some(to));
        let mut targets = Vec::new();
        for name in names {
            targets.push(End::read(client, name).await?);
        }
        let mut is_transparent = false;
        for entry in ["proxy-defaults/global", &format!("service-defaults/{from}")] {
            let entry: Value = ask(client.get(format!("config/{entry}"))).await.unwrap_or_default();
            if let Some(mode) = entry["Mode"].as_str().filter(|mode| !mode.is_empty()) {
                is_transparent = mode == "transparent";
            }
        }
        let names: BTreeMap<String, Value> = ask(client.get("catalog/services")).await?;
        Ok(Self {
            source: End::read(client, from).await?,
            destination: to,
            names: names.into_keys().collect(),
            intentions: intentions(client, from, &targets).await,
            roots: ask(client.get("connect/ca/roots")).await,
            shown: shown(&targets).await,
            targets,
            is_transparent,
            condition: ask(client.get("agent/condition")).await.unwrap_or_default(),
            survey,
            now: Timestamp::now(),
        })
    }
}

async fn intentions(
    client: &Client,
    from: &str,
    targets: &[End],
) -> Known<Vec<(bool, Vec<Value>)>> {
    let mut all = Vec::new();
    for End { name, .. } in targets {
        let check = client.get("connect/intentions/check").param("source", from);
        let verdict: Value = ask(check.param("destination", name)).await?;
        let matching = client.get("connect/intentions/match").param("by", "destination");
        let matching: BTreeMap<String, Option<Vec<Value>>> =
            ask(matching.param("name", name)).await?;
        all.push((
            verdict["Allowed"] == true,
            matching.into_values().flatten().flatten().collect(),
        ));
    }
    Ok(all)
}

async fn shown(targets: &[End]) -> BTreeMap<(usize, usize), Known<Vec<Der>>> {
    let mut sidecars = Vec::new();
    for (target, end) in targets.iter().enumerate() {
        let healthy = end
            .in_mesh
            .iter()
            .enumerate()
            .filter(|(_, it)| it.service.is_sidecar() && it.is_healthy());
        sidecars.extend(healthy.filter_map(|(at, it)| Some(((target, at), it.socket()?))));
    }
    sidecars.truncate(MOST_PROBED);
    let look = async |(key, address)| (key, probe::certificates(address).await);
    join_all(sidecars.into_iter().map(look)).await.into_iter().collect()
}
