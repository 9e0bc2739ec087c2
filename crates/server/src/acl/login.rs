//! Trading another system's credential for a token.

use std::sync::Arc;

use quick_cache::sync::Cache;
use tokio::sync::Semaphore;
use tribune_login::{Identity, Method, Refusal};
use tribune_model::{
    AclFilter, AclKind, AclRecord, AclToken, AuthMethod, BindType, BindingRule, Error, Link, Meta,
    NodeIdentity, Outcome, Result, Secret, ServiceIdentity, TemplateVariables, TemplatedPolicy,
    WriteId, validate_meta,
};
use tribune_store::{AclChange, Change, State};

use super::manage::admit_token;
use crate::Server;

/// Anyone may try to log in, and each try may call on another system.
const CONCURRENT_LOGINS: usize = 64;
const KEPT_METHODS: usize = 64;

pub(crate) struct Logins {
    /// By name. Each keeps the signing keys that it has fetched, until its record changes.
    methods: Cache<String, (Arc<AuthMethod>, Arc<Method>)>,
    turns: Semaphore,
}

impl Default for Logins {
    fn default() -> Self {
        Self { methods: Cache::new(KEPT_METHODS), turns: Semaphore::new(CONCURRENT_LOGINS) }
    }
}

impl Logins {
    async fn verify(&self, record: &Arc<AuthMethod>, bearer: &Secret) -> Result<Identity> {
        let method = match self.methods.get(&record.name).filter(|(known, _)| known == record) {
            Some((_, method)) => method,
            None => Arc::new(compile(record)?),
        };
        self.methods.insert(record.name.clone(), (record.clone(), method.clone()));
        let _turn = self.turns.acquire().await;
        method.verify(&bearer.0).await.map_err(|refusal| match refusal {
            Refusal::Denied(reason) => Error::Forbidden(format!("Permission denied: {reason}")),
            Refusal::Unavailable(reason) => {
                Error::Failed(format!("Cannot check the credential: {reason}"))
            }
        })
    }
}

impl Server {
    pub(crate) async fn login(
        &self,
        id: WriteId,
        method: &str,
        bearer: &Secret,
        meta: &Meta,
    ) -> Result<Outcome> {
        validate_meta(meta, tribune_model::ReservedKeys::Allow)?;
        let method = stored_method(&self.published.state.load(), method).map_err(|_| {
            Error::Forbidden(format!("ACL not found: there is no auth method {method:.300?}"))
        })?;
        let identity = self.logins.verify(&method, bearer).await?;
        let mut token =
            bind(&self.published.state.load(), &method, &identity, &self.settings.datacenter)?;
        // Tools find a workload's tokens by the JSON in this.
        token.description = match serde_json::to_string(meta) {
            Ok(meta) if meta != "{}" => format!("token created via login: {meta}"),
            _ => "token created via login".into(),
        };
        token.auth_method.clone_from(&method.name);
        (token.local, token.expiration_ttl) =
            (method.token_locality != "global", method.max_token_ttl);
        let record = AclRecord::Token(Arc::new(admit_token(token)?));
        self.commit(Some(id), Change::Acl(AclChange::Create(record))).await
    }
}

fn stored_method(state: &State, name: &str) -> Result<Arc<AuthMethod>> {
    match state.acl_record(AclKind::AuthMethod, name) {
        Some(AclRecord::AuthMethod(method)) => Ok(method.clone()),
        _ => Err(AclKind::AuthMethod.not_found()),
    }
}

fn compile(method: &AuthMethod) -> Result<Method> {
    Method::new(&method.kind, &method.config.0)
        .map_err(|fault| Error::Invalid(format!("Invalid Auth Method: {fault}")))
}

/// A token with what each matching rule gives.
fn bind(
    state: &State,
    method: &AuthMethod,
    identity: &Identity,
    datacenter: &str,
) -> Result<AclToken> {
    let filter = AclFilter { auth_method: method.name.clone(), ..AclFilter::default() };
    let (mut token, mut absent) = (AclToken::default(), Vec::new());
    for record in state.acl_records(AclKind::BindingRule, &filter) {
        let AclRecord::BindingRule(rule) = record else { continue };
        let faulty = |fault| {
            Error::Forbidden(format!("Permission denied: binding rule {}: {fault}", rule.id))
        };
        if identity.matches(&rule.selector).map_err(faulty)? {
            grant(&mut token, rule, datacenter, |text| identity.interpolate(text))
                .map_err(faulty)?;
        }
    }
    for (kind, links) in [(AclKind::Policy, &mut token.policies), (AclKind::Role, &mut token.roles)]
    {
        let missing = links.extract_if(.., |link| state.acl_named(kind, &link.name).is_none());
        absent.extend(missing.map(|link| format!("{kind} {:.300?}", link.name)));
    }
    match (token != AclToken::default(), absent.first()) {
        (true, _) => Ok(token),
        (false, Some(absent)) => Err(Error::Forbidden(format!(
            "Permission denied: the login is bound only to the {absent}, which does not exist"
        ))),
        (false, None) => Err(Error::Forbidden(format!(
            "Permission denied: the credential is valid, but no binding rule of {:?} matches it",
            method.name
        ))),
    }
}

/// Adds what one rule gives, with `fill` putting values into its names.
fn grant(
    token: &mut AclToken,
    rule: &BindingRule,
    datacenter: &str,
    fill: impl Fn(&str) -> Result<String, String>,
) -> Result<(), String> {
    let name = fill(&rule.bind_name)?;
    if rule.bind_vars.is_some() && rule.bind_type != Some(BindType::TemplatedPolicy) {
        return Err("BindVars is only for the BindType templated-policy".into());
    }
    match rule.bind_type.ok_or("it has no BindType")? {
        BindType::Policy => token.policies.push(Link { name, ..Link::default() }),
        BindType::Role => token.roles.push(Link { name, ..Link::default() }),
        BindType::Service => {
            tribune_acl::check_service_identity_name(&name)?;
            token
                .service_identities
                .push(ServiceIdentity { service_name: name, datacenters: Vec::new() });
        }
        BindType::Node => {
            tribune_acl::check_node_identity_name(&name)?;
            token
                .node_identities
                .push(NodeIdentity { node_name: name, datacenter: datacenter.into() });
        }
        BindType::TemplatedPolicy => {
            let variable =
                rule.bind_vars.as_ref().map(|variables| fill(&variables.name)).transpose()?;
            let template_variables = variable.map(|name| TemplateVariables { name });
            let template = TemplatedPolicy {
                template_name: name,
                template_variables,
                datacenters: Vec::new(),
            };
            template.rules()?;
            token.templated_policies.push(template);
        }
    }
    Ok(())
}

/// Checks an auth method or binding rule now, so that it does not fail at someone's login. An
/// update may leave out what cannot change.
pub(super) fn admit(state: &State, record: &mut AclRecord) -> Result<()> {
    let (kind, id) = record.key();
    let old = state.acl_record(kind, id);
    match record {
        AclRecord::AuthMethod(method) => {
            if let Some(AclRecord::AuthMethod(old)) = old.filter(|_| method.kind.is_empty()) {
                Arc::make_mut(method).kind.clone_from(&old.kind);
            }
            compile(method).map(drop)
        }
        AclRecord::BindingRule(rule) => {
            if let Some(AclRecord::BindingRule(old)) = old.filter(|_| rule.auth_method.is_empty()) {
                Arc::make_mut(rule).auth_method.clone_from(&old.auth_method);
            }
            let invalid = |fault| Error::Invalid(format!("Invalid Binding Rule: {fault}"));
            let stored = stored_method(state, &rule.auth_method);
            let method = compile(&*stored.map_err(|_| {
                invalid(format!("there is no AuthMethod {:.300?}", rule.auth_method))
            })?)?;
            method.check_selector(&rule.selector).map_err(invalid)?;
            grant(&mut AclToken::default(), rule, "", |text| method.check_bind_name(text))
                .map_err(invalid)
        }
        AclRecord::Token(_) | AclRecord::Policy(_) | AclRecord::Role(_) => Ok(()),
    }
}
