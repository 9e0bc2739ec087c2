//! This machine, as configuration sees it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use ipnet::IpNet;
use nix::ifaddrs::{InterfaceAddress, getifaddrs};
use nix::net::if_::InterfaceFlags as Kernel;
use nix::sys::socket::SockaddrStorage;
use tribune_config::{Host, Interface, InterfaceFlags};

pub struct ThisMachine;

impl Host for ThisMachine {
    fn read(&self, path: &Path, limit: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        File::open(path)?.take(limit as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn is_dir(&self, path: &Path) -> io::Result<bool> {
        Ok(fs::metadata(path)?.is_dir())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<PathBuf>> {
        fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect()
    }

    fn env(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn hostname(&self) -> io::Result<String> {
        Ok(nix::unistd::gethostname()?.to_string_lossy().into_owned())
    }

    fn interfaces(&self) -> io::Result<Vec<Interface>> {
        // Only Linux has the table; elsewhere no interface is known to be the default.
        let routes = fs::read_to_string("/proc/net/route").unwrap_or_default();
        let default = default_interface(&routes);
        Ok(getifaddrs()?.filter_map(|listed| interface(listed, default)).collect())
    }
}

fn interface(listed: InterfaceAddress, default: Option<&str>) -> Option<Interface> {
    let network = IpNet::with_netmask(ip(listed.address?)?, ip(listed.netmask?)?).ok()?;
    let flags = InterfaceFlags {
        up: listed.flags.contains(Kernel::IFF_UP),
        broadcast: listed.flags.contains(Kernel::IFF_BROADCAST),
        loopback: listed.flags.contains(Kernel::IFF_LOOPBACK),
        point_to_point: listed.flags.contains(Kernel::IFF_POINTOPOINT),
        multicast: listed.flags.contains(Kernel::IFF_MULTICAST),
    };
    let default_route = default == Some(&listed.interface_name);
    Some(Interface { name: listed.interface_name, network, flags, default_route })
}

fn ip(address: SockaddrStorage) -> Option<IpAddr> {
    let v4 = address.as_sockaddr_in().map(|address| address.ip().into());
    v4.or(address.as_sockaddr_in6().map(|address| address.ip().into()))
}

/// The interface of the default route with the lowest metric.
fn default_interface(routes: &str) -> Option<&str> {
    let defaults =
        routes.lines().filter_map(|line| match *line.split_whitespace().collect::<Vec<_>>() {
            [name, "00000000", _, _, _, _, metric, "00000000", ..] => {
                Some((metric.parse::<u32>().ok()?, name))
            }
            _ => None,
        });
    defaults.min().map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cheapest_default_route_names_the_interface() {
        let routes = "Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\n\
                      docker0\t000011AC\t00000000\t0001\t0\t0\t0\t0000FFFF\n\
                      wlan0\t00000000\t0101A8C0\t0003\t0\t0\t600\t00000000\n\
                      eth0\t00000000\t0100000A\t0003\t0\t0\t100\t00000000\n";
        assert_eq!(default_interface(routes), Some("eth0"));
        assert_eq!(default_interface(""), None);
    }
}
