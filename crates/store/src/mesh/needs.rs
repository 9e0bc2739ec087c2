//! What a token must be allowed for each of the mesh's queries and requests.

use tribune_model::Access::{Read, Write};
use tribune_model::{EntryKind, IntentionKey, MeshQuery, MeshRequest, Resource, ServiceName};

use crate::acl::Subject;
use crate::{Need, Review};

/// Whatever needs nothing here is filtered as it is read.
pub(crate) fn mesh_query_needs(query: &MeshQuery) -> Vec<Need> {
    let reading = |resource, name: &ServiceName| Need::of(resource, Read, name.as_str());
    match query {
        MeshQuery::Entry(kind, name) => {
            Vec::from_iter(reader(*kind, name.as_str()).map(|(it, name)| Need::of(it, Read, name)))
        }
        // It holds the keys of the gateway's certificates.
        MeshQuery::Gateway(_, name) => vec![Need::of(Resource::Service, Write, name.as_str())],
        MeshQuery::GatewayServices(name) => vec![reading(Resource::Service, name)],
        MeshQuery::Inbound(names) | MeshQuery::Outbound(names) => {
            names.iter().map(|name| reading(Resource::Intention, name)).collect()
        }
        MeshQuery::Allowed { destination, .. } => vec![reading(Resource::Service, destination)],
        MeshQuery::Destinations(source) => vec![reading(Resource::Intention, source)],
        // It may hold the root's key.
        MeshQuery::CaConfig => vec![Need::of(Resource::Operator, Write, "")],
        MeshQuery::Entries { .. }
        | MeshQuery::Defaults(_)
        | MeshQuery::Chains(_)
        | MeshQuery::VirtualIp(_)
        | MeshQuery::Intentions { .. }
        | MeshQuery::Intention(_) => Vec::new(),
    }
}

/// What must be writable for an entry to be.
fn writer(kind: EntryKind, name: &str) -> (Resource, &str) {
    use EntryKind::*;
    match kind {
        ServiceDefaults | ServiceRouter | ServiceSplitter | ServiceResolver => {
            (Resource::Service, name)
        }
        ServiceIntentions => (Resource::Intention, name),
        ProxyDefaults
        | Mesh
        | IngressGateway
        | TerminatingGateway
        | ApiGateway
        | HttpRoute
        | TcpRoute
        | InlineCertificate
        | FileSystemCertificate
        | JwtProvider => (Resource::Mesh, ""),
    }
}

/// What must be readable for an entry to be. `None` if anyone may read it.
pub(super) fn reader(kind: EntryKind, name: &str) -> Option<(Resource, &str)> {
    use EntryKind::*;
    match kind {
        ProxyDefaults | Mesh => None,
        IngressGateway | TerminatingGateway | ApiGateway => Some((Resource::Service, name)),
        _ => Some(writer(kind, name)),
    }
}

impl Review<'_> {
    pub(crate) fn mesh(&mut self, request: &MeshRequest) {
        match request {
            MeshRequest::SetEntry { entry, .. } => {
                self.entry(entry.kind(), &entry.name);
                // Its chain would show their entries.
                if EntryKind::CHAIN.contains(&entry.kind()) {
                    entry
                        .services()
                        .iter()
                        .for_each(|it| self.need(Resource::Service, Read, it.as_str()));
                }
            }
            MeshRequest::DeleteEntry { kind, name, .. } => self.entry(*kind, name.as_str()),
            MeshRequest::CreateIntention(intention)
            | MeshRequest::UpdateIntention(intention)
            | MeshRequest::SetIntention(intention) => {
                self.need(Resource::Intention, Write, &intention.destination_name);
            }
            MeshRequest::DeleteIntention(IntentionKey::Names { destination, .. }) => {
                self.need(Resource::Intention, Write, destination.as_str());
            }
            MeshRequest::DeleteIntention(IntentionKey::Id(id)) => {
                if let Some(destination) = self.look_up(Subject::Intention(id.clone())) {
                    self.need(Resource::Intention, Write, &destination);
                }
            }
            MeshRequest::ConfigureCa(_) => self.need(Resource::Operator, Write, ""),
            MeshRequest::AssignAddresses { .. } => self.need(Resource::Mesh, Write, ""),
        }
    }

    fn entry(&mut self, kind: EntryKind, name: &str) {
        let (resource, name) = writer(kind, name);
        self.need(resource, Write, name);
    }
}
