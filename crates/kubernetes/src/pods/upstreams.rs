//! One item of `connect-service-upstreams`.

use tribune_model::{DestinationType, Upstream};

const FORMS: &str = "write it as NAME:PORT, NAME.svc:PORT or prepared_query:NAME:PORT";

/// With the name that its environment variables start with.
pub fn parse(
    item: &str,
    port: impl Fn(&str) -> Result<u16, String>,
) -> Result<(String, Upstream), String> {
    let fields: Vec<_> = item.splitn(3, ':').map(str::trim).collect();
    let read = || {
        let (name, local, upstream) = match fields[..] {
            ["prepared_query", name, local] => {
                let destination_type = DestinationType::PreparedQuery;
                (
                    name,
                    local,
                    Upstream {
                        destination_type,
                        destination_name: name.into(),
                        ..Upstream::default()
                    },
                )
            }
            [name, local] => (name, local, service(name, "")?),
            [name, local, rest] => (name, local, service(name, rest)?),
            _ => return Err(FORMS.into()),
        };
        if name.is_empty() || name.contains(char::is_whitespace) {
            return Err(format!("{FORMS}, with commas between upstreams"));
        }
        Ok((
            name.to_uppercase().replace('-', "_"),
            Upstream { local_bind_port: port(local)?, ..upstream },
        ))
    };
    read().map_err(|fault: String| format!("in {item:.100?}, {fault}"))
}

fn service(first: &str, rest: &str) -> Result<Upstream, String> {
    let (word, options) = match rest.split_once('?') {
        Some(both) => both,
        None if rest.contains('=') => ("", rest),
        None => (rest, ""),
    };
    let (name, datacenter) = match first.split('.').collect::<Vec<_>>()[..] {
        [_, "svc", ..] if !word.is_empty() => return Err(no_named_ports()),
        [name, "svc"] => (name, ""),
        [name, "svc", datacenter, "dc"] => (name, datacenter),
        [_, "svc", _, "peer"] => return Err("tribune does not reach peers: remove .peer".into()),
        [_, "svc", ..] => {
            return Err(
                "only DATACENTER.dc may follow .svc: .ns and .ap are Consul Enterprise's".into()
            );
        }
        _ => (first, word),
    };
    let mut upstream = Upstream {
        destination_type: DestinationType::Service,
        destination_name: name.into(),
        datacenter: datacenter.into(),
        ..Upstream::default()
    };
    for option in options.split(['&', ';']).map(str::trim).filter(|it| !it.is_empty()) {
        let (key, value) = option.split_once('=').ok_or("write each option as key=value")?;
        let value = value.trim();
        match key.trim().replace(['_', '-'], "").to_lowercase().as_str() {
            "localbindaddress" => upstream.local_bind_address = value.into(),
            "meshgatewaymode" => upstream.mesh_gateway.mode = value.parse()?,
            "datacenter" | "dc" => upstream.datacenter = value.into(),
            "destinationport" | "port" => return Err(no_named_ports()),
            _ => {
                return Err(format!(
                    "{key:?} is no option: use local_bind_address, mesh_gateway_mode or datacenter"
                ));
            }
        }
    }
    Ok(upstream)
}

fn no_named_ports() -> String {
    "a service has one port in the mesh: remove the destination's port name".into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_read_or_refused_with_its_fix() {
        for (item, expected) in [
            ("my-db:1", "MY_DB service my-db  127.0.0.1:1"),
            ("a.b : 1 : dc2", "A.B service a.b dc2 127.0.0.1:1"),
            ("db.svc.dc2.dc:1", "DB.SVC.DC2.DC service db dc2 127.0.0.1:1"),
            ("prepared_query:near:1", "NEAR prepared_query near  127.0.0.1:1"),
            ("db:1:dc2?localBindAddress=::1", "DB service db dc2 [::1]:1"),
            ("db.svc:1:dc=dc2;mesh-gateway-mode=local", "DB.SVC service db dc2 127.0.0.1:1"),
            ("db", "write it as NAME:PORT"),
            (":1", "write it as NAME:PORT"),
            ("db.svc.team.ns:1", "Consul Enterprise"),
            ("db.svc.east.peer:1", "remove .peer"),
            ("db.svc:1:admin", "one port in the mesh"),
            ("db:1:timeout=1", "\"timeout\" is no option"),
            ("db:1:mesh_gateway_mode=near", "use one of"),
        ] {
            let shown = parse(item, crate::pods::number).map_or_else(
                |fault| fault,
                |(variable, it)| {
                    let bind = it.bind().unwrap().unwrap();
                    format!(
                        "{variable} {} {} {} {bind}",
                        it.destination_type, it.destination_name, it.datacenter
                    )
                },
            );
            assert!(shown.contains(expected), "{item}: {shown}");
        }
    }
}
