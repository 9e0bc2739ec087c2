//! Tokens, policies, roles, auth methods and binding rules.

use std::sync::Arc;

use serde_json::Value;
use tribune_login::Method;
use tribune_model::{AclKind, AclRecord, AclToken, AuthMethod, BindingRule};
use tribune_store::Import;

use super::document::{decode, take, text};

pub(super) const LEGACY: &str = "it is a legacy token: give it policies in Consul first, with \
                                 `consul acl token update -upgrade-legacy`";

pub(super) fn token(mut record: Value) -> Result<AclRecord, String> {
    // An upgraded management token has a policy, and keeps its type.
    let (_, rules) = (take(&mut record, "Type"), take(&mut record, "Rules"));
    if !text(&rules).is_empty() || text(&record["AccessorID"]).is_empty() {
        return Err(LEGACY.into());
    }
    take(&mut record, "ExpirationTTL");
    forget_template_ids(&mut record);
    decode::<AclToken>(record).map(|token| AclRecord::Token(Arc::new(token)))
}

pub(super) fn policy(record: Value) -> Result<AclRecord, String> {
    decode(record).map(AclRecord::Policy)
}

pub(super) fn role(mut record: Value) -> Result<AclRecord, String> {
    forget_template_ids(&mut record);
    decode(record).map(AclRecord::Role)
}

/// A template is known by its name.
fn forget_template_ids(record: &mut Value) {
    let templates = record.get_mut("TemplatedPolicies").and_then(Value::as_array_mut);
    for template in templates.into_iter().flatten() {
        take(template, "TemplateID");
    }
}

pub(super) fn method(record: Value) -> Result<AclRecord, String> {
    let method: AuthMethod = decode(record)?;
    Method::new(&method.kind, &method.config.0)?;
    Ok(AclRecord::AuthMethod(Arc::new(method)))
}

pub(super) fn binding_rule(record: Value, import: &Import) -> Result<AclRecord, String> {
    let rule: BindingRule = decode(record)?;
    match import.has_acl(AclKind::AuthMethod, &rule.auth_method) {
        true => Ok(AclRecord::BindingRule(Arc::new(rule))),
        false => Err("its auth method is left out".into()),
    }
}
