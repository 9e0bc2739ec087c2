//! What can be read from an interface's address, and arithmetic on it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::Interface;

pub(super) fn attribute(interface: &Interface, name: &str) -> Result<String, String> {
    let (network, address) = (interface.network, interface.address());
    let width = usize::from(network.max_prefix_len());
    let host_bits = u32::from(network.max_prefix_len() - network.prefix_len());
    // IPv4 keeps a network's first and last address for itself, except on point-to-point links.
    let reserved = u128::from(address.is_ipv4() && host_bits > 1);
    Ok(match name.to_ascii_lowercase().as_str() {
        "address" | "host" => address.to_string(),
        "name" => interface.name.clone(),
        "flags" => flag_names(interface),
        "string" => with_prefix(network),
        "type" => if address.is_ipv4() { "IPv4" } else { "IPv6" }.to_owned(),
        "network" => network.network().to_string(),
        "netmask" => network.netmask().to_string(),
        "broadcast" => network.broadcast().to_string(),
        "mask_bits" => network.prefix_len().to_string(),
        "first_usable" => like(address, bits(network.network()) + reserved).to_string(),
        "last_usable" => like(address, bits(network.broadcast()) - reserved).to_string(),
        "size" => 2_u128.saturating_pow(host_bits).to_string(),
        "port" => "0".to_owned(),
        "binary" => format!("{:0width$b}", bits(address)),
        "hex" => format!("{:01$x}", bits(address), width / 4),
        "uint32" | "uint128" => bits(address).to_string(),
        "octets" => {
            let octets = bits(address).to_be_bytes();
            octets[16 - width / 8..].iter().map(u8::to_string).collect::<Vec<_>>().join(" ")
        }
        _ => {
            return Err(format!(
                "attribute \"{name}\" is not known; try address, name, network or mask_bits"
            ));
        }
    })
}

/// `10.0.0.7/24`, or the bare address when it is alone in its network.
pub(super) fn with_prefix(network: IpNet) -> String {
    if network.prefix_len() == network.max_prefix_len() {
        network.addr().to_string()
    } else {
        network.to_string()
    }
}

fn flag_names(Interface { flags, .. }: &Interface) -> String {
    let named = [
        (flags.up, "up"),
        (flags.broadcast, "broadcast"),
        (flags.loopback, "loopback"),
        (flags.point_to_point, "pointtopoint"),
        (flags.multicast, "multicast"),
    ];
    named.iter().filter(|(set, _)| *set).map(|(_, name)| *name).collect::<Vec<_>>().join("|")
}

/// Applies `math OPERATION OPERAND`. Results wrap around.
pub(super) fn math(network: IpNet, operation: &str, operand: &str) -> Result<IpNet, String> {
    let (address, prefix) = (network.addr(), network.prefix_len());
    let step = || {
        let step = operand.parse::<i128>().ok().filter(|_| operand.starts_with(['+', '-']));
        step.map(i128::cast_unsigned)
            .ok_or(format!("\"{operand}\" is not a signed number, such as \"+1\""))
    };
    let bad_prefix = || format!("\"{operand}\" is not a prefix length for {address}");
    let (address, prefix) = match operation.to_ascii_lowercase().as_str() {
        "address" => (like(address, bits(address).wrapping_add(step()?)), prefix),
        "network" => {
            (like(address, bits(network.network()) | (step()? & bits(network.hostmask()))), prefix)
        }
        "mask" => {
            let masked = operand.parse().ok().and_then(|length| IpNet::new(address, length).ok());
            let masked = masked.ok_or_else(bad_prefix)?;
            (masked.network(), prefix.min(masked.prefix_len()))
        }
        _ => return Err(format!("operation \"{operation}\" is not one of address, network, mask")),
    };
    IpNet::new(address, prefix).map_err(|_| bad_prefix())
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

/// The address of `family`'s kind with these low bits.
fn like(family: IpAddr, bits: u128) -> IpAddr {
    match family {
        IpAddr::V4(_) => Ipv4Addr::from_bits(bits as u32).into(),
        IpAddr::V6(_) => Ipv6Addr::from_bits(bits).into(),
    }
}
