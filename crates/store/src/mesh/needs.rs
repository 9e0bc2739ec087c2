//! What a token must be allowed for each of the mesh's queries and requests.

use tribune_model::Access::{Read, Write};
use tribune_model::{EntryKind, IntentionKey, MeshQuery, MeshRequest, Resource, ServiceName};

use crate::acl::Subject;
use crate::{Need, Review};

/// Whatever needs nothing here is filtered as it is read.
pub(crate) fn mesh_query_needs(query: &MeshQuery) -> Vec<Need> {
    let reading = |resource, name: &ServiceName| Need::of(resource, Read, name.as_str());
    match query {
        MeshQuery::Entry(kind, name) => Vec::from_iter(guard(*kind).map(|it| reading(it, name))),
        MeshQuery::Inbound(names) | MeshQuery::Outbound(names) => {
            names.iter().map(|name| reading(Resource::Intention, name)).collect()
        }
        MeshQuery::Allowed { destination, .. } => vec![reading(Resource::Service, destination)],
        MeshQuery::Destinations(source) => vec![reading(Resource::Intention, source)],
        // It may hold the root's key.
        MeshQuery::CaConfig => vec![Need::of(Resource::Operator, Write, "")],
        MeshQuery::Entries { .. }
        | MeshQuery::Defaults(_)
        | MeshQuery::VirtualIp(_)
        | MeshQuery::Intentions { .. }
        | MeshQuery::Intention(_) => Vec::new(),
    }
}

/// The resource that guards an entry under its name. `None` for those of the whole mesh, which
/// anyone may read.
pub(super) fn guard(kind: EntryKind) -> Option<Resource> {
    match kind {
        EntryKind::ServiceDefaults => Some(Resource::Service),
        EntryKind::ServiceIntentions => Some(Resource::Intention),
        EntryKind::ProxyDefaults | EntryKind::Mesh => None,
    }
}

impl Review<'_> {
    pub(crate) fn mesh(&mut self, request: &MeshRequest) {
        match request {
            MeshRequest::SetEntry { entry, .. } => self.entry(entry.kind(), &entry.name),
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
        }
    }

    fn entry(&mut self, kind: EntryKind, name: &str) {
        match guard(kind) {
            Some(resource) => self.need(resource, Write, name),
            None => self.need(Resource::Mesh, Write, ""),
        }
    }
}
