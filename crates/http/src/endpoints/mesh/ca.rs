//! `/v1/connect/ca` and `/v1/agent/connect/ca`

use bytes::Bytes;
use http::HeaderValue;
use tokio::time::Instant;
use tribune_model::{
    Access, Answer, Error, MeshQuery, MeshRequest, Query, Request, Resource, ServiceName, Subject,
};

use crate::exchange::Exchange;
use crate::response::{self, Handled, Payload};

pub async fn roots(mut x: Exchange) -> Handled {
    if !x.params.switch("pem")? {
        return x.answer(Query::CaRoots).await;
    }
    let reply = x.read(&Query::CaRoots).await?;
    let Answer::CaRoots(roots) = reply.answer() else { return Err(Error::unexpected()) };
    let bundle = Bytes::from(roots.bundle());
    let payload = Payload::new("application/pem-certificate-chain", bundle, x.format())?;
    Ok(x.with_origin(payload.into_response(), &reply))
}

pub async fn configuration(x: Exchange) -> Handled {
    x.answer(Query::Mesh(MeshQuery::CaConfig)).await
}

pub async fn configure(mut x: Exchange) -> Handled {
    let request = MeshRequest::ConfigureCa(x.strict_json().await?);
    x.write(Request::Mesh(Box::new(request))).await?;
    Ok(response::done())
}

pub async fn leaf(x: Exchange) -> Handled {
    x.require_own_datacenter()?;
    let service = ServiceName::new(x.name("service name")?);
    let (seen, deadline) = (x.seen_index()?, Instant::now() + x.wait()?);
    let (mut rights, subject) = (x.rights().await?, Subject::Service(service.clone()));
    let leaf = loop {
        rights.require(Resource::Service, Access::Write, service.as_str())?;
        let wait = deadline.saturating_duration_since(Instant::now());
        tokio::select! {
            leaf = x.backend().leaves.leaf(&x.caller.token, &subject, seen, wait) => break leaf?,
            renewed = rights.renew() => renewed?,
        }
    };
    let mut response = x.json(&leaf)?;
    let headers = response.headers_mut();
    headers.insert(response::INDEX, leaf.modify_index.into());
    headers.insert(response::KNOWN_LEADER, HeaderValue::from_static("true"));
    headers.insert(response::LAST_CONTACT, 0.into());
    Ok(response)
}
