//! `/v1/query`: prepared queries.

use rand::seq::SliceRandom;
use serde::Serialize;
use serde_json::json;
use tribune_model::{
    Answer, Error, Instance, Outcome, PreparedQuery, Query, QueryDns, QuerySource, Request,
};

use crate::exchange::Exchange;
use crate::response::{self, Handled};
use crate::views::Shape;

const NOT_FOUND: &str = "Query not found";

pub async fn list(x: Exchange) -> Handled {
    x.answer(Query::PreparedQueries(None)).await
}

pub async fn get(x: Exchange) -> Handled {
    let query = Query::PreparedQueries(Some(x.name("query ID")?.into()));
    one(x, query, Shape::Plain).await
}

pub async fn explain(x: Exchange) -> Handled {
    let query = Query::Explain(x.name("query name")?.into());
    one(x, query, Shape::Explained).await
}

async fn one(mut x: Exchange, query: Query, shape: Shape) -> Handled {
    let reply = x.read(&query).await?;
    match reply.answer() {
        Answer::PreparedQueries(found) if found.is_empty() => Ok(x.absent(&reply, NOT_FOUND)),
        _ => x.show(&reply, shape),
    }
}

pub async fn create(mut x: Exchange) -> Handled {
    let query = x.lenient_json().await?;
    match x.write(Request::CreateQuery(query)).await? {
        Outcome::Created(id) => x.json(&json!({"ID": id})),
        _ => Err(Error::unexpected()),
    }
}

pub async fn update(mut x: Exchange) -> Handled {
    let query = PreparedQuery { id: x.name("query ID")?.into(), ..x.lenient_json().await? };
    x.write(Request::UpdateQuery(Box::new(query))).await?;
    Ok(response::done())
}

pub async fn delete(x: Exchange) -> Handled {
    x.write(Request::DeleteQuery(x.name("query ID")?.into())).await?;
    Ok(response::done())
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Executed<'a> {
    service: &'a str,
    nodes: Vec<&'a Instance>,
    #[serde(rename = "DNS")]
    dns: &'a QueryDns,
    datacenter: &'a str,
    failovers: u32,
}

pub async fn execute(mut x: Exchange) -> Handled {
    let limit = x.params.number("limit")?.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
    let forwarded_for = x.header("x-forwarded-for").split(',').next().unwrap_or_default();
    let source = QuerySource {
        agent: x.backend().node_name.clone(),
        near: x.params.text("near").into(),
        mesh: x.params.switch("connect")?,
        ip: forwarded_for.trim().parse().ok().or(x.client),
    };
    let query = Query::Execute { name: x.name("query name")?.into(), source };
    let reply = x.read(&query).await?;
    let Answer::QueryResult(Some(result)) = reply.answer() else {
        return Ok(x.absent(&reply, NOT_FOUND));
    };
    let mut nodes = result.arrange(|tier| tier.shuffle(&mut rand::rng()));
    nodes.truncate(limit);
    let datacenter = &x.backend().datacenter;
    let executed =
        Executed { service: &result.service, nodes, dns: &result.dns, datacenter, failovers: 0 };
    Ok(x.with_origin(x.json(&executed)?, &reply))
}
