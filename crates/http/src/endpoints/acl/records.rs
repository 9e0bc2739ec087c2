//! Creating, reading, changing and deleting, which are alike for all five kinds of record.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use tribune_model::{
    AclFilter, AclKind, AclPolicy, AclQuery, AclRecord, AclRequest, AclRole, AclToken, Answer,
    AuthMethod, BindingRule, Error, Query,
};

use super::change;
use crate::exchange::Exchange;
use crate::response::Handled;
use crate::views::Shape;

pub trait Record: DeserializeOwned + Send {
    const KIND: AclKind;
    /// The field by which a path names the record.
    const KEY: &str;
    fn key_mut(&mut self) -> &mut String;
    fn wrapped(self) -> AclRecord;
}

macro_rules! records {
    ($($type:ty => $kind:ident, $field:ident, $key:literal;)+) => {$(
        impl Record for $type {
            const KIND: AclKind = AclKind::$kind;
            const KEY: &str = $key;

            fn key_mut(&mut self) -> &mut String {
                &mut self.$field
            }

            fn wrapped(self) -> AclRecord {
                AclRecord::$kind(Arc::new(self))
            }
        }
    )+};
}

records! {
    AclToken => Token, accessor_id, "AccessorID";
    AclPolicy => Policy, id, "ID";
    AclRole => Role, id, "ID";
    AuthMethod => AuthMethod, name, "Name";
    BindingRule => BindingRule, id, "ID";
}

pub async fn create<R: Record>(mut x: Exchange) -> Handled {
    x.require_acls()?;
    let record: R = x.strict_json().await?;
    change(&x, AclRequest::Create(record.wrapped())).await
}

pub async fn update<R: Record>(mut x: Exchange) -> Handled {
    if x.operand.is_empty() {
        return create::<R>(x).await;
    }
    x.require_acls()?;
    let mut record: R = x.strict_json().await?;
    let key = record.key_mut();
    if !key.is_empty() && !key.eq_ignore_ascii_case(&x.operand) {
        return Err(Error::Invalid(format!(
            "The {}'s {} in URL and payload do not match: it cannot be changed",
            R::KIND,
            R::KEY
        )));
    }
    key.clone_from(&x.operand);
    change(&x, AclRequest::Update(record.wrapped())).await
}

pub async fn delete<R: Record>(x: Exchange) -> Handled {
    x.require_acls()?;
    change(&x, AclRequest::Delete(R::KIND, x.name(R::KEY)?.into())).await
}

pub async fn read<R: Record>(x: Exchange) -> Handled {
    x.require_acls()?;
    let query = AclQuery::Record(R::KIND, x.name(R::KEY)?.into());
    one(x, R::KIND, query).await
}

pub async fn read_named<R: Record>(x: Exchange) -> Handled {
    x.require_acls()?;
    let query = AclQuery::Named(R::KIND, x.name("Name")?.into());
    one(x, R::KIND, query).await
}

async fn one(mut x: Exchange, kind: AclKind, query: AclQuery) -> Handled {
    let reply = x.read(&Query::Acl(query)).await?;
    match reply.answer() {
        Answer::Acl(found) if found.is_empty() => {
            Ok(x.absent(&reply, &kind.not_found().to_string()))
        }
        _ => x.show(&reply, Shape::OneRecord),
    }
}

pub async fn list<R: Record>(x: Exchange) -> Handled {
    x.require_acls()?;
    let param = |name, kinds: &[AclKind]| match kinds.contains(&R::KIND) {
        true => x.params.text(name).to_owned(),
        false => String::new(),
    };
    let filter = AclFilter {
        policy: param("policy", &[AclKind::Token, AclKind::Role]),
        role: param("role", &[AclKind::Token]),
        auth_method: param("authmethod", &[AclKind::Token, AclKind::BindingRule]),
        service_name: param("servicename", &[AclKind::Token]),
    };
    let given = [&filter.policy, &filter.role, &filter.auth_method, &filter.service_name];
    if given.iter().filter(|value| !value.is_empty()).count() > 1 {
        let reason = "can only filter by one of ?policy, ?role, ?authmethod and ?servicename";
        return Err(Error::Rejected(reason.into()));
    }
    x.answer(Query::Acl(AclQuery::List(R::KIND, filter))).await
}
