//! `terminating-gateway`: services without sidecars, for which a gateway takes the mesh's traffic.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::check_host;
use crate::encoding::records;
use crate::mesh::check_name;
use crate::{DefaultTenant, ServiceName, WILDCARD};

const MAX_LINKED_SERVICES: usize = 1024;
const MAX_ADDRESSES: usize = 256;

records! {
    pub struct TerminatingGateway {
        pub services: Vec<LinkedService>,
    }

    pub struct LinkedService {
        /// `*` is every service that has no way into the mesh of its own.
        pub name: String,
        /// Turns TLS on.
        #[serde(rename = "CAFile")]
        pub ca_file: String,
        pub cert_file: String,
        pub key_file: String,
        /// Also the name that the service's certificate must have.
        #[serde(rename = "SNI")]
        pub sni: String,
        pub disable_auto_host_rewrite: bool,
        pub namespace: DefaultTenant,
        pub partition: DefaultTenant,
    }

    /// In `service-defaults`: where a service is that the catalog does not have.
    pub struct OutsideAddresses {
        /// IP addresses or names.
        pub addresses: Vec<String>,
        pub port: u16,
    }
}

impl TerminatingGateway {
    /// By its name, or else by the wildcard.
    pub fn link(&self, service: &ServiceName) -> Option<&LinkedService> {
        let named = self.services.iter().find(|it| ServiceName::new(&it.name) == *service);
        named.or_else(|| self.services.iter().find(|it| it.name == WILDCARD))
    }

    pub(crate) fn validate(&self) -> Result<(), String> {
        if self.services.len() > MAX_LINKED_SERVICES {
            return Err(format!("a gateway may name {MAX_LINKED_SERVICES} services"));
        }
        let mut names = BTreeSet::new();
        for LinkedService { name, ca_file, cert_file, key_file, .. } in &self.services {
            check_name(name)?;
            if !names.insert(ServiceName::new(name)) {
                return Err(format!("the service {name:?} is there twice"));
            } else if cert_file.is_empty() != key_file.is_empty()
                || ca_file.is_empty() && !cert_file.is_empty()
            {
                return Err(format!("give {name:?} a CAFile alone, or with CertFile and KeyFile"));
            }
        }
        Ok(())
    }
}

impl LinkedService {
    pub(crate) fn warning(&self) -> Option<String> {
        let name = &self.name;
        match (self.ca_file.is_empty(), self.sni.is_empty()) {
            (true, false) => {
                Some(format!("{name:?} is sent plaintext, whatever its SNI: add a CAFile"))
            }
            (false, true) => Some(format!(
                "any certificate that its CAFile has signed will pass for {name:?}: add an SNI"
            )),
            _ => None,
        }
    }
}

impl OutsideAddresses {
    pub(crate) fn validate(&self) -> Result<(), String> {
        if self.port == 0 || !(1..=MAX_ADDRESSES).contains(&self.addresses.len()) {
            return Err(format!("it needs a Port, and from 1 to {MAX_ADDRESSES} Addresses"));
        }
        let mut seen = BTreeSet::new();
        for address in &self.addresses {
            if address.contains(WILDCARD) || !seen.insert(address.to_lowercase()) {
                return Err(format!("give {address:.80?} once, and without a wildcard"));
            } else if address.parse::<IpAddr>().is_err() {
                check_host(address)?;
            }
        }
        Ok(())
    }
}
