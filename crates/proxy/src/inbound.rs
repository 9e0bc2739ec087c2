//! Connections from the mesh to the application.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;
use tribune_mesh::Inbound;
use tribune_model::ServiceName;

use crate::facts::Current;
use crate::meter::{Failure, Meter, Reason};
use crate::wire::{Secured, Socket, relay};

/// Bounds the memory that peers can take before they have proved who they are. The rest wait.
const MAX_HANDSHAKES: usize = 1024;

pub struct Gate {
    current: watch::Receiver<Arc<Current>>,
    handshakes: Semaphore,
    meter: Arc<Meter>,
}

impl Gate {
    pub fn new(current: watch::Receiver<Arc<Current>>, meter: Arc<Meter>) -> Self {
        Self { current, handshakes: Semaphore::new(MAX_HANDSHAKES), meter }
    }

    pub async fn serve(self: Arc<Self>, socket: Socket) {
        let from = socket.peer_address();
        if let Err(failure) = self.carry(socket).await {
            self.meter.report(&failure, from.as_ref().map(SocketAddr::to_string));
        }
    }

    async fn carry(&self, socket: Socket) -> Result<(), Failure> {
        let _open = self.meter.open(self.latest().plan.inbound.max_connections)?;
        // Boxed, so that an open connection does not keep the room that this needs.
        let Some((peer, source)) = Box::pin(self.identify(socket)).await? else { return Ok(()) };
        let current = self.latest();
        if !current.knows_intentions {
            return Err(Reason::Uninformed.because("the agent has not given the intentions"));
        }
        let carried = async move {
            let application = Box::pin(reach_application(&current.plan.inbound)).await?;
            let idle_timeout = current.plan.inbound.idle_timeout.filter(|it| !it.is_zero());
            drop(current);
            relay(application, peer, idle_timeout, &self.meter.bytes).await
        };
        tokio::select! {
            biased;
            () = self.denial_of(&source) => {
                Err(Reason::Denied.because(format_args!("intentions deny {source}")))
            }
            outcome = carried => outcome,
        }
    }

    /// `None` for a peer that closes without a word, as a TCP health check does.
    async fn identify(&self, socket: Socket) -> Result<Option<(Secured, ServiceName)>, Failure> {
        let limit = self.latest().plan.inbound.handshake_timeout;
        let handshake = async {
            if !socket.has_input().await {
                return Ok(None);
            }
            let _turn = self.handshakes.acquire().await;
            let credentials = self.latest().credentials.clone();
            let peer = Secured::handshake(socket, credentials.accept()?).await?;
            let source = credentials.peer_of(peer.session())?;
            Ok::<_, std::io::Error>(Some((peer, source)))
        };
        let late = |_| Reason::Handshake.because(format_args!("it did not finish in {limit:?}"));
        (timeout(limit, handshake).await.map_err(late)?).map_err(|it| Reason::Handshake.because(it))
    }

    /// Resolves as soon as `source` may not connect, which may be at once.
    async fn denial_of(&self, source: &ServiceName) {
        let mut current = self.current.clone();
        let _ = current.wait_for(|current| !current.plan.inbound.admission.admits(source)).await;
    }

    fn latest(&self) -> Arc<Current> {
        self.current.borrow().clone()
    }
}

async fn reach_application(inbound: &Inbound) -> Result<Socket, Failure> {
    let Some(address) = &inbound.application else {
        return Err(Reason::Connect.because("the service has no port or socket: register one"));
    };
    let connected = timeout(inbound.connect_timeout, Socket::connect(address)).await;
    connected.unwrap_or_else(|late| Err(late.into())).map_err(|error| {
        Reason::Connect.because(format_args!("cannot reach the application at {address}: {error}"))
    })
}
