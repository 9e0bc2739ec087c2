//! Which port an instance is registered at.

use tribune_model::ServicePort;

use super::annotations::invalid;
use crate::notices::Notice;

const KEY: &str = "service-port";

/// One of the Service's ports, by the number that answers at the instance's address.
pub struct Offered<'a> {
    pub name: &'a str,
    pub number: u16,
}

/// The default comes first.
pub fn choose(
    offered: &[Offered],
    annotation: Option<&str>,
    notices: &mut Vec<Notice>,
) -> Vec<ServicePort> {
    let named = |(at, port): (usize, &Offered)| ServicePort {
        name: if port.name.is_empty() { format!("port{}", at + 1) } else { port.name.into() },
        port: port.number,
        default: false,
    };
    let mut ports: Vec<_> = offered.iter().enumerate().map(named).collect();
    let wanted = annotation.unwrap_or_default().trim();
    let listed = || {
        Vec::from_iter(
            offered.iter().map(|it| format!("{} {}", it.name, it.number).trim().to_owned()),
        )
        .join(", ")
    };
    match (integer(wanted), offered.iter().position(|it| it.name.eq_ignore_ascii_case(wanted))) {
        (Some(..=0), _) => {}
        (Some(number @ ..=65_535), _) => {
            let port = number.try_into().unwrap_or_default();
            if !offered.is_empty() && offered.iter().all(|it| it.number != port) {
                let consequence = format!(
                    "is registered as it is, but at the instances' addresses the Service answers on: {}. Give a port's name instead",
                    listed()
                );
                notices.push(invalid(KEY, wanted, &consequence));
            }
            ports.retain(|it| it.name != "default");
            ports.insert(0, ServicePort { name: "default".into(), port, default: false });
        }
        (_, Some(at)) => ports[..=at].rotate_right(1),
        _ if wanted.is_empty() => {}
        _ => {
            let used = ports.first().map_or(0, |it| it.port);
            let consequence = format!(
                "names no port of this Service, so the first is used: {used}. Remove it, or give a port's name"
            );
            notices.push(invalid(KEY, wanted, &consequence));
        }
    }
    ports.iter_mut().take(1).for_each(|port| port.default = true);
    ports
}

/// As Go reads one: `0x50` is hexadecimal, and `010` octal.
fn integer(text: &str) -> Option<i64> {
    match text.to_ascii_lowercase().as_bytes() {
        [b'0', b'x', ..] => i64::from_str_radix(&text[2..], 16),
        [b'0', _, ..] => i64::from_str_radix(text, 8),
        _ => text.parse(),
    }
    .ok()
}
