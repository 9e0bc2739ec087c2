//! An address for each service in the mesh.
//!
//! Callers cache them. So one outlasts its service's last instance until deletions are pruned, and
//! is given to another only after all 268 million have had their turn.

use std::net::Ipv4Addr;

use imbl::{OrdMap, OrdSet};
use tribune_model::{ServiceName, VIRTUAL_NETWORK};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct VirtualIps {
    by_name: OrdMap<ServiceName, Ipv4Addr>,
    taken: OrdSet<Ipv4Addr>,
    pub last: Option<Ipv4Addr>,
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
        }
    }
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
