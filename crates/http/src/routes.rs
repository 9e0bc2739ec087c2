//! Which handler answers which path and method, and who decides whether the caller may ask.

use std::fmt;
use std::sync::OnceLock;
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::Method;
use metrics::Histogram;
use tribune_model::Access::{Read, Write};
use tribune_model::Resource::{Acl, Agent, Keyring, Node, Operator};
use tribune_model::{AclPolicy, AclRole, AclToken, AuthMethod, BindingRule};

use crate::Rule::{self, Handler, Needs, Public, Servers};
use crate::endpoints::acl::records::{create, delete, list, read, read_named, update};
use crate::endpoints::acl::{self, decisions, templates, tokens};
use crate::endpoints::mesh::{ca, chain, entries, intentions, transparent};
use crate::endpoints::{
    absent, agent, autopilot, catalog, checks, coordinate, debug, event, health, host, kv, members,
    operator, query, services, session, snapshot, status, txn,
};
use crate::exchange::Exchange;
use crate::response::Handled;

macro_rules! routes {
    ($($pattern:literal => $($($method:ident)|+ [$rule:expr] $handler:path),+;)+) => {
        vec![$(Route::new($pattern, [$(
            [$(Method::$method),+].map(|method| Action::new(method, $rule, |x| Box::pin($handler(x)))).into(),
        )+]),)+]
    };
}

/// The first pattern that matches wins. Its `*` stands for any text, which is the operand.
pub(crate) struct Routes(Vec<Route>);

impl Default for Routes {
    fn default() -> Self {
        Self(routes! {
            "/v1/kv/*" => GET [Servers] kv::get, PUT [Servers] kv::put, DELETE [Servers] kv::delete;
            "/v1/txn" => PUT [Servers] txn::apply;
            "/v1/snapshot" => GET [Servers] snapshot::save, PUT [Servers] snapshot::restore;

            "/v1/health/service/*" => GET [Servers] health::service;
            "/v1/health/connect/*" => GET [Servers] health::in_mesh;
            "/v1/health/ingress/*" => GET [Servers] health::ingress;
            "/v1/health/checks/*" => GET [Servers] health::service_checks;
            "/v1/health/node/*" => GET [Servers] health::node_checks;
            "/v1/health/state/*" => GET [Servers] health::checks_in_state;

            "/v1/catalog/service/*" => GET [Servers] catalog::service;
            "/v1/catalog/connect/*" => GET [Servers] catalog::in_mesh;
            "/v1/catalog/gateway-services/*" => GET [Servers] catalog::behind_gateway;
            "/v1/catalog/services" => GET [Servers] catalog::services;
            "/v1/catalog/nodes" => GET [Servers] catalog::nodes;
            "/v1/catalog/node/*" => GET [Servers] catalog::node;
            "/v1/catalog/node-services/*" => GET [Servers] catalog::node_services;
            "/v1/catalog/datacenters" => GET [Public] catalog::datacenters;
            "/v1/catalog/register" => PUT [Servers] catalog::register;
            "/v1/catalog/deregister" => PUT [Servers] catalog::deregister;

            "/v1/session/create" => PUT [Servers] session::create;
            "/v1/session/destroy/*" => PUT [Servers] session::destroy;
            "/v1/session/renew/*" => PUT [Servers] session::renew;
            "/v1/session/info/*" => GET [Servers] session::info;
            "/v1/session/node/*" => GET [Servers] session::of_node;
            "/v1/session/list" => GET [Servers] session::list;

            "/v1/agent/checks" => GET [Handler] checks::list;
            "/v1/agent/check/register" => PUT [Handler] checks::register;
            "/v1/agent/check/deregister/*" => PUT [Handler] checks::deregister;
            "/v1/agent/check/pass/*" => PUT [Handler] checks::pass;
            "/v1/agent/check/warn/*" => PUT [Handler] checks::warn;
            "/v1/agent/check/fail/*" => PUT [Handler] checks::fail;
            "/v1/agent/check/update/*" => PUT [Handler] checks::update;

            "/v1/agent/services" => GET [Handler] services::list;
            "/v1/agent/service/register" => PUT [Handler] services::register;
            "/v1/agent/service/deregister/*" => PUT [Handler] services::deregister;
            "/v1/agent/service/maintenance/*" => PUT [Handler] services::maintenance;
            "/v1/agent/service/*" => GET [Handler] services::get;
            "/v1/agent/health/service/id/*" => GET [Handler] services::health_by_id;
            "/v1/agent/health/service/name/*" => GET [Handler] services::health_by_name;

            "/v1/agent/self" => GET [Needs(Agent, Read)] agent::describe;
            "/v1/agent/condition" => GET [Needs(Agent, Read)] agent::condition;
            "/v1/internal/ui/doctor" => GET [Needs(Operator, Read)] agent::diagnose;
            "/v1/agent/host" => GET [Needs(Operator, Read)] host::describe;
            "/v1/agent/version" => GET [Public] agent::version;
            "/v1/agent/members" => GET [Handler] members::list;
            "/v1/agent/join/*" => PUT [Needs(Agent, Write)] members::join;
            "/v1/agent/force-leave/*" => PUT [Needs(Operator, Write)] members::force_leave;
            "/v1/agent/maintenance" => PUT [Needs(Node, Write)] agent::maintenance;
            "/v1/agent/reload" => PUT [Needs(Agent, Write)] agent::reload;
            "/v1/agent/leave" => PUT [Needs(Agent, Write)] agent::leave;
            "/v1/agent/monitor" => GET [Handler] agent::monitor;
            "/v1/agent/metrics" => GET [Needs(Agent, Read)] agent::metrics;

            "/v1/query" => GET [Servers] query::list, POST [Servers] query::create;
            "/v1/query/*/execute" => GET [Servers] query::execute;
            "/v1/query/*/explain" => GET [Servers] query::explain;
            "/v1/query/*" =>
                GET [Servers] query::get,
                PUT [Servers] query::update,
                DELETE [Servers] query::delete;

            "/v1/event/fire/*" => PUT [Handler] event::fire;
            "/v1/event/list" => GET [Handler] event::list;

            "/v1/coordinate/nodes" => GET [Servers] coordinate::nodes;
            "/v1/coordinate/node/*" => GET [Servers] coordinate::node;
            "/v1/coordinate/datacenters" => GET [Servers] coordinate::datacenters;
            "/v1/coordinate/update" => PUT [Servers] coordinate::update;

            "/v1/acl/bootstrap" => PUT [Servers] tokens::bootstrap;
            "/v1/acl/login" => POST [Servers] tokens::login;
            "/v1/acl/logout" => POST [Servers] tokens::logout;
            "/v1/acl/tokens" => GET [Servers] list::<AclToken>;
            "/v1/acl/token" => PUT [Servers] create::<AclToken>;
            "/v1/acl/token/self" => GET [Servers] tokens::read_own;
            "/v1/acl/token/*/clone" => PUT [Servers] tokens::clone;
            "/v1/acl/token/*" =>
                GET [Servers] tokens::read,
                PUT [Servers] update::<AclToken>,
                DELETE [Servers] delete::<AclToken>;
            "/v1/acl/policies" => GET [Servers] list::<AclPolicy>;
            "/v1/acl/policy" => PUT [Servers] create::<AclPolicy>;
            "/v1/acl/policy/name/*" => GET [Servers] read_named::<AclPolicy>;
            "/v1/acl/policy/*" =>
                GET [Servers] read::<AclPolicy>,
                PUT [Servers] update::<AclPolicy>,
                DELETE [Servers] delete::<AclPolicy>;
            "/v1/acl/roles" => GET [Servers] list::<AclRole>;
            "/v1/acl/role" => PUT [Servers] create::<AclRole>;
            "/v1/acl/role/name/*" => GET [Servers] read_named::<AclRole>;
            "/v1/acl/role/*" =>
                GET [Servers] read::<AclRole>,
                PUT [Servers] update::<AclRole>,
                DELETE [Servers] delete::<AclRole>;
            "/v1/acl/auth-methods" => GET [Servers] list::<AuthMethod>;
            "/v1/acl/auth-method" => PUT [Servers] create::<AuthMethod>;
            "/v1/acl/auth-method/*" =>
                GET [Servers] read::<AuthMethod>,
                PUT [Servers] update::<AuthMethod>,
                DELETE [Servers] delete::<AuthMethod>;
            "/v1/acl/binding-rules" => GET [Servers] list::<BindingRule>;
            "/v1/acl/binding-rule" => PUT [Servers] create::<BindingRule>;
            "/v1/acl/binding-rule/*" =>
                GET [Servers] read::<BindingRule>,
                PUT [Servers] update::<BindingRule>,
                DELETE [Servers] delete::<BindingRule>;
            "/v1/acl/templated-policies" => GET [Needs(Acl, Read)] templates::list;
            "/v1/acl/templated-policy/name/*" => GET [Needs(Acl, Read)] templates::read;
            "/v1/acl/templated-policy/preview/*" => POST [Needs(Acl, Read)] templates::preview;
            "/v1/acl/replication" => GET [Public] acl::replication;
            "/v1/acl/explain" => GET [Handler] decisions::explain;
            "/v1/internal/acl/authorize" => POST [Handler] decisions::authorize;
            "/v1/agent/token/*" => PUT [Needs(Agent, Write)] tokens::give_to_agent;
            "/v1/acl/create" => PUT [Public] acl::legacy;
            "/v1/acl/update" => PUT [Public] acl::legacy;
            "/v1/acl/destroy/*" => PUT [Public] acl::legacy;
            "/v1/acl/clone/*" => PUT [Public] acl::legacy;
            "/v1/acl/info/*" => GET [Public] acl::legacy;
            "/v1/acl/list" => GET [Public] acl::legacy;
            "/v1/acl/rules/translate*" => GET|POST [Public] acl::legacy;

            "/v1/status/leader" => GET [Public] status::leader;
            "/v1/status/peers" => GET [Public] status::peers;
            "/v1/operator/raft/configuration" => GET [Servers] operator::raft_configuration;
            "/v1/operator/raft/peer" => DELETE [Servers] operator::remove_peer;
            "/v1/operator/raft/transfer-leader" => POST [Servers] operator::transfer_leader;
            "/v1/operator/usage" => GET [Servers] operator::usage;
            "/v1/operator/autopilot/configuration" =>
                GET [Servers] autopilot::configuration, PUT [Servers] autopilot::configure;
            "/v1/operator/autopilot/health" => GET [Servers] autopilot::health;
            "/v1/operator/autopilot/state" => GET [Servers] autopilot::state;
            "/v1/operator/keyring" =>
                GET [Needs(Keyring, Read)] members::list_keys,
                POST [Needs(Keyring, Write)] members::install_key,
                PUT [Needs(Keyring, Write)] members::use_key,
                DELETE [Needs(Keyring, Write)] members::remove_key;

            "/v1/config" => PUT [Servers] entries::set;
            "/v1/config/*" => GET [Servers] entries::get, DELETE [Servers] entries::delete;
            "/v1/discovery-chain/*" => GET|POST [Handler] chain::get;
            "/v1/connect/intentions" => GET [Servers] intentions::list, POST [Servers] intentions::create;
            "/v1/connect/intentions/match" => GET [Servers] intentions::matching;
            "/v1/connect/intentions/check" => GET [Servers] intentions::check;
            "/v1/connect/intentions/exact" =>
                GET [Servers] intentions::get,
                PUT [Servers] intentions::set,
                DELETE [Servers] intentions::delete;
            "/v1/connect/intentions/*" =>
                GET [Servers] intentions::get,
                PUT [Servers] intentions::update,
                DELETE [Servers] intentions::delete;
            "/v1/agent/connect/authorize" => POST [Handler] intentions::authorize;
            "/v1/connect/destinations/*" => GET [Servers] transparent::destinations;
            "/v1/agent/dns" => POST [Servers] transparent::dns;
            "/v1/connect/ca/roots" => GET [Public] ca::roots;
            "/v1/connect/ca/configuration" => GET [Servers] ca::configuration, PUT [Servers] ca::configure;
            "/v1/agent/connect/ca/roots" => GET [Public] ca::roots;
            "/v1/agent/connect/ca/leaf/*" => GET [Handler] ca::leaf;
            "/v1/agent/connect/grpc" => GET [Public] agent::grpc;

            "/v1/internal/ui/services" => GET [Servers] catalog::summaries;
            "/v1/internal/service-virtual-ip" => PUT [Servers] transparent::assign_addresses;
            "/debug/pprof/*" => GET [Needs(Operator, Read)] debug::profile;
            "/" => GET [Public] agent::front_page;

            "/v1/acl/oidc/*" => POST [Public] absent::other;
            "/v1/peering*" => GET|POST|DELETE [Public] absent::peering;
            "/v1/exported-services" => GET [Public] absent::peering;
            "/v1/agent/metrics/stream" => GET [Public] absent::other;
            "/v1/operator/*" => GET|PUT|POST|DELETE [Public] absent::other;
            "/v1/internal/*" => GET|PUT|POST [Public] absent::other;
            "/ui*" => GET [Public] absent::ui;
        })
    }
}

impl Routes {
    pub fn find<'a>(&self, path: &'a str) -> Option<(&Route, &'a str)> {
        self.0.iter().find_map(|route| Some((route, route.operand(path)?)))
    }
}

/// One method of one route.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub method: Method,
    /// Its `*` stands for any text.
    pub pattern: String,
    pub rule: Rule,
}

/// All that the API answers, for tests that must leave none out.
pub fn endpoints() -> Vec<Endpoint> {
    let routes = Routes::default().0;
    let actions = routes.iter().flat_map(|route| route.actions.iter().map(move |it| (route, it)));
    let endpoint = |(route, action): (&Route, &Action)| Endpoint {
        method: action.method.clone(),
        pattern: route.to_string(),
        rule: action.rule,
    };
    actions.map(endpoint).collect()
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
    pub rule: Rule,
    pub handler: Handle,
    timing: OnceLock<Histogram>,
}

type Handle = fn(Exchange) -> BoxFuture<'static, Handled>;

impl Action {
    fn new(method: Method, rule: Rule, handler: Handle) -> Self {
        Self { method, rule, handler, timing: OnceLock::new() }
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
