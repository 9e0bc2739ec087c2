//! The addresses that the sidecar listens on. One that stays through a change is never closed.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;
use tribune_model::LocalAddress;
use tribune_telemetry::pages::{Page, serve_page};

use crate::Error;
use crate::inbound::Gate;
use crate::meter::Throttle;
use crate::outbound::Upstream;
use crate::transparent::Switch;
use crate::wire::Listener;

/// After a failure to accept, which is nearly always for want of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub enum Role {
    Inbound(Arc<Gate>),
    Outbound(Arc<Upstream>),
    Transparent(Arc<Switch>),
    Metrics(Arc<Page>),
}

pub struct Listeners {
    /// A task ends when its role is dropped.
    open: BTreeMap<LocalAddress, (watch::Sender<Role>, JoinHandle<()>)>,
    connections: TaskTracker,
}

impl Listeners {
    pub fn new(connections: TaskTracker) -> Self {
        Self { open: BTreeMap::new(), connections }
    }

    /// Returns why any of `wanted` could not be opened. Open connections are left alone.
    pub async fn replace(&mut self, mut wanted: BTreeMap<LocalAddress, Role>) -> Vec<Error> {
        for (address, (role, task)) in std::mem::take(&mut self.open) {
            if let Some(next) = wanted.remove(&address) {
                role.send_replace(next);
                self.open.insert(address, (role, task));
            } else {
                drop(role);
                // A new listener may need its port.
                let _ = task.await;
                tracing::info!(%address, "Stopped listening");
            }
        }
        wanted.into_iter().filter_map(|(address, role)| self.open(address, role).err()).collect()
    }

    fn open(&mut self, address: LocalAddress, role: Role) -> Result<(), Error> {
        let listener = Listener::bind(&address)
            .map_err(|error| Error(format!("cannot listen on {address} for {role}: {error}")))?;
        tracing::info!(%address, "Listening for {role}");
        let (sender, role) = watch::channel(role);
        let task = tokio::spawn(accept(listener, role, self.connections.clone()));
        self.open.insert(address, (sender, task));
        Ok(())
    }
}

async fn accept(listener: Listener, mut role: watch::Receiver<Role>, connections: TaskTracker) {
    let complaints = Throttle::default();
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = async { while role.changed().await.is_ok() {} } => return,
        };
        match accepted {
            Ok(mut socket) => drop(match role.borrow().clone() {
                Role::Inbound(gate) => connections.spawn(gate.serve(socket)),
                Role::Outbound(upstream) => connections.spawn(upstream.serve(socket, None)),
                Role::Transparent(switch) => connections.spawn(switch.serve(socket)),
                Role::Metrics(page) => {
                    socket.close_gently();
                    tokio::spawn(serve_page(page, socket))
                }
            }),
            Err(error) => {
                if complaints.is_due() {
                    tracing::warn!(%error, "Cannot accept a connection; check `ulimit -n`");
                }
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inbound(_) => f.write_str("inbound connections"),
            Self::Outbound(upstream) => write!(f, "the upstream {}", upstream.target),
            Self::Transparent(_) => f.write_str("redirected connections"),
            Self::Metrics(_) => f.write_str("metrics"),
        }
    }
}
