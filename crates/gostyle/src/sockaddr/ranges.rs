//! Address ranges set aside by RFCs.

use std::net::IpAddr;

use ipnet::IpNet;

/// RFC 6890's registry of special-purpose ranges, and whether a router forwards each.
const SPECIAL: &[(&str, bool)] = &[
    ("0.0.0.0/8", false),
    ("10.0.0.0/8", true),
    ("100.64.0.0/10", true),
    ("127.0.0.0/8", false),
    ("169.254.0.0/16", false),
    ("172.16.0.0/12", true),
    ("192.0.0.0/24", false),
    ("192.0.2.0/24", false),
    ("192.88.99.0/24", true),
    ("192.168.0.0/16", true),
    ("198.18.0.0/15", true),
    ("198.51.100.0/24", false),
    ("203.0.113.0/24", false),
    ("240.0.0.0/4", false),
    ("::/127", false),
    ("::ffff:0:0/96", false),
    ("64:ff9b::/96", true),
    ("100::/64", true),
    ("2001::/23", true),
    ("2001:10::/28", false),
    ("2001:db8::/32", false),
    ("2002::/16", true),
    ("fc00::/7", true),
    ("fe80::/10", false),
];

const BY_RFC: &[(&str, &[&str])] = &[
    ("1918", &["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"]),
    ("2544", &["198.18.0.0/15"]),
    ("3849", &["2001:db8::/32"]),
    ("3927", &["169.254.0.0/16"]),
    ("4193", &["fc00::/7"]),
    ("5737", &["192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24"]),
    ("6598", &["100.64.0.0/10"]),
];

fn within(range: &str, address: IpAddr) -> bool {
    range.parse::<IpNet>().is_ok_and(|range| range.contains(&address))
}

pub(super) fn is_special(address: IpAddr) -> bool {
    SPECIAL.iter().any(|(range, _)| within(range, address))
}

pub(super) fn is_forwardable(address: IpAddr) -> bool {
    SPECIAL.iter().all(|(range, forwardable)| *forwardable || !within(range, address))
}

pub(super) fn in_rfc(rfc: &str, address: IpAddr) -> Result<bool, String> {
    if rfc == "6890" {
        return Ok(is_special(address));
    }
    let Some((_, ranges)) = BY_RFC.iter().find(|(number, _)| *number == rfc) else {
        let known: Vec<_> = BY_RFC.iter().map(|(number, _)| *number).collect();
        return Err(format!(
            "RFC {rfc} is not one of {}, 6890; select by \"network\" instead",
            known.join(", ")
        ));
    };
    Ok(ranges.iter().any(|range| within(range, address)))
}
