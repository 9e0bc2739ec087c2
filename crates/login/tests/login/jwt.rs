use aws_lc_rs::hmac;
use serde_json::json;
use tribune_login::MAX_TOKEN_BYTES;

use crate::mock::Mock;
use crate::signer::{Signer, base64, current, from_now};
use crate::{assert_denied, method, with};

#[tokio::test]
async fn every_algorithm_verifies_with_pem_and_jwks() {
    let server = Mock::start().await;
    for algorithm in "RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA".split(' ') {
        let (signer, other) = (Signer::new(algorithm, "a"), Signer::new("ES256", "b"));
        server.reply("/", 200, json!({"keys": [{"kty": "new"}, other.jwk(), signer.jwk()]}));
        let token = signer.token(&current());
        let mut altered: Vec<_> = token.split('.').collect();
        let claims = base64(with(current(), json!({"sub": "root"})).to_string());
        altered[1] = &claims;
        for config in [
            json!({"JWTValidationPubKeys": [other.pem(), signer.pem()]}),
            json!({"JWKSURL": server.url, "JWKSCACert": server.ca}),
        ] {
            let method = method("jwt", config).unwrap();
            assert_eq!(method.verify(&format!("{token}\r\n")).await.err(), None, "{algorithm}");
            assert_denied(&method, &altered.join("."), "signature matches none").await;
        }
    }
}

#[tokio::test]
async fn a_bad_token_is_denied_with_its_reason() {
    let signer = Signer::new("ES256", "a");
    let config = json!({
        "JWTValidationPubKeys": [signer.pem(), Signer::new("RS256", "a").pem()],
        "JWTSupportedAlgs": ["ES256"],
        "BoundIssuer": "us",
        "BoundAudiences": ["consul.io", "other"],
    });
    let method = method("jwt", config).unwrap();
    let good = with(current(), json!({"iss": "us", "aud": ["x", "other"]}));
    method.verify(&signer.token(&good)).await.unwrap();

    let changed = |changes| signer.token(&with(good.clone(), changes));
    let unsigned =
        |alg| format!("{}.{}", base64(json!({"alg": alg}).to_string()), base64(good.to_string()));
    let public_secret = hmac::Key::new(hmac::HMAC_SHA256, signer.pem().as_bytes());
    let tag = base64(hmac::sign(&public_secret, unsigned("HS256").as_bytes()));
    for (token, reason) in [
        (changed(json!({"iat": from_now(-200), "exp": from_now(-100)})), "expired"),
        (changed(json!({"iat": from_now(-300), "exp": null})), "ExpirationLeeway"),
        (changed(json!({"exp": 0})), "expired"),
        (changed(json!({"iat": null, "exp": null})), "never expires"),
        (changed(json!({"exp": "never"})), "not a number"),
        (changed(json!({"nbf": from_now(1800)})), "not yet valid"),
        (changed(json!({"nbf": 1e300, "exp": 1e301})), "not yet valid"),
        (changed(json!({"iss": "them"})), "wrong issuer"),
        (changed(json!({"iss": null})), "wrong issuer"),
        (changed(json!({"aud": "consul"})), "wrong audience"),
        (changed(json!({"aud": null})), "wrong audience"),
        (signer.token(&json!([])), "not a JSON object"),
        (signer.sign(&json!({"alg": "ES256", "crit": ["b64"]}), &good), "`crit`"),
        (Signer::new("ES256", "a").token(&good), "signature matches none"),
        (Signer::new("RS256", "a").token(&good), "wrong algorithm"),
        (format!("{}.{tag}", unsigned("HS256")), "wrong algorithm"),
        (format!("{}.", unsigned("none")), "unsigned"),
        (format!("{}.", unsigned("ES256")), "unsigned"),
        ("5f0c6b52-7a0e-4c0b-9d55-0d0a4c1b7e11".to_owned(), "not a JWT"),
        (String::new(), "not a JWT"),
        ("a".repeat(MAX_TOKEN_BYTES + 1), "longer than"),
    ] {
        assert_denied(&method, &token, reason).await;
    }
}

#[tokio::test]
async fn a_token_with_an_audience_needs_it_bound() {
    let signer = Signer::new("ES256", "a");
    let method = method("jwt", json!({"JWTValidationPubKeys": signer.pem()})).unwrap();
    assert_denied(&method, &signer.token(&with(current(), json!({"aud": "a"}))), "BoundAudiences")
        .await;
}

#[tokio::test]
async fn leeway_is_a_duration_the_default_or_none() {
    let signer = Signer::new("ES256", "a");
    for (leeway, age, is_accepted) in [
        (json!(0), 2, true),
        (json!("0s"), 100, false),
        (json!("1h"), 100, true),
        (json!(3_600_000_000_000_u64), 100, true),
        (json!(-1), 2, false),
        (json!("-1s"), 2, false),
    ] {
        let config = json!({"JWTValidationPubKeys": [signer.pem()], "ClockSkewLeeway": leeway});
        let token = signer.token(&json!({"exp": from_now(-age)}));
        let outcome = method("jwt", config).unwrap().verify(&token).await;
        assert_eq!(outcome.is_ok(), is_accepted, "{leeway}");
    }
}

#[tokio::test]
async fn a_certificate_serves_as_its_key() {
    for algorithm in ["RS256", "ES256", "EdDSA"] {
        let signer = Signer::new(algorithm, "a");
        let method = method("jwt", json!({"JWTValidationPubKeys": [signer.certificate()]}));
        let (method, token) = (method.unwrap(), signer.token(&current()));
        // Spawned, because servers need the future to be `Send`.
        let outcome = tokio::spawn(async move { method.verify(&token).await }).await.unwrap();
        assert_eq!(outcome.err(), None, "{algorithm}");
    }
}
