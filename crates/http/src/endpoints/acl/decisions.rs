//! Asking what a token may do, without trying it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tribune_acl::Explanation;
use tribune_model::{
    AclKind, AclQuery, Answer, DefaultTenant, Error, Permission, Principal, Query, Result,
    Timestamp,
};

use crate::exchange::Exchange;
use crate::response::Handled;

const MAX_QUESTIONS: usize = 64;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Question {
    resource: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    segment: String,
    access: String,
    #[serde(skip_serializing)]
    namespace: DefaultTenant,
    #[serde(skip_serializing)]
    partition: DefaultTenant,
    allow: bool,
}

pub async fn authorize(mut x: Exchange) -> Handled {
    let principal = own(&x).await?;
    let mut questions: Vec<Question> = x.lenient_json().await?;
    if questions.len() > MAX_QUESTIONS {
        return Err(Error::Invalid(format!(
            "Refusing to process more than {MAX_QUESTIONS} authorizations at once"
        )));
    }
    for question in &mut questions {
        let action = format!("{}:{}", question.resource, question.access);
        let permission = Permission::parse(&action, "").map_err(Error::Invalid)?;
        let permission = Permission { name: question.segment.clone(), ..permission };
        question.allow = principal.authorizer.permits(&permission);
    }
    x.json(&questions)
}

#[derive(Serialize)]
struct Explained<'a> {
    #[serde(rename = "AccessorID")]
    accessor_id: &'a str,
    #[serde(flatten)]
    explanation: Explanation,
}

pub async fn explain(mut x: Exchange) -> Handled {
    let mut principal = own(&x).await?;
    let action = x.params.given("permission").ok_or_else(|| {
        Error::Invalid("Missing permission: ask as in ?permission=service:write&name=web".into())
    })?;
    let permission = Permission::parse(action, x.params.text("name")).map_err(Error::Invalid)?;
    let other =
        x.params.given("accessor").filter(|it| !it.eq_ignore_ascii_case(&principal.accessor_id));
    if let Some(accessor) = other {
        let query = Query::Acl(AclQuery::GrantsOfAccessor(accessor.into()));
        let reply = x.read(&query).await?;
        let Answer::Grants(Some(grants)) = reply.answer() else {
            return Err(AclKind::Token.not_found());
        };
        principal = Arc::new(grants.principal()?);
        principal.require_unexpired(Timestamp::now).map_err(|_| AclKind::Token.not_found())?;
    }
    let explanation = principal.authorizer.explain(&permission);
    x.json(&Explained { accessor_id: &principal.accessor_id, explanation })
}

async fn own(x: &Exchange) -> Result<Arc<Principal>> {
    x.require_own_datacenter()?;
    x.rights().await?.principal.ok_or(Error::AclDisabled)
}
