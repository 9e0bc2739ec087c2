//! The aggregated discovery service, of which only the delta half is served.

use envoy_types::pb::envoy::service::discovery::v3::aggregated_discovery_service_server::AggregatedDiscoveryService;
use envoy_types::pb::envoy::service::discovery::v3::{
    DeltaDiscoveryRequest, DeltaDiscoveryResponse, DiscoveryRequest, DiscoveryResponse,
};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryFutureExt};
use tokio::sync::OwnedSemaphorePermit;
use tonic::{Request, Response, Status, Streaming};
use tribune_seam::{AgentToken, Token};

use crate::session::Session;
use crate::{MAX_STREAMS, Xds};

const OPEN_STREAMS: &str = "xds.server.streams";

type Responses<T> = BoxStream<'static, Result<T, Status>>;

#[tonic::async_trait]
impl AggregatedDiscoveryService for Xds {
    type StreamAggregatedResourcesStream = Responses<DiscoveryResponse>;
    type DeltaAggregatedResourcesStream = Responses<DeltaDiscoveryResponse>;

    async fn stream_aggregated_resources(
        &self,
        _: Request<Streaming<DiscoveryRequest>>,
    ) -> Result<Response<Responses<DiscoveryResponse>>, Status> {
        Err(logged(Status::unimplemented(
            "state-of-the-world xDS is not served: set ads_config.api_type to DELTA_GRPC, or make \
             the bootstrap again with `connect envoy`",
        )))
    }

    async fn delta_aggregated_resources(
        &self,
        request: Request<Streaming<DeltaDiscoveryRequest>>,
    ) -> Result<Response<Responses<DeltaDiscoveryResponse>>, Status> {
        let seat = self.seat().map_err(logged)?;
        let token = self.token(&request).map_err(logged)?;
        // HTTP/2 asks for a response only when it can send one, so nothing queues for a slow proxy.
        let responses =
            Session::open(self.backend.clone(), self.roll.clone(), token, request.into_inner())
                .map_err(logged)
                .map_ok(|session| {
                    stream::try_unfold((Box::new(session), seat), |(mut session, seat)| async {
                        Ok(session.next().await?.map(|response| (response, (session, seat))))
                    })
                });
        Ok(Response::new(responses.try_flatten_stream().boxed()))
    }
}

impl Xds {
    fn token<T>(&self, request: &Request<T>) -> Result<Token, Status> {
        let given = request.metadata().get("x-consul-token").map(|value| value.to_str());
        match given.transpose().map(|token| token.unwrap_or_default().trim()) {
            Ok("") => Ok(self.backend.guard.token(AgentToken::Default)),
            Ok(secret) => Ok(Token(Some(secret.into()))),
            Err(_) => Err(Status::unauthenticated("ACL not found: the token is not text")),
        }
    }

    fn seat(&self) -> Result<Seat, Status> {
        let permit = self.seats.clone().try_acquire_owned().map_err(|_| {
            Status::resource_exhausted(format!(
                "this agent already serves {MAX_STREAMS} proxies: spread them over more agents"
            ))
        })?;
        metrics::gauge!(OPEN_STREAMS).increment(1);
        Ok(Seat { _permit: permit })
    }
}

/// One stream's place among [`MAX_STREAMS`].
struct Seat {
    _permit: OwnedSemaphorePermit,
}

impl Drop for Seat {
    fn drop(&mut self) {
        metrics::gauge!(OPEN_STREAMS).decrement(1);
    }
}

fn logged(status: Status) -> Status {
    tracing::warn!("refused an xDS stream: {}", status.message());
    status
}
