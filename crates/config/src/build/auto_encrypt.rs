//! `auto_encrypt`

use std::net::IpAddr;

use tribune_model::AutoEncrypt;

use super::Builder;
use crate::Role;

const NAMES: &[&str] = &["auto_encrypt.dns_san", "auto_encrypt.ip_san"];

impl Builder<'_> {
    pub(super) fn auto_encrypt(&mut self, role: Role) -> AutoEncrypt {
        let settings = self.settings;
        let (own, other, whose) = match role.is_server() {
            true => ("auto_encrypt.allow_tls", "auto_encrypt.tls", "clients"),
            false => ("auto_encrypt.tls", "auto_encrypt.allow_tls", "servers"),
        };
        if settings.is_on(other) {
            self.findings.error(
                settings.at(other),
                format!("`{other}` is only for {whose}"),
                format!("on this agent it is `{own}`"),
            );
        }
        if !settings.is_on("auto_encrypt.tls") {
            self.unused(NAMES, "`auto_encrypt.tls` is off");
        }
        let Some(switch) = settings.get(own).filter(|_| settings.is_on(own)) else {
            return AutoEncrypt::Off;
        };
        if !role.is_server() {
            // The agent's token goes to whoever answers as a server.
            self.require_ca("internal_rpc", own, switch);
            return AutoEncrypt::Asks(self.hosts());
        }
        if settings.bool("connect.enabled") == Some(false) {
            self.findings.error(
                &switch.at,
                format!("`{own}` needs the mesh's CA"),
                "remove `connect { enabled = false }`",
            );
        }
        if self.tls_file("internal_rpc", "cert_file").is_none() {
            self.findings.warn(
                &switch.at,
                "clients cannot ask this server for a certificate, since it has none itself",
                "set `cert_file` and `key_file`, from `tribune tls cert create -server`",
            );
        }
        AutoEncrypt::Grants
    }

    fn hosts(&mut self) -> Vec<String> {
        let [names, addresses] = [NAMES[0], NAMES[1]].map(|key| self.settings.items(key));
        for address in addresses.iter().filter(|it| it.text().parse::<IpAddr>().is_err()) {
            let message = format!("{:?} is not an IP address", address.text());
            self.findings.error(&address.at, message, "a name goes in `dns_san`");
        }
        for name in names.iter().filter(|it| AutoEncrypt::refuses_name(it.text())) {
            let message =
                format!("servers will not certify {:?}, which could be one of theirs", name.text());
            self.findings.error(
                &name.at,
                message,
                "use a name with no `*` that does not start with `server.`",
            );
        }
        let given = names.iter().chain(addresses).map(|host| host.text());
        ["localhost", "127.0.0.1", "::1"].into_iter().chain(given).map(String::from).collect()
    }
}
