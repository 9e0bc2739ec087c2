//! What every request goes through, before and after its handler.

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use http::header::{ALLOW, LOCATION};
use http::{HeaderValue, Method, Request, StatusCode, Uri};
use hyper::body::{Body, Incoming};
use percent_encoding::percent_decode_str;
use tribune_model::{DefaultPolicy, Error};

use crate::audit::Entry;
use crate::exchange::Exchange;
use crate::response::{self, Handled, Response};
use crate::routes::Route;
use crate::{Inner, Rule, Settings, redact, shedding};

pub(crate) async fn answer(
    api: Arc<Inner>,
    request: Request<Incoming>,
    client: Option<IpAddr>,
) -> Response {
    let settings = api.settings.load_full();
    let (head, body) = request.into_parts();
    let x = Exchange::new(&api, &settings, &head.uri, head.headers, body, client);
    let mut response = match settings.audit {
        Some(_) => Box::pin(audited(x, &head.method, &head.uri)).await,
        None => dispatch(x, &head.method, &head.uri).await,
    }
    .inspect_err(|error| log_failure(&api, &head.method, &head.uri, error))
    .unwrap_or_else(response::error);
    let default_policy = match api.backend.guard.default_policy() {
        Some(DefaultPolicy::Deny) => "deny",
        Some(DefaultPolicy::Allow) | None => "allow",
    };
    let headers = response.headers_mut();
    headers.insert(response::DEFAULT_ACL_POLICY, HeaderValue::from_static(default_policy));
    if settings.translate_wan_addrs {
        headers.insert(response::TRANSLATE_ADDRESSES, HeaderValue::from_static("true"));
    }
    for (name, value) in &settings.response_headers {
        headers.insert(name, value.clone());
    }
    response
}

async fn audited(mut x: Exchange, method: &Method, uri: &Uri) -> Handled {
    let (api, client, token) = (x.api.clone(), x.client, x.caller.token.clone());
    let begin = async || {
        let entry = Entry::new(&api, client, method, &shown_path(&api, uri, false));
        entry.attribute_to(&token).await;
        entry
    };
    // Beforehand, since a write may be the end of its own token.
    let mut entry = if is_read(method) { None } else { Some(begin().await) };
    x.audit.clone_from(&entry);
    let handled = dispatch(x, method, uri).await;
    if let Err(Error::Forbidden(reason)) = &handled {
        if entry.is_none() {
            entry = Some(begin().await);
        }
        entry.iter().for_each(|entry| entry.refuse(reason));
    }
    if let Some(entry) = entry {
        let status = handled.as_ref().map_or_else(response::status_of, Response::status);
        entry.finish(&shown_path(&api, uri, status.is_success()), status);
    }
    handled
}

async fn dispatch(mut x: Exchange, method: &Method, uri: &Uri) -> Handled {
    let (started, api, params) = (Instant::now(), x.api.clone(), x.params.clone());
    let mut path = decode_path(uri.path(), &x.settings)?;
    if let Some(clean) = clean_path(&path) {
        // A redirect would repeat the secret, in a header that proxies log.
        if !params.has("token") && !redact::is_about_tokens(&clean) {
            return Ok(redirect(&clean, uri));
        }
        if !is_read(method) {
            return Err(Error::Invalid("The path has an empty, . or .. segment: remove it".into()));
        }
        path = clean.into();
    }
    if let Some(reason) = prohibition(&x.settings, method, &path, x.client) {
        return Err(Error::Forbidden(reason));
    }
    if !is_read(method) {
        x.refuse_other_sites()?;
    } else if let Some(ui) = &x.settings.ui {
        if let Some(name) = path.strip_prefix(&ui.path) {
            return Box::pin(ui.page(name, &x)).await;
        } else if path == "/" || Some(&*path) == ui.path.strip_suffix('/') {
            return Ok(redirect(&ui.path, &Uri::default()));
        }
    }
    let Some((route, operand)) = api.routes.find(&path) else {
        return Err(Error::NotFound(unknown_path(&shown_path(&api, uri, false))));
    };
    let Some(action) = route.action(method) else {
        return Ok(wrong_method(route, method));
    };
    x.refuse_other_tenants()?;
    x.operand = operand.to_owned();
    if let Rule::Needs(resource, access) = action.rule {
        let name = if resource.has_names() { api.backend.node_name.as_str() } else { "" };
        x.rights().await?.require(resource, access, name)?;
    }
    let length = x.body.as_ref().and_then(|body| body.size_hint().exact());
    let _share = match (!is_read(method)).then(|| api.backlog.enter(&path, length)) {
        Some(None) => return Ok(shedding::refusal()),
        share => share,
    };
    let handled = (action.handler)(x).await;
    route.record(action, started.elapsed());
    if let Ok(response) = &handled {
        let succeeded = response.status().is_success();
        for name in params.unheeded().filter(|_| succeeded).map(redact::uuids) {
            api.warnings.once(format!(
                "a request has a parameter that has no effect: ?{name:.100} in {method} {route}"
            ));
        }
        tracing::debug!(%method, path = shown_path(&api, uri, succeeded), "request finished");
    }
    handled
}

fn log_failure(api: &Inner, method: &Method, uri: &Uri, error: &Error) {
    let path = || shown_path(api, uri, false);
    let text = || redact::stray_tokens(&error.to_string());
    match error {
        Error::Failed(_) | Error::NoLeader | Error::Interrupted(_) => {
            tracing::error!(%method, path = path(), error = %text(), "request failed");
        }
        _ => tracing::debug!(%method, path = path(), error = %text(), "request refused"),
    }
}

/// The path as it may be logged. Where a secret may have been sent for an ID, only success shows
/// that it was not.
fn shown_path(api: &Inner, uri: &Uri, succeeded: bool) -> String {
    let path = percent_decode_str(uri.path()).decode_utf8_lossy();
    let path = clean_path(&path).map_or(path, Cow::Owned);
    let is_doubtful = redact::is_about_tokens(&path) && !succeeded;
    redact::stray_tokens(&match api.routes.find(&path) {
        Some((route, _)) if is_doubtful => route.to_string(),
        Some(_) => path.into_owned(),
        None if is_doubtful => "/v1/acl/*".into(),
        None => redact::uuids(&path),
    })
}

fn is_read(method: &Method) -> bool {
    matches!(*method, Method::GET | Method::HEAD | Method::OPTIONS)
}

fn decode_path<'a>(path: &'a str, settings: &Settings) -> Result<Cow<'a, str>, Error> {
    let path = (percent_decode_str(path).decode_utf8()).map_err(|_| {
        Error::Invalid("The path is not UTF-8 once its % escapes are decoded".into())
    })?;
    if !settings.allow_unprintable_paths && path.chars().any(char::is_control) {
        return Err(Error::Invalid(
            "The path has an unprintable character, such as a line end: remove it, or set \
             disable_http_unprintable_char_filter"
                .into(),
        ));
    }
    Ok(path)
}

/// The path without empty, `.` and `..` segments, if it has any.
fn clean_path(path: &str) -> Option<String> {
    if !path.contains("//") && !path.contains("/.") {
        return None;
    }
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    let end = if path.ends_with('/') && !segments.is_empty() { "/" } else { "" };
    Some(format!("/{}{end}", segments.join("/"))).filter(|clean| clean != path)
}

fn redirect(path: &str, from: &Uri) -> Response {
    const ESCAPED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');
    let path = percent_encoding::utf8_percent_encode(path, ESCAPED);
    let query = from.query().map(|query| format!("?{query}")).unwrap_or_default();
    let mut response = response::status(StatusCode::MOVED_PERMANENTLY);
    response.headers_mut().extend(
        HeaderValue::try_from(format!("{path}{query}")).map(|location| (LOCATION, location)),
    );
    response
}

fn prohibition(
    settings: &Settings,
    method: &Method,
    path: &str,
    client: Option<IpAddr>,
) -> Option<String> {
    if settings.block_endpoints.iter().any(|prefix| path.starts_with(prefix)) {
        return Some(
            "Endpoint is blocked by agent configuration: see http_config.block_endpoints".into(),
        );
    }
    let networks = &settings.allow_write_from;
    if is_read(method) || networks.is_empty() {
        return None;
    }
    match client {
        Some(client) if networks.iter().any(|network| network.contains(&client)) => None,
        Some(client) => Some(format!(
            "Access is restricted: {client} is not in http_config.allow_write_http_from"
        )),
        None => Some(
            "Access is restricted: http_config.allow_write_http_from admits no unix socket".into(),
        ),
    }
}

fn unknown_path(path: &str) -> String {
    format!("Invalid URL path {path:.200}: not a recognized HTTP API endpoint")
}

fn wrong_method(route: &Route, method: &Method) -> Response {
    let mut response = match *method {
        Method::OPTIONS => response::status(StatusCode::OK),
        _ => response::text(StatusCode::METHOD_NOT_ALLOWED, format!("method {method} not allowed")),
    };
    response.headers_mut().extend(HeaderValue::try_from(route.allowed()).map(|all| (ALLOW, all)));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unclean_paths_are_rewritten() {
        for (path, clean) in [
            ("/v1/kv/a/.hidden/..b/", None),
            ("/", None),
            ("/v1//kv/a//", Some("/v1/kv/a/")),
            ("/v1/kv/a/./b/../c", Some("/v1/kv/a/c")),
            ("/v1/kv/../../../..", Some("/")),
            ("//example.com/", Some("/example.com/")),
        ] {
            assert_eq!(clean_path(path).as_deref(), clean, "{path}");
        }
    }
}
