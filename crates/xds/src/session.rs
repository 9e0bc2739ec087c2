//! One proxy's stream: requests and updates in, responses out.

use std::sync::Arc;
use std::time::Duration;

use envoy_types::pb::envoy::config::core::v3::Node;
use envoy_types::pb::envoy::service::discovery::v3::{
    DeltaDiscoveryRequest, DeltaDiscoveryResponse,
};
use envoy_types::pb::google::protobuf::value;
use futures_util::FutureExt;
use tokio::time::timeout;
use tonic::{Status, Streaming};
use tribune_model::{Access, Error, Resource, Service, ServiceName};
use tribune_seam::Token;

use crate::Backend;
use crate::delta::{Delta, Rejection};
use crate::feeds::{Event, Source};
use crate::follower::Follower;
use crate::inputs::{Inputs, Replanned};
use crate::roll::{Presence, Roll};

const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// Of a proxy's ID, and of its node's name.
const MAX_NAME_BYTES: usize = 1024;
/// How many events that are ready together make one round of responses.
const MAX_BATCH: usize = 2048;

pub struct Session {
    source: Arc<Source>,
    requests: Streaming<DeltaDiscoveryRequest>,
    follower: Follower,
    inputs: Inputs,
    delta: Delta,
    /// Whether it has been said that the proxy is not registered.
    is_missed: bool,
    roll: Roll,
    presence: Presence,
    /// Why the proxy's settings cannot be applied.
    fault: Option<String>,
    /// Those that still stand.
    rejections: Vec<Rejection>,
}

impl Session {
    pub async fn open(
        backend: Arc<Backend>,
        roll: Roll,
        token: Token,
        mut requests: Streaming<DeltaDiscoveryRequest>,
    ) -> Result<Self, Status> {
        let first = timeout(FIRST_REQUEST_TIMEOUT, requests.message()).await;
        let first = first.unwrap_or(Ok(None))?;
        let first = first.ok_or_else(|| Status::invalid_argument("it sent no request"))?;
        let (proxy, node) = identity(first.node.as_ref())?;
        let principal = backend.guard.identify(&token).await.map_err(|error| {
            let refusal = status(error);
            roll.refused(Some(&proxy), refusal.message());
            Status::new(refusal.code(), format!("{}, for the proxy {proxy:?}", refusal.message()))
        })?;
        let mut surroundings = backend.surroundings.clone();
        // The switch is for an agent's own services.
        surroundings.settings.central_defaults |= node.is_some();
        let source = Arc::new(Source { backend, token, proxy, node });
        let mut session = Self {
            follower: Follower::new(source.clone(), principal.clone()),
            presence: roll.enter(&source.proxy),
            roll,
            fault: None,
            rejections: Vec::new(),
            source,
            requests,
            inputs: Inputs::new(surroundings, principal),
            delta: Delta::default(),
            is_missed: false,
        };
        session.receive(first)?;
        Ok(session)
    }

    /// `None` once the proxy has hung up.
    pub async fn next(&mut self) -> Result<Option<DeltaDiscoveryResponse>, Status> {
        self.await_response().await.inspect_err(|status| {
            let proxy = self.source.proxy.as_str();
            self.roll.refused(Some(proxy), status.message());
            tracing::warn!(proxy, "ended an xDS stream: {}", status.message());
        })
    }

    async fn await_response(&mut self) -> Result<Option<DeltaDiscoveryResponse>, Status> {
        loop {
            if let Some(response) = self.inputs.resources().and_then(|it| self.delta.respond(it)) {
                return Ok(Some(response));
            }
            tokio::select! {
                request = self.requests.message() => match request {
                    Ok(Some(request)) => self.receive(request)?,
                    // The decoder's word for a request that is too large.
                    Err(status) if status.code() == tonic::Code::OutOfRange => return Err(status),
                    Ok(None) | Err(_) => return Ok(None),
                },
                event = self.follower.next() => self.absorb(event)?,
            }
        }
    }

    fn receive(&mut self, request: DeltaDiscoveryRequest) -> Result<(), Status> {
        let rejection = self.delta.receive(request).map_err(Status::resource_exhausted)?;
        if let Some(Rejection { kind, name, message }) = &rejection {
            let (proxy, kind) = (self.source.proxy.as_str(), kind.name());
            tracing::error!(
                proxy,
                "type" = kind,
                name,
                "Envoy rejected a resource: {message:.2000}"
            );
            metrics::counter!("xds.server.rejections", "type" => kind).increment(1);
            self.inputs.learn_of_rejection(message);
            self.replan();
            if let Some(resources) = self.inputs.resources_mut() {
                self.delta.withdraw_rejected(resources);
            }
        }
        if rejection.is_some() || !self.rejections.is_empty() {
            let is_renewed = |old: &Rejection| {
                rejection.as_ref().is_some_and(|it| (it.kind, &it.name) == (old.kind, &old.name))
            };
            self.rejections.retain(|it| self.delta.still_rejects(it) && !is_renewed(it));
            self.rejections.extend(rejection);
            self.report();
        }
        Ok(())
    }

    fn report(&self) {
        let rejection = self.rejections.first().map(|Rejection { kind, name, message }| {
            format!("Envoy rejected its {} {name:?}: {message:.400}", kind.name())
        });
        self.presence.set_fault(self.fault.as_deref().or(rejection.as_deref()));
    }

    fn absorb(&mut self, event: Event) -> Result<(), Status> {
        self.handle(event)?;
        for _ in 1..MAX_BATCH {
            let Some(event) = self.follower.next().now_or_never() else { break };
            self.handle(event)?;
        }
        self.replan();
        Ok(())
    }

    fn replan(&mut self) {
        if let Some(Replanned { fault, caveats }) = self.inputs.replan() {
            let proxy = self.source.proxy.as_str();
            if let Some(fault) = &fault {
                tracing::error!(proxy, "cannot apply a proxy's settings: {fault}");
            }
            if fault.is_some() || self.fault.is_some() {
                self.fault = fault.map(|fault| format!("Its settings cannot be applied: {fault}"));
                self.report();
            }
            caveats.iter().for_each(|caveat| tracing::warn!(proxy, "{caveat}"));
            self.follower.keep(self.inputs.feeds());
        }
    }

    fn handle(&mut self, event: Event) -> Result<(), Status> {
        match event {
            Event::Refused(error) => return Err(status(error)),
            Event::Rights(principal) => self.inputs.set_principal(principal),
            Event::Unregistered => self.miss(),
            Event::Registered(registration) => {
                // Its token, certificate and intentions are all another service's.
                let role = |it: &Service| (it.kind, ServiceName::new(it.identity()));
                if self
                    .inputs
                    .registered()
                    .is_some_and(|it| role(it) != role(&registration.service))
                {
                    return Err(Status::aborted("the proxy now stands for another service"));
                }
                self.inputs.register(registration);
            }
            Event::Learnt(feed, brought) => {
                self.inputs.learn(feed, brought);
                return Ok(());
            }
        }
        self.authorize().map_err(status)
    }

    fn authorize(&self) -> Result<(), Error> {
        let Some(principal) = self.inputs.principal() else { return Ok(()) };
        match self.inputs.registered().map(Service::identity) {
            Some(name) => principal.require(Resource::Service, Access::Write, name),
            // Only a token that could be some proxy's may wait for a registration.
            None if principal.authorizer.allows_any(Resource::Service, Access::Write) => Ok(()),
            None => Err(principal.refusal("permission 'service:write' on any service")),
        }
    }

    /// A proxy outlives its registration while it drains, and intentions must still reach it.
    fn miss(&mut self) {
        if self.inputs.registered().is_some() || std::mem::replace(&mut self.is_missed, true) {
            return;
        }
        let place = match &self.source.node {
            Some(node) => format!("on the node {node:?}, as far as its token can see"),
            None => "with this agent".into(),
        };
        let proxy = self.source.proxy.as_str();
        tracing::warn!(proxy, "Envoy is waiting: no proxy with this ID is registered {place}");
    }
}

/// The proxy's ID and, if it has no agent, its node in the catalog.
fn identity(node: Option<&Node>) -> Result<(String, Option<String>), Status> {
    let node = node.filter(|node| !node.id.is_empty()).ok_or_else(|| {
        Status::invalid_argument("the first request has no node.id: set it to the proxy's ID")
    })?;
    let text = |key: &str| match node.metadata.as_ref()?.fields.get(key)?.kind.as_ref()? {
        value::Kind::StringValue(text) if !text.is_empty() => Some(text.clone()),
        _ => None,
    };
    if let Some(key) = ["namespace", "partition"]
        .into_iter()
        .find(|key| text(key).is_some_and(|it| it != "default"))
    {
        let message = format!("the only {key} is \"default\": remove it from node.metadata");
        return Err(Status::invalid_argument(message));
    }
    let name = text("node_name");
    if node.id.len().max(name.as_ref().map_or(0, String::len)) > MAX_NAME_BYTES {
        let message = format!("node.id and node_name may have {MAX_NAME_BYTES} bytes");
        return Err(Status::invalid_argument(message));
    }
    Ok((node.id.clone(), name))
}

fn status(error: Error) -> Status {
    match error {
        Error::Forbidden(text) if text.starts_with("ACL not found") => {
            Status::unauthenticated(text)
        }
        Error::Forbidden(text) => Status::permission_denied(text),
        error => Status::unavailable(error.to_string()),
    }
}
