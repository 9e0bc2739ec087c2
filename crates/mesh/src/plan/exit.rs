//! A terminating gateway: it stands in for the sidecars of services that have none.

use std::collections::BTreeSet;

use tribune_model::{GatewayLimits, Intentions, LinkedService, Protocol, ServiceName, Subset};
use tribune_routing::{Entries, Place};

use crate::{Admission, Dialing, Endpoint, GatewayPlan, Origin, Pool, Rule};

#[derive(Clone, Debug, PartialEq)]
pub struct Exit {
    /// The gateway shows its certificate.
    pub service: ServiceName,
    pub protocol: Protocol,
    pub admission: Admission,
    /// Whether a request's host becomes the name at which the instance was found.
    pub rewrites_host: bool,
    /// Each has one pool, and is for the callers who ask for that pool's name.
    pub rules: Vec<Rule>,
}

impl GatewayPlan {
    /// Callers ask for the service `v1.db`, and for the subset `v1` of `db`, by one name. Envoy
    /// would reject the whole listener for that.
    pub fn drop_ambiguous_exits(&mut self) {
        let mut names = BTreeSet::new();
        for Exit { service, rules, .. } in self.exits.iter_mut().flatten() {
            let count = rules.len();
            rules.retain(|rule| rule.pools().all(|pool| names.insert(pool.name.clone())));
            self.setting.caveats.extend((rules.len() < count).then(|| {
                format!("a service and a subset go by the same name, so {service} is not reached by it: rename one")
            }));
        }
    }

    pub fn add_exit(
        &mut self,
        service: &ServiceName,
        link: &LinkedService,
        intentions: &Intentions,
        entries: &impl Entries,
    ) {
        let (realm, protocol) = (&self.setting.realm, entries.protocol(service));
        let resolver = entries.resolver(service).cloned().unwrap_or_default();
        let dialing = self.dialing(protocol, GatewayLimits::default());
        let connect_timeout = dialing.connect_timeout.or(resolver.connect_timeout.non_zero());
        let rule = |name, origin, subset| Rule {
            request_timeout: resolver.request_timeout.non_zero(),
            ..Rule::to(Pool {
                name,
                origin,
                subset,
                link: Some(Box::new(link.clone())),
                dialing: Dialing { connect_timeout, ..dialing },
                balancer: resolver.load_balancer.clone(),
            })
        };

        let outside = entries.defaults(service).and_then(|it| it.outside());
        let endpoints = outside.map(|at| {
            let endpoint =
                |host: &String| Endpoint { host: host.clone(), port: at.port, weight: 1 };
            Vec::from_iter(at.addresses.iter().map(endpoint))
        });
        let all = endpoints.clone().map_or(Origin::Catalog(service.clone()), Origin::Fixed);
        let mut rules = vec![rule(realm.server_name(service), all.clone(), Subset::default())];
        for endpoint in endpoints.into_iter().flatten() {
            let name = realm.name_at(service, &endpoint.host);
            rules.push(rule(name, Origin::Fixed(vec![endpoint]), Subset::default()));
        }
        for (name, subset) in &resolver.subsets {
            let datacenter = realm.datacenter.clone();
            let place = Place {
                service: service.clone(),
                subset: name.clone(),
                datacenter,
                peer: String::new(),
            };
            rules.push(rule(realm.name_of(&place), all.clone(), subset.clone()));
        }

        self.exits.get_or_insert_default().push(Exit {
            service: service.clone(),
            protocol,
            admission: Admission::of(intentions),
            // A caller who dialed an address has said which host it means.
            rewrites_host: !link.disable_auto_host_rewrite && outside.is_none(),
            rules,
        });
    }
}
