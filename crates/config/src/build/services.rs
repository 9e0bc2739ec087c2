//! Services and checks. Their own `resolve` judges each; this adds the line, and the rules that span files.

use std::collections::BTreeMap;

use tribune_model::{
    CheckDefinition, CheckSpec, ConnectDefinition, Invalid, Secret, ServiceAddress,
    ServiceDefinition, ServicePort, ServiceSpec, Weights,
};

use super::node::{faulty_meta, locality, warn_unless_dns_label};
use super::{Builder, checks, proxies};
use crate::ScriptChecks;
use crate::finding::{Findings, Location};
use crate::settings::Settings;

/// A block as written, and where.
type Block<'a> = (&'a Settings, &'a Location);

impl Builder<'_> {
    pub(super) fn definitions(
        &mut self,
        scripts: ScriptChecks,
        datacenter: &str,
    ) -> (Vec<ServiceDefinition>, Vec<CheckDefinition>) {
        let mut judge =
            Judge { datacenter: Some(datacenter), ..Judge::new(scripts, self.findings) };
        let services =
            self.settings.records("services").map(|block| judge.service(block)).collect();
        (services, check_blocks(self.settings).map(|block| judge.check(block)).collect())
    }
}

/// Leaves the questions of scripts and datacenters to the agent that will receive them.
pub(crate) fn services_alone(
    settings: &Settings,
    findings: &mut Findings,
) -> Vec<ServiceDefinition> {
    let mut judge = Judge::new(ScriptChecks::All, findings);
    settings.records("services").map(|block| judge.service(block)).collect()
}

struct Judge<'a> {
    scripts: ScriptChecks,
    datacenter: Option<&'a str>,
    services: BTreeMap<String, Location>,
    checks: BTreeMap<String, Location>,
    findings: &'a mut Findings,
}

impl<'a> Judge<'a> {
    fn new(scripts: ScriptChecks, findings: &'a mut Findings) -> Self {
        Judge {
            scripts,
            datacenter: None,
            services: BTreeMap::new(),
            checks: BTreeMap::new(),
            findings,
        }
    }

    fn service(&mut self, block @ (service, at): Block) -> ServiceDefinition {
        let definition = definition(service, self.findings);
        let id = service.text("id").unwrap_or(&definition.name);
        if !id.is_empty() {
            claim(&mut self.services, "service", id, field(block, "id"), self.findings);
        }
        match definition.resolve() {
            Ok(spec) => {
                warn_unless_dns_label(
                    &definition.name,
                    service.at("name").unwrap_or(at),
                    self.findings,
                );
                self.checks_within(&spec, service);
                self.proxy(&spec, block);
            }
            Err(invalid) => self.refuse(culprit(&definition, block), invalid),
        }
        definition
    }

    fn proxy(&mut self, spec: &ServiceSpec, mut block: Block) {
        if let Some((sidecar, own)) =
            spec.sidecar.as_ref().zip(last(block.0, "connect.sidecar_service"))
        {
            block = own;
            claim(&mut self.services, "service", &sidecar.service.id, block.1, self.findings);
            self.checks_within(sidecar, block.0);
        }
        if let Some(Err(invalid)) = self.datacenter.map(|name| spec.require_runnable(name)) {
            self.findings.cannot_start(field(block, "proxy"), "this proxy cannot run", invalid);
        }
    }

    fn checks_within(&mut self, spec: &ServiceSpec, service: &Settings) {
        for (check, block) in spec.checks.iter().zip(check_blocks(service)) {
            self.admit(check, block);
            if let Some(other) = block.0.text("service_id").filter(|id| *id != spec.service.id) {
                let message = format!(
                    "`service_id` {other:?} has no effect inside the service {:?}",
                    spec.service.id
                );
                self.findings.warn(
                    field(block, "service_id"),
                    message,
                    "remove it, or move the check out of the service",
                );
            }
        }
    }

    fn check(&mut self, block: Block) -> CheckDefinition {
        let definition = checks::definition(block.0);
        match definition.resolve() {
            Ok(spec) => self.admit(&spec, block),
            Err(invalid) => self.refuse(block, invalid),
        }
        if let Some(id) = block.0.text("service_id").filter(|id| !self.services.contains_key(*id)) {
            let message = format!("this check is for the service ID {id:?}, which no file defines");
            let fix =
                "unless that service is registered over HTTP, define it or correct `service_id`";
            self.findings.warn(field(block, "service_id"), message, fix);
        }
        definition
    }

    fn admit(&mut self, check: &CheckSpec, block: Block) {
        claim(&mut self.checks, "check", &check.id, field(block, "id"), self.findings);
        if check.is_script() && self.scripts == ScriptChecks::Off {
            let message =
                format!("the check {:?} runs a script, and script checks are off", check.id);
            let fix = "set `enable_local_script_checks = true`, which allows only those in files";
            self.findings.error(field(block, "args"), message, fix);
        }
    }

    fn refuse(&mut self, block: Block, invalid: Invalid) {
        let entry = (invalid.field == "meta").then(|| faulty_meta(block.0, "meta")).flatten();
        let fix = format!("the key to look at is `{}`", invalid.field);
        let at = entry.unwrap_or(field(block, invalid.field));
        match tribune_model::is_unbuilt(&invalid) {
            true => self.findings.cannot_start(at, invalid, fix),
            false => self.findings.error(at, invalid, fix),
        }
    }
}

fn claim(
    taken: &mut BTreeMap<String, Location>,
    what: &str,
    id: &str,
    at: &Location,
    findings: &mut Findings,
) {
    if let Some(first) = taken.insert(id.to_owned(), at.clone()) {
        // Finding the other's line takes a pass over its file, so leave that until the finding is kept.
        let fix = format_args!("give it an `id` of its own; the other is at {first}");
        findings.error(at, format!("two {what}s have the ID {id:?}"), fix);
    }
}

/// Where a field, or a block of that name, was written; failing that, the definition itself.
fn field<'a>((settings, at): Block<'a>, name: &str) -> &'a Location {
    settings
        .iter()
        .find(|(key, _)| key.path.split('.').next() == Some(name))
        .map_or(at, |(_, setting)| &setting.at)
}

/// The block that keeps a service from resolving: its sidecar, one of its checks, or else its own.
fn culprit<'a>(service: &ServiceDefinition, block: Block<'a>) -> Block<'a> {
    let alone = ServiceDefinition { connect: ConnectDefinition::default(), ..service.clone() };
    if let Some(sidecar) =
        last(block.0, "connect.sidecar_service").filter(|_| alone.resolve().is_ok())
    {
        return sidecar;
    }
    let bare = ServiceDefinition { checks: Vec::new(), ..alone };
    let fails = |check: &Block| {
        ServiceDefinition { check: Some(checks::definition(check.0)), ..bare.clone() }
            .resolve()
            .is_err()
    };
    bare.resolve().ok().and_then(|_| check_blocks(block.0).find(fails)).unwrap_or(block)
}

fn last<'a>(parent: &'a Settings, path: &str) -> Option<Block<'a>> {
    parent.records(path).last()
}

/// `check {}` stands for no check.
fn check_blocks(parent: &Settings) -> impl Iterator<Item = Block<'_>> {
    let is_blank = |check| checks::definition(check) == CheckDefinition::default();
    parent.records("checks").filter(move |(check, _)| checks::is_built(check) && !is_blank(check))
}

fn definition(service: &Settings, findings: &mut Findings) -> ServiceDefinition {
    let port = |settings: &Settings| settings.int("port").unwrap_or(0);
    let tagged = service.entries("tagged_addresses").filter_map(|(tag, setting)| {
        let record = setting.record()?;
        Some((
            tag.clone(),
            ServiceAddress { address: record.string("address"), port: port(record) },
        ))
    });
    let named_port = |(named, _): Block| ServicePort {
        name: named.string("name"),
        port: port(named),
        default: named.is_on("default"),
    };
    let (passing, warning) = (service.int("weights.passing"), service.int("weights.warning"));
    let mut only = |path| {
        if let Some((_, again)) = service.records(path).nth(1) {
            findings.error(again, format!("a service takes one `{path}` block"), "merge them");
        }
        last(service, path).map(|(block, _)| block)
    };
    let (proxy, sidecar) = (only("proxy"), only("connect.sidecar_service"));
    ServiceDefinition {
        kind: service.choice("kind"),
        proxy: proxy.map(proxies::definition).unwrap_or_default(),
        connect: ConnectDefinition {
            native: service.is_on("connect.native"),
            sidecar_service: sidecar.map(|block| Box::new(definition(block, findings))),
        },
        id: service.string("id"),
        name: service.string("name"),
        tags: service.texts("tags"),
        address: service.string("address"),
        tagged_addresses: tagged.collect(),
        meta: service.text_map("meta"),
        port: port(service),
        ports: service.records("ports").map(named_port).collect(),
        socket_path: service.string("socket_path"),
        weights: passing
            .or(warning)
            .map(|_| Weights { passing: passing.unwrap_or(1), warning: warning.unwrap_or(1) }),
        enable_tag_override: service.is_on("enable_tag_override"),
        locality: locality(service, findings).map(Box::new),
        // In a file Consul numbers `checks` before `check`, the reverse of its HTTP API, so both arrive in this list.
        checks: check_blocks(service).map(|(check, _)| checks::definition(check)).collect(),
        token: Secret(service.string("token")),
        ..ServiceDefinition::default()
    }
}
