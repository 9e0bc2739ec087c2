//! Connections from the application to one of its upstreams.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use metrics::Counter;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;
use tribune_client::ChainEffect;
use tribune_mesh::{Endpoint, Target};
use tribune_model::ServiceName;

use crate::Uplink;
use crate::balance::Balancer;
use crate::facts::Current;
use crate::follow::Followed;
use crate::meter::{Failure, Meter, Reason};
use crate::questions::{ChainOf, InstancesOf, Members, STEERED};
use crate::wire::{Secured, Socket, relay};

/// How many endpoints one connection tries.
const MAX_ATTEMPTS: usize = 5;

pub struct Upstream {
    pub target: Target,
    current: watch::Receiver<Arc<Current>>,
    uplink: Uplink,
    /// Followed from its first use: a transparent proxy calls few of the services that it may.
    members: OnceLock<(Followed<Members>, Followed<ChainEffect>)>,
    balancer: Mutex<Balancer>,
    meter: Meter,
    failed_attempts: Counter,
}

impl Upstream {
    pub fn new(uplink: Uplink, target: Target, current: watch::Receiver<Arc<Current>>) -> Self {
        let labels = [("upstream", target.to_string())];
        Self {
            uplink,
            members: OnceLock::new(),
            balancer: Mutex::default(),
            meter: Meter::upstream(&target),
            failed_attempts: metrics::counter!("proxy.upstream.failed_attempts", &labels),
            target,
            current,
        }
    }

    pub fn follow(&self) -> &(Followed<Members>, Followed<ChainEffect>) {
        self.members.get_or_init(|| {
            let endpoints =
                metrics::gauge!("proxy.upstream.endpoints", "upstream" => self.target.to_string());
            (
                Followed::start(
                    &self.uplink,
                    InstancesOf(self.target.clone(), endpoints),
                    Arc::default(),
                ),
                Followed::start(
                    &self.uplink,
                    ChainOf(self.target.clone(), Mutex::new(ChainEffect::None)),
                    Arc::default(),
                ),
            )
        })
    }

    /// To `instance`, or else to any.
    pub async fn serve(self: Arc<Self>, application: Socket, instance: Option<SocketAddr>) {
        if let Err(failure) = self.carry(application, instance).await {
            self.meter.report(&failure, None);
        }
    }

    async fn carry(
        &self,
        application: Socket,
        instance: Option<SocketAddr>,
    ) -> Result<(), Failure> {
        let (limit, patience) = self.settings()?;
        let _open = self.meter.open(limit)?;
        // Boxed, so that an open connection does not keep the room that this needs.
        let peer = Box::pin(self.reach(patience, instance)).await?;
        relay(application, peer, None, &self.meter.bytes).await
    }

    /// The most connections, and how long each attempt at one may take.
    fn settings(&self) -> Result<(Option<u32>, Duration), Failure> {
        let current = self.current.borrow();
        let outbound = current.plan.outbound.iter().find(|it| it.target == self.target);
        let outbound = outbound.ok_or_else(|| Reason::NoEndpoint.because("it has been removed"))?;
        let limit = outbound.dialing.limits.max_connections.filter(|limit| *limit > 0);
        Ok((limit, outbound.dialing.patience()))
    }

    /// A chain may keep traffic from instances that must not have it, so one is never ignored.
    async fn members(&self) -> Result<Arc<Members>, Failure> {
        let (members, chain) = self.follow();
        match (members.settled().await, chain.settled().await.as_deref()) {
            (_, Some(ChainEffect::Steers)) => Err(Reason::NeedsEnvoy.because(STEERED)),
            (Some(members), Some(_)) => Ok(members),
            _ => Err(uninformed()),
        }
    }

    /// Nothing has been read from the application yet, so trying again repeats nothing.
    async fn reach(
        &self,
        patience: Duration,
        instance: Option<SocketAddr>,
    ) -> Result<Secured, Failure> {
        let members = match (instance, &self.target) {
            (Some(at), Target::Service(service)) => {
                let only = Endpoint { host: at.ip().to_string(), port: at.port(), weight: 1 };
                Arc::new(Members { service: service.clone(), endpoints: vec![only] })
            }
            _ => timeout(patience, self.members()).await.map_err(|_| uninformed())??,
        };
        let (mut tried, mut failure) = (Vec::new(), None);
        while let Some(endpoint) = self.choose(&members, &tried) {
            let attempt = timeout(patience, self.attempt(endpoint, &members.service)).await;
            let error = match attempt.unwrap_or_else(|late| Err(late.into())) {
                Ok(peer) => return Ok(peer),
                Err(error) => format!("{}:{}: {error}", endpoint.host, endpoint.port),
            };
            tracing::debug!(upstream = %self.target, %error, "An endpoint failed");
            self.failed_attempts.increment(1);
            self.balancer.lock().avoid(endpoint, Instant::now());
            tried.push(endpoint);
            failure = Some(Reason::Connect.because(error));
        }
        Err(failure.unwrap_or_else(|| {
            Reason::NoEndpoint
                .because("it has no healthy instance in the mesh that the token can read")
        }))
    }

    fn choose<'a>(&self, from: &'a Members, tried: &[&Endpoint]) -> Option<&'a Endpoint> {
        let untried = from.endpoints.iter().filter(|endpoint| !tried.contains(endpoint));
        let choose = || self.balancer.lock().choose(untried, Instant::now(), rand::random());
        (tried.len() < MAX_ATTEMPTS).then(choose).flatten()
    }

    async fn attempt(&self, endpoint: &Endpoint, service: &ServiceName) -> io::Result<Secured> {
        let socket = Socket::connect_to_host(&endpoint.host, endpoint.port).await?;
        let current = self.current.borrow().clone();
        let server_name = self.target.server_name(&current.plan.setting.realm);
        Secured::handshake(socket, current.credentials.connect(service, server_name)?).await
    }
}

fn uninformed() -> Failure {
    Reason::Uninformed.because("the agent has not given its instances and its discovery chain")
}
