//! Answers "why does it not work?". `facts` reads, and changes nothing; `rules` turn facts into
//! findings; `path` does both for one connection, link by link.
//!
//! It uses only public APIs and its own lenient types, so it works against Consul too.

mod facts;
mod path;
mod report;
mod rules;

use jiff::Timestamp;
use tribune_client::Client;
use tribune_kubernetes::survey::Survey;

pub use self::facts::agent::Condition;
pub use self::facts::files::Files;
pub use self::facts::nomad::NomadSource;
use self::facts::{Known, agent::Agent, cluster::Cluster, nomad::Nomad};
pub use self::path::walk;
pub use self::report::{Finding, RULES, Report};
pub use self::rules::files::{certificates, own_findings};

/// What there is to look at. `None` is left out without a word.
pub struct Sources<'a> {
    pub agent: Option<&'a Client>,
    /// Whether it is a fault if that agent does not answer.
    pub expects_agent: bool,
    pub files: Option<Files<'a>>,
    pub nomad: Option<NomadSource>,
    pub kubernetes: Option<Known<Survey>>,
    /// How many services' instances are read.
    pub most_services: usize,
}

pub async fn examine(sources: Sources<'_>) -> Report {
    let Sources { agent: client, expects_agent, files, nomad, kubernetes, most_services } = sources;
    let mut report = Report::default();
    let mut running = None;
    if let Some(client) = client {
        match Agent::read(client).await {
            Ok(agent) => {
                running = Some((Cluster::read(client, &agent, most_services).await, agent))
            }
            Err(error) => rules::agent::is_silent(&error, expects_agent, &mut report),
        }
    }
    let (cluster, agent) = running.as_ref().map(|(cluster, agent)| (cluster, agent)).unzip();
    let loaded = files.map(|files| files.load(agent));
    rules::files::apply(loaded.as_ref(), agent, Timestamp::now(), &mut report);
    if let Some((cluster, agent)) = &running {
        rules::servers::apply(agent, cluster, &mut report);
        rules::gossip::apply(agent, cluster, &mut report);
        rules::tokens::apply(agent, cluster, &mut report);
        rules::proxies::apply(agent, cluster, Timestamp::now(), &mut report);
        rules::catalog::apply(cluster, &mut report);
    }
    if let Some(source) = nomad {
        let nomad = Nomad::read(&source).await;
        rules::nomad::apply(&nomad, agent, cluster, loaded.as_ref(), &mut report);
    }
    match &kubernetes {
        Some(Ok(survey)) => rules::kubernetes::apply(survey, cluster, &mut report),
        Some(Err(why)) => report.unchecked("Kubernetes", why),
        None => {}
    }
    report
}
