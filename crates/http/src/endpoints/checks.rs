//! `/v1/agent/check`: this agent's own checks.

use std::collections::BTreeMap;

use serde::Deserialize;
use tribune_model::{CheckDefinition, Error, Status, compile_filter};

use super::ownership::{admit_check, may_change_check, owner_of};
use crate::exchange::Exchange;
use crate::response::{self, Handled};

pub async fn list(x: Exchange) -> Handled {
    let filter = compile_filter(x.params.text("filter"))?;
    let rights = x.rights().await?;
    let (sieve, checks) = (rights.sieve(), x.local().checks());
    let wanted = checks.iter().filter(|check| {
        let (resource, name) = owner_of(check);
        sieve.shows(resource, name) && filter.matches(*check)
    });
    let by_id: BTreeMap<_, _> = wanted.map(|check| (&check.id, check)).collect();
    Ok(sieve.label(x.json(&by_id)?))
}

pub async fn register(mut x: Exchange) -> Handled {
    let definition: CheckDefinition = x.strict_json().await?;
    warn_of_shell(&x, &definition);
    let mut spec = definition.resolve()?;
    admit_check(&mut x, &mut spec).await?;
    x.local().register_check(spec).await?;
    Ok(response::done())
}

pub(super) fn warn_of_shell(x: &Exchange, check: &CheckDefinition) {
    if !check.shell.is_empty() {
        x.api.warnings.once("a check's Shell has no effect, as in Consul: put it in Args".into());
    }
}

pub async fn deregister(x: Exchange) -> Handled {
    let id = x.name("check ID")?;
    may_change_check(&x, id).await?;
    x.local().deregister_check(id, &x.caller.token).await?;
    Ok(response::done())
}

pub async fn pass(x: Exchange) -> Handled {
    report(&x, Status::Passing, x.params.text("note").into()).await
}

pub async fn warn(x: Exchange) -> Handled {
    report(&x, Status::Warning, x.params.text("note").into()).await
}

pub async fn fail(x: Exchange) -> Handled {
    report(&x, Status::Critical, x.params.text("note").into()).await
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Update {
    status: String,
    output: String,
}

pub async fn update(mut x: Exchange) -> Handled {
    let Update { status, output } = x.lenient_json().await?;
    if status.is_empty() {
        let reason = "Invalid check status \"\": give a Status of passing, warning or critical";
        return Err(Error::Invalid(reason.into()));
    }
    report(&x, status.parse().map_err(Error::Invalid)?, output).await
}

async fn report(x: &Exchange, status: Status, output: String) -> Handled {
    let id = x.name("check ID")?;
    may_change_check(x, id).await?;
    x.local().update_check(id, status, output).await?;
    Ok(response::done())
}
