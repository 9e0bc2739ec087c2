//! Applying a change to access control.

use std::sync::Arc;

use tribune_model::{
    ANONYMOUS_ACCESSOR_ID, AclFilter, AclKind, AclPolicy, AclRecord, AclRole, AclToken, AuthMethod,
    BindingRule, Error, Index, Link, MANAGEMENT_POLICY_ID, Outcome, READ_ONLY_POLICY_ID, Result,
};

use super::AclChange;
use super::admit::deduplicate;
use super::read::matches;
use super::table::{folded, name_of};
use crate::Topic;
use crate::write::{Draft, Record, Revision};

/// Bounds the work of one command. The leader sends another if more have expired.
const EXPIRED_PER_COMMAND: usize = 1024;

fn invalid<T>(reason: impl ToString) -> Result<T> {
    Err(Error::Invalid(reason.to_string()))
}

impl Draft {
    pub(crate) fn acl(&mut self, change: AclChange) -> Result<Outcome> {
        match change {
            AclChange::Create(record) => return self.create_acl(record),
            AclChange::Update(record) => {
                let (kind, id) = record.key();
                self.state.acl.get(kind, id).ok_or_else(|| kind.not_found())?;
                return self.put_acl(record);
            }
            AclChange::Bootstrap { token, reset } => return self.bootstrap(*token, reset),
            AclChange::Delete(kind, id) => self.delete_acl(kind, &id)?,
            AclChange::Expire => {
                let acl = self.state.acl.clone();
                for accessor in acl.expired(self.now_ms).take(EXPIRED_PER_COMMAND) {
                    self.remove_acl(AclKind::Token, accessor);
                }
            }
        }
        Ok(Outcome::Done)
    }

    fn bootstrap(&mut self, token: AclToken, reset: Option<Index>) -> Result<Outcome> {
        self.state.may_bootstrap(reset)?;
        self.state.acl.bootstrapped_at = Some(self.index);
        self.create_acl(AclRecord::Token(Arc::new(token)))
    }

    fn create_acl(&mut self, record: AclRecord) -> Result<Outcome> {
        let (acl, (kind, id)) = (&self.state.acl, record.key());
        if kind != AclKind::AuthMethod && acl.get(kind, id).is_some() {
            return invalid(format!("Invalid {kind}: its ID is already in use"));
        }
        if let AclRecord::Token(token) = &record {
            // An accessor is shown to those who may not see secrets, so neither may pass for the other.
            let as_secret = tribune_model::Secret(token.accessor_id.clone());
            if acl
                .token_with(&token.secret_id)
                .or(acl.token(&token.secret_id.0))
                .or(acl.token_with(&as_secret))
                .is_some()
            {
                return invalid("Invalid Token: its AccessorID or SecretID is already in use");
            }
        }
        self.put_acl(record)
    }

    fn put_acl(&mut self, record: AclRecord) -> Result<Outcome> {
        let (acl, (kind, id)) = (&self.state.acl, record.key());
        let namesake = name_of(&record).and_then(|name| Some((name, acl.named(kind, name)?)));
        if let Some((name, _)) = namesake.filter(|(_, other)| other.key() != (kind, id)) {
            return invalid(format!("Invalid {kind}: A {kind} with Name {name:?} already exists"));
        }
        let old = acl.get(kind, id).cloned();
        let stored = match (record, &old) {
            (AclRecord::Token(new), Some(AclRecord::Token(old))) => {
                AclRecord::Token(self.token(new, Some(old))?)
            }
            (AclRecord::Token(new), _) => AclRecord::Token(self.token(new, None)?),
            (AclRecord::Policy(new), _) => AclRecord::Policy(self.policy(new)?),
            (AclRecord::Role(new), _) => AclRecord::Role(self.role(new)?),
            (AclRecord::AuthMethod(new), Some(AclRecord::AuthMethod(old))) => {
                AclRecord::AuthMethod(self.method(new, Some(old))?)
            }
            (AclRecord::AuthMethod(new), _) => AclRecord::AuthMethod(self.method(new, None)?),
            (AclRecord::BindingRule(new), Some(AclRecord::BindingRule(old))) => {
                AclRecord::BindingRule(self.rule(new, Some(old))?)
            }
            (AclRecord::BindingRule(new), _) => AclRecord::BindingRule(self.rule(new, None)?),
        };
        if old.as_ref() != Some(&stored) {
            self.touch([Topic::AclKind(kind), Topic::AclRecord(kind, folded(stored.key().1))]);
            self.state.acl.insert(stored.clone());
        }
        Ok(Outcome::Acl(stored))
    }

    fn token(&self, new: Arc<AclToken>, old: Option<&Arc<AclToken>>) -> Result<Arc<AclToken>> {
        let mut new = Arc::unwrap_or_clone(new);
        if let Some(old) = old {
            let fixed = [
                ("SecretID", new.secret_id.0.is_empty() || new.secret_id == old.secret_id),
                ("Local", new.local == old.local),
                ("AuthMethod", new.auth_method.is_empty() || new.auth_method == old.auth_method),
                (
                    "ExpirationTime",
                    new.expiration_time.is_none() || new.expiration_time == old.expiration_time,
                ),
            ];
            if let Some((field, _)) = fixed.iter().find(|(_, kept)| !kept) {
                return invalid(format!("Cannot change a token's {field}: make a new token"));
            }
            (new.accessor_id, new.secret_id) = (old.accessor_id.clone(), old.secret_id.clone());
            (new.create_time, new.expiration_time) = (old.create_time, old.expiration_time);
            new.auth_method.clone_from(&old.auth_method);
        } else if !new.auth_method.is_empty() {
            self.method_name(&new.auth_method)?;
        }
        self.link(AclKind::Policy, &mut new.policies)?;
        self.link(AclKind::Role, &mut new.roles)?;
        Ok(self.indexed(old, new))
    }

    fn policy(&self, new: Arc<AclPolicy>) -> Result<Arc<AclPolicy>> {
        let old = self.state.acl.policy(&new.id);
        let is_builtin = [MANAGEMENT_POLICY_ID, READ_ONLY_POLICY_ID].contains(&new.id.as_str());
        if is_builtin
            && old.is_some_and(|old| old.rules != new.rules || !new.datacenters.is_empty())
        {
            return invalid(
                "Changing the Rules or Datacenters of a builtin policy is not permitted",
            );
        }
        Ok(self.indexed(old, Arc::unwrap_or_clone(new)))
    }

    fn role(&self, new: Arc<AclRole>) -> Result<Arc<AclRole>> {
        let mut new = Arc::unwrap_or_clone(new);
        self.link(AclKind::Policy, &mut new.policies)?;
        Ok(self.indexed(self.state.acl.role(&new.id), new))
    }

    fn method(
        &self,
        new: Arc<AuthMethod>,
        old: Option<&Arc<AuthMethod>>,
    ) -> Result<Arc<AuthMethod>> {
        if old.is_some_and(|old| old.kind != new.kind) {
            return invalid("the Type field of an Auth Method is immutable: make a new method");
        }
        let name = old.unwrap_or(&new).name.clone();
        Ok(self.indexed(old, AuthMethod { name, ..Arc::unwrap_or_clone(new) }))
    }

    fn rule(
        &self,
        new: Arc<BindingRule>,
        old: Option<&Arc<BindingRule>>,
    ) -> Result<Arc<BindingRule>> {
        let auth_method = self.method_name(&new.auth_method)?;
        if old.is_some_and(|old| old.auth_method != auth_method) {
            return invalid("the AuthMethod field of a Binding Rule is immutable: make a new rule");
        }
        Ok(self.indexed(old, BindingRule { auth_method, ..Arc::unwrap_or_clone(new) }))
    }

    /// As the method itself spells it.
    fn method_name(&self, name: &str) -> Result<String> {
        let method = self.state.acl.get(AclKind::AuthMethod, name);
        Ok(method.ok_or_else(|| AclKind::AuthMethod.not_found())?.key().1.to_owned())
    }

    fn link(&self, kind: AclKind, links: &mut Vec<Link>) -> Result<()> {
        let acl = &self.state.acl;
        for link in links.iter_mut() {
            // Only the start of an ID is repeated, since it may be a secret in the wrong field.
            let (target, wanted) = match link.id.as_str() {
                "" => (acl.named(kind, &link.name), format!("name {:?}", link.name)),
                id => (acl.get(kind, id), format!("ID \"{id:.8}…\"")),
            };
            let Some(target) = target else {
                return invalid(format!("No such ACL {kind} with {wanted:.300}: create it first"));
            };
            *link = Link {
                id: target.key().1.into(),
                name: name_of(target).unwrap_or_default().into(),
            };
        }
        deduplicate(links);
        Ok(())
    }

    fn indexed<T: Record>(&self, old: Option<&Arc<T>>, new: T) -> Arc<T> {
        let (Revision::Same(record) | Revision::Changed(record)) = self.revise(old, new);
        record
    }

    fn delete_acl(&mut self, kind: AclKind, id: &str) -> Result<()> {
        match (kind, id) {
            (AclKind::Token, ANONYMOUS_ACCESSOR_ID)
            | (AclKind::Policy, MANAGEMENT_POLICY_ID | READ_ONLY_POLICY_ID) => {
                return invalid(format!("Delete operation not permitted on a builtin {kind}"));
            }
            (AclKind::AuthMethod, _) if !id.is_empty() => {
                let (acl, filter) = (
                    self.state.acl.clone(),
                    AclFilter { auth_method: id.into(), ..AclFilter::default() },
                );
                let dependents =
                    acl.of_kind(AclKind::Token).chain(acl.of_kind(AclKind::BindingRule));
                for (kind, id) in dependents.filter(|it| matches(it, &filter)).map(AclRecord::key) {
                    self.remove_acl(kind, id);
                }
            }
            _ => {}
        }
        self.remove_acl(kind, id).then_some(()).ok_or_else(|| kind.not_found())
    }

    /// Links to the record stay, and are left out when their owners are read.
    fn remove_acl(&mut self, kind: AclKind, id: &str) -> bool {
        let existed = self.state.acl.remove(kind, id).is_some();
        if existed {
            self.touch([Topic::AclKind(kind), Topic::AclRecord(kind, folded(id))]);
        }
        existed
    }
}
