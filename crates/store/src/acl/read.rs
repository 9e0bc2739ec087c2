//! Reading access control, with links as they stand now and secrets only for those who may see them.

use std::sync::Arc;

use tribune_model::{
    Access, AclFilter, AclKind, AclQuery, AclRecord, AclRole, AclToken, Answer, Error, Grants,
    HIDDEN, Index, Link, Resource, Result, Secret,
};

use super::table::{folded, name_of};
use crate::read::Reader;
use crate::{State, Topic};

impl State {
    pub fn acl_record(&self, kind: AclKind, id: &str) -> Option<&AclRecord> {
        self.acl.get(kind, id)
    }

    pub fn acl_named(&self, kind: AclKind, name: &str) -> Option<&AclRecord> {
        self.acl.named(kind, name)
    }

    pub fn acl_records<'a>(
        &'a self,
        kind: AclKind,
        filter: &'a AclFilter,
    ) -> impl Iterator<Item = &'a AclRecord> {
        self.acl.of_kind(kind).filter(|record| matches(record, filter))
    }

    pub fn token_with(&self, secret: &Secret) -> Option<&Arc<AclToken>> {
        self.acl.token_with(secret)
    }

    pub fn has_expired_tokens(&self, now_ms: u64) -> bool {
        self.acl.expired(now_ms).next().is_some()
    }

    /// The index that an operator must quote to bootstrap again; `None` before the first time.
    pub fn bootstrapped_at(&self) -> Option<Index> {
        self.acl.bootstrapped_at
    }

    pub fn may_bootstrap(&self, reset: Option<Index>) -> Result<()> {
        match self.acl.bootstrapped_at {
            Some(index) if reset != Some(index) => Err(Error::Forbidden(format!(
                "Permission denied: ACL bootstrap no longer allowed (reset index: {index}). If the \
                 token is lost, write that index to acl-bootstrap-reset in the leader's data directory"
            ))),
            _ => Ok(()),
        }
    }
}

impl Reader<'_> {
    pub(crate) fn acl(&mut self, query: &AclQuery) -> Result<Answer> {
        let acl = &self.state.acl;
        let found: Vec<_> = match query {
            AclQuery::GrantsOfSecret(secret) => return self.grants_of(secret).map(Answer::Grants),
            AclQuery::GrantsOfAccessor(accessor) => {
                self.rests_on([Topic::AclRecord(AclKind::Token, folded(accessor))]);
                let grants = acl.token(accessor).map(|token| self.grants(&self.redacted(token)));
                return grants.transpose().map(Answer::Grants);
            }
            AclQuery::Record(kind, id) => {
                self.rests_on([Topic::AclRecord(*kind, folded(id))]);
                acl.get(*kind, id).into_iter().collect()
            }
            AclQuery::Named(kind, name) => {
                self.rests_on([Topic::AclKind(*kind)]);
                acl.named(*kind, name).into_iter().collect()
            }
            AclQuery::List(kind, filter) => {
                self.rests_on([Topic::AclKind(*kind)]);
                acl.of_kind(*kind).filter(|record| matches(record, filter)).collect()
            }
        };
        if found.iter().any(|record| matches!(record, AclRecord::Token(_) | AclRecord::Role(_))) {
            self.rests_on([AclKind::Policy, AclKind::Role].map(Topic::AclKind));
        }
        let shown = |record: &AclRecord| match record {
            AclRecord::Token(token) => AclRecord::Token(self.relinked_token(&self.redacted(token))),
            AclRecord::Role(role) => AclRecord::Role(self.relinked_role(role)),
            other => other.clone(),
        };
        Ok(Answer::Acl(found.into_iter().map(shown).collect()))
    }

    pub(crate) fn grants_of(&mut self, secret: &Secret) -> Result<Option<Arc<Grants>>> {
        let Some(token) = self.state.acl.token_with(secret) else {
            self.rests_on([Topic::AclKind(AclKind::Token)]);
            return Ok(None);
        };
        self.rests_on([Topic::AclRecord(AclKind::Token, folded(&token.accessor_id))]);
        self.grants(token).map(Some)
    }

    /// Rests on just the records that the token links to, so that others change without waking it.
    fn grants(&mut self, token: &Arc<AclToken>) -> Result<Arc<Grants>> {
        let (acl, viewer) = (&self.state.acl, self.viewer.ok_or(Error::AclDisabled)?);
        let roles: Vec<_> = token.roles.iter().filter_map(|link| acl.role(&link.id)).collect();
        let mut links: Vec<_> = token
            .policies
            .iter()
            .chain(roles.iter().flat_map(|role| &role.policies))
            .map(|link| &link.id)
            .collect();
        super::admit::deduplicate(&mut links);
        self.rests_on(
            token.roles.iter().map(|link| Topic::AclRecord(AclKind::Role, folded(&link.id))),
        );
        self.rests_on(links.iter().map(|id| Topic::AclRecord(AclKind::Policy, folded(id))));
        Ok(Arc::new(Grants {
            token: self.relinked_token(token),
            roles: roles.iter().map(|role| self.relinked_role(role)).collect(),
            policies: links.iter().filter_map(|id| acl.policy(id)).cloned().collect(),
            default_policy: viewer.default_policy,
            datacenter: viewer.datacenter.into(),
        }))
    }

    /// Whoever can read a secret can act as its token, so it takes the right to make tokens.
    pub(crate) fn sees_secrets(&self) -> bool {
        self.allows(Resource::Acl, Access::Write, "")
    }

    fn redacted(&self, token: &Arc<AclToken>) -> Arc<AclToken> {
        match self.sees_secrets() {
            true => token.clone(),
            false => {
                Arc::new(AclToken { secret_id: Secret(HIDDEN.into()), ..AclToken::clone(token) })
            }
        }
    }

    fn relinked_token(&self, token: &Arc<AclToken>) -> Arc<AclToken> {
        let (policies, roles) =
            (self.links(AclKind::Policy, &token.policies), self.links(AclKind::Role, &token.roles));
        match (&policies, &roles) == (&token.policies, &token.roles) {
            true => token.clone(),
            false => Arc::new(AclToken { policies, roles, ..AclToken::clone(token) }),
        }
    }

    fn relinked_role(&self, role: &Arc<AclRole>) -> Arc<AclRole> {
        Arc::new(AclRole {
            policies: self.links(AclKind::Policy, &role.policies),
            ..AclRole::clone(role)
        })
    }

    fn links(&self, kind: AclKind, links: &[Link]) -> Vec<Link> {
        let current = |link: &Link| {
            let name = name_of(self.state.acl.get(kind, &link.id)?)?;
            Some(Link { id: link.id.clone(), name: name.into() })
        };
        links.iter().filter_map(current).collect()
    }
}

pub(super) fn matches(record: &AclRecord, filter: &AclFilter) -> bool {
    let is = |wanted: &str, value: &str| wanted.is_empty() || wanted.eq_ignore_ascii_case(value);
    let links_to =
        |id: &str, links: &[Link]| id.is_empty() || links.iter().any(|link| is(id, &link.id));
    match record {
        AclRecord::Token(token) => {
            let mut services =
                token.service_identities.iter().map(|identity| &identity.service_name);
            links_to(&filter.policy, &token.policies)
                && links_to(&filter.role, &token.roles)
                && is(&filter.auth_method, &token.auth_method)
                && (filter.service_name.is_empty()
                    || services.any(|name| is(&filter.service_name, name)))
        }
        AclRecord::Role(role) => links_to(&filter.policy, &role.policies),
        AclRecord::BindingRule(rule) => is(&filter.auth_method, &rule.auth_method),
        AclRecord::Policy(_) | AclRecord::AuthMethod(_) => true,
    }
}
