//! How long each kind of write takes, under the names that dashboards made for Consul expect.

use std::time::Instant;

use tribune_model::Request;

/// Records the time until it is dropped, so a write that fails or is abandoned counts too.
pub(crate) struct Timing {
    name: &'static str,
    started: Instant,
}

impl Timing {
    pub fn of(request: &Request) -> Option<Self> {
        let name = match request {
            Request::Register(_) => "catalog.register",
            Request::DeregisterNode(_)
            | Request::DeregisterService { .. }
            | Request::DeregisterCheck { .. } => "catalog.deregister",
            Request::Acl(_) => "acl.apply",
            Request::Mesh(_) => "config_entry.apply",
            Request::Kv(_) => "kvs.apply",
            Request::Txn(_) => "txn.apply",
            Request::CreateSession(_) | Request::DestroySession(_) => "session.apply",
            Request::CreateQuery(_) | Request::UpdateQuery(_) | Request::DeleteQuery(_) => {
                "prepared-query.apply"
            }
            Request::UpdateCoordinate(_) | Request::SetAutopilot { .. } => return None,
        };
        Some(Self { name, started: Instant::now() })
    }
}

impl Drop for Timing {
    fn drop(&mut self) {
        metrics::histogram!(self.name).record(self.started.elapsed().as_secs_f64() * 1e3);
    }
}
