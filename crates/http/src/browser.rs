//! What concerns only browsers: the web UI's files, and writes that another site asks for.

use std::net::IpAddr;
use std::sync::Arc;

use http::header::{
    ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY,
};
use http::{HeaderValue, Uri};
use tribune_model::Error;
use tribune_seam::Site;

use crate::exchange::Exchange;
use crate::response::{Handled, Payload};

/// Nothing comes from elsewhere, no text can become a script, and no site can frame the page.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";
/// Nobody can register a name under these in public DNS.
const PRIVATE_DOMAINS: [&str; 6] = ["localhost", "local", "internal", "arpa", "consul", "test"];

#[derive(Clone, Debug)]
pub struct Ui {
    /// It starts and ends with a slash.
    pub path: String,
    pub site: Arc<dyn Site>,
}

impl Ui {
    pub(crate) async fn page(&self, name: &str, x: &Exchange) -> Handled {
        let missing = || Error::NotFound("The web UI has no such file".into());
        let page = self.site.page(name).await.ok_or_else(missing)?;
        let mut response = Payload::new(page.content_type, page.body, x.format())?.into_response();
        let headers = [
            (CONTENT_SECURITY_POLICY, POLICY),
            (CACHE_CONTROL, "no-cache"),
            (REFERRER_POLICY, "same-origin"),
        ];
        response
            .headers_mut()
            .extend(headers.map(|(name, it)| (name, HeaderValue::from_static(it))));
        Ok(response)
    }
}

impl Exchange {
    /// A page of any site can send a form to the agent of whoever visits it.
    pub fn refuse_other_sites(&self) -> Result<(), Error> {
        let origin = self.header("origin");
        let invited = self.settings.response_headers.get(ACCESS_CONTROL_ALLOW_ORIGIN);
        // With a token of its own, a page gains nothing from its visitor.
        let is_known = self.has_own_token && self.backend().guard.default_policy().is_some();
        if origin.is_empty() || is_known || invited.is_some_and(|it| it == "*" || it == origin) {
            return Ok(());
        }
        let Some(doubt) = doubt(origin, self.header("host"), self.header("sec-fetch-site")) else {
            return Ok(());
        };
        Err(Error::Forbidden(format!(
            "A page of {origin:.200?} may not write here, since {doubt}: use an ACL token, or set \
             Access-Control-Allow-Origin to that origin in http_config.response_headers"
        )))
    }
}

fn doubt(origin: &str, host: &str, relation: &str) -> Option<&'static str> {
    let origin = origin.parse::<Uri>().unwrap_or_default();
    // Browsers say how the two are related only over HTTPS and on loopback.
    let is_own = match relation {
        "" => origin.authority().is_some_and(|it| it == host),
        _ => relation == "same-origin",
    };
    let name = origin.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_public = name.parse::<IpAddr>().is_err()
        && name.rsplit_once('.').is_some_and(|(_, top)| !PRIVATE_DOMAINS.contains(&top));
    if !is_own {
        Some("it is another site's")
    } else if is_public && origin.scheme_str() != Some("https") {
        Some("without HTTPS any site can point its own name at this agent")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_agents_own_page_is_beyond_doubt() {
        for (origin, host, relation, is_trusted) in [
            ("http://10.0.0.1:8500", "10.0.0.1:8500", "", true),
            ("http://[::1]:8500", "[::1]:8500", "same-origin", true),
            ("http://consul.service.consul", "consul.service.consul", "", true),
            ("https://consul.example.com", "10.0.0.1:8500", "same-origin", true),
            ("http://localhost:3000", "localhost:8500", "same-site", false),
            ("http://10.0.0.2", "10.0.0.1", "", false),
            ("null", "10.0.0.1", "", false),
            ("http://rebound.example.com:8500", "rebound.example.com:8500", "", false),
            ("http://rebound.example.com.:8500", "rebound.example.com.:8500", "", false),
        ] {
            assert_eq!(doubt(origin, host, relation).is_none(), is_trusted, "{origin}");
        }
    }
}
