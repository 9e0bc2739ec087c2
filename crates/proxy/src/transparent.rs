//! Connections that were redirected here, on their way to some other address.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::copy_bidirectional;
use tokio::time::timeout;
use tribune_model::{LocalAddress, is_virtual};

use crate::meter::{Failure, Meter, Reason};
use crate::outbound::Upstream;
use crate::wire::Socket;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub enum Way {
    /// To any of its instances.
    Balanced(Arc<Upstream>),
    /// To the one that was dialed.
    Direct(Arc<Upstream>),
}

pub struct Switch {
    pub ways: HashMap<IpAddr, Way>,
    pub passes_others: bool,
    /// Of connections to no upstream.
    pub meter: Arc<Meter>,
}

impl Switch {
    pub async fn serve(self: Arc<Self>, application: Socket) {
        let dialed = application.original_destination();
        // An open connection must not keep every upstream alive.
        let way = dialed.and_then(|dialed| match self.ways.get(&dialed.ip())? {
            Way::Balanced(upstream) => Some((upstream.clone(), None)),
            Way::Direct(upstream) => Some((upstream.clone(), Some(dialed))),
        });
        let (meter, passes_others) = (self.meter.clone(), self.passes_others);
        drop(self);
        if let Some((upstream, instance)) = way {
            return upstream.serve(application, instance).await;
        }
        let outcome = match dialed {
            None => Err(Reason::NoEndpoint.because("it was made to the proxy's own port")),
            Some(dialed) if is_virtual(dialed.ip()) => Err(Reason::Denied.because(format_args!(
                "{dialed} is of no service that intentions let this one call"
            ))),
            Some(dialed) if passes_others => Box::pin(pass(application, dialed, &meter)).await,
            Some(dialed) => Err(Reason::Denied.because(format_args!(
                "{dialed} is no upstream, and the mesh entry has MeshDestinationsOnly"
            ))),
        };
        outcome.unwrap_or_else(|failure| meter.report(&failure, None));
    }
}

async fn pass(mut application: Socket, to: SocketAddr, meter: &Meter) -> Result<(), Failure> {
    let _open = meter.open(None)?;
    let connected = timeout(CONNECT_TIMEOUT, Socket::connect(&LocalAddress::Tcp(to))).await;
    let mut peer = (connected.unwrap_or_else(|late| Err(late.into())))
        .map_err(|error| Reason::Connect.because(format_args!("{to}: {error}")))?;
    let copied = copy_bidirectional(&mut application, &mut peer).await;
    let (sent, received) = copied.map_err(|error| Reason::Reset.because(error))?;
    meter.bytes.sent.increment(sent);
    meter.bytes.received.increment(received);
    application.close_gently();
    peer.close_gently();
    Ok(())
}
