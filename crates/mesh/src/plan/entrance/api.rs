//! An API gateway's entrances. Routes take precedence as Kubernetes' Gateway API has it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tribune_model::{
    ApiGateway, Backend, ConfigEntry, EntryBody, HttpMatch, HttpRule, PathTest, Protocol,
    ServiceName, WILDCARD,
};
use tribune_routing::{
    Bound, Changes, Entries, Overrides, bind, compile, shared_hosts, takes_host,
};

use crate::{Certificate, Door, Entrance, GatewayPlan, Rule, Share, Site, caveats};

/// A route's rules, and the hosts that they are for at one listener.
type Attached = (Vec<String>, Vec<Rule>);

impl GatewayPlan {
    /// `own` has its routes and certificates, and `entries` their services' chains.
    pub fn add_api(
        &mut self,
        gateway: &ApiGateway,
        own: &impl Entries,
        entries: &impl Entries,
    ) -> Result<(), String> {
        let mut by_port = BTreeMap::<_, Vec<_>>::new();
        for bound in bind(own, &self.setting.service.clone(), gateway) {
            if let Err(missing) = bound.certificates {
                let (listener, kind, name) = (&bound.listener.name, &missing.kind, &missing.name);
                self.setting.caveats.insert(format!(
                    "the listener {listener:?} is closed until {kind} {name:?} is written"
                ));
            } else {
                by_port.entry(bound.listener.port).or_default().push(bound);
            }
        }
        for (port, listeners) in by_port {
            let mut attached = BTreeMap::new();
            for bound in &listeners {
                let routes =
                    bound.served().iter().map(|route| self.attach(gateway, bound, route, entries));
                attached.insert(bound.listener.host(), routes.collect::<Result<Vec<_>, _>>()?);
            }
            let sites = sites(&attached);
            let mut doors: Vec<_> =
                listeners.iter().map(|bound| door(gateway, bound, &sites)).collect();
            // Without TLS, nothing tells one listener's connections from another's.
            doors.dedup_by(|one, other| {
                one.certificates.is_empty() && other.certificates.is_empty()
            });
            self.entrances.push(Entrance {
                port,
                protocol: listeners.first().map(|it| it.listener.protocol).unwrap_or_default(),
                max_request_headers_kb: listeners
                    .iter()
                    .filter_map(|it| it.listener.max_request_headers_kb)
                    .max(),
                doors,
            });
        }
        Ok(())
    }

    fn attach(
        &mut self,
        gateway: &ApiGateway,
        bound: &Bound,
        route: &ConfigEntry,
        entries: &impl Entries,
    ) -> Result<Attached, String> {
        let mut deliver =
            |to: &Backend| self.deliver(gateway, bound.listener.protocol, to, entries);
        let (mut rules, mut hosts) = (Vec::new(), [].as_slice());
        match &route.body {
            EntryBody::TcpRoute(route) => {
                rules = route.services.iter().map(deliver).collect::<Result<_, _>>()?
            }
            EntryBody::HttpRoute(route) => {
                hosts = &route.hostnames;
                for rule in &route.rules {
                    let deliveries: Vec<_> =
                        rule.services.iter().map(&mut deliver).collect::<Result<_, _>>()?;
                    rules.extend(one_for_each_match(rule, deliveries));
                }
            }
            _ => {}
        }
        Ok((shared_hosts(&bound.listener.host(), hosts), rules))
    }

    /// The route has chosen, so the service's own router has no say.
    fn deliver(
        &mut self,
        gateway: &ApiGateway,
        listening: Protocol,
        to: &Backend,
        entries: &impl Entries,
    ) -> Result<Rule, String> {
        let name = ServiceName::new(&to.name);
        let own = entries.protocol(&name);
        let protocol = if listening.is_http() && own.is_http() { own } else { listening };
        let dialing = self.dialing(
            protocol,
            to.limits.unwrap_or_default().or(gateway.defaults.unwrap_or_default()),
        );
        let overrides =
            Overrides { protocol, connect_timeout: dialing.connect_timeout, skips_router: true };
        let chain = compile(entries, &name, &self.setting.realm.datacenter, overrides)?;
        self.setting.caveats.extend(caveats(&chain));
        if entries.get(tribune_model::EntryKind::ServiceRouter, &name).is_some() {
            self.setting.caveats.insert(format!(
                "service-router \"{name}\" has no effect on what a route sends there"
            ));
        }
        Ok(Rule::of_chain(&chain, &self.setting.realm, &dialing).pop().unwrap_or_default())
    }
}

/// `deliveries` are those of the rule's services.
fn one_for_each_match(rule: &HttpRule, deliveries: Vec<Rule>) -> Vec<Rule> {
    let filters = rule.effective_filters();
    let timeouts = filters.timeout_filter.unwrap_or_default();
    let request_timeout = timeouts
        .request_timeout
        .non_zero()
        .or(deliveries.iter().filter_map(|it| it.request_timeout).max());
    let total: u64 = rule.services.iter().map(|it| u64::from(it.weight.max(1))).sum();
    let shares = rule.services.iter().zip(deliveries).flat_map(|(to, delivery)| {
        let changes = Changes::of(&to.filters.headers, &to.response_filters.headers);
        delivery.shares.into_iter().map(move |share| Share {
            weight: (u64::from(share.weight) * u64::from(to.weight.max(1))).div_ceil(total) as u32,
            changes: changes.then(&share.changes),
            pools: share.pools,
        })
    });
    let common = Rule {
        rewrite: filters.url_rewrite.map(|it| it.absolute_path()),
        request_timeout,
        idle_timeout: timeouts.idle_timeout.non_zero(),
        retries: filters.retry_filter.unwrap_or_default(),
        changes: Changes::of(&filters.headers, &rule.response_filters.headers),
        shares: shares.collect(),
        ..Rule::default()
    };
    let any = rule.matches.is_empty().then(HttpMatch::default);
    let matching = |it: &HttpMatch| {
        let mut rule = Rule { condition: it.as_request_match(), ..common.clone() };
        rule.whole_segments = it.path.test == PathTest::Segments;
        rule
    };
    rule.matches.iter().chain(&any).map(matching).collect()
}

/// `listeners` are by their host. A proxy tries only the site of the most particular host, so each
/// has the rules of the wider ones too.
fn sites(listeners: &BTreeMap<String, Vec<Attached>>) -> Vec<Site> {
    let of_routes = listeners.values().flatten().flat_map(|(hosts, _)| hosts);
    let hosts: BTreeSet<_> = listeners.keys().chain(of_routes).collect();
    let site = |host: &String| {
        let takers = listeners.iter().filter(|(pattern, _)| takes_host(pattern, host));
        let routes = takers
            .max_by_key(|(pattern, _)| narrowness(pattern))
            .into_iter()
            .flat_map(|(_, it)| it);
        let mut rules = Vec::new();
        for (patterns, own) in routes {
            let fit =
                patterns.iter().filter(|it| takes_host(it, host)).map(|it| narrowness(it)).max();
            rules.extend(own.iter().filter_map(|rule| Some(((fit?, precedence(rule)), rule))));
        }
        rules.sort_by_key(|(rank, _)| Reverse(*rank));
        let rules = rules.into_iter().map(|(_, rule)| rule.clone()).collect();
        Site { name: host.clone(), hosts: vec![host.clone()], changes: Changes::default(), rules }
    };
    hosts.into_iter().map(site).collect()
}

fn narrowness(pattern: &str) -> (bool, usize) {
    (!pattern.starts_with(WILDCARD), pattern.len())
}

/// The greatest wins and, of equals, the oldest route's first.
fn precedence(rule: &Rule) -> [usize; 6] {
    let it = &rule.condition;
    let prefix = it.path_prefix.trim_end_matches('/');
    let is_regex = usize::from(!it.path_regex.is_empty());
    [
        it.path_exact.len(),
        is_regex,
        prefix.len(),
        it.methods.len(),
        it.header.len(),
        it.query_param.len(),
    ]
}

fn door(gateway: &ApiGateway, bound: &Bound, sites: &[Site]) -> Door {
    let (tls, host) = (gateway.tls_of(bound.listener), bound.listener.host());
    let stored = bound.certificates.iter().flatten().filter_map(|entry| match &entry.body {
        EntryBody::InlineCertificate(pair) => {
            Some(Certificate::Inline(entry.name.clone(), pair.clone()))
        }
        EntryBody::FileSystemCertificate(pair) => {
            Some(Certificate::Files(entry.name.clone(), pair.clone()))
        }
        _ => None,
    });
    let external = (!tls.enabled && tls.is_on()).then(|| Certificate::External(tls.sds.clone()));
    Door {
        name: bound.listener.port.to_string(),
        server_names: Vec::from_iter((tls.is_on() && host != WILDCARD).then_some(host)),
        certificates: stored.chain(external).collect(),
        limits: tls.limits(),
        sites: sites.to_vec(),
    }
}
