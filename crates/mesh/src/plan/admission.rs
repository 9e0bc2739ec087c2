//! Who may call a service: its intentions, with their precedence worked out.

use std::collections::BTreeSet;

use tribune_model::{Action, HttpPermission, Intentions, ServiceName, WILDCARD};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Admission {
    /// Those that may send anything.
    pub always: Sources,
    /// Those whose requests are judged one by one. A proxy that cannot do so denies them.
    pub by_request: Vec<(Sources, Vec<HttpPermission>)>,
    /// Whether a request of theirs that no permission matches is allowed.
    pub allows_unmatched: bool,
}

/// Some of the realm's services.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sources {
    Only(BTreeSet<ServiceName>),
    AllBut(BTreeSet<ServiceName>),
}

impl Admission {
    /// `intentions` are those of one destination.
    pub fn of(intentions: &Intentions) -> Self {
        let (mut named, mut allowed, mut by_request) =
            (BTreeSet::new(), BTreeSet::new(), Vec::new());
        let mut allows_others = intentions.allows_others;
        for intention in &intentions.rows {
            let (allows, source) =
                (intention.action == Action::Allow, ServiceName::new(&intention.source_name));
            let mut judge = |sources| {
                by_request.extend(
                    (!intention.permissions.is_empty())
                        .then(|| (sources, intention.permissions.clone())),
                );
            };
            if intention.source_name == WILDCARD {
                allows_others = allows;
                judge(Sources::AllBut(named.clone()));
                break;
            } else if named.insert(source.clone()) {
                allowed.extend(allows.then(|| source.clone()));
                judge(Sources::Only([source].into()));
            }
        }
        let always =
            if allows_others { Sources::AllBut(&named - &allowed) } else { Sources::Only(allowed) };
        Self { always, by_request, allows_unmatched: intentions.allows_others }
    }

    /// For a proxy that sees no requests.
    pub fn admits(&self, source: &ServiceName) -> bool {
        match &self.always {
            Sources::Only(allowed) => allowed.contains(source),
            Sources::AllBut(denied) => !denied.contains(source),
        }
    }

    pub fn judges_paths(&self) -> bool {
        self.by_request.iter().flat_map(|(_, all)| all).any(|it| it.http.has_path())
    }
}
