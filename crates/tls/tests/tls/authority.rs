use std::fs;

use super::*;

#[tokio::test]
async fn a_ca_made_by_openssl_signs_certificates() {
    let directory = TempDir::new().unwrap();
    for name in ["root", "intermediate"] {
        let authority = Authority::load(&fixture(name), &fixture(&format!("{name}-key"))).unwrap();
        let pair = authority.issue(&CertRequest::new(Holder::Server, "dc1", "consul.")).unwrap();
        let ca =
            Pair { certificate: fs::read_to_string(fixture(name)).unwrap(), key: String::new() };
        let settings = strict(pair.install(&ca, directory.path(), name).unwrap());
        assert!(role(&settings, &settings).await.may_act_as_server());
    }
}

#[test]
fn only_a_current_ca_with_its_own_key_loads() {
    let refusal = |ca: &Path, key: &Path| Authority::load(ca, key).err().unwrap().to_string();
    assert!(refusal(&fixture("root"), &fixture("ec-key")).contains("not the key of the CA"));
    assert!(refusal(&fixture("ec"), &fixture("ec-key")).contains("it is not a CA"));

    let until = SystemTime::now() - Duration::from_secs(60);
    let validity = Validity { from: SystemTime::UNIX_EPOCH, until };
    let (_, ca) = Authority::generate(&CaRequest { validity, ..CaRequest::default() }).unwrap();
    let directory = TempDir::new().unwrap();
    let files = ca.install(&ca, directory.path(), "old").unwrap();
    assert!(refusal(&files.cert_file.unwrap(), &files.key_file.unwrap()).contains("has expired"));
}

#[test]
fn a_name_outside_the_constraints_is_refused() {
    let permitted_names = vec!["consul".into(), "localhost".into()];
    let (ca, _) =
        Authority::generate(&CaRequest { permitted_names, ..CaRequest::default() }).unwrap();
    let mut request = CertRequest::new(Holder::Server, "dc1", "consul");
    assert!(ca.issue(&request).is_ok());
    request.dns_names.push("example.com".into());
    assert!(ca.issue(&request).err().unwrap().to_string().contains("name constraints"));
}

#[test]
fn keys_are_sec1_and_name_the_p256_curve_as_consul_needs() {
    const P256: &[u8] = &[0x06, 0x08, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07];
    let key = pem::parse(Pki::new().ca.key).unwrap();
    assert_eq!(key.tag(), "EC PRIVATE KEY");
    assert!(key.contents().windows(P256.len()).any(|bytes| bytes == P256));
}
