//! The writes that would bring the catalog into line, each with the tokens to try it with.

use std::collections::HashMap;
use std::sync::Arc;

use tribune_model::{CheckSpec, Registration, Request, Secret, Service};
use tribune_seam::{AgentToken, Guard, Token};

use super::refusals::Subject;
use crate::registry::{Entry, Removal, Source};
use crate::state::{LocalState, Unpushed};

const NODE_ADVICE: &str = "set acl.tokens.agent to a token with this node's identity";
const REMOVAL_ADVICE: &str = "set acl.tokens.agent to a token with this node's identity, which may \
                              remove whatever is on the node";

pub(super) struct Plan {
    /// The node, additions, removals of services, and removals of checks. A service arrives with its
    /// checks and leaves before them, so that no instance is ever listed without them, and so taken
    /// for healthy.
    pub phases: [Vec<Write>; 4],
    /// Removals that need no write, because what they removed is back.
    pub settled: Vec<Arc<Removal>>,
}

pub(super) struct Write {
    pub subject: Subject,
    pub request: Request,
    /// Tried in order, until one is not refused.
    pub tokens: Vec<Token>,
    /// What to do if all are.
    pub advice: &'static str,
    /// The service that a check belongs to.
    pub part_of: Option<Subject>,
    /// A refused service may be listed from before, and its checks must still tell the truth.
    pub if_refused: Vec<Write>,
    pub settles: Vec<Arc<Removal>>,
}

impl Write {
    fn new(subject: Subject, request: Request, tokens: Vec<Token>, advice: &'static str) -> Self {
        let is_first = |(at, token): &(usize, &Token)| !tokens[..*at].contains(token);
        let tokens = tokens.iter().enumerate().filter(is_first).map(|(_, it)| it.clone()).collect();
        Self {
            subject,
            request,
            tokens,
            advice,
            part_of: None,
            if_refused: Vec::new(),
            settles: Vec::new(),
        }
    }
}

pub(super) fn plan(state: &mut LocalState, guard: &dyn Guard, compared: bool) -> Plan {
    let Unpushed { node: node_differs, mut services, checks } = std::mem::take(&mut state.unpushed);
    let (planner, registry) = (Planner { state, guard }, &state.registry);
    if !compared {
        // The catalog may lack a check's service. Sending that too must not undo overridden tags.
        let owners = checks
            .iter()
            .filter_map(|id| state.service(&registry.checks.get(id)?.value.service_id));
        services.extend(
            owners.filter(|owner| !owner.enable_tag_override).map(|owner| owner.id.clone()),
        );
    }
    let (mut additions, mut removals, mut orphans, mut settled) = (vec![], vec![], vec![], vec![]);
    for id in &services {
        let removal = registry.removals.get(&(id.clone(), String::new()));
        if let Some((entry, service)) = registry.services.get(id).zip(state.service(id)) {
            let changed = registry.checks_of(id).filter(|check| checks.contains(&check.value.id));
            let if_refused = changed.map(|check| planner.check(check)).collect();
            additions.push(Write { if_refused, ..planner.service(entry, service) });
            settled.extend(removal.cloned());
        } else {
            let request = Request::DeregisterService { node: state.node.key(), id: id.clone() };
            let settles = registry.removals_of(id).cloned().collect();
            removals.push(Write {
                settles,
                ..planner.removal(Subject::Service(id.clone()), request, removal)
            });
        }
    }
    let mut removed_checks = HashMap::<&str, Vec<_>>::new();
    for removal in registry.removals.values().filter(|it| checks.contains(&it.check_id)) {
        removed_checks.entry(&removal.check_id).or_default().push(removal.clone());
    }
    let takes_its_checks =
        |id: &String| services.contains(id) && !registry.services.contains_key(id);
    for id in &checks {
        let settles = removed_checks.remove(id.as_str()).unwrap_or_default();
        if let Some(check) = registry.checks.get(id) {
            additions.extend(
                (!services.contains(&check.value.service_id)).then(|| planner.check(check)),
            );
            settled.extend(settles);
        } else if settles.is_empty() || !settles.iter().all(|it| takes_its_checks(&it.service_id)) {
            let request = Request::DeregisterCheck { node: state.node.key(), id: id.clone() };
            let write = planner.removal(Subject::Check(id.clone()), request, settles.first());
            orphans.push(Write { settles, ..write });
        }
    }
    // Until the node is known to be this agent's, nothing may be added to it.
    let node = (node_differs || !(compared || additions.is_empty())).then(|| planner.node());
    Plan { phases: [Vec::from_iter(node), additions, removals, orphans], settled }
}

struct Planner<'a> {
    state: &'a LocalState,
    guard: &'a dyn Guard,
}

impl Planner<'_> {
    fn node(&self) -> Write {
        let registration = Registration { skip_node_update: false, ..self.registration() };
        let tokens = vec![self.guard.token(AgentToken::Agent)];
        Write::new(Subject::Node, Request::Register(Box::new(registration)), tokens, NODE_ADVICE)
    }

    fn service(&self, entry: &Entry<Service>, service: &Service) -> Write {
        let checks = self.state.registry.checks_of(&service.id);
        let checks = checks.map(|check| self.state.published(&check.value)).collect();
        let registration =
            Registration { service: Some(service.clone()), checks, ..self.registration() };
        let ((token, advice), subject) =
            (self.token_of(entry), Subject::Service(service.id.clone()));
        Write::new(subject, Request::Register(Box::new(registration)), vec![token], advice)
    }

    fn check(&self, entry: &Entry<CheckSpec>) -> Write {
        let (check, (token, advice)) = (&entry.value, self.token_of(entry));
        let service = self.state.registry.services.get(&check.service_id);
        let mut tokens = vec![token];
        tokens.extend(service.map(|service| self.token_of(service).0));
        // Results must go on arriving when a token is deleted. But nobody has vouched for a check of
        // the node in a config file, which the agent's token would let in.
        if service.is_some() || entry.source == Source::Api {
            tokens.push(self.guard.token(AgentToken::Agent));
        }
        let registration =
            Registration { checks: vec![self.state.published(check)], ..self.registration() };
        let request = Request::Register(Box::new(registration));
        let part_of = service.map(|_| Subject::Service(check.service_id.clone()));
        Write { part_of, ..Write::new(Subject::Check(check.id.clone()), request, tokens, advice) }
    }

    fn removal(&self, subject: Subject, request: Request, removal: Option<&Arc<Removal>>) -> Write {
        let own = |purpose| Some(self.guard.token(purpose));
        let tokens = [
            removal.and_then(|it| it.removed_by.as_ref()).map(token),
            own(AgentToken::Agent),
            removal.and_then(|it| it.registered_by.as_ref()).map(token),
            // Whatever had no token of its own was registered with one of these.
            own(AgentToken::ConfigFileRegistration),
            own(AgentToken::Default),
        ];
        Write::new(subject, request, tokens.into_iter().flatten().collect(), REMOVAL_ADVICE)
    }

    fn registration(&self) -> Registration {
        Registration {
            node: self.state.node.clone(),
            skip_node_update: true,
            service: None,
            checks: Vec::new(),
        }
    }

    /// With what to do if it is refused.
    fn token_of<T>(&self, entry: &Entry<T>) -> (Token, &'static str) {
        match (&entry.token, entry.source) {
            (Some(own), Source::Api) => {
                (token(own), "register it again with a token that may write it")
            }
            (Some(own), Source::Config) => {
                (token(own), "set the `token` in its definition to one that may write it")
            }
            (None, Source::Api) => (
                self.guard.token(AgentToken::Default),
                "register it again with a token that may write it, or set acl.tokens.default",
            ),
            (None, Source::Config) => (
                self.guard.token(AgentToken::ConfigFileRegistration),
                "give its definition a `token` that may write it, or set \
                 acl.tokens.config_file_service_registration to one",
            ),
        }
    }
}

fn token(secret: &Secret) -> Token {
    Token(Some(secret.0.clone()))
}
