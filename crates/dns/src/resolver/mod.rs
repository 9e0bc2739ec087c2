//! Finds the answer to a request, in the catalog or through a recursor.

mod hosts;
mod outside;

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use hickory_proto::op::ResponseCode;
use hickory_proto::rr::RecordType;
use metrics::{Counter, Histogram, counter, histogram};
use tribune_model::{
    DnsSettings, Error, MeshQuery, NodeName, Query, QuerySource, Result, SERVER_SERVICE, Selection,
    ServiceName, Status,
};
use tribune_seam::{AgentToken, Caller, Cluster, Freshness, Guard, Reply};

use crate::hints::Hints;
use crate::record::{Entry, Records, Section};
use crate::recursor::Recursors;
use crate::request::Request;
use crate::response::{Choice, Response, answer_limit};
use crate::route::{Lookup, Route, Subject, route};
use crate::zone::Zone;
use crate::{Identity, prepare};

const MAX_NAME_SERVERS: usize = 3;
/// An answer from a server that lags by more than this counts as stale.
const STALE_AFTER: Duration = Duration::from_secs(5);

/// Answers under one set of settings. A reload replaces it.
pub struct Resolver {
    cluster: Arc<dyn Cluster>,
    guard: Arc<dyn Guard>,
    hints: Hints,
    identity: Identity,
    settings: DnsSettings,
    /// The main domain first.
    zones: Vec<Arc<Zone>>,
    recursors: Recursors,
    meters: Meters,
}

#[derive(Clone)]
struct Meters {
    domain_query: Histogram,
    ptr_query: Histogram,
    stale_queries: Counter,
}

/// Records kept with a shared answer, and what they were made for.
struct Prepared {
    zone: Arc<Zone>,
    kind: RecordType,
    port: Option<String>,
    records: Option<Arc<Records>>,
}

impl Resolver {
    pub fn new(
        cluster: Arc<dyn Cluster>,
        guard: Arc<dyn Guard>,
        identity: Identity,
        settings: DnsSettings,
    ) -> Self {
        let node = [("node", identity.node_name.clone())];
        let meters = Meters {
            domain_query: histogram!("dns.domain_query", &node),
            ptr_query: histogram!("dns.ptr_query", &node),
            stale_queries: counter!("dns.stale_queries"),
        };
        let (zones, recursors) = (zones(&identity, &settings), Recursors::new(&settings));
        Self {
            cluster,
            guard,
            hints: Hints::default(),
            identity,
            settings,
            zones,
            recursors,
            meters,
        }
    }

    pub fn with_settings(&self, settings: DnsSettings) -> Self {
        Self {
            cluster: self.cluster.clone(),
            guard: self.guard.clone(),
            hints: Hints::default(),
            identity: self.identity.clone(),
            zones: zones(&self.identity, &settings),
            recursors: self.recursors.with_settings(&settings),
            meters: self.meters.clone(),
            settings,
        }
    }

    pub async fn reply(&self, request: &Request) -> Vec<u8> {
        if let Some(code) = request.objection() {
            return Response::empty(code).encode(request, &self.settings);
        }
        let started = Instant::now();
        let (reply, meter) = match route(&self.zones, &request.name, request.kind) {
            Route::Zone(zone, lookup) => {
                let response = self.in_zone(zone, lookup, request).await.unwrap_or_else(failure);
                (response.encode(request, &self.settings), &self.meters.domain_query)
            }
            // The rarer paths are boxed to keep this future, which every request moves, small.
            Route::Reverse(ip) => {
                (Box::pin(self.reverse(ip, request)).await, &self.meters.ptr_query)
            }
            Route::Elsewhere => return Box::pin(self.relay(request)).await,
        };
        meter.record(started.elapsed().as_secs_f64() * 1000.0);
        reply
    }

    pub fn fail(&self, request: &Request, code: ResponseCode, reason: &str) -> Vec<u8> {
        Response::empty(code).because(reason).encode(request, &self.settings)
    }

    async fn in_zone(
        &self,
        zone: &Arc<Zone>,
        lookup: Option<Lookup>,
        request: &Request,
    ) -> Result<Response> {
        if matches!(request.kind, RecordType::SOA | RecordType::NS) {
            return Box::pin(self.describe_zone(zone, request)).await;
        }
        let Some(lookup) = lookup else {
            let reason = "Names take the form NAME.service, .connect, .virtual, .ingress, .node, \
                          .query or .addr; there are no peer or namespace lookups";
            return Ok(nothing(zone, ResponseCode::NXDomain).because(reason));
        };
        let mut tailored = matches!(lookup.subject, Subject::PreparedQuery(_));
        let mut response = match self.choose(zone, lookup, request.kind, request).await? {
            None => nothing(zone, ResponseCode::NXDomain),
            Some(choice) if choice.records.entries.is_empty() => {
                nothing(zone, ResponseCode::NoError)
            }
            Some(choice) if self.names_hosts(&choice, request) => {
                // An alias may lead to a prepared query.
                tailored = true;
                found(Box::pin(self.resolve_hosts(choice, request)).await)
            }
            Some(choice) => found(choice),
        };
        response.tailored = tailored;
        Ok(response)
    }

    /// Any name in the zone gets its SOA and name servers, as in Consul.
    async fn describe_zone(&self, zone: &Arc<Zone>, request: &Request) -> Result<Response> {
        let subject = Subject::Service { name: SERVER_SERVICE.into(), tag: None };
        let lookup = Lookup { subject, datacenter: None, port: None };
        let servers = self.choose(zone, lookup, RecordType::NS, request).await;
        if request.kind == RecordType::NS {
            let servers = servers?.filter(|servers| !servers.records.entries.is_empty());
            return Ok(servers.map_or_else(|| nothing(zone, ResponseCode::NoError), found));
        }
        // The SOA itself needs no server, so it is given even when none can be reached.
        let servers = servers.ok().flatten().unwrap_or_default();
        let authority = |entry: &Entry| Entry { section: Section::Authority, ..entry.clone() };
        let soa = Entry::answer(zone.soa(serial()));
        let entries = std::iter::once(soa).chain(servers.entries().map(authority));
        let groups = servers.records.groups.clone();
        Ok(found(Choice::in_order(Records { groups, ..entries.collect() })))
    }

    /// The records of one name in a random order, or `None` if there is no such name.
    async fn choose(
        &self,
        zone: &Arc<Zone>,
        Lookup { subject, datacenter, port }: Lookup,
        kind: RecordType,
        request: &Request,
    ) -> Result<Option<Choice>> {
        let worst = if self.settings.only_passing { Status::Passing } else { Status::Warning };
        let query = match subject {
            Subject::Address(ip) => {
                return Ok(Some(Choice::in_order(prepare::address(ip, zone, kind))));
            }
            Subject::Node(name) => Query::Node(NodeName::new(&name)),
            Subject::Service { name, tag } => Query::Instances {
                service: ServiceName::new(&name),
                tags: tag.into_iter().collect(),
                worst,
                selection: Selection::default(),
            },
            Subject::Via(via, name) => Query::Instances {
                service: ServiceName::new(&name),
                tags: Vec::new(),
                worst,
                selection: Selection { via, ..Selection::default() },
            },
            Subject::Virtual(name) => Query::Mesh(MeshQuery::VirtualIp(ServiceName::new(&name))),
            Subject::PreparedQuery(name) => {
                let (agent, ip) = (self.identity.node_name.clone(), Some(request.origin()));
                Query::Execute { name, source: QuerySource { agent, ip, ..QuerySource::default() } }
            }
        };
        let reply = self.read(request, datacenter, &query).await?;
        let Some(records) = prepared(&reply, zone, kind, port) else { return Ok(None) };
        let wanted = answer_limit(request, &self.settings).max(MAX_NAME_SERVERS);
        let mut choice = Choice::shuffled(records, wanted, &mut rand::rng());
        let first = choice.entries().next().map(|entry| entry.record.kind);
        match (first, self.settings.a_record_limit) {
            (Some(RecordType::CNAME), _) => choice.truncate(1),
            (Some(RecordType::NS), _) => choice.truncate(MAX_NAME_SERVERS),
            (Some(RecordType::A | RecordType::AAAA), limit @ 1..) => choice.truncate(limit),
            _ => {}
        }
        Ok(Some(choice))
    }

    async fn read(
        &self,
        request: &Request,
        datacenter: Option<String>,
        query: &Query,
    ) -> Result<Reply> {
        let freshness = match self.settings {
            DnsSettings { allow_stale: false, .. } => Freshness::Leader,
            DnsSettings { max_stale, .. } => Freshness::Stale { limit: Some(max_stale) },
        };
        let token = request.token.clone().unwrap_or_else(|| self.guard.token(AgentToken::Dns));
        let caller = Caller { token, datacenter, freshness };
        let reply = self.cluster.read(&caller, query).await;
        if request.token.is_none() {
            self.hints.consider(&*self.guard, &caller, &reply);
        }
        let reply = reply?;
        if reply.last_contact > STALE_AFTER {
            self.meters.stale_queries.increment(1);
        }
        Ok(reply)
    }
}

fn zones(identity: &Identity, settings: &DnsSettings) -> Vec<Arc<Zone>> {
    let zone = |domain: &String| {
        let zone = Zone::new(domain, &identity.datacenter, settings);
        if zone.is_none() {
            tracing::error!(domain, "DNS cannot serve this domain: it is not a valid name");
        }
        zone.map(Arc::new)
    };
    std::iter::once(&settings.domain).chain(&settings.alt_domain).filter_map(zone).collect()
}

fn prepared(
    reply: &Reply,
    zone: &Arc<Zone>,
    kind: RecordType,
    port: Option<String>,
) -> Option<Arc<Records>> {
    let prepared = reply.shared.rendered(
        |known: &Prepared| {
            Arc::ptr_eq(&known.zone, zone) && known.kind == kind && known.port == port
        },
        |answer| Prepared {
            records: prepare::records(answer, zone, kind, port.as_deref()).map(Arc::new),
            zone: zone.clone(),
            kind,
            port: port.clone(),
        },
    );
    prepared.records.clone()
}

fn found(choice: Choice) -> Response {
    Response::authoritative(ResponseCode::NoError, choice)
}

/// No answer, with the SOA that says how long that may be remembered.
fn nothing(zone: &Zone, code: ResponseCode) -> Response {
    let soa = Entry::authority(zone.soa(serial()));
    Response::authoritative(code, Choice::in_order(Records::from_iter([soa])))
}

fn failure(error: Error) -> Response {
    // Not a warning: any client can cause one of these with every packet.
    tracing::debug!(%error, "DNS lookup failed");
    let response = Response::authoritative(ResponseCode::ServFail, Choice::default());
    match error {
        Error::UnknownDatacenter(_) | Error::NoLeader => response.because(&error.to_string()),
        // The others may tell of the cluster's insides, and anyone can ask DNS.
        _ => response.because("The lookup failed: the agent's debug log says why"),
    }
}

/// The zone changes all the time, so its serial is the time.
fn serial() -> u32 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as u32
}
