//! What every request goes through, before and after its handler.

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use http::header::{ALLOW, LOCATION};
use http::{HeaderValue, Method, Request, StatusCode, Uri};
use hyper::body::Incoming;
use percent_encoding::percent_decode_str;
use tribune_model::Error;

use crate::exchange::Exchange;
use crate::response::{self, Handled, Response};
use crate::routes::Route;
use crate::{Inner, Settings};

pub(crate) async fn answer(
    api: Arc<Inner>,
    request: Request<Incoming>,
    client: Option<IpAddr>,
) -> Response {
    let settings = api.settings.load_full();
    let mut response =
        dispatch(&api, &settings, request, client).await.unwrap_or_else(response::error);
    let headers = response.headers_mut();
    headers.insert(response::DEFAULT_ACL_POLICY, HeaderValue::from_static("allow"));
    if settings.translate_wan_addrs {
        headers.insert(response::TRANSLATE_ADDRESSES, HeaderValue::from_static("true"));
    }
    for (name, value) in &settings.response_headers {
        headers.insert(name, value.clone());
    }
    response
}

async fn dispatch(
    api: &Arc<Inner>,
    settings: &Arc<Settings>,
    request: Request<Incoming>,
    client: Option<IpAddr>,
) -> Handled {
    let started = Instant::now();
    let (head, body) = request.into_parts();
    let path = decode_path(head.uri.path(), settings)?;
    if let Some(clean) = clean_path(&path) {
        return Ok(redirect(&clean, &head.uri));
    }
    if let Some(reason) = prohibition(settings, &head.method, &path, client) {
        return Ok(response::text(StatusCode::FORBIDDEN, reason));
    }
    let Some((route, operand)) = api.routes.find(&path) else {
        return Err(Error::NotFound(unknown_path(&path)));
    };
    let Some(action) = route.action(&head.method) else {
        return Ok(wrong_method(route, &head.method));
    };
    let (method, uri) = (head.method, head.uri.clone());
    let exchange = Exchange::new(
        api,
        settings,
        operand.to_owned(),
        head.uri.clone(),
        head.headers,
        body,
        client,
    )?;
    let params = exchange.params.clone();
    let handled = (action.handler)(exchange).await;
    if handled.as_ref().is_ok_and(|response| response.status().is_success()) {
        for name in params.unheeded() {
            api.warnings.once(format!(
                "a request has a parameter that has no effect: ?{name:.100} in {method} {route}"
            ));
        }
    }
    route.record(action, started.elapsed());
    match &handled {
        Err(error @ (Error::Failed(_) | Error::NoLeader | Error::Interrupted(_))) => {
            tracing::error!(%method, path = uri.path(), %error, "request failed");
        }
        Err(error) => tracing::debug!(%method, path = uri.path(), %error, "request refused"),
        Ok(_) => tracing::debug!(%method, path = uri.path(), "request finished"),
    }
    handled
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
    let is_read = matches!(*method, Method::GET | Method::HEAD | Method::OPTIONS);
    let networks = &settings.allow_write_from;
    if is_read || networks.is_empty() {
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
