//! `/v1/agent/check`: this agent's own checks.

use std::collections::BTreeMap;

use serde::Deserialize;
use tribune_model::{CheckDefinition, Error, Status, compile_filter};

use crate::exchange::Exchange;
use crate::response::{self, Handled};

pub async fn list(x: Exchange) -> Handled {
    let filter = compile_filter(x.params.text("filter"))?;
    let checks = x.local().checks();
    let wanted = checks.iter().filter(|check| filter.matches(*check));
    x.json(&wanted.map(|check| (&check.id, check)).collect::<BTreeMap<_, _>>())
}

pub async fn register(mut x: Exchange) -> Handled {
    let spec = x.strict_json::<CheckDefinition>().await?.resolve()?;
    x.local().register_check(spec).await?;
    Ok(response::done())
}

pub async fn deregister(x: Exchange) -> Handled {
    x.local().deregister_check(x.name("check ID")?, &x.caller.token).await?;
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
    x.local().update_check(x.name("check ID")?, status, output).await?;
    Ok(response::done())
}
