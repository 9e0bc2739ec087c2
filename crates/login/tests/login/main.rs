#![allow(clippy::unwrap_used)]

mod binding;
mod config;
mod jwt;
mod kubernetes;
mod mock;
mod remote;
mod signer;

use serde_json::Value;
use tribune_login::{Method, Refusal};

fn method(kind: &str, config: Value) -> Result<Method, String> {
    Method::new(kind, config.as_object().unwrap())
}

/// `base` with the members of `changes`, where null removes one.
fn with(mut base: Value, changes: Value) -> Value {
    let members = base.as_object_mut().unwrap();
    members.extend(changes.as_object().unwrap().clone());
    members.retain(|_, value| !value.is_null());
    base
}

async fn refusal(method: &Method, token: &str) -> Refusal {
    let refusal = method.verify(token).await.unwrap_err();
    let quotes = |part: &str| part.len() > 8 && refusal.to_string().contains(part);
    assert!(!token.split('.').any(quotes), "{refusal}");
    refusal
}

async fn assert_denied(method: &Method, token: &str, phrase: &str) {
    let refusal = refusal(method, token).await;
    assert!(
        matches!(&refusal, Refusal::Denied(why) if why.contains(phrase)),
        "{phrase}: {refusal:?}"
    );
}

async fn assert_unavailable(method: &Method, token: &str, phrase: &str) {
    let refusal = refusal(method, token).await;
    let is_expected = matches!(&refusal, Refusal::Unavailable(why) if why.contains(phrase));
    assert!(is_expected, "{phrase}: {refusal:?}");
}
