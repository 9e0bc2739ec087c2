//! Files and flags to one validated value per subsystem.
//!
//! Each source is parsed (`sources`), checked against the key tables (`schema`, `decode`) and merged over the
//! last (`settings`). `fates` then reports what this build does not honour, and `build` turns the rest into a
//! [`Config`]. Every value keeps its place in its file throughout, so that any finding can point at it.

mod build;
mod config;
mod decode;
mod fates;
mod finding;
mod flags;
mod host;
mod scalars;
mod schema;
mod settings;
mod sources;
mod suggest;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use config::*;
pub use finding::{Bearing, Class, Finding, Location, Purpose};
pub use flags::{AgentFlags, Format};
pub use host::Host;
pub use tribune_gostyle::sockaddr::{Flags as InterfaceFlags, Interface};
use tribune_model::ServiceDefinition;

use finding::Findings;
use settings::Settings;
use sources::Document;

#[derive(Debug)]
pub struct Loaded<T = Config> {
    /// Present only if every finding is a warning, so that nothing can run on a refused configuration.
    pub config: Option<T>,
    /// Warnings first, errors last.
    pub findings: Vec<Finding>,
    /// Where each key is set.
    pub places: BTreeMap<&'static str, Location>,
}

impl<T> Loaded<T> {
    pub fn is_fit_for(&self, purpose: Purpose) -> bool {
        !self.findings.iter().any(|finding| finding.is_fatal(purpose))
    }
}

/// Loads an agent's configuration.
pub fn load(flags: &AgentFlags, host: &dyn Host) -> Loaded {
    let mut findings = Findings::default();
    // Consul's order. A flag's list items come before a file's, though a flag's single value wins over a file's.
    let (mut documents, single_values) = flags.documents(&mut findings);
    documents.extend(sources::read(&flags.config_paths, flags.config_format, host, &mut findings));
    documents.extend(single_values);
    documents.extend(
        flags
            .hcl
            .iter()
            .filter_map(|text| sources::parse("-hcl".into(), text, Format::Hcl, &mut findings)),
    );
    assemble(&documents, findings, |settings, findings| {
        fates::report(&settings, findings);
        build::config(&settings, flags.dev, host, findings)
    })
}

/// Loads only the services of these files and directories, to register them with a running agent.
pub fn load_services(paths: &[PathBuf], host: &dyn Host) -> Loaded<Vec<ServiceDefinition>> {
    let mut findings = Findings::default();
    let documents = sources::read(paths, None, host, &mut findings);
    assemble(&documents, findings, |mut settings, findings| {
        let mut services = Settings::new(&schema::AGENT);
        if let Some(list) = settings.remove("services") {
            services.merge_one("services", list);
        }
        if let Some((_, first)) = settings.iter().next() {
            let paths: Vec<_> = settings.iter().map(|(key, _)| key.path).collect();
            fates::no_effect(&paths, &first.at, "this command reads only services", findings);
        }
        fates::report(&services, findings);
        build::services_alone(&services, findings)
    })
}

fn assemble<T>(
    documents: &[Document],
    mut findings: Findings,
    build: impl FnOnce(Settings, &mut Findings) -> T,
) -> Loaded<T> {
    let mut settings = Settings::new(&schema::AGENT);
    for document in documents {
        settings.merge(decode::decode(document, &mut findings));
    }
    let places = settings.iter().map(|(key, setting)| (key.path, setting.at.clone())).collect();
    // Judging what is left after a typo would only report the typo's consequences.
    let built = (!findings.has(Class::Error)).then(|| build(settings, &mut findings));
    let refused = findings.has(Class::Error) || findings.has(Class::CannotStart);
    Loaded { config: built.filter(|_| !refused), findings: findings.finish(), places }
}
