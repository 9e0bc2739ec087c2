//! One connection through the mesh, link by link, up to the first that is broken.

mod end;
mod links;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;
use tribune_client::Client;
use tribune_kubernetes::survey::Survey;
use tribune_model::CaRoots;

use self::end::End;
use crate::facts::agent::Condition;
use crate::facts::{Known, ask};
use crate::{Finding, Report, rules};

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
    /// Whether config entries make the source's proxies transparent.
    is_transparent: bool,
    condition: Condition,
    survey: Option<&'a Survey>,
    now: Timestamp,
}

/// `Ok(None)` if the link holds, and an error if that cannot be told.
type Link = fn(&Path) -> Known<Option<Finding>>;

/// It goes on past the links whose rules are `skipped`.
pub async fn walk(
    client: &Client,
    from: &str,
    to: &str,
    survey: Option<&Survey>,
    skipped: &[String],
) -> Report {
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
        ("Certificates", "the root and the sidecars' are valid".into(), links::certificates),
        ("Sidecar", "both have one that is healthy".into(), links::sidecar),
        ("Upstream", format!("{from}'s sidecar leads to {to}"), links::upstream),
    ];
    let is_wanted = |name: &str| !skipped.contains(&format!("path-{}", name.to_lowercase()));
    for (name, sound, link) in links.into_iter().filter(|(name, ..)| is_wanted(name)) {
        match report.findings.is_empty().then(|| link(&path)) {
            Some(Ok(finding)) => report.check(&format!("{name}: {sound}"), finding),
            Some(Err(why)) => report.unchecked(name, why),
            None => report.unchecked(name, "an earlier link is broken"),
        }
    }
    report
}

impl<'a> Path<'a> {
    async fn read(
        client: &Client,
        from: &str,
        to: &'a str,
        survey: Option<&'a Survey>,
    ) -> Known<Self> {
        let targets = end::targets(client, to).await?;
        let mut is_transparent = false;
        for entry in ["proxy-defaults/global", &format!("service-defaults/{from}")] {
            let entry: Value = ask(client.get(format!("config/{entry}"))).await.unwrap_or_default();
            if let Some(mode) = entry["Mode"].as_str().filter(|mode| !mode.is_empty()) {
                is_transparent = mode == "transparent";
            }
        }
        let names: BTreeMap<String, Value> = ask(client.get("catalog/services")).await?;
        Ok(Self {
            source: end::source(client, from).await?,
            destination: to,
            names: names.into_keys().collect(),
            intentions: intentions(client, from, &targets).await,
            roots: ask(client.get("connect/ca/roots")).await,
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
