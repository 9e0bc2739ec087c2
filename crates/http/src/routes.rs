//! Which handler answers which path and method.

use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::Method;
use metrics::Histogram;

use crate::endpoints::{
    absent, agent, autopilot, catalog, checks, coordinate, event, health, host, kv, members,
    operator, query, services, session, snapshot, status, txn,
};
use crate::exchange::Exchange;
use crate::response::Handled;

macro_rules! routes {
    ($($pattern:literal => $($($method:ident)|+ $handler:path),+;)+) => {
        vec![$(Route::new($pattern, [$(
            [$(Method::$method),+].map(|method| Action::new(method, |x| Box::pin($handler(x)))).into(),
        )+]),)+]
    };
}

/// The first pattern that matches wins. Its `*` stands for any text, which is the operand.
pub(crate) struct Routes(Vec<Route>);

impl Default for Routes {
    fn default() -> Self {
        Self(routes! {
            "/v1/kv/*" => GET kv::get, PUT kv::put, DELETE kv::delete;
            "/v1/txn" => PUT txn::apply;
            "/v1/snapshot" => GET snapshot::save, PUT snapshot::restore;

            "/v1/health/service/*" => GET health::service;
            "/v1/health/checks/*" => GET health::service_checks;
            "/v1/health/node/*" => GET health::node_checks;
            "/v1/health/state/*" => GET health::checks_in_state;

            "/v1/catalog/service/*" => GET catalog::service;
            "/v1/catalog/services" => GET catalog::services;
            "/v1/catalog/nodes" => GET catalog::nodes;
            "/v1/catalog/node/*" => GET catalog::node;
            "/v1/catalog/node-services/*" => GET catalog::node_services;
            "/v1/catalog/datacenters" => GET catalog::datacenters;
            "/v1/catalog/register" => PUT catalog::register;
            "/v1/catalog/deregister" => PUT catalog::deregister;

            "/v1/session/create" => PUT session::create;
            "/v1/session/destroy/*" => PUT session::destroy;
            "/v1/session/renew/*" => PUT session::renew;
            "/v1/session/info/*" => GET session::info;
            "/v1/session/node/*" => GET session::of_node;
            "/v1/session/list" => GET session::list;

            "/v1/agent/checks" => GET checks::list;
            "/v1/agent/check/register" => PUT checks::register;
            "/v1/agent/check/deregister/*" => PUT checks::deregister;
            "/v1/agent/check/pass/*" => PUT checks::pass;
            "/v1/agent/check/warn/*" => PUT checks::warn;
            "/v1/agent/check/fail/*" => PUT checks::fail;
            "/v1/agent/check/update/*" => PUT checks::update;

            "/v1/agent/services" => GET services::list;
            "/v1/agent/service/register" => PUT services::register;
            "/v1/agent/service/deregister/*" => PUT services::deregister;
            "/v1/agent/service/maintenance/*" => PUT services::maintenance;
            "/v1/agent/service/*" => GET services::get;
            "/v1/agent/health/service/id/*" => GET services::health_by_id;
            "/v1/agent/health/service/name/*" => GET services::health_by_name;

            "/v1/agent/self" => GET agent::describe;
            "/v1/agent/host" => GET host::describe;
            "/v1/agent/version" => GET agent::version;
            "/v1/agent/members" => GET members::list;
            "/v1/agent/join/*" => PUT members::join;
            "/v1/agent/force-leave/*" => PUT members::force_leave;
            "/v1/agent/maintenance" => PUT agent::maintenance;
            "/v1/agent/reload" => PUT agent::reload;
            "/v1/agent/leave" => PUT agent::leave;
            "/v1/agent/monitor" => GET agent::monitor;
            "/v1/agent/metrics" => GET agent::metrics;

            "/v1/query" => GET query::list, POST query::create;
            "/v1/query/*/execute" => GET query::execute;
            "/v1/query/*/explain" => GET query::explain;
            "/v1/query/*" => GET query::get, PUT query::update, DELETE query::delete;

            "/v1/event/fire/*" => PUT event::fire;
            "/v1/event/list" => GET event::list;

            "/v1/coordinate/nodes" => GET coordinate::nodes;
            "/v1/coordinate/node/*" => GET coordinate::node;
            "/v1/coordinate/datacenters" => GET coordinate::datacenters;
            "/v1/coordinate/update" => PUT coordinate::update;

            "/v1/status/leader" => GET status::leader;
            "/v1/status/peers" => GET status::peers;
            "/v1/operator/raft/configuration" => GET operator::raft_configuration;
            "/v1/operator/raft/peer" => DELETE operator::remove_peer;
            "/v1/operator/raft/transfer-leader" => POST operator::transfer_leader;
            "/v1/operator/usage" => GET operator::usage;
            "/v1/operator/autopilot/configuration" => GET autopilot::configuration, PUT autopilot::configure;
            "/v1/operator/autopilot/health" => GET autopilot::health;
            "/v1/operator/autopilot/state" => GET autopilot::state;
            "/v1/operator/keyring" =>
                GET members::list_keys, POST members::install_key, PUT members::use_key, DELETE members::remove_key;
            "/v1/connect/ca/roots" => GET operator::ca_roots;
            "/v1/agent/connect/ca/roots" => GET operator::ca_roots;
            "/" => GET agent::front_page;

            "/v1/acl/*" => GET|PUT|POST|DELETE absent::acls;
            "/v1/agent/token/*" => PUT absent::acls;
            "/v1/agent/connect/*" => GET|POST absent::mesh;
            "/v1/connect/*" => GET|PUT|POST|DELETE absent::mesh;
            "/v1/config*" => GET|PUT|DELETE absent::mesh;
            "/v1/discovery-chain/*" => GET|POST absent::mesh;
            "/v1/catalog/connect/*" => GET absent::mesh;
            "/v1/catalog/gateway-services/*" => GET absent::mesh;
            "/v1/health/connect/*" => GET absent::mesh;
            "/v1/health/ingress/*" => GET absent::mesh;
            "/v1/peering*" => GET|POST|DELETE absent::peering;
            "/v1/exported-services" => GET absent::peering;
            "/v1/agent/metrics/stream" => GET absent::other;
            "/v1/operator/*" => GET|PUT|POST|DELETE absent::other;
            "/v1/internal/*" => GET|PUT|POST absent::other;
            "/ui*" => GET absent::other;
        })
    }
}

impl Routes {
    pub fn find<'a>(&self, path: &'a str) -> Option<(&Route, &'a str)> {
        self.0.iter().find_map(|route| Some((route, route.operand(path)?)))
    }
}

pub(crate) struct Route {
    prefix: &'static str,
    /// What follows the `*`, if there is one.
    suffix: Option<&'static str>,
    actions: Vec<Action>,
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.prefix)?;
        self.suffix.map_or(Ok(()), |suffix| write!(f, "*{suffix}"))
    }
}

pub(crate) struct Action {
    method: Method,
    pub handler: Handler,
    timing: OnceLock<Histogram>,
}

type Handler = fn(Exchange) -> BoxFuture<'static, Handled>;

impl Action {
    fn new(method: Method, handler: Handler) -> Self {
        Self { method, handler, timing: OnceLock::new() }
    }
}

impl Route {
    fn new(pattern: &'static str, actions: impl IntoIterator<Item = Vec<Action>>) -> Self {
        let (prefix, suffix) = pattern.split_once('*').unzip();
        let actions = actions.into_iter().flatten().collect();
        Self { prefix: prefix.unwrap_or(pattern), suffix, actions }
    }

    fn operand<'a>(&self, path: &'a str) -> Option<&'a str> {
        let rest = path.strip_prefix(self.prefix)?;
        match self.suffix {
            Some(suffix) => rest.strip_suffix(suffix),
            None => rest.is_empty().then_some(rest),
        }
    }

    pub fn action(&self, method: &Method) -> Option<&Action> {
        self.actions.iter().find(|action| action.method == method)
    }

    /// The value of the `Allow` header.
    pub fn allowed(&self) -> String {
        let methods = self.actions.iter().map(|action| action.method.as_str());
        ["OPTIONS"].into_iter().chain(methods).collect::<Vec<_>>().join(",")
    }

    pub fn record(&self, action: &Action, elapsed: Duration) {
        let timing = action.timing.get_or_init(|| {
            // Consul's label: `v1_kv__` for `/v1/kv/*`.
            let operand = if self.suffix.is_some() { "_" } else { "" };
            let path = format!("{}{operand}", self.prefix[1..].replace('/', "_"));
            metrics::histogram!("api.http", "method" => action.method.to_string(), "path" => path)
        });
        timing.record(elapsed.as_secs_f64() * 1e3);
    }
}
