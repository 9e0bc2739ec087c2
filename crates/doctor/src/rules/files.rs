//! An agent's files. `validate` and a starting agent apply the same rules.

use std::path::{Path, PathBuf, absolute};

use jiff::Timestamp;
use tribune_config::{Bearing, Class, Config, Loaded};
use tribune_model::TlsProtocol;
use tribune_tls::review::{self, Certificate};

use super::RENEWAL_NOTICE;
use crate::facts::agent::{Agent, Condition};
use crate::report::{some_of, word};
use crate::{Finding, Report};

const SOUND: &str = "The agent's files and certificates are in order";

pub(crate) fn apply(
    loaded: Option<&Loaded>,
    agent: Option<&Agent>,
    now: Timestamp,
    report: &mut Report,
) {
    let is_consul = agent.is_some_and(|agent| !agent.is_tribune());
    let condition = agent.and_then(|agent| agent.condition.as_ref().ok());
    let is_astray = |it: &&Loaded| it.findings.iter().any(|it| it.bearing == Bearing::RelativePath);
    match (loaded.filter(|it| agent.is_none() || !is_astray(it)), condition) {
        (None, None) if loaded.is_some() => {
            let why = "they have relative paths: run the doctor in the agent's working directory";
            report.unchecked("The agent's files and certificates", why);
        }
        (Some(loaded), _) => {
            report.check(SOUND, findings(loaded, is_consul, now));
            let harmless = loaded.findings.iter().filter(|it| it.bearing == Bearing::Harmless);
            harmless.filter(|_| !is_consul).for_each(|warning| report.note(warning));
        }
        (None, Some(condition)) => report.check(SOUND, condition.findings.clone()),
        (None, None) => {
            report.unchecked("The agent's files and certificates", "name them with -config-dir");
            let demands = |agent: &&Agent| agent.settings["TLS"]["GRPC"]["VerifyIncoming"] == true;
            let agent = agent.filter(demands).filter(|agent| agent.port("GRPCTLSPort").is_some());
            report.findings.extend(agent.map(|_| grpc_clients("/v1/agent/self".into())));
        }
    }
    report.findings.extend(condition.and_then(unloaded));
}

fn unloaded(condition: &Condition) -> Option<Finding> {
    let finding = |rule, cause: &str| {
        Finding::new(rule, "The agent does not do what its files say", cause)
            .seen(["/v1/agent/condition"])
    };
    match &condition.awaiting_restart[..] {
        [] => condition.awaits_reload.then(|| {
            finding("reload-needed", "They have changed since it read them.")
                .fix("Reload it:")
                .code("tribune reload")
        }),
        keys => {
            let cause =
                format!("These have changed, and no reload applies them: {}.", keys.join("; "));
            Some(finding("restart-needed", &cause).fix("Restart the agent."))
        }
    }
}

/// What a running tribune reports of its own files.
pub fn own_findings(loaded: &Loaded, now: Timestamp) -> Vec<Finding> {
    findings(loaded, false, now)
}

fn findings(loaded: &Loaded, is_consul: bool, now: Timestamp) -> Vec<Finding> {
    let finding = |it: &tribune_config::Finding| {
        let place = it.location.as_ref().map(ToString::to_string);
        let symptom = match (it.bearing, it.class) {
            (Bearing::Harmless, _) => return None,
            (Bearing::Unbuilt, _) if is_consul => return None,
            (Bearing::GrpcClients, _) => return Some(grpc_clients(place.unwrap_or_default())),
            (_, Class::Warning) => "A setting does not do what it seems to",
            (_, Class::CannotStart | Class::Error) => "The agent will not start or reload",
        };
        Some(Finding::new("config", symptom, &it.message).seen(place).fix(&it.fix))
    };
    loaded.findings.iter().filter_map(finding).chain(certificates(loaded, now)).collect()
}

fn grpc_clients(place: String) -> Finding {
    Finding::new(
        "grpc-verify-incoming",
        "Envoy never connects, and logs that its gRPC config stream closed",
        "`verify_incoming` makes the gRPC TLS port demand a client certificate, and Envoy has none.",
    )
    .seen([format!("{place} sets `verify_incoming`")])
    .fix("Add this to the agent's configuration, and reload it:")
    .code("tls { grpc { verify_incoming = false } }")
}

/// Of the files that the configuration names. One that cannot be read is the loader's to report.
pub fn certificates(loaded: &Loaded, now: Timestamp) -> Vec<Finding> {
    let Some(config) = &loaded.config else { return Vec::new() };
    let (tls, mut seen, mut findings) = (&config.tls, Vec::new(), Vec::new());
    for (section, files) in
        [("internal_rpc", &tls.internal_rpc), ("https", &tls.https), ("grpc", &tls.grpc)]
    {
        for (key, path) in [("cert_file", &files.cert_file), authorities(files)] {
            let Some(path) = path.as_deref().filter(|path| !seen.contains(path)) else { continue };
            seen.push(path);
            let place = [section, "defaults"].into_iter().find_map(|section| {
                let place = loaded.places.get(format!("tls.{section}.{key}").as_str())?;
                Some(format!("{place} sets `{key}`"))
            });
            let file = CertificateFile { config, files, path, all: review::read(path) };
            let found = match key {
                "ca_file" | "ca_path" => file.authority_dates(now),
                _ if section == "internal_rpc" => {
                    file.dates(now).or_else(|| file.name()).or_else(|| file.issuer())
                }
                _ => file.dates(now),
            };
            findings.extend(found.map(|finding| finding.seen(place)));
        }
    }
    findings
}

fn authorities(files: &TlsProtocol) -> (&'static str, &Option<PathBuf>) {
    if files.ca_file.is_some() { ("ca_file", &files.ca_file) } else { ("ca_path", &files.ca_path) }
}

struct CertificateFile<'a> {
    config: &'a Config,
    files: &'a TlsProtocol,
    path: &'a Path,
    all: Vec<Certificate>,
}

impl CertificateFile<'_> {
    fn lapse(&self, certificate: &Certificate, now: Timestamp) -> Option<Finding> {
        let Certificate { not_before, not_after, .. } = certificate;
        // Files that are followed are renewed by a program, which waits for most of their life.
        let notice = match self.config.process.reloads_on_change {
            true => RENEWAL_NOTICE.min(not_after.duration_since(*not_before) / 5),
            false => RENEWAL_NOTICE,
        };
        let (symptom, fault) = if *not_after <= now {
            ("TLS handshakes fail", format!("expired at {not_after}"))
        } else if not_after.duration_since(now) < notice {
            ("TLS handshakes will soon fail", format!("expires at {not_after}"))
        } else if now < *not_before {
            (
                "TLS handshakes fail",
                format!("is not valid until {not_before}, by this machine's clock"),
            )
        } else {
            return None;
        };
        Some(Finding::new(
            "certificate-dates",
            symptom,
            format!("The certificate {:?} {fault}.", self.path),
        ))
    }

    fn dates(&self, now: Timestamp) -> Option<Finding> {
        self.lapse(self.all.first()?, now).map(|finding| self.renewal(finding))
    }

    /// A bundle may keep an old CA beside its successor.
    fn authority_dates(&self, now: Timestamp) -> Option<Finding> {
        let finding = self.lapse(self.all.iter().max_by_key(|it| it.not_after)?, now)?;
        Some(finding.fix(
            "Make a new CA with `tribune tls ca create`, add it to `ca_file` on every agent, and \
             then issue each a new certificate.",
        ))
    }

    fn server_name(&self) -> String {
        let tls = &self.config.tls;
        format!("server.{}.{}", tls.datacenter, tls.domain.trim_end_matches('.'))
    }

    fn name(&self) -> Option<Finding> {
        let (own, name) = (self.all.first()?, self.server_name());
        let (symptom, fault) = match (self.config.role.is_server(), own.is_for(&name)) {
            _ if !self.config.tls.verify_server_hostname => return None,
            (true, false) => ("Agents refuse to talk to this server", "lacks"),
            (false, true) => ("This client could pose as a server", "has"),
            _ => return None,
        };
        let cause = format!(
            "The certificate {:?} {fault} the name {name}, by which `verify_server_hostname` knows a server.",
            self.path
        );
        let names = format!("its names are {}", some_of(&own.names));
        Some(self.renewal(Finding::new("certificate-name", symptom, cause).seen([names])))
    }

    /// Servers verify each other, and have the same CA.
    fn issuer(&self) -> Option<Finding> {
        let (key, path) = authorities(self.files);
        let roots = review::read(path.as_deref()?);
        let is_verified = self.config.role.is_server() && self.config.tls.verify_outgoing;
        (is_verified && !review::is_from(&self.all, &roots)).then(|| {
            let cause = format!(
                "No CA in `{key}` vouches for the certificate {:?} as a server's.",
                self.path
            );
            self.renewal(Finding::new(
                "certificate-issuer",
                "Agents refuse to talk to this server",
                cause,
            ))
        })
    }

    fn renewal(&self, finding: Finding) -> Finding {
        let path = |path: &Path| absolute(path).unwrap_or(path.into()).display().to_string();
        let (Some(ca), Some(key)) = (&self.files.ca_file, &self.files.key_file) else {
            return finding.fix("Put a new certificate there, and run `tribune reload`.");
        };
        let holder = if self.config.role.is_server() { "server" } else { "client" };
        let (dc, domain) =
            (&self.config.tls.datacenter, self.config.tls.domain.trim_end_matches('.'));
        let (ca, stem) = (path(ca), word(format!("{dc}-{holder}-{domain}-0")));
        let ca_key = format!("{}-key.pem", ca.trim_end_matches(".pem"));
        let (server, client) = (self.server_name(), format!("client.{dc}.{domain}"));
        let is_added =
            |name: &&String| ![&server, &client, "localhost", "127.0.0.1"].contains(&name.as_str());
        let flag = |name: &String| {
            let kind =
                if name.parse::<std::net::IpAddr>().is_ok() { "ipaddress" } else { "dnsname" };
            format!(" -additional-{kind}={}", word(name))
        };
        let names: String =
            self.all.iter().take(1).flat_map(|it| &it.names).filter(is_added).map(flag).collect();
        let [dc, domain, ca, ca_key] = [dc, domain, &ca, &ca_key].map(word);
        finding
            .fix("Issue a new one. If the CA's key is beside its certificate:")
            .code(r#"(cd "$(mktemp -d)" && trap 'rm -r "$PWD"' EXIT &&"#)
            .code(format!(" tribune tls cert create -{holder} -dc={dc} -domain={domain} -ca={ca} -key={ca_key}{names} &&"))
            .code(format!(" cp {stem}.pem {} && cp {stem}-key.pem {}) &&", word(path(self.path)), word(path(key))))
            .code("tribune reload")
    }
}
