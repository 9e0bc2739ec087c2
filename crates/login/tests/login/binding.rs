use serde_json::json;

use crate::signer::{Signer, current};
use crate::{assert_denied, method, with};

#[tokio::test]
async fn nomads_rules_tell_services_from_tasks() {
    let signer = Signer::new("RS256", "a");
    let config = json!({
        "JWTValidationPubKeys": [signer.pem()],
        "JWTSupportedAlgs": ["RS256"],
        "BoundAudiences": ["consul.io"],
        "ClaimMappings": {"nomad_namespace": "nomad_namespace", "nomad_service": "nomad_service"},
    });
    let method = method("jwt", config).unwrap();
    let task = with(current(), json!({"aud": "consul.io", "nomad_namespace": "default"}));
    let service = with(task.clone(), json!({"nomad_service": "Web"}));
    for (claims, name) in [(task, ""), (service, "web")] {
        let identity = method.verify(&signer.token(&claims)).await.unwrap();
        assert_eq!(identity.matches(r#""nomad_service" in value"#), Ok(!name.is_empty()));
        assert_eq!(identity.matches(r#""nomad_service" not in value"#), Ok(name.is_empty()));
        assert_eq!(identity.interpolate("${value.nomad_service}").unwrap(), name);
        let role = identity.interpolate("nomad-${ value.nomad_namespace }-tasks");
        assert_eq!(role.unwrap(), "nomad-default-tasks");
    }
}

#[tokio::test]
async fn claims_are_mapped_by_name_or_pointer() {
    let signer = Signer::new("ES256", "a");
    let config = json!({
        "JWTValidationPubKeys": [signer.pem()],
        "ClaimMappings": {"/org/a~1b": "team", "http://x/n": "n", "Admin": "admin", "sly": "sly"},
        "ListClaimMappings": {"/org/groups": "groups", "role": "roles"},
    });
    let method = method("jwt", config).unwrap();
    let claims = json!({
        "org": {"a/b": "Ops", "groups": ["dev", 7]},
        "http://x/n": 42.0,
        "Admin": true,
        "role": "one",
        "sly": "\u{212a}${value.n}",
    });
    let token = |changes| signer.token(&with(with(current(), claims.clone()), changes));
    let identity = method.verify(&token(json!({}))).await.unwrap();
    for (selector, expected) in [
        ("", true),
        ("value.team == Ops and value.n == 42 and value.admin == true", true),
        ("dev in list.groups and 7 in list.groups and one in list.roles", true),
        ("value.team == ops or de in list.groups", false),
    ] {
        assert_eq!(identity.matches(selector), Ok(expected), "{selector}");
    }
    assert_eq!(identity.interpolate("X${value.sly}").unwrap(), "X\u{212a}${value.n}");
    assert_denied(&method, &token(json!({"Admin": [true]})), "use ListClaimMappings").await;
    assert_denied(&method, &token(json!({"role": [{}]})), "not a list of plain values").await;

    assert_eq!(method.check_selector("a in list.groups"), Ok(()));
    assert!(method.check_selector("values.team == a").unwrap_err().contains("did you mean"));
    assert_eq!(method.check_bind_name("a-${value.team}").unwrap(), "a-sample");
    assert!(method.check_bind_name("${list.groups}").unwrap_err().contains("value.team"));
    assert!(method.check_bind_name("${value.team").unwrap_err().contains("never closed"));
}
