//! SPIFFE IDs, in Consul's forms. A service's name is in lower case there, as it is in every key,
//! so that no spelling of it escapes an intention.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha2::{Digest, Sha256};
use tribune_model::{MAX_SERVICE_NAME_BYTES, ServiceName, Subject};
use tribune_routing::Place;

/// How the names start that every ingress gateway may have in its certificate.
pub const INGRESS_WILDCARD: &str = "*.ingress.";

/// All but RFC 3986's unreserved characters, so that a name is always one segment.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// One datacenter's mesh.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Realm {
    pub trust_domain: String,
    pub datacenter: String,
}

impl Realm {
    pub fn uri(&self, subject: &Subject) -> String {
        let Self { trust_domain, datacenter } = self;
        match subject {
            Subject::Service(name) | Subject::Ingress { service: name, .. } => {
                self.service_prefix() + &escaped(name.as_str())
            }
            Subject::Agent(node) => {
                format!("spiffe://{trust_domain}/agent/client/dc/{datacenter}/id/{}", escaped(node))
            }
        }
    }

    pub fn service_uri(&self, name: &ServiceName) -> String {
        self.uri(&Subject::Service(name.clone()))
    }

    /// What every service's ID starts with, and no agent's.
    pub fn service_prefix(&self) -> String {
        format!("spiffe://{}/ns/default/dc/{}/svc/", self.trust_domain, self.datacenter)
    }

    /// The name by which a proxy asks for a service, in its TLS handshake.
    pub fn server_name(&self, service: &ServiceName) -> String {
        format!("{service}.default.{}.internal.{}", self.datacenter, self.trust_domain)
    }

    /// As [`Self::server_name`], for a target of a discovery chain.
    pub fn name_of(&self, Place { service, subset, datacenter, peer }: &Place) -> String {
        let (dot, trust_domain) = (if subset.is_empty() { "" } else { "." }, &self.trust_domain);
        match peer.is_empty() {
            true => format!("{subset}{dot}{service}.default.{datacenter}.internal.{trust_domain}"),
            false => format!("{subset}{dot}{service}.default.{peer}.external.{trust_domain}"),
        }
    }

    /// As [`Self::server_name`], for one address of a service that is outside the catalog.
    pub fn name_at(&self, service: &ServiceName, address: &str) -> String {
        let digest = Sha256::digest(address.to_lowercase());
        let label: String = digest[..6].iter().map(|byte| format!("{byte:02x}")).collect();
        format!("destination-{label}.{}", self.server_name(service))
    }

    /// As [`Self::server_name`], for a prepared query.
    pub fn query_server_name(&self, query: &str) -> String {
        format!("{query}.default.{}.query.{}", self.datacenter, self.trust_domain)
    }
}

/// Whether a certificate can be for this name.
pub fn is_certifiable(name: &str) -> bool {
    !name.is_empty() && !name.contains('*') && name.len() <= MAX_SERVICE_NAME_BYTES
}

fn escaped(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED).to_string()
}

/// The service that a SPIFFE ID names, and where. `None` for any other URI.
pub fn parse_service_uri(uri: &str) -> Option<(Realm, ServiceName)> {
    let segments: Vec<_> = uri.strip_prefix("spiffe://")?.split('/').collect();
    let [trust_domain, "ns", "default", "dc", datacenter, "svc", name] = segments[..] else {
        return None;
    };
    let name = percent_decode_str(name).decode_utf8().ok().filter(|name| !name.is_empty())?;
    let realm = Realm { trust_domain: trust_domain.to_lowercase(), datacenter: datacenter.into() };
    Some((realm, ServiceName::new(&name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pose_as_another() {
        let realm = Realm { trust_domain: "t.consul".into(), datacenter: "dc1".into() };
        let uri = |name| realm.service_uri(&ServiceName::new(name));
        assert_eq!(uri("Web"), "spiffe://t.consul/ns/default/dc/dc1/svc/web");
        for name in ["a/svc/db", "db?", "db#", "d%62", "bücher"] {
            assert_eq!(
                parse_service_uri(&uri(name)),
                Some((realm.clone(), ServiceName::new(name)))
            );
        }
        assert_eq!(parse_service_uri(&realm.uri(&Subject::Agent("db".into()))), None);
    }
}
