//! An address for each service in the mesh.
//!
//! Callers cache them. So one outlasts its service's last instance until deletions are pruned, and
//! is given to another only after all 268 million have had their turn.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use imbl::{OrdMap, OrdSet};
use tribune_model::{ServiceName, VIRTUAL_NETWORK};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct VirtualIps {
    by_name: OrdMap<ServiceName, Ipv4Addr>,
    taken: OrdSet<Ipv4Addr>,
    pub last: Option<Ipv4Addr>,
    /// Further addresses, which an operator chose. They go with the service's own.
    manual: OrdMap<ServiceName, OrdSet<IpAddr>>,
    manual_owners: OrdMap<IpAddr, ServiceName>,
}

impl VirtualIps {
    pub fn all(&self) -> impl Iterator<Item = (&ServiceName, &Ipv4Addr)> {
        self.by_name.iter()
    }

    pub fn get(&self, name: &ServiceName) -> Option<Ipv4Addr> {
        self.by_name.get(name).copied()
    }

    pub fn assign(&mut self, name: ServiceName) -> Ipv4Addr {
        let mut ip = after(self.last.unwrap_or(VIRTUAL_NETWORK));
        while self.taken.contains(&ip) {
            ip = after(ip);
        }
        self.insert(name, ip);
        *self.last.insert(ip)
    }

    pub fn insert(&mut self, name: ServiceName, ip: Ipv4Addr) {
        self.by_name.insert(name, ip);
        self.taken.insert(ip);
    }

    pub fn release(&mut self, name: &ServiceName) {
        if let Some(ip) = self.by_name.remove(name) {
            self.taken.remove(&ip);
            self.set_manual(name, &BTreeSet::new());
        }
    }

    pub fn all_manual(&self) -> impl Iterator<Item = (&IpAddr, &ServiceName)> {
        self.manual_owners.iter()
    }

    pub fn is_manual(&self, ip: &IpAddr) -> bool {
        self.manual_owners.contains_key(ip)
    }

    pub fn manual(&self, name: &ServiceName) -> impl Iterator<Item = IpAddr> {
        self.manual.get(name).into_iter().flatten().copied()
    }

    /// Returns the other services that had any of them.
    pub fn set_manual(
        &mut self,
        name: &ServiceName,
        ips: &BTreeSet<IpAddr>,
    ) -> BTreeSet<ServiceName> {
        for ip in self.manual.remove(name).unwrap_or_default() {
            self.manual_owners.remove(&ip);
        }
        ips.iter().filter_map(|ip| self.insert_manual(name.clone(), *ip)).collect()
    }

    /// Returns the service that had it.
    pub fn insert_manual(&mut self, name: ServiceName, ip: IpAddr) -> Option<ServiceName> {
        let last = self.manual_owners.insert(ip, name.clone());
        if let Some((last, rest)) = last.as_ref().and_then(|it| self.manual.remove_with_key(it)) {
            self.manual
                .extend(Some((last, rest.without(&ip))).filter(|(_, rest)| !rest.is_empty()));
        }
        self.manual.entry(name).or_default().insert(ip);
        last
    }
}

/// The addresses as a proxy would see them dialed, if each can be given to a service by hand.
pub(crate) fn assignable(ips: &BTreeSet<IpAddr>) -> Result<BTreeSet<IpAddr>, String> {
    let check = |ip| match ip {
        IpAddr::V4(ip) if ip >= VIRTUAL_NETWORK => Err(format!(
            "{ip} is in 240.0.0.0/4, from which virtual IPs are given out: choose another"
        )),
        _ if ip.is_loopback() || ip.is_unspecified() || ip.is_multicast() => {
            Err(format!("No call to {ip} reaches a proxy: choose another address"))
        }
        _ => Ok(ip),
    };
    ips.iter().map(IpAddr::to_canonical).map(check).collect()
}

fn after(ip: Ipv4Addr) -> Ipv4Addr {
    let next = Ipv4Addr::from_bits(ip.to_bits().saturating_add(1));
    if next.is_broadcast() { after(VIRTUAL_NETWORK) } else { next }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_go_round_and_skip_those_in_use() {
        let mut ips = VirtualIps::default();
        let assign = |ips: &mut VirtualIps, name| ips.assign(ServiceName::new(name)).to_string();
        assert_eq!(["a", "b"].map(|name| assign(&mut ips, name)), ["240.0.0.1", "240.0.0.2"]);
        ips.release(&ServiceName::new("b"));
        assert_eq!(assign(&mut ips, "c"), "240.0.0.3");
        ips.last = Some(Ipv4Addr::new(255, 255, 255, 254));
        assert_eq!(["d", "e"].map(|name| assign(&mut ips, name)), ["240.0.0.2", "240.0.0.4"]);
    }
}
