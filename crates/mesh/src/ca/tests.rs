use std::sync::Arc;

use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, UnixTime};
use tribune_model::{CaConfig, CaRoot, CaRoots, Issued, ServiceName, Subject};
use webpki::{ALL_VERIFICATION_ALGS, EndEntityCert, KeyUsage, anchor_from_trusted_cert};

use super::*;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn root(serial: u64) -> Root {
    Root::new(&CaConfig::built_in(Default::default()).settings().unwrap(), "t.consul", serial, NOW)
        .unwrap()
}

fn sign(
    by: &Root,
    earlier: &[CaRoot],
    subject: &Subject,
    hosts: &[&str],
) -> Result<Issued, CaError> {
    let retired = earlier.iter().map(|root| CaRoot { active: false, ..root.clone() });
    let roots = retired.chain([by.public.clone()]).collect();
    let roots = Arc::new(CaRoots { trust_domain: "t.consul".into(), roots, ..CaRoots::default() });
    let (_, request) = signing_request(&Vec::from_iter(hosts.iter().map(ToString::to_string)))?;
    let lifetime = Duration::from_secs(3600);
    let order =
        Order { subject, request: &request, datacenter: "dc1", lifetime, serial: 9, now: NOW };
    Signer::new(roots, &by.private_key)?.sign(&order)
}

fn chain(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::unwrap).collect()
}

fn web() -> Subject {
    Subject::Service(ServiceName::new("web"))
}

#[test]
fn only_checked_names_are_taken_from_a_request() {
    let (root, agent) = (root(1), Subject::Agent("n1".into()));
    let names = |subject, hosts| {
        let chain = chain(&sign(&root, &[], subject, hosts).ok()?.chain);
        let leaf = EndEntityCert::try_from(&chain[0]).unwrap();
        Some(leaf.valid_uri_names().chain(leaf.valid_dns_names()).collect::<Vec<_>>().join(" "))
    };
    let web = web();
    assert_eq!(
        names(&web, &["bank.example"]).unwrap(),
        "spiffe://t.consul/ns/default/dc/dc1/svc/web"
    );
    assert_eq!(
        names(&agent, &["n1.example"]).unwrap(),
        "spiffe://t.consul/agent/client/dc/dc1/id/n1 n1.example"
    );
    assert_eq!(
        [names(&agent, &["Server.dc1.consul"]), names(&agent, &["*.dc1.consul"])],
        [None, None]
    );
}

#[test]
fn a_new_leaf_is_trusted_by_either_root_only_if_it_is_cross_signed() {
    let (old, mut new) = (root(1), root(2));
    let is_trusted = |signer: &Root, trusted: &Root| {
        let issued = sign(signer, std::slice::from_ref(&old.public), &web(), &[]).unwrap();
        let (chain, root) = (chain(&issued.chain), chain(&trusted.public.root_cert));
        let now = UnixTime::since_unix_epoch(NOW.as_duration().unsigned_abs());
        let (anchors, leaf) = (
            [anchor_from_trusted_cert(&root[0]).unwrap()],
            EndEntityCert::try_from(&chain[0]).unwrap(),
        );
        leaf.verify_for_usage(
            ALL_VERIFICATION_ALGS,
            &anchors,
            &chain[1..],
            now,
            KeyUsage::client_auth(),
            None,
            None,
        )
        .is_ok()
    };
    assert!(is_trusted(&new, &new) && !is_trusted(&new, &old));
    new.public.intermediate_certs = vec![cross_sign(&new.public, &old, 3, NOW).unwrap()];
    assert!(is_trusted(&new, &new) && is_trusted(&new, &old));
}

#[test]
fn a_leaf_is_renewed_with_time_to_spare() {
    let issued = sign(&root(1), &[], &web(), &[]).unwrap();
    let due = |luck| crate::renewal_time(&issued, NOW, luck).duration_since(NOW).as_mins();
    assert_eq!([due(0.0), due(1.0)], [30, 42]);
}
