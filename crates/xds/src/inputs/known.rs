//! What the feeds have brought, and which of them a plan asks for.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tribune_mesh::Origin;
use tribune_model::{
    Answer, CaRoots, ConfigEntry, Destination, GatewayService, Intentions, Leaf, MeshQuery, Query,
    ServiceName, Subject,
};
use tribune_seam::Shared;

/// Something to watch on a proxy's behalf.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Feed {
    Read(Query),
    /// Unlike a read, one that fails holds up nothing.
    Instances(Origin),
    Leaf(Subject),
}

#[derive(Clone)]
pub enum Brought {
    Answer(Arc<Shared>),
    Leaf(Arc<Leaf>),
}

/// Each question notes its feed, and gives `None` until that has brought something. So the feeds
/// that run are exactly those that planning needs.
pub struct Asker<'a> {
    known: &'a HashMap<Feed, Brought>,
    pub asked: HashSet<Feed>,
}

macro_rules! answer {
    ($asker:expr, $query:expr, $variant:ident) => {
        match &$asker.shared(Feed::Read($query))?.answer {
            Answer::$variant(found) => Some(found),
            _ => None,
        }
    };
}

impl<'a> Asker<'a> {
    pub fn new(known: &'a HashMap<Feed, Brought>) -> Self {
        Self { known, asked: HashSet::new() }
    }

    pub fn roots(&mut self) -> Option<&'a Arc<CaRoots>> {
        answer!(self, Query::CaRoots, CaRoots)
    }

    pub fn entries(&mut self, query: MeshQuery) -> Option<&'a Vec<Arc<ConfigEntry>>> {
        answer!(self, Query::Mesh(query), ConfigEntries)
    }

    pub fn intentions(&mut self, service: &ServiceName) -> Option<&'a Intentions> {
        answer!(self, Query::Mesh(MeshQuery::Inbound([service.clone()].into())), Intentions)
    }

    pub fn destinations(&mut self, service: &ServiceName) -> Option<&'a Vec<Destination>> {
        answer!(self, Query::Mesh(MeshQuery::Destinations(service.clone())), Destinations)
    }

    pub fn behind(&mut self, gateway: &ServiceName) -> Option<&'a Vec<GatewayService>> {
        answer!(self, Query::Mesh(MeshQuery::GatewayServices(gateway.clone())), GatewayServices)
    }

    pub fn leaf(&mut self, subject: &Subject) -> Option<&'a Leaf> {
        match self.ask(Feed::Leaf(subject.clone()))? {
            Brought::Leaf(leaf) => Some(leaf),
            Brought::Answer(_) => None,
        }
    }

    pub fn shared(&mut self, feed: Feed) -> Option<&'a Shared> {
        match self.ask(feed)? {
            Brought::Answer(shared) => Some(shared),
            Brought::Leaf(_) => None,
        }
    }

    fn ask(&mut self, feed: Feed) -> Option<&'a Brought> {
        let found = self.known.get(&feed);
        self.asked.insert(feed);
        found
    }
}

/// Asks for every one, even after the first that is not known, so that they are fetched together.
pub fn all<T>(answers: impl IntoIterator<Item = Option<T>>) -> Option<Vec<T>> {
    Vec::from_iter(answers).into_iter().collect()
}
