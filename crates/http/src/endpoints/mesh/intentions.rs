//! `/v1/connect/intentions`, by ID or by names, and the agent's `authorize`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;
use tribune_mesh::parse_service_uri;
use tribune_model::{
    Access, Answer, DefaultTenant, Error, Ignored, Intention, IntentionKey, Intentions, MeshQuery,
    MeshRequest, Outcome, Query, Request, Resource, Result, ServiceName, SourceType, covers,
    is_uuid, service_in_default_namespace,
};
use tribune_seam::Reply;

use super::defaults::any_server;
use crate::exchange::Exchange;
use crate::response::{self, Handled};
use crate::views::Shape;

const MAX_MATCHED_NAMES: usize = 128;

pub async fn list(x: Exchange) -> Handled {
    let filter = x.params.text("filter").into();
    x.answer(Query::Mesh(MeshQuery::Intentions { filter })).await
}

pub async fn get(mut x: Exchange) -> Handled {
    let reply = x.read(&Query::Mesh(MeshQuery::Intention(key(&x)?))).await?;
    match intentions(&reply)?.rows.is_empty() {
        true => Ok(x.absent(&reply, "Intention not found")),
        false => x.show(&reply, Shape::OneRecord),
    }
}

pub async fn create(mut x: Exchange) -> Handled {
    let intention: Intention = x.lenient_json().await?;
    x.audit_subject("destination", &intention.destination_name);
    match write(&x, MeshRequest::CreateIntention(intention)).await? {
        Outcome::Created(id) => x.json(&json!({"ID": id})),
        _ => Err(Error::unexpected()),
    }
}

pub async fn update(mut x: Exchange) -> Handled {
    let intention = Intention { id: id(&x)?, ..x.lenient_json().await? };
    write(&x, MeshRequest::UpdateIntention(intention)).await?;
    Ok(response::done())
}

pub async fn set(mut x: Exchange) -> Handled {
    let source_name = service(&x, "source")?.into();
    let destination_name: String = service(&x, "destination")?.into();
    x.audit_subject("destination", &destination_name);
    let intention = Intention { source_name, destination_name, ..x.lenient_json().await? };
    write(&x, MeshRequest::SetIntention(intention)).await?;
    x.json(&true)
}

pub async fn delete(x: Exchange) -> Handled {
    write(&x, MeshRequest::DeleteIntention(key(&x)?)).await?;
    x.json(&true)
}

pub async fn check(x: Exchange) -> Handled {
    x.params.text("source-type").parse::<SourceType>().map_err(Error::Invalid)?;
    let (source, destination) = names(&x)?;
    x.answer(Query::Mesh(MeshQuery::Allowed { source, destination })).await
}

pub async fn matching(mut x: Exchange) -> Handled {
    let params = x.params.clone();
    let named = params.all("name").map(|given| Ok((given, bare(given)?)));
    let named = named.collect::<Result<BTreeMap<_, _>>>()?;
    if !(1..=MAX_MATCHED_NAMES).contains(&named.len()) {
        return Err(Error::Invalid(format!("Give ?name between 1 and {MAX_MATCHED_NAMES} times")));
    }
    let names = named.values().map(|name| ServiceName::new(name)).collect();
    let (query, end): (_, fn(&Intention) -> &str) = match params.text("by") {
        "source" => (MeshQuery::Outbound(names), |it| &it.source_name),
        "destination" => (MeshQuery::Inbound(names), |it| &it.destination_name),
        _ => {
            return Err(Error::Invalid(
                "'by' parameter must be one of 'source' or 'destination'".into(),
            ));
        }
    };
    let reply = x.read(&Query::Mesh(query)).await?;
    let rows = &intentions(&reply)?.rows;
    let of = |name| Vec::from_iter(rows.iter().filter(|row| covers(end(row), name)));
    let matches: BTreeMap<_, _> =
        named.into_iter().map(|(given, name)| (given, of(name))).collect();
    Ok(x.with_origin(x.json(&matches)?, &reply))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Connection {
    target: String,
    #[serde(rename = "ClientCertURI")]
    client_cert_uri: String,
    #[serde(rename = "ClientCertSerial")]
    _client_cert_serial: Ignored,
    #[serde(rename = "Namespace")]
    _namespace: DefaultTenant,
}

/// For a service that has verified its client's certificate itself.
pub async fn authorize(mut x: Exchange) -> Handled {
    let Connection { target, client_cert_uri, .. } = x.lenient_json().await?;
    if target.is_empty() {
        return Err(Error::Invalid("Target service must be specified".into()));
    }
    let (_, source) = parse_service_uri(&client_cert_uri)
        .ok_or_else(|| Error::Invalid("ClientCertURI not a valid Connect identifier".into()))?;
    x.rights().await?.require(Resource::Service, Access::Write, &target)?;
    let query = Query::Mesh(MeshQuery::Inbound([ServiceName::new(&target)].into()));
    let reply = x.backend().cluster.read(&any_server(&x), &query).await?;
    let found = intentions(&reply)?;
    let (authorized, reason) = match found.deciding(source.as_str()) {
        Some(it @ Intention { source_name, destination_name, .. }) if it.judges_requests() => (
            false,
            format!(
                "Matched L7 intention: default/{source_name} => default/{destination_name}, which \
                 denies a connection whose requests are not seen"
            ),
        ),
        Some(Intention { source_name, destination_name, action, precedence, .. }) => (
            found.allows(source.as_str()),
            format!(
                "Matched L4 intention: default/{source_name} => default/{destination_name} \
                 (Precedence: {precedence}, Action: {})",
                action.as_str().to_uppercase()
            ),
        ),
        None => (
            found.allows_others && !x.backend().mesh.denies_by_default,
            "Default behavior configured by ACLs".into(),
        ),
    };
    x.json(&json!({"Authorized": authorized, "Reason": reason}))
}

async fn write(x: &Exchange, request: MeshRequest) -> Result<Outcome> {
    x.write(Request::Mesh(Box::new(request))).await
}

fn intentions(reply: &Reply) -> Result<&Intentions> {
    match reply.answer() {
        Answer::Intentions(found) => Ok(found),
        _ => Err(Error::unexpected()),
    }
}

/// From the path if that has an ID, and otherwise from the parameters.
fn key(x: &Exchange) -> Result<IntentionKey> {
    match x.operand.is_empty() {
        true => names(x).map(|(source, destination)| IntentionKey::Names { source, destination }),
        false => id(x).map(IntentionKey::Id),
    }
}

fn id(x: &Exchange) -> Result<String> {
    match x.name("intention ID")? {
        id if is_uuid(id) => Ok(id.to_lowercase()),
        _ => Err(Error::Invalid("An intention's ID is a UUID; by names, use /exact".into())),
    }
}

fn names(x: &Exchange) -> Result<(ServiceName, ServiceName)> {
    Ok((ServiceName::new(service(x, "source")?), ServiceName::new(service(x, "destination")?)))
}

fn service<'a>(x: &'a Exchange, parameter: &str) -> Result<&'a str> {
    let missing = || Error::Invalid(format!("required query parameter '{parameter}' not set"));
    bare(x.params.given(parameter).ok_or_else(missing)?)
}

fn bare(name: &str) -> Result<&str> {
    service_in_default_namespace(name).map_err(Error::Invalid)
}
