//! Reads of the replicated state: consistency, blocking, and replies rendered once for all.

use std::time::Duration;

use http::header::AGE;
use http::{HeaderValue, StatusCode};
use tribune_model::{Error, Index, NodeName, Query, Result, Selection, Via};
use tribune_seam::{Freshness, Reply};

use crate::exchange::Exchange;
use crate::response::{self, Format, Handled, Payload, Response};
use crate::views::{Shape, Shown};

/// A wait grows by up to this fraction of itself, so that watchers do not all return together.
const JITTER: f64 = 1.0 / 16.0;

struct Rendered {
    shape: Shape,
    format: Format,
    payload: Result<Payload>,
}

impl Exchange {
    /// Answers with the query's result, as it is.
    pub async fn answer(mut self, query: Query) -> Handled {
        let reply = self.read(&query).await?;
        self.show(&reply, Shape::Plain)
    }

    /// Reads as the request's parameters say, blocking if they give an index.
    pub async fn read(&mut self, query: &Query) -> Result<Reply> {
        self.choose_freshness()?;
        let cluster = &self.backend().cluster;
        match (self.seen_index()?, self.wait()?) {
            (0, _) => cluster.read(&self.caller, query).await,
            (seen, wait) => cluster.watch(&self.caller, query, seen, wait).await,
        }
    }

    pub fn show(&self, reply: &Reply, shape: Shape) -> Handled {
        let format = self.format();
        let rendered = reply.shared.rendered(
            |known: &Rendered| known.shape == shape && known.format == format,
            |answer| Rendered {
                shape,
                format,
                payload: Payload::json(&Shown(answer, shape), format),
            },
        );
        Ok(self.with_origin(rendered.payload.clone()?.into_response(), reply))
    }

    /// A 404 that still has the index, so that the caller can wait for what is missing.
    pub fn absent(&self, reply: &Reply, reason: &str) -> Response {
        let response = match reason {
            "" => response::status(StatusCode::NOT_FOUND),
            _ => response::text(StatusCode::NOT_FOUND, reason.to_owned()),
        };
        self.with_origin(response, reply)
    }

    /// Adds the headers that say where a reply came from, and how recent it is.
    pub fn with_origin(&self, mut response: Response, reply: &Reply) -> Response {
        let word = HeaderValue::from_static;
        let headers = response.headers_mut();
        let last_contact = u64::try_from(reply.last_contact.as_millis()).unwrap_or(u64::MAX);
        headers.insert(response::INDEX, reply.index.into());
        headers.insert(
            response::KNOWN_LEADER,
            word(if reply.known_leader { "true" } else { "false" }),
        );
        headers.insert(response::LAST_CONTACT, last_contact.into());
        headers.insert(response::QUERY_BACKEND, word("blocking-query"));
        let consistency = match self.caller.freshness {
            Freshness::Stale { .. } if !self.is_cached() => "stale",
            Freshness::Stale { .. } | Freshness::Leader => "leader",
            Freshness::Consistent => "consistent",
        };
        headers.insert(response::CONSISTENCY, word(consistency));
        if self.is_cached() {
            headers.insert(response::CACHE, word(if reply.reused { "HIT" } else { "MISS" }));
            headers.extend(reply.reused.then(|| (AGE, reply.last_contact.as_secs().into())));
        }
        response::filtered(response, reply.filtered)
    }

    /// Lets a catalog or health read that does not say otherwise be as stale as the config allows.
    pub fn for_discovery(mut self) -> Self {
        if let Some(limit) = self.settings.discovery_max_stale {
            self.caller.freshness = Freshness::Stale { limit: Some(limit) };
        }
        self
    }

    pub fn choose_freshness(&mut self) -> Result<()> {
        let params = &self.params;
        let limit = params.duration("max_stale")?.filter(|limit| !limit.is_zero());
        let stale = params.has("stale") || limit.is_some();
        let conflict = |with| {
            Error::Invalid(format!(
                "Cannot specify ?{with} with ?consistent, conflicting semantics."
            ))
        };
        self.caller.freshness = match params.has("consistent") {
            true if stale => return Err(conflict("stale")),
            true if params.has("cached") => return Err(conflict("cached")),
            true => Freshness::Consistent,
            false if stale || self.is_cached() => Freshness::Stale { limit },
            false if params.has("leader") => Freshness::Leader,
            false => self.caller.freshness,
        };
        Ok(())
    }

    fn is_cached(&self) -> bool {
        self.settings.use_cache && self.params.has("cached")
    }

    /// The index that the caller already has; 0 for none.
    pub fn seen_index(&self) -> Result<Index> {
        match self.params.given("index") {
            Some(_) => Ok(self.params.number("index")?.unwrap_or_default()),
            None => Ok(0),
        }
    }

    /// How long a blocking query may wait.
    pub fn wait(&self) -> Result<Duration> {
        let asked = self.params.duration("wait")?.filter(|wait| !wait.is_zero());
        let wait =
            asked.unwrap_or(self.settings.default_query_time).min(self.settings.max_query_time);
        Ok(wait + wait.mul_f64(JITTER * rand::random::<f64>()))
    }

    pub fn selection(&self) -> Selection {
        let pair = |text: &str| {
            let (key, value) = text.split_once(':').unwrap_or((text, ""));
            (key.to_owned(), value.to_owned())
        };
        let near = self.params.given("near").map(|near| match near {
            "_agent" => NodeName::new(&self.backend().node_name),
            node => NodeName::new(node),
        });
        let node_meta = self.params.all("node-meta").map(pair).collect();
        let (filter, central_defaults) =
            (self.params.text("filter").into(), self.merges_defaults());
        Selection { node_meta, filter, near, via: Via::Direct, central_defaults }
    }

    pub fn merges_defaults(&self) -> bool {
        self.params.has("merge-central-config")
    }

    pub fn tags(&self) -> Vec<String> {
        self.params.all("tag").filter(|tag| !tag.is_empty()).map(String::from).collect()
    }
}
