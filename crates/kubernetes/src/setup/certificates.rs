//! The agents' CA, and their certificates.

use std::collections::BTreeMap;
use std::fs;
use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use tribune_tls::authority::{Authority, CaRequest, CertRequest, Holder, Validity};

use super::secrets::Secrets;
use super::{Ca, Certificate, Plan};

/// A hash of the CA and the names.
const ISSUED_FOR: &str = "tribune/issued-for";
const RENEW_AFTER: &str = "tribune/renew-after";
const NODES_PER_PAGE: u32 = 50;
const CA_DAYS: u16 = 3650;
/// Half of a certificate's life.
const RENEWAL: SignedDuration = SignedDuration::from_hours(24 * 182);

/// Returns the CA's certificates.
pub async fn keep(
    client: &Client,
    secrets: &Secrets,
    ca: &Ca,
    plan: &Plan,
) -> Result<Vec<CertificateDer<'static>>> {
    if ca.generate && secrets.get(&ca.certificate).await?.is_none() {
        // A key that has signed nothing is from an attempt that was cut short.
        for Certificate { secret, .. } in &plan.certificates {
            ensure!(
                secrets.find(secret).await?.is_none(),
                "the Secret {} is gone: restore it, or delete {secret} too for a new CA",
                ca.certificate.name
            );
        }
        let (_, pair) = Authority::generate(&CaRequest {
            validity: Validity::days(CA_DAYS),
            ..CaRequest::default()
        })?;
        for (entry, pem) in [(&ca.key, pair.key), (&ca.certificate, pair.certificate)] {
            secrets.put(&entry.name, [(entry.key.clone(), pem)].into(), BTreeMap::new()).await?;
        }
    }
    let trusted = secrets.require(&ca.certificate).await?;
    for certificate in &plan.certificates {
        let request = request(client, certificate, plan).await?;
        let subject = format!("{trusted}{:?}{:?}", request.dns_names, request.addresses);
        let issued_for = hex::encode(digest(&SHA256, subject.as_bytes()));
        let found = secrets.find(&certificate.secret).await?.unwrap_or_default();
        if is_due(found.annotations(), &issued_for, Timestamp::now()) {
            let pair = authority(&trusted, &secrets.require(&ca.key).await?)?.issue(&request)?;
            let values = [("tls.crt".into(), pair.certificate), ("tls.key".into(), pair.key)];
            secrets.put(&certificate.secret, values.into(), renewal_notes(issued_for)).await?;
        }
    }
    Ok(CertificateDer::pem_slice_iter(trusted.as_bytes()).collect::<Result<_, _>>()?)
}

/// The annotations of a Secret whose certificate is new.
pub fn renewal_notes(issued_for: String) -> BTreeMap<String, String> {
    let renew_after = format!("{:.0}", Timestamp::now() + RENEWAL);
    [(ISSUED_FOR.into(), issued_for), (RENEW_AFTER.into(), renew_after)].into()
}

pub fn is_due(annotations: &BTreeMap<String, String>, issued_for: &str, now: Timestamp) -> bool {
    let renew_after = annotations.get(RENEW_AFTER).and_then(|time| time.parse::<Timestamp>().ok());
    annotations.get(ISSUED_FOR).is_none_or(|it| it != issued_for)
        || renew_after.is_none_or(|time| time <= now)
}

async fn request(client: &Client, certificate: &Certificate, plan: &Plan) -> Result<CertRequest> {
    let holder = if certificate.is_server { Holder::Server } else { Holder::Client };
    let mut request = CertRequest::new(holder, &plan.datacenter, &plan.domain);
    request.dns_names.extend(certificate.names.iter().cloned());
    request.addresses.extend(&certificate.addresses);
    if !certificate.is_server {
        request.addresses.extend(node_addresses(client).await?);
    }
    request.addresses.sort();
    request.addresses.dedup();
    Ok(request)
}

/// A page at a time, since a Node is large.
async fn node_addresses(client: &Client) -> Result<Vec<IpAddr>> {
    let (mut params, mut found) = (ListParams::default().limit(NODES_PER_PAGE), Vec::new());
    loop {
        let page = Api::<Node>::all(client.clone()).list(&params).await?;
        let addresses = page.items.into_iter().filter_map(|node| node.status?.addresses).flatten();
        found.extend(addresses.filter_map(|it| it.address.parse::<IpAddr>().ok()));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(found);
        }
    }
}

fn authority(certificate: &str, key: &str) -> Result<Authority> {
    let directory = tempfile::tempdir()?;
    let [certificate_file, key_file] = ["caCert", "caKey"].map(|name| directory.path().join(name));
    fs::write(&certificate_file, certificate).and(fs::write(&key_file, key))?;
    Authority::load(&certificate_file, &key_file).context("global.tls.caCert and caKey cannot sign")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_is_due_with_time_or_for_other_names() {
        let notes = [(ISSUED_FOR, "a"), (RENEW_AFTER, "2030-01-01T00:00:00Z")];
        let notes = notes.map(|(key, value)| (key.into(), value.into())).into();
        let due =
            |names, year| is_due(&notes, names, format!("{year}-06-01T00:00:00Z").parse().unwrap());
        assert_eq!([due("a", 2029), due("b", 2029), due("a", 2030)], [false, true, true]);
        assert!(is_due(&BTreeMap::new(), "a", Timestamp::UNIX_EPOCH));
    }
}
