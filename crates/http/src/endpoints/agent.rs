//! `/v1/agent`: the agent as a running program.

use futures_util::StreamExt;
use http::StatusCode;
use serde_json::json;
use tribune_model::{Access, Error, Resource, Result, VERSION};

use crate::exchange::Exchange;
use crate::response::{self, Handled, Payload};

const PROMETHEUS: &str = "text/plain; version=0.0.4; charset=utf-8";

pub async fn front_page(_: Exchange) -> Handled {
    Ok(response::text(StatusCode::OK, "Consul Agent"))
}

pub async fn describe(x: Exchange) -> Handled {
    x.json(&x.backend().control.describe())
}

pub async fn condition(x: Exchange) -> Handled {
    x.json(&x.backend().control.condition().await?)
}

pub async fn diagnose(x: Exchange) -> Handled {
    let path = match (x.params.given("from"), x.params.given("to")) {
        (Some(from), Some(to)) => Some((from, to)),
        (None, None) => None,
        _ => return Err(Error::Invalid("A path has two ends: give both ?from and ?to".into())),
    };
    x.json(&x.backend().control.diagnose(&x.caller.token, path).await?)
}

pub async fn version(x: Exchange) -> Handled {
    x.json(&json!({"SHA": "", "BuildDate": "", "HumanVersion": VERSION, "FIPS": ""}))
}

pub async fn maintenance(x: Exchange) -> Handled {
    x.local().set_maintenance(None, maintenance_reason(&x)?, &x.caller.token).await?;
    Ok(response::done())
}

/// `None` if maintenance is to end.
pub fn maintenance_reason(x: &Exchange) -> Result<Option<String>> {
    if x.params.given("enable").is_none() {
        return Err(Error::Invalid("Missing value for enable: add ?enable=true or false".into()));
    }
    Ok(x.params.switch("enable")?.then(|| x.params.text("reason").into()))
}

pub async fn reload(x: Exchange) -> Handled {
    x.backend().control.reload().await?;
    Ok(response::done())
}

pub async fn leave(x: Exchange) -> Handled {
    x.backend().control.leave().await?;
    Ok(response::done())
}

pub async fn monitor(x: Exchange) -> Handled {
    let (mut rights, node) = (x.rights().await?, x.backend().node_name.clone());
    rights.require(Resource::Agent, Access::Read, &node)?;
    let revoked = async move {
        while rights.renew().await.is_ok()
            && rights.require(Resource::Agent, Access::Read, &node).is_ok()
        {}
    };
    let level = x.params.given("loglevel").unwrap_or("info");
    let lines = x.backend().diagnostics.monitor(level, x.params.switch("logjson")?)?;
    Ok(response::stream(response::TEXT, lines.take_until(revoked).map(|line| Ok(line.into()))))
}

pub async fn metrics(x: Exchange) -> Handled {
    let diagnostics = &x.backend().diagnostics;
    let accepted = x.header("accept");
    let is_scraper =
        accepted.contains("application/openmetrics-text") || accepted.contains("version=0.0.4");
    if x.params.text("format") != "prometheus" && !is_scraper {
        return x.json(&diagnostics.metrics_json());
    }
    match diagnostics.metrics_prometheus() {
        Some(text) => Ok(Payload::new(PROMETHEUS, text.into(), x.format())?.into_response()),
        None => Ok(response::text(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "Prometheus is not enabled since its retention time is not positive: set \
             telemetry.prometheus_retention_time, such as to \"60s\"",
        )),
    }
}

/// It tells nothing that connecting to the ports would not.
pub async fn grpc(x: Exchange) -> Handled {
    x.json(&x.backend().control.grpc())
}
