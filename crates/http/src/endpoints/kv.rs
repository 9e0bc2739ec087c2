//! `/v1/kv`

use http::HeaderValue;
use http::header::CONTENT_SECURITY_POLICY;
use tribune_model::{Answer, Error, KvOp, KvVerb, Outcome, Query, Request, Result};

use crate::body::Limit;
use crate::exchange::Exchange;
use crate::response::{Handled, Payload};
use crate::views::Shape;

pub async fn get(mut x: Exchange) -> Handled {
    let query = if x.params.has("keys") {
        // Consul has always accepted the misspelling.
        let separator = x.params.get("separator").or(x.params.get("seperator"));
        Query::Keys { prefix: x.operand.clone(), separator: separator.unwrap_or_default().into() }
    } else if x.params.has("recurse") {
        Query::Tree(x.operand.clone())
    } else {
        Query::Key(x.name("key name")?.into())
    };
    let reply = x.read(&query).await?;
    match (reply.answer(), query) {
        (Answer::Keys(keys), _) if keys.is_empty() && !x.operand.is_empty() => {
            Ok(x.absent(&reply, ""))
        }
        (Answer::Entries(entries), _) if entries.is_empty() => Ok(x.absent(&reply, "")),
        (Answer::Entries(entries), Query::Key(_)) if x.params.has("raw") => {
            let value = entries[0].value.0.clone();
            let mut response = Payload::new("text/plain", value, x.format())?.into_response();
            let headers = response.headers_mut();
            headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
            Ok(x.with_origin(response, &reply))
        }
        _ => x.show(&reply, Shape::Plain),
    }
}

pub async fn put(mut x: Exchange) -> Handled {
    refuse_together(&x, &["cas", "acquire", "release"])?;
    let mut op = KvOp::new(KvVerb::Set, x.name("key name")?);
    if x.settings.validate_keys {
        validate_key(&op.key)?;
    }
    op.flags = x.params.number("flags")?.unwrap_or_default();
    if let Some(index) = x.params.number("cas")? {
        (op.verb, op.index) = (KvVerb::Cas, index);
    } else if let Some(session) = x.params.get("acquire") {
        (op.verb, op.session) = (KvVerb::Lock, session.into());
    } else if let Some(session) = x.params.get("release") {
        (op.verb, op.session) = (KvVerb::Unlock, session.into());
    }
    let limit = Limit {
        bytes: x.settings.max_value_size,
        fix: "Store less under one key, or raise limits.kv_max_value_size.",
    };
    op.value = x.bytes(limit).await?.into();
    apply(&x, op).await
}

pub async fn delete(x: Exchange) -> Handled {
    refuse_together(&x, &["cas", "recurse"])?;
    let op = match x.params.number("cas")? {
        _ if x.params.has("recurse") => KvOp::new(KvVerb::DeleteTree, &x.operand),
        Some(index) => KvOp { index, ..KvOp::new(KvVerb::DeleteCas, x.name("key name")?) },
        None => KvOp::new(KvVerb::Delete, x.name("key name")?),
    };
    apply(&x, op).await
}

async fn apply(x: &Exchange, op: KvOp) -> Handled {
    x.json(&(x.write(Request::Kv(op)).await? != Outcome::Declined))
}

fn refuse_together(x: &Exchange, names: &[&str]) -> Result<()> {
    let mut given = names.iter().filter(|name| x.params.has(name));
    match (given.next(), given.next()) {
        (Some(one), Some(other)) => {
            Err(Error::Invalid(format!("Conflicting flags: use ?{one} or ?{other}, not both")))
        }
        _ => Ok(()),
    }
}

/// Only writes are checked, so that a key which is already there can still be read and deleted.
fn validate_key(key: &str) -> Result<()> {
    if key.trim() == key {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "invalid key name {key:?}: it starts or ends with white space; trim it, or set \
         disable_kv_key_validation"
    )))
}
