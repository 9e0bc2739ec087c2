//! The seam's watches, as streams that outlast the servers' absence.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, future};
use tokio::time::sleep;
use tribune_mesh::Target;
use tribune_model::{
    Answer, Error, Index, MeshQuery, NodeName, Principal, Query, QuerySource, Result, Selection,
    ServiceName, Status,
};
use tribune_seam::{Caller, Freshness, Reply, Shared, Token};

use crate::Backend;
use crate::inputs::{Feed, Registration, Update};

const WAIT: Duration = Duration::from_secs(600);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub type Events = BoxStream<'static, Event>;

pub enum Event {
    Update(Update),
    /// What the token allows now; `None` if ACLs are off.
    Rights(Option<Arc<Principal>>),
    Unregistered,
    /// The token cannot keep the proxy current.
    Refused(Error),
}

/// The seam, as one proxy may see it.
pub struct Source {
    pub backend: Arc<Backend>,
    pub token: Token,
    pub proxy: String,
    /// Set if the proxy has no agent, and so is known only to the catalog.
    pub node: Option<String>,
}

impl Source {
    pub fn rights(self: Arc<Self>, known: Option<Arc<Principal>>) -> Events {
        let events = stream::unfold((self, known), |(source, known)| async {
            let guard = &source.backend.guard;
            guard.outdated(&source.token, &known?).await;
            Some(match guard.identify(&source.token).await {
                Ok(principal) => (Event::Rights(principal.clone()), (source, principal)),
                Err(error) => (Event::Refused(error), (source, None)),
            })
        });
        events.boxed()
    }

    pub fn registration(self: Arc<Self>) -> Events {
        let Some(node) = self.node.as_deref().map(NodeName::new) else {
            return self.local_registration();
        };
        let query = Query::NodeServices { node, filter: String::new(), central_defaults: false };
        let id = self.proxy.clone();
        self.answers("registration", query, move |answer| {
            let Answer::NodeServices(found) = answer else { return None };
            let service = found.iter().flat_map(|it| &it.services).find(|it| it.id == id);
            Some(registered(service.and_then(|it| Registration::of(it.clone(), Vec::new()))))
        })
    }

    fn local_registration(self: Arc<Self>) -> Events {
        let mut changes = self.backend.local.service_changes();
        changes.mark_changed();
        let events = stream::unfold((self, changes), |(source, mut changes)| async {
            changes.changed().await.ok()?;
            let (local, id) = (&source.backend.local, &source.proxy);
            let found =
                local.service(id).and_then(|it| Registration::of(it, local.exposed_checks(id)));
            Some((registered(found), (source, changes)))
        });
        events.boxed()
    }

    pub fn feed(self: Arc<Self>, feed: Feed) -> Events {
        match feed {
            Feed::Roots => self.answers("CA roots", Query::CaRoots, |answer| match answer {
                Answer::CaRoots(roots) => Some(Event::Update(Update::Roots(roots.clone()))),
                _ => None,
            }),
            Feed::Defaults(query) => self.answers("defaults", query.clone(), move |answer| {
                let Answer::ConfigEntries(entries) = answer else { return None };
                Some(Event::Update(Update::Defaults(query.clone(), entries.clone())))
            }),
            Feed::Intentions(service) => {
                let query = Query::Mesh(MeshQuery::Inbound([service].into()));
                self.answers("intentions", query, |answer| match answer {
                    Answer::Intentions(it) => Some(Event::Update(Update::Intentions(it.clone()))),
                    _ => None,
                })
            }
            Feed::Destinations(service) => {
                let query = Query::Mesh(MeshQuery::Destinations(service));
                self.answers("destinations", query, |answer| match answer {
                    Answer::Destinations(it) => {
                        Some(Event::Update(Update::Destinations(it.clone())))
                    }
                    _ => None,
                })
            }
            Feed::Leaf(service) => self.leaves(service),
            Feed::Upstream(target) => self.upstream(target),
        }
    }

    fn leaves(self: Arc<Self>, service: ServiceName) -> Events {
        let leaves = self.follow("certificate".into(), move |source, seen| {
            let service = service.clone();
            async move {
                let leaf = source.backend.leaves.leaf(&source.token, &service, seen, WAIT).await?;
                Ok((leaf.modify_index, Event::Update(Update::Leaf(leaf))))
            }
        });
        leaves.filter_map(|result| future::ready(result.map_or_else(refusal, Some))).boxed()
    }

    /// An upstream that cannot be looked up has no instances, and holds up nothing else.
    fn upstream(self: Arc<Self>, target: Target) -> Events {
        let query = match &target {
            Target::Service(name) => Query::Instances {
                service: name.clone(),
                tags: Vec::new(),
                worst: Status::Warning,
                selection: Selection { mesh: true, ..Selection::default() },
            },
            Target::Query(name) => {
                let agent = self.node.as_ref().unwrap_or(&self.backend.node_name).clone();
                let source = QuerySource { agent, mesh: true, ..QuerySource::default() };
                Query::Execute { name: name.clone(), source }
            }
        };
        let (proxy, mut said) = (self.proxy.clone(), None);
        let events = self.replies(format!("upstream {target}"), query).filter_map(move |reply| {
            let flaw = reply.as_ref().ok().and_then(flaw);
            if let Some(flaw) = flaw.filter(|_| flaw != said) {
                tracing::warn!(proxy, upstream = %target, "{flaw}");
            }
            said = flaw;
            let shared = match reply {
                Ok(reply) => Some(reply.shared),
                Err(Error::NoLeader | Error::Interrupted(_) | Error::Failed(_)) => None,
                Err(_) => Some(Shared::new(Answer::Instances(Vec::new()))),
            };
            future::ready(shared.map(|it| Event::Update(Update::Upstream(target.clone(), it))))
        });
        events.boxed()
    }

    fn answers(
        self: Arc<Self>,
        what: &str,
        query: Query,
        event: impl Fn(&Answer) -> Option<Event> + Send + 'static,
    ) -> Events {
        let events = self.replies(what.into(), query).filter_map(move |reply| {
            future::ready(reply.map_or_else(refusal, |reply| {
                event(reply.answer()).or_else(|| Some(Event::Refused(Error::unexpected())))
            }))
        });
        events.boxed()
    }

    fn replies(self: Arc<Self>, what: String, query: Query) -> BoxStream<'static, Result<Reply>> {
        let freshness = match query {
            // A server that is cut off would go on allowing what has since been denied.
            Query::Mesh(MeshQuery::Inbound(_)) => Freshness::Leader,
            _ => Freshness::Stale { limit: None },
        };
        let asked =
            Arc::new((Caller { token: self.token.clone(), datacenter: None, freshness }, query));
        self.follow(what, move |source, seen| {
            let asked = asked.clone();
            async move {
                let (cluster, (caller, query)) = (&source.backend.cluster, &*asked);
                let reply = match seen {
                    0 => cluster.read(caller, query).await,
                    _ => cluster.watch(caller, query, seen, WAIT).await,
                };
                reply.map(|reply| (reply.index, reply))
            }
        })
    }

    /// Calls `fetch` again and again, with the index that it last gave. After a failure it pauses,
    /// and starts over from 0.
    fn follow<T: Send + 'static, F: Future<Output = Result<(Index, T)>> + Send + 'static>(
        self: Arc<Self>,
        what: String,
        fetch: impl Fn(Arc<Self>, Index) -> F + Send + 'static,
    ) -> BoxStream<'static, Result<T>> {
        let start = (self, what, fetch, 0, None);
        let results = stream::unfold(start, |(source, what, fetch, seen, pause)| async move {
            if let Some(pause) = pause {
                sleep(pause).await;
            }
            let next = fetch(source.clone(), seen);
            Some(match next.await {
                Ok((index, value)) => (Ok(value), (source, what, fetch, index, None)),
                Err(error) => {
                    if pause.is_none() {
                        let proxy = source.proxy.as_str();
                        tracing::warn!(proxy, %error, "cannot keep a proxy's {what} current");
                    }
                    let pause = pause.map_or(FIRST_PAUSE, |it: Duration| LONGEST_PAUSE.min(it * 2));
                    (Err(error), (source, what, fetch, 0, Some(pause)))
                }
            })
        });
        results.boxed()
    }
}

fn registered(found: Option<Registration>) -> Event {
    found.map_or(Event::Unregistered, |it| Event::Update(Update::Registration(it)))
}

/// Any other failure leaves the proxy with what it has.
fn refusal(error: Error) -> Option<Event> {
    matches!(error, Error::Forbidden(_)).then_some(Event::Refused(error))
}

fn flaw(reply: &Reply) -> Option<&'static str> {
    if matches!(reply.answer(), Answer::QueryResult(None)) {
        return Some("an upstream has no instances, since no prepared query has its name");
    }
    reply.filtered.then_some(
        "instances of an upstream are hidden from the proxy's token: it needs service:read on \
         their sidecars, and node:read",
    )
}
