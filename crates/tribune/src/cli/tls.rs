//! `tls`

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand, value_parser};
use tribune_tls::authority::{Authority, CaRequest, CertRequest, Holder, Pair, Validity};

use super::{Outcome, SUCCESS, output};

const SERVER_WARNING: &str = "\
==> WARNING: Server Certificates grants authority to become a
    server and access all state in the cluster including root keys
    and all ACL tokens. Do not distribute them to production hosts
    that are not server nodes. Store them as securely as CA keys.";

#[derive(Subcommand)]
pub enum Tls {
    /// Makes a certificate authority for agents
    #[command(subcommand)]
    Ca(Ca),
    /// Makes certificates for agents and the CLI
    #[command(subcommand)]
    Cert(Cert),
}

#[derive(Subcommand)]
pub enum Ca {
    /// Saves a new CA and its key in the current directory
    Create(CreateCa),
}

#[derive(Subcommand)]
pub enum Cert {
    /// Saves a new certificate and its key in the current directory
    Create(CreateCert),
}

impl Tls {
    pub fn run(self) -> Outcome {
        match self {
            Self::Ca(Ca::Create(command)) => command.run(),
            Self::Cert(Cert::Create(command)) => command.run(),
        }
    }
}

#[derive(Args)]
pub struct CreateCa {
    /// With -name-constraint, another domain to allow; may be repeated
    #[arg(long, value_name = "DOMAIN")]
    additional_name_constraint: Vec<String>,
    /// Gives the CA the URI spiffe://ID.DOMAIN
    #[arg(long, value_name = "ID")]
    cluster_id: Option<String>,
    /// The CA's name
    #[arg(long, value_name = "NAME")]
    common_name: Option<String>,
    /// How long the CA is valid
    #[arg(long, default_value_t = 1825, value_parser = value_parser!(u16).range(1..))]
    days: u16,
    /// The agents' domain, which also names the files
    #[arg(long, default_value = "consul")]
    domain: String,
    /// Let the CA vouch only for localhost and names under the domain. This cannot be changed later
    #[arg(long)]
    name_constraint: bool,
}

impl CreateCa {
    fn run(self) -> Outcome {
        let domain = dns_name("-domain", &self.domain)?;
        let files = Files::new(&format!("{}-agent-ca", self.domain.trim()));
        if let Some(name) = files.first_existing() {
            bail!("{name} already exists.");
        }
        let mut permitted_names = Vec::new();
        for name in given(&self.additional_name_constraint) {
            ensure!(self.name_constraint, "-additional-name-constraint requires -name-constraint");
            // A leading dot allows subdomains only.
            dns_name("-additional-name-constraint", name.strip_prefix('.').unwrap_or(name))?;
            permitted_names.push(name.trim_end_matches('.').to_owned());
        }
        if self.name_constraint {
            permitted_names.extend([domain.to_owned(), "localhost".into()]);
        }
        let cluster_id = given(&self.cluster_id).next().map(|id| dns_name("-cluster-id", id));
        let (_, ca) = Authority::generate(&CaRequest {
            common_name: given(&self.common_name).next().map(str::to_owned),
            permitted_names,
            uri: cluster_id.transpose()?.map(|id| format!("spiffe://{id}.{domain}")),
            validity: Validity::days(self.days),
        })?;
        files.save(&ca)
    }
}

#[derive(Args)]
pub struct CreateCert {
    /// Another name for the certificate, beside localhost; may be repeated
    #[arg(long, value_name = "NAME")]
    additional_dnsname: Vec<String>,
    /// Another address for the certificate, beside an agent's 127.0.0.1; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    additional_ipaddress: Vec<String>,
    /// The CA's certificate
    #[arg(long, value_name = "FILE", default_value = "#DOMAIN#-agent-ca.pem")]
    ca: String,
    /// Make a certificate for the CLI and other users of the HTTP API
    #[arg(long)]
    cli: bool,
    /// Make a certificate for a client agent
    #[arg(long)]
    client: bool,
    /// How long the certificate is valid
    #[arg(long, default_value_t = 365, value_parser = value_parser!(u16).range(1..))]
    days: u16,
    /// The agents' datacenter
    #[arg(long, value_name = "NAME", default_value = "dc1")]
    dc: String,
    /// The agents' domain
    #[arg(long, default_value = "consul")]
    domain: String,
    /// The CA's key
    #[arg(long, value_name = "FILE", default_value = "#DOMAIN#-agent-ca-key.pem")]
    key: String,
    /// With -server, add the name NAME.server.DC.DOMAIN
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// Make a certificate for a server
    #[arg(long)]
    server: bool,
}

impl CreateCert {
    fn run(self) -> Outcome {
        let holder = match (self.server, self.client, self.cli) {
            (true, false, false) => Holder::Server,
            (false, true, false) => Holder::Client,
            (false, false, true) => Holder::Cli,
            _ => bail!("Please provide either -server, -client, or -cli"),
        };
        let request = self.request(holder)?;
        let domain = self.domain.trim();
        let [ca, key] = [&self.ca, &self.key].map(|path| path.replacen("#DOMAIN#", domain, 1));
        let authority =
            Authority::load(Path::new(&ca), Path::new(&key)).context("Error reading CA")?;
        if holder == Holder::Server {
            output::line(SERVER_WARNING)?;
        }
        output::line(format_args!("==> Using {ca} and {key}"))?;
        let files = (0..=u32::MAX)
            .map(|n| Files::new(&format!("{}-{}-{domain}-{n}", self.dc.trim(), holder.label())))
            .find(|files| files.first_existing().is_none())
            .context("Could not find a filename that doesn't already exist")?;
        files.save(&authority.issue(&request)?)
    }

    fn request(&self, holder: Holder) -> Result<CertRequest> {
        let (dc, domain) = (dns_name("-dc", &self.dc)?, dns_name("-domain", &self.domain)?);
        let mut request = CertRequest::new(holder, dc, domain);
        request.validity = Validity::days(self.days);
        if let Some(node) = given(&self.node).next() {
            ensure!(holder == Holder::Server, "-node requires -server");
            let name = format!("{node}.{}", request.common_name);
            request.dns_names.push(host_name("-node", &name)?);
        }
        for name in given(&self.additional_dnsname) {
            ensure!(
                name.parse::<IpAddr>().is_err(),
                "{name} is an address: give it with -additional-ipaddress"
            );
            request.dns_names.push(host_name("-additional-dnsname", name)?);
        }
        for address in given(&self.additional_ipaddress) {
            request.addresses.push(address.parse().ok().with_context(|| {
                format!("-additional-ipaddress takes one IP address, not {address:?}")
            })?);
        }
        Ok(request)
    }
}

/// Scripts pass an empty value for a variable that is not set.
fn given<'a>(values: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = &'a str> {
    values.into_iter().map(|value| value.trim()).filter(|value| !value.is_empty())
}

/// Without its final dot.
fn dns_name<'a>(flag: &str, text: &'a str) -> Result<&'a str> {
    let name = text.trim().trim_end_matches('.');
    ensure!(
        name.split('.').all(|label| tribune_model::is_dns_label(&label.replace('_', "-"))),
        "{flag} takes one DNS name, of letters, digits, dashes and dots, not {text:?}"
    );
    Ok(name)
}

/// A DNS name that may start with a wildcard.
fn host_name(flag: &str, text: &str) -> Result<String> {
    Ok(match text.strip_prefix("*.") {
        Some(parent) => format!("*.{}", dns_name(flag, parent)?),
        None => dns_name(flag, text)?.to_owned(),
    })
}

struct Files {
    certificate: String,
    key: String,
}

impl Files {
    fn new(stem: &str) -> Self {
        Self { certificate: format!("{stem}.pem"), key: format!("{stem}-key.pem") }
    }

    fn first_existing(&self) -> Option<&String> {
        [&self.certificate, &self.key].into_iter().find(|name| fs::symlink_metadata(name).is_ok())
    }

    /// Leaves both files or neither.
    fn save(&self, pair: &Pair) -> Outcome {
        let failed = |name| format!("Error saving {name} in the current directory");
        create(&self.key, &pair.key, 0o600).with_context(|| failed(&self.key))?;
        create(&self.certificate, &pair.certificate, 0o666)
            .inspect_err(|_| drop(fs::remove_file(&self.key)))
            .with_context(|| failed(&self.certificate))?;
        output::lines([&self.certificate, &self.key].map(|name| format!("==> Saved {name}")))?;
        SUCCESS
    }
}

/// Never replaces a file, and leaves none half written.
fn create(name: &str, text: &str, mode: u32) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(name)?;
    let written = file.write_all(text.as_bytes()).and_then(|()| file.sync_all());
    written.inspect_err(|_| drop(fs::remove_file(name)))
}
