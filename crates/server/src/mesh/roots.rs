//! What the authority becomes: at first, under new settings, and as time passes.

use std::sync::Arc;

use tribune_mesh::ca::{CaError, Root, cross_sign};
use tribune_model::{CaConfig, CaRoot, CaRoots, CaSettings, Error, Result, Timestamp};
use tribune_store::Authority;

use crate::new_id;

/// How many roots back a leaf can be verified from. An Envoy's bootstrap and Nomad's `ca_file`
/// keep the root that they started with.
const MAX_LINKS: usize = 4;

pub(super) fn first(mut config: CaConfig, now: Timestamp) -> Result<Authority> {
    let settings = settings(&config)?;
    let cluster_id = Some(settings.cluster_id.to_lowercase()).filter(|id| !id.is_empty());
    let trust_domain = format!("{}.consul", cluster_id.unwrap_or_else(new_id));
    let Root { public, private_key } =
        Root::new(&settings, &trust_domain, serial(), now).map_err(failure)?;
    config.state = settings.test_state;
    Ok(Authority {
        roots: Arc::new(CaRoots {
            active_root_id: public.id.clone(),
            trust_domain,
            roots: vec![public],
        }),
        private_key,
        config: Arc::new(config),
        longest_leaf: settings.leaf_ttl.0,
        modify_index: 0,
    })
}

pub(super) fn reconfigured(
    mut authority: Authority,
    mut config: CaConfig,
    now: Timestamp,
) -> Result<Authority> {
    let (old, new) = (settings(&authority.config)?, settings(&config)?);
    let domain = &authority.roots.trust_domain;
    if !new.cluster_id.is_empty() && !domain.starts_with(&new.cluster_id.to_lowercase()) {
        return Err(Error::Invalid(format!(
            "the trust domain is {domain}, and cannot change: leave cluster_id out"
        )));
    }
    let root_of = |it: &CaSettings| {
        (it.private_key.clone(), it.root_cert.clone(), it.private_key_type, it.private_key_bits)
    };
    if root_of(&old) != root_of(&new) {
        rotate(&mut authority, &new, config.force_without_cross_signing, now).map_err(failure)?;
    }
    config.state = new.test_state;
    let longest_leaf = authority.longest_leaf.max(new.leaf_ttl.0);
    Ok(Authority { config: Arc::new(config), longest_leaf, ..authority })
}

fn rotate(
    authority: &mut Authority,
    settings: &CaSettings,
    forced: bool,
    now: Timestamp,
) -> Result<(), CaError> {
    let roots = Arc::make_mut(&mut authority.roots);
    let Root { mut public, private_key } = Root::new(settings, &roots.trust_domain, serial(), now)?;
    if public.id == roots.active_root_id {
        return Ok(());
    }
    roots.roots.retain(|root| root.id != public.id);
    for root in roots.roots.iter_mut().filter(|root| root.active) {
        if !forced && now < root.not_after {
            let old = Root { public: root.clone(), private_key: authority.private_key.clone() };
            let links = [cross_sign(&public, &old, serial(), now)?].into_iter();
            let links = links.chain(old.public.intermediate_certs.iter().cloned());
            public.intermediate_certs = links.take(MAX_LINKS).collect();
        }
        (root.active, root.rotated_out_at) = (false, Some(now));
    }
    tracing::info!(root = public.id, "rotating the mesh's root");
    roots.active_root_id.clone_from(&public.id);
    roots.roots.push(public);
    authority.private_key = private_key;
    Ok(())
}

pub(super) fn tended(mut authority: Authority, now: Timestamp) -> Result<Authority> {
    let (settings, longest) = (settings(&authority.config)?, authority.longest_leaf);
    let is_needed = |root: &CaRoot| {
        root.rotated_out_at.is_none_or(|out| now.duration_since(out).unsigned_abs() < 2 * longest)
    };
    Arc::make_mut(&mut authority.roots).roots.retain(is_needed);
    let nears_end = |root: &&CaRoot| {
        let (life, left) =
            (root.not_after.duration_since(root.not_before), root.not_after.duration_since(now));
        root.active && left < life / 5
    };
    match authority.roots.roots.iter().find(nears_end).map(|root| root.not_after) {
        Some(expiry) if !settings.root_cert.is_empty() => tracing::warn!(
            "the mesh's root expires at {expiry}: supply another with `connect ca set-config`"
        ),
        Some(_) => rotate(&mut authority, &settings, false, now).map_err(failure)?,
        None => {}
    }
    Ok(authority)
}

pub(super) fn settings(config: &CaConfig) -> Result<CaSettings> {
    config.settings().map_err(Error::Invalid)
}

/// Positive, and exact in clients that keep numbers as floating point.
pub(super) fn serial() -> u64 {
    rand::random_range(1..1 << 53)
}

pub(super) fn failure(error: CaError) -> Error {
    match error {
        CaError::Refused(cause) => Error::Invalid(cause),
        CaError::Encoding(_) => Error::Failed(error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_root_is_replaced_before_it_ends_and_forgotten_after_its_leaves() {
        let day = |n: u64| Timestamp::UNIX_EPOCH + Duration::from_secs((20_000 + n) * 86_400);
        let standing = |it: &Authority| Vec::from_iter(it.roots.roots.iter().map(|it| it.active));
        let founded = first(CaConfig::built_in(Default::default()), day(0)).unwrap();
        assert_eq!(tended(founded.clone(), day(2900)).unwrap(), founded);

        let rotated = tended(founded, day(2930)).unwrap();
        assert_eq!(standing(&rotated), [false, true]);
        assert_eq!(rotated.roots.roots[1].intermediate_certs.len(), 1);
        assert_eq!(tended(rotated.clone(), day(2935)).unwrap(), rotated);
        assert_eq!(standing(&tended(rotated.clone(), day(2937)).unwrap()), [true]);

        let links =
            |it: &Authority| it.roots.roots[it.roots.roots.len() - 1].intermediate_certs.clone();
        assert_eq!(links(&tended(rotated.clone(), day(5900)).unwrap())[1..], links(&rotated));
    }
}
