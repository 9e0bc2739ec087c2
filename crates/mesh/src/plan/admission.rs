//! Who may call a service: its intentions, with their precedence worked out.

use std::collections::{BTreeMap, BTreeSet};

use tribune_model::{
    Action, HttpPermission, Intention, Intentions, JwtProvider, JwtRequirement, ServiceName,
    WILDCARD,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Admission {
    /// Those that may send anything.
    pub always: Sources,
    /// Those whose requests are judged one by one. A proxy that cannot do so denies them.
    pub by_request: Vec<Judged>,
    /// Whether a request of theirs that no permission matches is allowed.
    pub allows_unmatched: bool,
    pub jwt_providers: BTreeMap<ServiceName, JwtProvider>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judged {
    pub sources: Sources,
    /// Asked of every request, besides what its permission asks.
    pub jwt: JwtRequirement,
    pub permissions: Vec<HttpPermission>,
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
                (intention.allows_outright(), ServiceName::new(&intention.source_name));
            let mut judge = |sources| {
                by_request
                    .extend(intention.judges_requests().then(|| Judged::by(intention, sources)));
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
        let jwt_providers = intentions.providers.clone();
        Self { always, by_request, allows_unmatched: intentions.allows_others, jwt_providers }
    }

    /// For a proxy that sees no requests.
    pub fn admits(&self, source: &ServiceName) -> bool {
        match &self.always {
            Sources::Only(allowed) => allowed.contains(source),
            Sources::AllBut(denied) => !denied.contains(source),
        }
    }

    pub fn judges_paths(&self) -> bool {
        self.by_request.iter().flat_map(|it| &it.permissions).any(|it| it.http.has_path())
    }
}

impl Judged {
    fn by(intention: &Intention, sources: Sources) -> Self {
        let permissions = match intention.action {
            Action::Allow => vec![HttpPermission { action: Action::Allow, ..Default::default() }],
            _ => intention.permissions.clone(),
        };
        Self { sources, jwt: intention.jwt.clone(), permissions }
    }
}
