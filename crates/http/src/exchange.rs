//! One request, as its handler sees it.

use std::net::IpAddr;
use std::sync::Arc;

use http::header::{ACCEPT_ENCODING, AUTHORIZATION};
use http::{HeaderMap, Uri};
use hyper::body::Incoming;
use serde::Serialize;
use tribune_model::{Call, Error, Outcome, Request, Response as Called, Result};
use tribune_seam::{AgentToken, Caller, Freshness, Local, Token};

use crate::audit::Entry;
use crate::params::Params;
use crate::response::{self, Format, Handled};
use crate::{Backend, Inner, Settings};

pub(crate) struct Exchange {
    pub api: Arc<Inner>,
    pub settings: Arc<Settings>,
    /// The part of the path that the route leaves open.
    pub operand: String,
    pub params: Arc<Params>,
    pub headers: HeaderMap,
    /// `None` once read.
    pub body: Option<Incoming>,
    /// `None` on a unix socket.
    pub client: Option<IpAddr>,
    pub caller: Caller,
    /// If not, the caller has the agent's default token, if any.
    pub has_own_token: bool,
    /// `None` for a read, or if there is no audit log.
    pub audit: Option<Arc<Entry>>,
}

impl Exchange {
    pub fn new(
        api: &Arc<Inner>,
        settings: &Arc<Settings>,
        uri: &Uri,
        headers: HeaderMap,
        body: Incoming,
        client: Option<IpAddr>,
    ) -> Self {
        let params = Arc::new(Params::parse(uri.query().unwrap_or_default()));
        let own = token(&params, &headers).map(|secret| Token(Some(secret.into())));
        let has_own_token = own.is_some();
        let caller = Caller {
            token: own.unwrap_or_else(|| api.backend.guard.token(AgentToken::Default)),
            datacenter: params.given("dc").or(params.given("datacenter")).map(String::from),
            freshness: Freshness::Leader,
        };
        Self {
            api: api.clone(),
            settings: settings.clone(),
            operand: String::new(),
            params,
            headers,
            body: Some(body),
            client,
            caller,
            has_own_token,
            audit: None,
        }
    }

    /// Takes a token from the body, unless the URL or the headers gave one.
    pub async fn adopt_token(&mut self, secret: Option<String>) {
        if secret.is_some() && !self.has_own_token {
            (self.caller.token, self.has_own_token) = (Token(secret), true);
            if let Some(entry) = &self.audit {
                entry.attribute_to(&self.caller.token).await;
            }
        }
    }

    pub fn refuse_other_tenants(&self) -> Result<()> {
        refuse_other_tenants(&self.params, &self.headers)
    }

    pub fn backend(&self) -> &Backend {
        &self.api.backend
    }

    pub fn local(&self) -> &dyn Local {
        &*self.api.backend.local
    }

    /// The operand, which must be there. `what` names it.
    pub fn name(&self, what: &str) -> Result<&str> {
        match self.operand.as_str() {
            "" => Err(Error::Invalid(format!("Missing {what}: put it at the end of the path"))),
            name => Ok(name),
        }
    }

    /// For what gossip carries. Servers check the rest.
    pub fn require_own_datacenter(&self) -> Result<()> {
        let own = &self.backend().datacenter;
        let other = self.caller.datacenter.as_ref().filter(|name| !name.eq_ignore_ascii_case(own));
        other.map_or(Ok(()), |other| Err(Error::UnknownDatacenter(other.clone())))
    }

    pub fn header(&self, name: &str) -> &str {
        header(&self.headers, name)
    }

    pub async fn write(&self, request: Request) -> Result<Outcome> {
        self.backend().cluster.write(&self.caller, request).await
    }

    pub async fn call(&self, call: Call) -> Result<Called> {
        self.backend().cluster.call(&self.caller, call).await
    }

    pub fn format(&self) -> Format {
        let mut encodings = header(&self.headers, ACCEPT_ENCODING.as_str()).split(',');
        Format {
            pretty: self.settings.pretty || self.params.has("pretty"),
            gzip: encodings.any(accepts_gzip),
        }
    }

    pub fn json(&self, value: &impl Serialize) -> Handled {
        Ok(response::Payload::json(value, self.format())?.into_response())
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn accepts_gzip(encoding: &str) -> bool {
    let (name, quality) = encoding.split_once(';').unwrap_or((encoding, ""));
    let quality = quality.trim().strip_prefix("q=").and_then(|quality| quality.parse().ok());
    name.trim().eq_ignore_ascii_case("gzip") && quality != Some(0.0)
}

fn token<'a>(params: &'a Params, headers: &'a HeaderMap) -> Option<&'a str> {
    let bearer = || {
        let (scheme, token) = header(headers, AUTHORIZATION.as_str()).split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then_some(token.trim()).filter(|it| !it.is_empty())
    };
    let from_header = Some(header(headers, "x-consul-token")).filter(|token| !token.is_empty());
    params.given("token").or(from_header).or_else(bearer)
}

/// Answering from the default namespace or this cluster instead would be silently wrong.
fn refuse_other_tenants(params: &Params, headers: &HeaderMap) -> Result<()> {
    let tenants = [
        ("ns", params.text("ns")),
        ("partition", params.text("partition")),
        ("X-Consul-Namespace", header(headers, "x-consul-namespace")),
        ("X-Consul-Partition", header(headers, "x-consul-partition")),
    ];
    let is_default = |value: &str| value.is_empty() || value.eq_ignore_ascii_case("default");
    if let Some((name, _)) = tenants.iter().find(|(_, value)| !is_default(value)) {
        return Err(Error::Invalid(format!(
            "Invalid query parameter: {name:?}: namespaces and partitions are Consul Enterprise \
             features; leave it out"
        )));
    }
    match ["peer", "sameness-group"].iter().find(|name| params.given(name).is_some()) {
        Some(name) => Err(Error::Unsupported(format!(
            "tribune does not peer with other clusters: leave ?{name} out"
        ))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gzip_is_accepted_unless_its_quality_is_zero() {
        let accepted = [" gzip", "GZIP;q=0.5", "gzip; q=0", "br", ""].map(accepts_gzip);
        assert_eq!(accepted, [true, true, false, false, false]);
    }
}
