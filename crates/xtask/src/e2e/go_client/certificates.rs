//! Stand-ins for the certificates in Consul's repository, which the tests read and the module lacks.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::tools::stdout_of;

const COMMANDS: [&str; 3] = [
    "tls ca create",
    "tls cert create -server -additional-dnsname=consul.test",
    "tls cert create -cli",
];

/// What the commands save, and where the tests look for it.
const FILES: [(&str, &str); 9] = [
    ("consul-agent-ca.pem", "client_certs/rootca.crt"),
    ("dc1-server-consul-0.pem", "client_certs/server.crt"),
    ("dc1-server-consul-0-key.pem", "client_certs/server.key"),
    ("dc1-cli-consul-0.pem", "client_certs/client.crt"),
    ("dc1-cli-consul-0-key.pem", "client_certs/client.key"),
    ("consul-agent-ca.pem", "hostname/CertAuth.crt"),
    ("dc1-server-consul-0.pem", "hostname/Alice.crt"),
    ("dc1-server-consul-0-key.pem", "hostname/Alice.key"),
    ("consul-agent-ca.pem", "ca_path/ca.crt"),
];

pub fn generate(binary: &Path, directory: &Path) -> Result<()> {
    fs::create_dir(directory)?;
    for command in COMMANDS {
        stdout_of(Command::new(binary).args(command.split(' ')).current_dir(directory))?;
    }
    for (saved, wanted) in FILES {
        let wanted = directory.join(wanted);
        fs::create_dir_all(wanted.parent().unwrap_or(directory))?;
        fs::copy(directory.join(saved), wanted)?;
    }
    Ok(())
}
