//! Puts the agent's answers together into what connections are handled by.

use std::sync::Arc;

use tokio::sync::Notify;
use tribune_mesh::{ProxyPlan, Realm, parse_service_uri};
use tribune_model::{
    CaRoots, Destination, Intentions, Leaf, MeshDefaults, ProxyMode, Service, ServiceName,
};

use crate::follow::Followed;
use crate::questions::{DestinationsOf, IntentionsOf, LeafOf, Mesh, Roots};
use crate::tls::Credentials;
use crate::{Error, Registration, Uplink};

#[derive(Clone)]
pub struct Current {
    pub registration: Arc<Service>,
    pub plan: ProxyPlan,
    pub credentials: Arc<Credentials>,
    /// False while the plan's admission may be out of date for another reason than an outage.
    pub knows_intentions: bool,
}

pub struct Facts {
    uplink: Uplink,
    changed: Arc<Notify>,
    registration: Followed<Service>,
    roots: Followed<CaRoots>,
    mesh: Followed<MeshDefaults>,
    /// The latest registration that could be run.
    adopted: Option<Arc<Service>>,
    /// Each of these is for what the one before it names.
    leaf: Option<(ServiceName, Followed<Leaf>)>,
    intentions: Option<((Realm, ServiceName), Followed<Intentions>)>,
    /// Only while the registration is transparent.
    destinations: Option<Followed<Vec<Destination>>>,
}

impl Facts {
    pub fn follow(uplink: Uplink, registration: Registration) -> Self {
        let changed = Arc::new(Notify::new());
        Self {
            registration: Followed::start(&uplink, registration, changed.clone()),
            roots: Followed::start(&uplink, Roots, changed.clone()),
            mesh: Followed::start(&uplink, Mesh, changed.clone()),
            adopted: None,
            leaf: None,
            intentions: None,
            destinations: None,
            uplink,
            changed,
        }
    }

    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    pub fn refusal(&self) -> Option<Error> {
        (self.registration.refusal().or_else(|| self.roots.refusal()))
            .or_else(|| self.mesh.refusal())
            .or_else(|| self.leaf.as_ref()?.1.refusal())
            .or_else(|| self.intentions.as_ref()?.1.refusal())
            .or_else(|| self.destinations.as_ref()?.refusal())
    }

    /// Takes up the latest registration. One that cannot be run leaves the one before it in force,
    /// so that intentions and certificates are still followed.
    pub fn adopt_registration(&mut self) -> Result<(), Error> {
        let Some(offered) = self.registration.latest() else { return Ok(()) };
        let Some(proxy) = &offered.proxy else {
            let id = &offered.id;
            return Err(Error(format!("{id:?} is not a proxy: name it with -sidecar-for")));
        };
        if let Some(((realm, _), _)) = &self.intentions {
            let (intentions, mesh) = Default::default();
            ProxyPlan::new(realm.clone(), &offered, &intentions, mesh, &[]).map_err(Error)?;
        }
        let name = ServiceName::new(&proxy.destination_service_name);
        if self.leaf.as_ref().is_none_or(|(followed, _)| *followed != name) {
            let leaf = Followed::start(&self.uplink, LeafOf(name.clone()), self.changed.clone());
            (self.leaf, self.destinations) = (Some((name.clone(), leaf)), None);
        }
        self.destinations = (proxy.mode == ProxyMode::Transparent).then(|| {
            let start =
                || Followed::start(&self.uplink, DestinationsOf(name), self.changed.clone());
            self.destinations.take().unwrap_or_else(start)
        });
        self.adopted = Some(offered);
        Ok(())
    }

    /// `None` while an answer is missing.
    pub fn assemble(&mut self) -> Result<Option<Current>, Error> {
        let Some(leaf) = self.leaf.as_ref().and_then(|(_, leaf)| leaf.latest()) else {
            return Ok(None);
        };
        let uri = &leaf.service_uri;
        let (realm, service) = parse_service_uri(uri).ok_or_else(|| {
            Error(format!("the agent's certificate is for {uri:?}, not a service"))
        })?;
        let followed = self.intentions_of(realm.clone(), service);
        let (intentions, knows_intentions) = (followed.latest(), followed.refusal().is_none());
        let (Some(registration), Some(intentions), Some(roots), Some(mesh)) =
            (self.adopted.clone(), intentions, self.roots.latest(), self.mesh.latest())
        else {
            return Ok(None);
        };
        let Some(destinations) =
            self.destinations.as_ref().map_or(Some(Arc::default()), Followed::latest)
        else {
            return Ok(None);
        };
        let credentials = Arc::new(Credentials::new(&realm, &roots, &leaf, &mesh.tls)?);
        let mesh = Arc::unwrap_or_clone(mesh);
        let plan = ProxyPlan::new(realm, &registration, &intentions, mesh, &destinations)
            .map_err(Error)?;
        metrics::gauge!("proxy.leaf.expiry_timestamp").set(leaf.valid_before.as_second() as f64);
        Ok(Some(Current { registration, plan, credentials, knows_intentions }))
    }

    fn intentions_of(&mut self, realm: Realm, service: ServiceName) -> &Followed<Intentions> {
        let identity = (realm.clone(), service.clone());
        self.intentions.take_if(|(followed, _)| *followed != identity);
        let question = IntentionsOf(realm, service);
        let start = || (identity, Followed::start(&self.uplink, question, self.changed.clone()));
        &self.intentions.get_or_insert_with(start).1
    }
}
