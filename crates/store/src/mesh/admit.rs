//! What the leader fills in and checks, as in [`crate::admit`].

use tribune_model::{Error, MeshRequest, Result};

use super::assignable;
use crate::Admission;

pub(crate) fn admit_mesh(request: &mut MeshRequest, admission: &Admission) -> Result<()> {
    let refuse = |reason: &str| Err(Error::Rejected(reason.into()));
    match request {
        MeshRequest::SetEntry { entry, .. } => entry.normalize(),
        MeshRequest::CreateIntention(intention) | MeshRequest::SetIntention(intention)
            if !intention.id.is_empty() =>
        {
            refuse("ID must be empty when creating a new intention")
        }
        MeshRequest::SetIntention(intention) if !intention.meta.is_empty() => {
            refuse("Meta must not be specified: set it on the service-intentions entry")
        }
        MeshRequest::CreateIntention(intention) => {
            intention.id = (admission.new_id)();
            intention.normalize().map_err(Error::Rejected)
        }
        MeshRequest::UpdateIntention(intention) | MeshRequest::SetIntention(intention) => {
            intention.normalize().map_err(Error::Rejected)
        }
        MeshRequest::ConfigureCa(config) => config.settings().map(drop).map_err(Error::Invalid),
        MeshRequest::AssignAddresses { addresses, .. } => {
            *addresses = assignable(addresses).map_err(Error::Invalid)?;
            Ok(())
        }
        MeshRequest::DeleteEntry { .. } | MeshRequest::DeleteIntention(_) => Ok(()),
    }
}
