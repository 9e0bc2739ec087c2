//! The seam's watches, as streams that outlast the servers' absence.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, future};
use tokio::time::sleep;
use tribune_mesh::{Origin, Target};
use tribune_model::{
    Answer, Error, Index, MeshQuery, NodeName, Principal, Query, QuerySource, Result, Selection,
    ServiceName, Status, Subject, Via,
};
use tribune_seam::{Caller, Freshness, Reply, Shared, Token};

use crate::Backend;
use crate::inputs::{Brought, Feed, Registration};

const WAIT: Duration = Duration::from_secs(600);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub type Events = BoxStream<'static, Event>;

pub enum Event {
    Registered(Registration),
    Learnt(Feed, Brought),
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
        let find = move |reply: Reply| {
            let Answer::NodeServices(found) = reply.answer() else {
                return Some(Event::Refused(Error::unexpected()));
            };
            let service = found.iter().flat_map(|it| &it.services).find(|it| it.id == id);
            Some(registered(service.and_then(|it| Registration::of(it.clone(), Vec::new()))))
        };
        let replies = self.replies("registration".into(), query);
        replies.filter_map(move |reply| future::ready(reply.map_or_else(refusal, &find))).boxed()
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
        match feed.clone() {
            Feed::Read(query) => self
                .replies(subject_of(&query).into(), query)
                .filter_map(move |reply| {
                    let learnt = |reply: Reply| {
                        Some(Event::Learnt(feed.clone(), Brought::Answer(reply.shared)))
                    };
                    future::ready(reply.map_or_else(refusal, learnt))
                })
                .boxed(),
            Feed::Leaf(subject) => self.leaves(subject),
            Feed::Instances(origin) => self.instances(origin),
        }
    }

    fn leaves(self: Arc<Self>, subject: Subject) -> Events {
        let leaves = self.follow("certificate".into(), move |source, seen| {
            let subject = subject.clone();
            async move {
                let leaf = source.backend.leaves.leaf(&source.token, &subject, seen, WAIT).await?;
                Ok((leaf.modify_index, Event::Learnt(Feed::Leaf(subject), Brought::Leaf(leaf))))
            }
        });
        leaves.filter_map(|result| future::ready(result.map_or_else(refusal, Some))).boxed()
    }

    /// An upstream that cannot be looked up has no instances, and holds up nothing else.
    fn instances(self: Arc<Self>, origin: Origin) -> Events {
        let of_service = |name: &ServiceName, via| {
            let selection = Selection { via, ..Selection::default() };
            (
                name.to_string(),
                Query::Instances {
                    service: name.clone(),
                    tags: Vec::new(),
                    worst: Status::Warning,
                    selection,
                },
            )
        };
        let (upstream, query) = match &origin {
            Origin::Mesh(Target::Service(name)) => of_service(name, Via::Mesh),
            Origin::Catalog(name) => of_service(name, Via::Direct),
            Origin::Mesh(target @ Target::Query(name)) => {
                let agent = self.node.as_ref().unwrap_or(&self.backend.node_name).clone();
                let source = QuerySource { agent, mesh: true, ..QuerySource::default() };
                (target.to_string(), Query::Execute { name: name.clone(), source })
            }
            Origin::Fixed(_) => return stream::empty().boxed(),
        };
        let (proxy, feed, mut said) = (self.proxy.clone(), Feed::Instances(origin), None);
        let events = self.replies(format!("upstream {upstream}"), query).filter_map(move |reply| {
            let flaw = reply.as_ref().ok().and_then(flaw);
            if let Some(flaw) = flaw.filter(|_| flaw != said) {
                tracing::warn!(proxy, %upstream, "{flaw}");
            }
            said = flaw;
            let shared = match reply {
                Ok(reply) => Some(reply.shared),
                Err(Error::NoLeader | Error::Interrupted(_) | Error::Failed(_)) => None,
                Err(_) => Some(Shared::new(Answer::Instances(Vec::new()))),
            };
            future::ready(shared.map(|it| Event::Learnt(feed.clone(), Brought::Answer(it))))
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
    found.map_or(Event::Unregistered, Event::Registered)
}

fn subject_of(query: &Query) -> &'static str {
    match query {
        Query::CaRoots => "CA roots",
        Query::Mesh(MeshQuery::Inbound(_)) => "intentions",
        Query::Mesh(MeshQuery::Destinations(_)) => "destinations",
        _ => "config entries",
    }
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
