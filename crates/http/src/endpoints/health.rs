//! `/v1/health`

use tribune_model::{CheckScope, Error, NodeName, Query, Selection, ServiceName, Status, Via};

use crate::exchange::Exchange;
use crate::response::Handled;

pub async fn service(x: Exchange) -> Handled {
    instances(x, Via::Direct).await
}

pub async fn in_mesh(x: Exchange) -> Handled {
    instances(x, Via::Mesh).await
}

pub async fn ingress(x: Exchange) -> Handled {
    instances(x, Via::Ingress).await
}

async fn instances(x: Exchange, via: Via) -> Handled {
    let query = Query::Instances {
        service: ServiceName::new(x.name("service name")?),
        tags: x.tags(),
        worst: if x.params.switch("passing")? { Status::Passing } else { Status::Critical },
        selection: Selection { via, ..x.selection() },
    };
    x.for_discovery().answer(query).await
}

pub async fn service_checks(x: Exchange) -> Handled {
    let scope = CheckScope::Service(ServiceName::new(x.name("service name")?));
    checks(x, scope).await
}

pub async fn node_checks(x: Exchange) -> Handled {
    let scope = CheckScope::Node(NodeName::new(x.name("node name")?));
    checks(x, scope).await
}

pub async fn checks_in_state(x: Exchange) -> Handled {
    let scope = match x.name("check state")? {
        any if any.eq_ignore_ascii_case("any") => CheckScope::All,
        status => CheckScope::Status(status.parse().map_err(Error::Invalid)?),
    };
    checks(x, scope).await
}

async fn checks(x: Exchange, scope: CheckScope) -> Handled {
    let query = Query::Checks(scope, x.selection());
    x.for_discovery().answer(query).await
}
