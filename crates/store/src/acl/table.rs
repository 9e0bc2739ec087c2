//! Every kind of ACL record in one table, with the indexes that some kinds need.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use tribune_model::{AclKind, AclPolicy, AclRecord, AclRole, AclToken, Index, Secret};

use crate::tables::Id;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Acl {
    /// By ID, in lower case.
    records: OrdMap<(AclKind, Id), AclRecord>,
    /// The ID of each policy and role, by its name in lower case.
    names: OrdMap<(AclKind, Id), Id>,
    accessors: OrdMap<Secret, Id>,
    /// When each token that expires does, in milliseconds since the Unix epoch.
    expiries: OrdSet<(i64, Id)>,
    pub bootstrapped_at: Option<Index>,
}

pub(super) fn folded(text: &str) -> Id {
    text.to_lowercase().into()
}

pub(super) fn name_of(record: &AclRecord) -> Option<&str> {
    match record {
        AclRecord::Policy(policy) => Some(&policy.name),
        AclRecord::Role(role) => Some(&role.name),
        AclRecord::Token(_) | AclRecord::AuthMethod(_) | AclRecord::BindingRule(_) => None,
    }
}

impl Acl {
    pub fn all(&self) -> impl Iterator<Item = &AclRecord> {
        self.records.values()
    }

    pub fn of_kind(&self, kind: AclKind) -> impl Iterator<Item = &AclRecord> {
        let from_kind = self.records.range((kind, Id::from(""))..);
        from_kind.take_while(move |((of, _), _)| *of == kind).map(|(_, record)| record)
    }

    pub fn get(&self, kind: AclKind, id: &str) -> Option<&AclRecord> {
        self.records.get(&(kind, folded(id)))
    }

    pub fn named(&self, kind: AclKind, name: &str) -> Option<&AclRecord> {
        self.get(kind, self.names.get(&(kind, folded(name)))?)
    }

    pub fn token(&self, accessor: &str) -> Option<&Arc<AclToken>> {
        let AclRecord::Token(token) = self.get(AclKind::Token, accessor)? else { return None };
        Some(token)
    }

    pub fn token_with(&self, secret: &Secret) -> Option<&Arc<AclToken>> {
        self.token(self.accessors.get(secret)?)
    }

    pub fn policy(&self, id: &str) -> Option<&Arc<AclPolicy>> {
        let AclRecord::Policy(policy) = self.get(AclKind::Policy, id)? else { return None };
        Some(policy)
    }

    pub fn role(&self, id: &str) -> Option<&Arc<AclRole>> {
        let AclRecord::Role(role) = self.get(AclKind::Role, id)? else { return None };
        Some(role)
    }

    /// Their accessors, earliest first.
    pub fn expired(&self, now_ms: u64) -> impl Iterator<Item = &Id> {
        let now_ms = i64::try_from(now_ms).unwrap_or(i64::MAX);
        self.expiries.iter().take_while(move |(at, _)| *at <= now_ms).map(|(_, id)| id)
    }

    pub fn insert(&mut self, record: AclRecord) {
        let (kind, id) = record.key();
        self.remove(kind, id);
        let id = folded(id);
        self.names.extend(name_of(&record).map(|name| ((kind, folded(name)), id.clone())));
        if let AclRecord::Token(token) = &record {
            self.accessors.insert(token.secret_id.clone(), id.clone());
            self.expiries.extend(token.expiration_time.map(|at| (at.as_millisecond(), id.clone())));
        }
        self.records.insert((kind, id), record);
    }

    pub fn remove(&mut self, kind: AclKind, id: &str) -> Option<AclRecord> {
        let id = folded(id);
        let record = self.records.remove(&(kind, id.clone()))?;
        if let Some(name) = name_of(&record) {
            self.names.remove(&(kind, folded(name)));
        }
        if let AclRecord::Token(token) = &record {
            self.accessors.remove(&token.secret_id);
            token.expiration_time.map(|at| self.expiries.remove(&(at.as_millisecond(), id)));
        }
        Some(record)
    }
}
