use std::fs;

use expect_test::expect;

use super::*;

#[tokio::test]
async fn openssl_keys_chains_and_self_signed_certificates_work() {
    let (rsa, ec) = (from_fixtures("rsa", "rsa-key"), from_fixtures("ec", "ec-key"));
    assert!(role(&rsa, &ec).await.may_act_as_server());
    assert!(role(&ec, &rsa).await.may_act_as_server());
    let mut own_ca = from_fixtures("root", "root-key");
    (own_ca.verify_outgoing, own_ca.verify_server_hostname) = (true, false);
    role(&own_ca, &own_ca).await;
}

#[tokio::test]
async fn files_saved_on_windows_work_from_a_ca_path() {
    let directory = TempDir::new().unwrap();
    fs::create_dir(directory.path().join("nested")).unwrap();
    let copy = |name: &str| {
        let text = fs::read_to_string(fixture(name)).unwrap().replace('\n', "\r\n");
        let path = directory.path().join("nested").join(name);
        fs::write(&path, format!("\u{feff}{text}")).unwrap();
        Some(path)
    };
    copy("root");
    let settings = strict(TlsProtocol {
        ca_path: Some(directory.path().into()),
        cert_file: copy("ec"),
        key_file: copy("ec-key"),
        ..TlsProtocol::default()
    });
    assert!(role(&from_fixtures("rsa", "rsa-key"), &settings).await.may_act_as_server());
}

#[test]
fn each_mistake_names_its_key_file_and_fix() {
    let changed = |change: fn(&mut TlsProtocol)| {
        let mut settings = from_fixtures("ec", "ec-key");
        change(&mut settings.internal_rpc);
        settings
    };
    let mistakes = [
        from_fixtures("missing", "ec-key"),
        from_fixtures("ec-key", "ec-key"),
        from_fixtures("ec", "ec"),
        from_fixtures("ec", "rsa-key"),
        from_fixtures("ec", "encrypted-pkcs8"),
        from_fixtures("ec", "encrypted-legacy"),
        changed(|rpc| rpc.key_file = None),
        changed(|rpc| (rpc.cert_file, rpc.key_file) = (None, None)),
        changed(|rpc| rpc.ca_file = None),
        changed(|rpc| rpc.ca_path = rpc.ca_file.take()),
        changed(|rpc| rpc.ca_file = Some("/dev/zero".into())),
    ];
    let errors = mistakes.map(|settings| format!("{}\n", Tls::load(&settings).unwrap_err()));
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tls/openssl/");
    expect![[r#"
        cannot use cert_file "missing.pem": it does not exist; correct the path
        cannot use cert_file "ec-key.pem": it holds no PEM certificate; name a file with a BEGIN CERTIFICATE line, converting DER or PKCS #12 with openssl
        cannot use key_file "ec.pem": it holds no PEM private key; name a file with a BEGIN PRIVATE KEY, RSA PRIVATE KEY or EC PRIVATE KEY line
        cannot use key_file "rsa-key.pem": it is not the key of the first certificate in cert_file "ec.pem"; use the key that was made with it, and put any CAs after it
        cannot use key_file "encrypted-pkcs8.pem": the key is encrypted; decrypt it with `openssl pkey -in KEY -out NEW_KEY`
        cannot use key_file "encrypted-legacy.pem": the key is encrypted; decrypt it with `openssl pkey -in KEY -out NEW_KEY`
        cannot use cert_file "ec.pem": key_file must be set too
        verify_incoming needs cert_file and key_file, in tls.internal_rpc or tls.defaults
        verify_incoming needs ca_file or ca_path, in tls.internal_rpc or tls.defaults
        cannot use ca_path "root.pem": it is not a directory; name a single file with ca_file
        cannot use ca_file "/dev/zero": it is larger than 16 MiB; name a PEM file
    "#]].assert_eq(&errors.concat().replace(directory, ""));
}

#[test]
fn an_expired_certificate_loads_and_its_review_gives_the_date() {
    let pki = Pki::new();
    let mut settings = pki.expired_server();
    settings.https = settings.internal_rpc.clone();
    let tls = Tls::load(&settings).unwrap();
    let read = tribune_tls::review::read(settings.https.cert_file.as_ref().unwrap());
    assert_eq!(read[0].not_after.to_string(), "2020-09-13T12:26:40Z");
    tls.reload(&pki.agent(Holder::Server, "dc1")).unwrap();
}
