use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time::{self, Instant};
use tribune_login::Method;

use crate::mock::Mock;
use crate::signer::{Signer, base64, current};
use crate::{assert_denied, assert_unavailable, method, with};

async fn publishing(signer: &Signer) -> (Mock, Method) {
    let server = Mock::start().await;
    server.reply("/keys", 200, json!({"keys": [signer.jwk()]}));
    let config = json!({"JWKSURL": format!("{}/keys", server.url), "JWKSCACert": server.ca});
    (server, method("jwt", config).unwrap())
}

async fn skip_minutes(minutes: u64) {
    time::pause();
    time::advance(Duration::from_secs(minutes * 60)).await;
    time::resume();
}

#[tokio::test]
async fn keys_are_fetched_once_and_again_for_a_new_id() {
    let (old, new) = (Signer::new("ES256", "old"), Signer::new("ES256", "new"));
    let (server, method) = publishing(&old).await;
    let token = old.token(&current());
    assert!(join_all((0..20).map(|_| method.verify(&token))).await.iter().all(Result::is_ok));
    method.verify(&old.sign(&json!({"alg": "ES256"}), &current())).await.unwrap();
    assert_denied(&method, &Signer::new("ES256", "old").token(&current()), "signature").await;
    assert_eq!(server.requests().len(), 1);

    server.reply("/keys", 200, json!({"keys": [new.jwk()]}));
    method.verify(&new.token(&current())).await.unwrap();
    assert_denied(&method, &token, "not in the JWKS").await;
}

#[tokio::test]
async fn unknown_ids_share_fetches_a_second_apart() {
    let (server, method) = publishing(&Signer::new("ES256", "a")).await;
    let (token, started) = (Signer::new("ES256", "b").token(&current()), Instant::now());
    for _ in 0..2 {
        join_all((0..50).map(|_| assert_denied(&method, &token, "not in the JWKS"))).await;
    }
    let fetches = server.requests().len() as u64;
    assert!((2..=4).contains(&fetches) && fetches <= 1 + started.elapsed().as_secs(), "{fetches}");
}

#[tokio::test]
async fn a_withdrawn_key_stops_working() {
    let signer = Signer::new("ES256", "a");
    let ((server, method), token) = (publishing(&signer).await, signer.token(&current()));
    method.verify(&token).await.unwrap();
    server.reply("/keys", 200, json!({"keys": []}));
    skip_minutes(5).await;
    assert_denied(&method, &token, "not in the JWKS").await;
}

#[tokio::test]
async fn keys_outlast_an_outage_by_an_hour() {
    let signer = Signer::new("ES256", "a");
    let ((server, method), token) = (publishing(&signer).await, signer.token(&current()));
    method.verify(&token).await.unwrap();
    server.reply("/keys", 503, "");
    skip_minutes(50).await;
    method.verify(&token).await.unwrap();
    method.verify(&token).await.unwrap();
    assert_eq!(server.requests().len(), 2);
    skip_minutes(10).await;
    assert_unavailable(&method, &token, "503").await;
}

#[tokio::test]
async fn a_key_is_used_only_as_published() {
    let signer = Signer::new("RS256", "a");
    let (server, method) = publishing(&signer).await;
    assert_denied(&method, &Signer::new("PS256", "a").token(&current()), "signature").await;
    let secret = json!({"kty": "oct", "kid": "a", "k": base64("secret")});
    server.reply(
        "/keys",
        200,
        json!({"keys": [with(signer.jwk(), json!({"use": "enc"})), secret]}),
    );
    skip_minutes(5).await;
    assert_denied(&method, &signer.token(&current()), "not in the JWKS").await;
}

#[tokio::test]
async fn a_faulty_server_makes_the_method_unavailable() {
    let signer = Signer::new("ES256", "a");
    let token = signer.token(&current());
    for (status, body, reason) in [
        (404, String::new(), "404 Not Found"),
        (200, "<html>".to_owned(), "not the JSON expected"),
        (200, " ".repeat(2 << 20), "longer than"),
        (302, "/keys".to_owned(), "redirects more than"),
    ] {
        let (server, method) = publishing(&signer).await;
        server.reply("/keys", status, body);
        assert_unavailable(&method, &token, reason).await;
    }
    let (server, trusting) = publishing(&signer).await;
    server.reply("/keys", 302, server.url.replace("https", "http"));
    assert_unavailable(&trusting, &token, "not HTTPS").await;
    let config = json!({"JWKSURL": server.url, "JWKSCACert": Mock::start().await.ca});
    assert_unavailable(&method("jwt", config).unwrap(), &token, "TLS handshake").await;
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_is_given_up_on() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let method = method("jwt", json!({"JWKSURL": url})).unwrap();
    assert_unavailable(&method, &Signer::new("ES256", "a").token(&current()), "within 10s").await;
}

#[tokio::test]
async fn discovery_finds_the_keys_and_binds_the_issuer() {
    let (server, signer) = (Mock::start().await, Signer::new("RS256", "a"));
    let issuer = format!("{}/realm", server.url);
    let path = "/realm/.well-known/openid-configuration";
    let document = json!({"issuer": issuer, "jwks_uri": format!("{}/moved", server.url)});
    server.reply(path, 200, &document);
    server.reply("/moved", 301, "/keys");
    server.reply("/keys", 200, json!({"keys": [signer.jwk()]}));
    let config =
        json!({"OIDCDiscoveryURL": format!("{issuer}/"), "OIDCDiscoveryCACert": server.ca});
    let claims = with(current(), json!({"iss": issuer, "aud": "app"}));
    let token = |changes| signer.token(&with(claims.clone(), changes));

    let open = method("jwt", config.clone()).unwrap();
    open.verify(&token(json!({}))).await.unwrap();
    assert_denied(&open, &token(json!({"iss": server.url})), "wrong issuer").await;
    assert_denied(&open, &token(json!({"exp": null})), "never expires").await;
    let bound = method("jwt", with(config.clone(), json!({"BoundAudiences": ["us"]}))).unwrap();
    assert_denied(&bound, &token(json!({})), "wrong audience").await;

    server.reply(path, 200, with(document, json!({"issuer": server.url})));
    assert_unavailable(&method("jwt", config).unwrap(), &token(json!({})), "calls itself").await;
}
