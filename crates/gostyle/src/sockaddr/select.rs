//! Filtering and ordering interfaces.

use std::cmp::Ordering;
use std::net::IpAddr;

use ipnet::IpNet;
use regex::Regex;

use super::{Interface, ranges};

const LINK_FLAGS: [&str; 6] =
    ["up", "down", "broadcast", "loopback", "multicast", "point-to-point"];

/// Whether `interface` passes `include SELECTOR PATTERN`.
pub(super) fn matches(
    interface: &Interface,
    selector: &str,
    pattern: &str,
) -> Result<bool, String> {
    let address = interface.address();
    let search = |text: &str| match Regex::new(pattern) {
        Ok(regex) => Ok(regex.is_match(text)),
        Err(_) => Err(format!("\"{pattern}\" is not a regular expression")),
    };
    // Tests every alternative, so that a mistake in a later one is not hidden.
    let any = |test: &dyn Fn(&str) -> Result<bool, String>| -> Result<bool, String> {
        pattern
            .to_ascii_lowercase()
            .split('|')
            .try_fold(false, |hit, part| Ok(test(part.trim())? || hit))
    };
    match selector.to_ascii_lowercase().as_str() {
        "name" => search(&interface.name),
        "address" => search(&super::attributes::with_prefix(interface.network)),
        "port" => search("0"),
        "flag" | "flags" => {
            // As in Go: the link's own flags count together, and any property of the address is enough alone.
            let link = |flag: &str| LINK_FLAGS.contains(&flag);
            let whole_link = any(&|flag| Ok(link(flag)))?
                && !any(&|flag| Ok(link(flag) && !has_flag(interface, flag)?))?;
            Ok(any(&|flag| Ok(!link(flag) && has_flag(interface, flag)?))? || whole_link)
        }
        "network" => any(&|network| Ok(parse_network(network)?.contains(&interface.network))),
        "rfc" | "rfcs" => any(&|rfc| ranges::in_rfc(rfc, address)),
        "size" => any(&|size| match size.parse::<u8>() {
            Ok(size) => Ok(size == interface.network.prefix_len()),
            Err(_) => Err(format!("\"{size}\" is not a prefix length, such as \"24\"")),
        }),
        "type" => any(&|family| match family {
            "ip" => Ok(true),
            "ipv4" => Ok(address.is_ipv4()),
            "ipv6" => Ok(address.is_ipv6()),
            "unix" => Ok(false),
            _ => Err(format!("type \"{family}\" is not one of ip, ipv4, ipv6, unix")),
        }),
        _ => Err(format!(
            "selector \"{selector}\" is not one of address, flags, name, network, port, rfc, size, type"
        )),
    }
}

fn parse_network(text: &str) -> Result<IpNet, String> {
    let single = || text.parse::<IpAddr>().map(IpNet::from);
    text.parse()
        .or_else(|_| single())
        .map_err(|_| format!("\"{text}\" is not a network, such as \"10.0.0.0/8\""))
}

fn has_flag(interface: &Interface, flag: &str) -> Result<bool, String> {
    let (address, flags) = (interface.address(), interface.flags);
    let link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    Ok(match flag {
        "up" => flags.up,
        "down" => !flags.up,
        "broadcast" => flags.broadcast,
        "loopback" => flags.loopback,
        "multicast" => flags.multicast,
        "point-to-point" => flags.point_to_point,
        "forwardable" => ranges::is_forwardable(address),
        "unspecified" => address.is_unspecified(),
        "link-local unicast" => link_local,
        "global unicast" => !(link_local || address.is_loopback() || address.is_unspecified()),
        // Interfaces are listed by their unicast addresses only.
        "interface-local multicast" | "link-local multicast" => false,
        _ => {
            return Err(format!(
                "flag \"{flag}\" is not known; try up, forwardable, loopback or global unicast"
            ));
        }
    })
}

type Compare = fn(&Interface, &Interface) -> Ordering;

/// Sorts by criteria such as `default,-type,+address`, keeping the order of ties.
pub(super) fn sort(interfaces: &mut [Interface], criteria: &str) -> Result<(), String> {
    for criterion in criteria.to_ascii_lowercase().rsplit(',').map(str::trim) {
        let compare = comparison(criterion.trim_start_matches(['+', '-']))?;
        interfaces
            .sort_by(|a, b| if criterion.starts_with('-') { compare(b, a) } else { compare(a, b) });
    }
    Ok(())
}

fn comparison(name: &str) -> Result<Compare, String> {
    Ok(match name {
        "address" => |a, b| a.address().cmp(&b.address()),
        "default" => |a, b| b.default_route.cmp(&a.default_route),
        "name" => |a, b| a.name.cmp(&b.name),
        "port" => |_, _| Ordering::Equal,
        "private" => |a, b| ranges::is_special(b.address()).cmp(&ranges::is_special(a.address())),
        "size" => |a, b| a.network.prefix_len().cmp(&b.network.prefix_len()),
        "type" => |a, b| a.address().is_ipv6().cmp(&b.address().is_ipv6()),
        _ => {
            return Err(format!(
                "order \"{name}\" is not one of address, default, name, port, private, size, type"
            ));
        }
    })
}
