//! Keeps listeners and upstreams in line with the facts, from the start to the end of a drain.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::task::TaskTracker;
use tribune_mesh::{Target, Transparent};
use tribune_model::LocalAddress;
use tribune_telemetry::pages::Page;

use crate::facts::{Current, Facts};
use crate::inbound::Gate;
use crate::listeners::{Listeners, Role};
use crate::meter::{Inflow, Meter};
use crate::outbound::Upstream;
use crate::transparent::{Switch, Way};
use crate::{Error, Options, Uplink, caveats, scrape};

/// How soon an address that was in use is tried again.
const BIND_INTERVAL: Duration = Duration::from_secs(1);

/// Its connections are tasks of the runtime, whose end resets those that are left.
pub struct Sidecar {
    uplink: Uplink,
    facts: Facts,
    current: watch::Sender<Arc<Current>>,
    /// `None` once it drains.
    gate: Option<Arc<Gate>>,
    inbound: Arc<Meter>,
    upstreams: BTreeMap<Target, Arc<Upstream>>,
    metrics_address: Option<SocketAddr>,
    metrics: Option<Arc<Page>>,
    elsewhere: Option<Arc<Meter>>,
    listeners: Listeners,
    is_fully_bound: bool,
    connections: TaskTracker,
    /// What has been logged, and still holds.
    warnings: BTreeSet<String>,
}

impl Sidecar {
    /// Returns once it listens, which is not before it has its certificate and intentions. It waits
    /// for an agent that is away, but not for one that refuses.
    ///
    /// Boxed so that its code is compiled in this crate, and lies with the rest of the sidecar's.
    /// Memory is mapped in blocks, so code that is scattered keeps many times its size resident.
    pub fn start(uplink: Uplink, options: Options) -> BoxFuture<'static, Result<Self, Error>> {
        Box::pin(async move {
            let mut facts = Facts::follow(uplink.clone(), options.registration);
            let current = loop {
                facts.changed().await;
                facts.refusal().map_or(Ok(()), Err)?;
                facts.adopt_registration()?;
                if let Some(current) = facts.assemble()? {
                    break watch::Sender::new(Arc::new(current));
                }
            };
            let (connections, inbound) = (TaskTracker::new(), Arc::new(Meter::inbound()));
            let mut sidecar = Self {
                gate: Some(Arc::new(Gate::new(current.subscribe(), inbound.clone()))),
                inbound,
                upstreams: BTreeMap::new(),
                metrics_address: options.metrics_address,
                metrics: options.metrics.map(Arc::new),
                elsewhere: None,
                listeners: Listeners::new(connections.clone()),
                is_fully_bound: false,
                warnings: BTreeSet::new(),
                uplink,
                facts,
                current,
                connections,
            };
            sidecar.listen().await.into_iter().try_for_each(Err)?;
            sidecar.warn(Vec::new());
            let service = sidecar.current.borrow().plan.setting.service.clone();
            tracing::info!(%service, "Proxy loaded config and ready to serve");
            Ok(sidecar)
        })
    }

    pub fn inflow(&self) -> Inflow {
        Inflow(self.inbound.clone())
    }

    /// Follows changes until `stop` resolves.
    pub async fn serve_until<T>(&mut self, stop: impl Future<Output = T>) -> T {
        let mut stop = pin!(stop);
        loop {
            tokio::select! {
                outcome = &mut stop => return outcome,
                () = self.facts.changed() => {}
                () = sleep(BIND_INTERVAL), if !self.is_fully_bound => {}
            }
            self.refresh().await;
        }
    }

    /// Takes no more inbound connections, and returns once none is open in either direction, or
    /// `deadline` resolves. Upstreams go on listening, since the application may need them to finish.
    pub async fn drain(mut self, deadline: impl Future<Output = ()>) {
        self.gate = None;
        self.refresh().await;
        let connections = self.connections.clone();
        connections.close();
        tracing::info!(connections = connections.len(), "Draining");
        self.serve_until(async {
            tokio::select! {
                () = connections.wait() => {}
                () = deadline => {
                    tracing::warn!(connections = connections.len(), "Resetting what is still open");
                }
            }
        })
        .await;
        self.listeners.replace(BTreeMap::new()).await;
    }

    fn refresh(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let mut problems = Vec::new();
            if let Err(error) = self.facts.adopt_registration() {
                problems.push(format!("Keeping the earlier registration: {error}"));
            }
            let assembled = self.facts.assemble().unwrap_or_else(|error| {
                problems.push(format!("Refusing inbound connections: {error}"));
                None
            });
            self.current.send_modify(|current| match assembled {
                Some(assembled) => *current = Arc::new(assembled),
                None => Arc::make_mut(current).knows_intentions = false,
            });
            problems
                .extend(self.listen().await.iter().map(|error| format!("Trying again: {error}")));
            self.warn(problems);
        })
    }

    /// Returns why any address could not be listened on.
    async fn listen(&mut self) -> Vec<Error> {
        let current = self.current.borrow().clone();
        let (mut roles, mut errors) = (BTreeMap::new(), Vec::new());
        for (address, role) in self.roles(&current) {
            match roles.get(&address) {
                Some(first) => errors.push(Error(format!(
                    "{address} is both for {first} and for {role}: give each its own"
                ))),
                None => drop(roles.insert(address, role)),
            }
        }
        let unbound = self.listeners.replace(roles).await;
        self.is_fully_bound = unbound.is_empty();
        [errors, unbound].concat()
    }

    fn roles(&mut self, current: &Current) -> Vec<(LocalAddress, Role)> {
        let (plan, mut roles) = (&current.plan, Vec::new());
        if let Some(gate) = self.gate.clone().filter(|_| plan.inbound.bind.port() != 0) {
            roles.push((LocalAddress::Tcp(plan.inbound.bind), Role::Inbound(gate)));
        }
        let (mut earlier, mut ways) = (std::mem::take(&mut self.upstreams), HashMap::new());
        for outbound in &plan.outbound {
            let target = outbound.target.clone();
            let upstream = earlier.remove(&target).unwrap_or_else(|| {
                Arc::new(Upstream::new(
                    self.uplink.clone(),
                    target.clone(),
                    self.current.subscribe(),
                ))
            });
            if let Some(bind) = &outbound.bind {
                upstream.follow();
                roles.push((bind.clone(), Role::Outbound(upstream.clone())));
            }
            ways.extend(outbound.addresses.iter().map(|ip| (*ip, Way::Balanced(upstream.clone()))));
            ways.extend(outbound.instances.iter().map(|ip| (*ip, Way::Direct(upstream.clone()))));
            self.upstreams.insert(target, upstream);
        }
        if let Some(Transparent { binds, passes_others }) = &plan.transparent {
            let meter = self.elsewhere.get_or_insert_with(|| Arc::new(Meter::elsewhere())).clone();
            let role =
                Role::Transparent(Arc::new(Switch { ways, passes_others: *passes_others, meter }));
            roles.extend(binds.iter().map(|bind| (LocalAddress::Tcp(*bind), role.clone())));
        }
        let registered = || scrape::registered_address(&current.registration)?.ok();
        if let Some((address, page)) =
            self.metrics_address.or_else(registered).zip(self.metrics.clone())
        {
            roles.push((LocalAddress::Tcp(address), Role::Metrics(page)));
        }
        roles
    }

    fn warn(&mut self, problems: Vec<String>) {
        let current = self.current.borrow().clone();
        let caveats = caveats::of(&current.plan, &current.registration);
        let warnings: BTreeSet<_> = caveats.into_iter().chain(problems).collect();
        warnings.difference(&self.warnings).for_each(|warning| tracing::warn!("{warning}"));
        self.warnings = warnings;
    }
}
