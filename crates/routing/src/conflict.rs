//! Whether an entry agrees with those that it relies on.

use tribune_model::{ConfigEntry, EntryBody, EntryKind, IngressGateway, ServiceName, WILDCARD};

use crate::{Entries, Overrides, compile};

/// `entry` is one of `entries`. An error names all that are in conflict.
pub fn check(entries: &impl Entries, entry: &ConfigEntry) -> Result<(), String> {
    let name = ServiceName::new(&entry.name);
    match &entry.body {
        EntryBody::ServiceRouter(_)
        | EntryBody::ServiceSplitter(_)
        | EntryBody::ServiceResolver(_) => {
            // It must hold for a caller that speaks TCP to it too, and so skips to its resolver.
            let as_tcp =
                Overrides { protocol: tribune_model::Protocol::Tcp, ..Overrides::default() };
            [Overrides::default(), as_tcp]
                .into_iter()
                .try_for_each(|it| compile(entries, &name, "local", it).map(drop))
        }
        EntryBody::ServiceIntentions(intentions)
            if !intentions.jwt.is_empty()
                || intentions.sources.iter().any(|source| !source.permissions.is_empty()) =>
        {
            match entries.protocol(&name) {
                protocol if protocol.is_http() => check_providers(entries, entry),
                protocol => Err(format!(
                    "service {0:?} has protocol \"{protocol}\", which is incompatible with L7 \
                     intentions permissions, as {entry} has: service-defaults {0:?} must have the \
                     Protocol http, http2 or grpc",
                    entry.name
                )),
            }
        }
        EntryBody::IngressGateway(gateway) => check_listeners(entries, entry, gateway),
        _ => Ok(()),
    }
}

fn check_providers(entries: &impl Entries, entry: &ConfigEntry) -> Result<(), String> {
    let is_missing = |name: &_| entries.get(EntryKind::JwtProvider, name).is_none();
    match entry.intentions().find_map(|it| it.jwt_providers().find(is_missing)) {
        Some(name) => Err(format!(
            "{entry} names a JWT provider that would not exist: write the jwt-provider {:?} first, \
             and delete it last",
            name.as_str()
        )),
        None => Ok(()),
    }
}

fn check_listeners(
    entries: &impl Entries,
    entry: &ConfigEntry,
    gateway: &IngressGateway,
) -> Result<(), String> {
    let default = entries.default_protocol();
    for listener in &gateway.listeners {
        for name in listener.services.iter().map(|it| &it.name).filter(|name| *name != WILDCARD) {
            let protocol = entries.own_protocol(&ServiceName::new(name)).unwrap_or(default);
            if protocol != listener.protocol {
                return Err(format!(
                    "service {name:?} has protocol \"{protocol}\", which does not match defined \
                     listener protocol \"{}\", at port {} of {entry}: that listener and \
                     service-defaults {name:?} must agree",
                    listener.protocol, listener.port
                ));
            }
        }
    }
    Ok(())
}
