//! What can be judged of an ACL record without the state, and what the leader fills in.

use std::sync::Arc;

use serde::Serialize;
use sha2::{Digest, Sha256};
use tribune_acl::{
    MANAGEMENT_RULES, READ_ONLY_RULES, Rules, check_node_identity_name, check_service_identity_name,
};
use tribune_gostyle::GoDuration;
use tribune_model::{
    ANONYMOUS_ACCESSOR_ID, ANONYMOUS_SECRET_ID, AclPolicy, AclRecord, AclRole, AclToken,
    AuthMethod, BindingRule, Blob, Error, HIDDEN, MANAGEMENT_POLICY_ID, NodeIdentity,
    READ_ONLY_POLICY_ID, Result, Secret, ServiceIdentity, TemplatedPolicy, Timestamp, is_uuid,
};

/// IDs that start with this are kept for built-in records.
const RESERVED_IDS: &str = "00000000-0000-0000-0000-0000000000";
const MAX_NAME_BYTES: usize = 256;

fn invalid<T>(reason: impl ToString) -> Result<T> {
    Err(Error::Invalid(reason.to_string()))
}

/// `new_id` is given for a record that is being created, and fills in its IDs.
pub fn admit_acl(
    record: &mut AclRecord,
    now: Timestamp,
    new_id: Option<fn() -> String>,
) -> Result<()> {
    match record {
        AclRecord::Token(token) => admit_token(Arc::make_mut(token), now, new_id),
        AclRecord::Policy(policy) => admit_policy(Arc::make_mut(policy), new_id),
        AclRecord::Role(role) => admit_role(Arc::make_mut(role), new_id),
        AclRecord::AuthMethod(method) => admit_method(method),
        AclRecord::BindingRule(rule) => admit_rule(Arc::make_mut(rule), new_id),
    }
}

fn admit_token(token: &mut AclToken, now: Timestamp, new_id: Option<fn() -> String>) -> Result<()> {
    // Go clients send their zero time for none.
    token.expiration_time.take_if(|at| *at < Timestamp::UNIX_EPOCH);
    let ttl = std::mem::take(&mut token.expiration_ttl);
    match new_id {
        Some(new_id) => {
            choose_or_check("AccessorID", &mut token.accessor_id, new_id)?;
            choose_or_check("SecretID", &mut token.secret_id.0, new_id)?;
            if token.accessor_id.eq_ignore_ascii_case(&token.secret_id.0) {
                return invalid(
                    "Invalid Token: AccessorID is public, so SecretID must differ from it",
                );
            }
            token.accessor_id.make_ascii_lowercase();
            (token.create_time, token.expiration_time) =
                (now, expiry(token.expiration_time, ttl, now)?);
        }
        None if !ttl.is_zero() => {
            return invalid("Cannot change expiration time: make a new token");
        }
        None if token.secret_id.0 == HIDDEN => token.secret_id = Secret::default(),
        None => {}
    }
    admit_identities(
        &mut token.service_identities,
        &mut token.node_identities,
        &mut token.templated_policies,
    )?;
    let AclToken {
        description,
        policies,
        roles,
        service_identities,
        node_identities,
        templated_policies,
        ..
    } = &*token;
    token.hash = hash(&(
        description,
        policies,
        roles,
        service_identities,
        node_identities,
        templated_policies,
    ));
    Ok(())
}

/// The message never quotes the ID, which may be a secret.
fn choose_or_check(field: &str, id: &mut String, new_id: fn() -> String) -> Result<()> {
    if id.is_empty() {
        *id = new_id();
    } else if !is_uuid(id) || id.starts_with(RESERVED_IDS) {
        return invalid(format!(
            "Invalid Token: {field} is not a valid UUID, or is a reserved one: give another, or none"
        ));
    }
    Ok(())
}

fn expiry(at: Option<Timestamp>, ttl: GoDuration, now: Timestamp) -> Result<Option<Timestamp>> {
    match (at, ttl.non_zero()) {
        (Some(_), Some(_)) => {
            invalid("Token Expiration TTL and Expiration Time cannot both be set")
        }
        (Some(at), None) if at <= now => invalid(format!("ExpirationTime {at} has already passed")),
        (None, Some(ttl)) => {
            now.checked_add(ttl).map(Some).or_else(|_| invalid("ExpirationTTL is too long"))
        }
        (at, None) => Ok(at),
    }
}

fn admit_policy(policy: &mut AclPolicy, new_id: Option<fn() -> String>) -> Result<()> {
    assign_id("policy", &mut policy.id, new_id)?;
    let is_builtin = [MANAGEMENT_POLICY_ID, READ_ONLY_POLICY_ID].contains(&policy.id.as_str());
    match policy.name.split_once('/') {
        Some(("builtin", _)) if !is_builtin => {
            return invalid("Invalid Policy: names under builtin/ are reserved");
        }
        Some((group, name)) => check_name("Policy", group).and(check_name("Policy", name))?,
        None => check_name("Policy", &policy.name)?,
    }
    Rules::parse(&policy.rules)
        .or_else(|error| invalid(format!("Failed to parse ACL rules: {error}")))?;
    policy.hash = policy_hash(policy);
    Ok(())
}

fn policy_hash(policy: &AclPolicy) -> Blob {
    hash(&(&policy.name, &policy.description, &policy.rules, &policy.datacenters))
}

fn admit_role(role: &mut AclRole, new_id: Option<fn() -> String>) -> Result<()> {
    assign_id("role", &mut role.id, new_id)?;
    check_name("Role", &role.name)?;
    admit_identities(
        &mut role.service_identities,
        &mut role.node_identities,
        &mut role.templated_policies,
    )?;
    let AclRole {
        name,
        description,
        policies,
        service_identities,
        node_identities,
        templated_policies,
        ..
    } = &*role;
    role.hash = hash(&(
        name,
        description,
        policies,
        service_identities,
        node_identities,
        templated_policies,
    ));
    Ok(())
}

fn admit_method(method: &AuthMethod) -> Result<()> {
    check_name("Auth Method", &method.name)?;
    match method.token_locality.as_str() {
        "" | "local" | "global" => Ok(()),
        _ => invalid("Invalid Auth Method: TokenLocality should be one of 'local' or 'global'"),
    }
}

fn admit_rule(rule: &mut BindingRule, new_id: Option<fn() -> String>) -> Result<()> {
    assign_id("binding rule", &mut rule.id, new_id)?;
    if rule.bind_type.is_none() || rule.bind_name.is_empty() {
        return invalid("Invalid Binding Rule: give it a BindType and a BindName");
    }
    Ok(())
}

fn assign_id(what: &str, id: &mut String, new_id: Option<fn() -> String>) -> Result<()> {
    match new_id {
        Some(_) if !id.is_empty() => {
            return invalid(format!("Cannot specify the ID when creating a new {what}"));
        }
        Some(new_id) => *id = new_id(),
        None => id.make_ascii_lowercase(),
    }
    Ok(())
}

fn check_name(what: &str, name: &str) -> Result<()> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
    if (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(is_allowed) {
        return Ok(());
    }
    invalid(format!(
        "Invalid {what}: invalid Name {name:.300?}: use 1 to {MAX_NAME_BYTES} letters, digits, - and _"
    ))
}

fn admit_identities(
    services: &mut Vec<ServiceIdentity>,
    nodes: &mut Vec<NodeIdentity>,
    templates: &mut Vec<TemplatedPolicy>,
) -> Result<()> {
    for identity in &*services {
        check_service_identity_name(&identity.service_name).or_else(invalid)?;
    }
    for identity in &*nodes {
        check_node_identity_name(&identity.node_name).or_else(invalid)?;
        if identity.datacenter.is_empty() {
            return invalid(format!("Node identity {:?} needs a Datacenter", identity.node_name));
        }
    }
    templates.iter().try_for_each(|template| template.rules().map(drop)).or_else(invalid)?;
    deduplicate(services);
    deduplicate(nodes);
    deduplicate(templates);
    Ok(())
}

pub(super) fn deduplicate<T: Clone + Ord>(items: &mut Vec<T>) {
    let mut seen = std::collections::BTreeSet::new();
    items.retain(|item| seen.insert(item.clone()));
}

/// Lets a client tell whether a record has changed.
fn hash(content: &impl Serialize) -> Blob {
    Sha256::digest(rmp_serde::to_vec(content).unwrap_or_default()).to_vec().into()
}

/// The two policies and the token that every datacenter with ACLs has.
pub fn builtin_records(now: Timestamp) -> [AclRecord; 3] {
    let policy = |id: &str, name: &str, description: &str, rules: &str| {
        let [id, name, description, rules] = [id, name, description, rules].map(String::from);
        let policy = AclPolicy { id, name, description, rules, ..AclPolicy::default() };
        AclRecord::Policy(Arc::new(AclPolicy { hash: policy_hash(&policy), ..policy }))
    };
    let anonymous = AclToken {
        accessor_id: ANONYMOUS_ACCESSOR_ID.into(),
        secret_id: Secret(ANONYMOUS_SECRET_ID.into()),
        description: "Anonymous Token".into(),
        create_time: now,
        hash: hash(&()),
        ..AclToken::default()
    };
    [
        policy(
            MANAGEMENT_POLICY_ID,
            "global-management",
            "Builtin Policy that grants unlimited access",
            MANAGEMENT_RULES,
        ),
        policy(
            READ_ONLY_POLICY_ID,
            "builtin/global-read-only",
            "Builtin Policy that grants unlimited read-only access to all components",
            READ_ONLY_RULES,
        ),
        AclRecord::Token(Arc::new(anonymous)),
    ]
}
