//! Nothing here connects: `Method::new` only reads.

use serde_json::json;

use crate::signer::Signer;
use crate::{method, with};

const URL: &str = "https://issuer.invalid";

#[test]
fn what_go_clients_send_is_accepted() {
    let config = json!({
        "jwksurl": URL, "JWKSCACert": "", "JWTValidationPubKeys": null, "BoundAudiences": "a",
        "OIDCClientID": "", "OIDCScopes": [], "VerboseOIDCLogging": false, "ExpirationLeeway": 0,
    });
    assert_eq!(format!("{:?}", method("jwt", config)), "Ok(Method(jwt))");
}

#[test]
fn a_mistake_is_named() {
    let identity = rcgen::generate_simple_self_signed(["a".to_owned()]).unwrap();
    let signer = Signer::new("ES256", "a");
    let jwt = |changes| ("jwt", with(json!({"JWKSURL": URL}), changes));
    let key = |pem: String| ("jwt", json!({"JWTValidationPubKeys": [pem]}));
    let cluster = json!({"Host": URL, "CACert": identity.cert.pem(), "ServiceAccountJWT": signer.token(&json!({}))});
    let kubernetes = |changes| ("kubernetes", with(cluster.clone(), changes));
    for ((kind, config), phrase) in [
        (("oidc", json!({})), "Consul Enterprise"),
        (("aws-iam", json!({})), "not supported"),
        (("jwt", json!({})), "exactly one of"),
        (
            ("jwt", json!({"OIDCDiscoveryURL": format!("{URL}/.well-known/openid-configuration")})),
            "remove the",
        ),
        (jwt(json!({"OIDCDiscoveryURL": URL})), "exactly one of"),
        (jwt(json!({"BoundAudience": "a"})), "BoundAudience"),
        (jwt(json!({"BoundAudiences": 1})), "list of strings"),
        (jwt(json!({"JWKSURL": "file:///keys"})), "not an HTTP or HTTPS URL"),
        (jwt(json!({"JWKSCACert": "ca.pem"})), "no usable certificate"),
        (jwt(json!({"OIDCDiscoveryCACert": "a"})), "no use without OIDCDiscoveryURL"),
        (jwt(json!({"OIDCClientID": "a"})), "only for the type \"oidc\""),
        (jwt(json!({"JWTSupportedAlgs": ["HS256"]})), "cannot have \"HS256\""),
        (jwt(json!({"ClaimMappings": {"a": "x", "b": "x"}})), "two claims to \"x\""),
        (jwt(json!({"ExpirationLeeway": 300})), "write \"300s\""),
        (jwt(json!({"NotBeforeLeeway": "soon"})), "NotBeforeLeeway"),
        (key("key.pem".to_owned()), "JWTValidationPubKeys[0] is not PEM"),
        (key(identity.signing_key.serialize_pem()), "PRIVATE KEY block"),
        (key(signer.pem().repeat(2)), "several"),
        (kubernetes(json!({"Host": null})), "Host is required"),
        (kubernetes(json!({"CACert": null})), "CACert is required"),
        (kubernetes(json!({"ServiceAccountJWT": "token"})), "not a JWT"),
        (kubernetes(json!({"MapNamespaces": true})), "MapNamespaces"),
    ] {
        let error = method(kind, config).unwrap_err();
        assert!(error.contains(phrase), "{phrase}: {error}");
    }
}
