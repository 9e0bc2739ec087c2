//! `service-resolver`: which instances stand for a service, and which others when it has none.

use std::collections::BTreeMap;

use tribune_gostyle::GoDuration;

use crate::encoding::records;
use crate::mesh::check_reference;
use crate::{
    DefaultTenant, Instance, LoadBalancer, Nanoseconds, NoLocality, NotRemote, WILDCARD,
    compile_filter, is_dns_label,
};

const MAX_SUBSETS: usize = 256;
const MAX_FAILOVER_TARGETS: usize = 32;

records! {
    pub struct ServiceResolver {
        pub default_subset: String,
        pub subsets: BTreeMap<String, Subset>,
        pub redirect: Option<Detour>,
        /// By subset, or `*` for any.
        pub failover: BTreeMap<String, ResolverFailover>,
        #[schemars(with = "Nanoseconds")]
        pub connect_timeout: GoDuration,
        #[schemars(with = "Nanoseconds")]
        pub request_timeout: GoDuration,
        pub load_balancer: LoadBalancer,
        pub prioritize_by_locality: NoLocality,
    }

    pub struct Subset {
        pub filter: String,
        pub only_passing: bool,
    }

    /// Where to go instead. What it leaves empty stays as it was.
    pub struct Detour {
        pub service: String,
        pub service_subset: String,
        pub datacenter: String,
        pub peer: String,
        pub sameness_group: NotRemote,
        pub namespace: DefaultTenant,
        pub partition: DefaultTenant,
    }

    /// Either its `targets`, or the rest.
    pub struct ResolverFailover {
        pub service: String,
        pub service_subset: String,
        pub datacenters: Vec<String>,
        pub targets: Vec<Detour>,
        pub policy: NoLocality,
        pub sameness_group: NotRemote,
        pub namespace: DefaultTenant,
    }
}

impl ServiceResolver {
    /// Its redirect, and every failover target.
    pub fn detours(&self) -> impl Iterator<Item = Detour> {
        self.redirect
            .clone()
            .into_iter()
            .chain(self.failover.values().flat_map(ResolverFailover::detours))
    }

    pub(crate) fn validate(&self) -> Result<(), String> {
        if self.subsets.len() > MAX_SUBSETS {
            return Err(format!("a resolver may have {MAX_SUBSETS} subsets"));
        }
        for (name, subset) in &self.subsets {
            if !is_dns_label(name) || *name != name.to_lowercase() {
                return Err(format!(
                    "name the subset {name:.80?} with up to 63 lower-case letters, digits and dashes"
                ));
            }
            compile_filter::<Instance>(&subset.filter)
                .map_err(|error| format!("the Filter of the subset {name:?}: {error}"))?;
        }
        self.require_subset("DefaultSubset", &self.default_subset)?;
        if self.redirect.is_some() && !self.failover.is_empty() {
            return Err("Redirect and Failover cannot both be set: give the Failover to the \
                        service that is redirected to"
                .into());
        }
        for (subset, failover) in &self.failover {
            if subset != WILDCARD {
                self.require_subset("Failover", subset)?;
            }
            failover.validate().map_err(|fault| format!("Failover[{subset:.80?}]: {fault}"))?;
        }
        for detour in self.detours() {
            detour.validate()?;
            if detour.service.is_empty() {
                self.require_subset("ServiceSubset", &detour.service_subset)?;
            }
        }
        self.load_balancer.validate().map_err(|fault| format!("LoadBalancer: {fault}"))
    }

    fn require_subset(&self, field: &str, name: &str) -> Result<(), String> {
        match name.is_empty() || self.subsets.contains_key(name) {
            true => Ok(()),
            false => Err(format!("{field} names {name:.80?}, which is not one of its Subsets")),
        }
    }
}

impl ResolverFailover {
    /// In the order in which they are tried.
    pub fn detours(&self) -> Vec<Detour> {
        let in_datacenter = |datacenter: &String| Detour {
            service: self.service.clone(),
            service_subset: self.service_subset.clone(),
            datacenter: datacenter.clone(),
            ..Detour::default()
        };
        match (&self.targets[..], &self.datacenters[..]) {
            ([], []) => vec![in_datacenter(&String::new())],
            ([], datacenters) => datacenters.iter().map(in_datacenter).collect(),
            (targets, _) => targets.to_vec(),
        }
    }

    fn validate(&self) -> Result<(), String> {
        let only_targets = Self { targets: self.targets.clone(), ..Self::default() };
        if !self.targets.is_empty() && *self != only_targets {
            Err("Targets cannot be set with Service, ServiceSubset or Datacenters".into())
        } else if self.targets.len().max(self.datacenters.len()) > MAX_FAILOVER_TARGETS {
            Err(format!("it may have {MAX_FAILOVER_TARGETS} targets"))
        } else {
            Ok(())
        }
    }
}

impl Detour {
    /// The other datacenter or the peer that it leads to, in words.
    pub fn remote(&self, own_datacenter: &str) -> Option<String> {
        let Self { datacenter, peer, .. } = self;
        if !peer.is_empty() {
            return Some(format!("the peer {peer:.80?}"));
        }
        (!datacenter.is_empty() && !datacenter.eq_ignore_ascii_case(own_datacenter))
            .then(|| format!("the datacenter {datacenter:.80?}"))
    }

    fn validate(&self) -> Result<(), String> {
        if *self == Self::default() {
            Err("a Redirect or Failover must name a Service or a ServiceSubset".into())
        } else if !self.peer.is_empty() && !self.datacenter.is_empty() {
            Err("a Redirect or Failover cannot have both a Peer and a Datacenter".into())
        } else {
            check_reference(&self.service)
        }
    }
}
