//! Starting and ending sessions, and what ends with them.

use std::sync::Arc;

use tribune_model::{Check, Error, KvEntry, NodeName, Result, Session, SessionBehavior, Status};

use super::{Draft, missing_node};
use crate::Topic;

impl Draft {
    pub(super) fn create_session(&mut self, mut session: Session) -> Result<String> {
        let catalog = &self.state.catalog;
        let node = NodeName::new(&session.node);
        catalog.node(&node).ok_or_else(|| missing_node(&session.node))?;
        for id in session.check_ids() {
            let check = catalog.check(&node, id).ok_or_else(|| {
                Error::Rejected(format!(
                    "Missing check '{id}' registration on node {:?}: register it, or list the \
                     session's checks in NodeChecks",
                    session.node
                ))
            })?;
            if check.status == Status::Critical && check.session_name().is_none() {
                return Err(Error::Rejected(format!(
                    "Check '{id}' is in critical state, which would end the session at once"
                )));
            }
        }
        (session.create_index, session.modify_index) = (self.index, self.index);
        let session = Arc::new(session);
        self.state.sessions.insert(session.clone());
        self.announce(&session, Status::Passing, "in force");
        Ok(session.id.clone())
    }

    pub(super) fn end_session(&mut self, id: &str) {
        let mut ending = vec![id.to_owned()];
        // Ending a session can fail a check on which others depend. A list keeps the stack flat.
        while let Some(id) = ending.pop() {
            let Some(session) = self.state.sessions.remove(&id) else { continue };
            self.release_keys(&session);
            let queries: Vec<_> = self.state.queries.bound_to(&id).cloned().collect();
            for query in queries {
                self.remove_query(&query);
            }
            let node = NodeName::new(&session.node);
            for check in self.announce(&session, Status::Critical, "is invalid") {
                let dependents = self.state.sessions.bound_to(&node, &check.id);
                ending.extend(dependents.map(|session| session.id.clone()));
            }
        }
    }

    fn release_keys(&mut self, session: &Session) {
        let delay_ms = u64::try_from(session.lock_delay().as_millis()).unwrap_or_default();
        let held: Vec<_> = self.state.kv.held_by(&session.id).cloned().collect();
        for entry in held {
            if delay_ms > 0 {
                let until = self.now_ms.saturating_add(delay_ms);
                self.state.kv.lock_delays.insert(entry.key.as_str().into(), until);
            }
            match session.behavior {
                SessionBehavior::Delete => self.delete_key(&entry.key),
                SessionBehavior::Release => {
                    self.put_key(KvEntry { session: String::new(), ..KvEntry::clone(&entry) });
                }
            }
        }
    }

    /// Tells watchers, and the checks of type `session` that follow this one; returns those.
    fn announce(&mut self, session: &Session, status: Status, news: &str) -> Vec<Arc<Check>> {
        let node = NodeName::new(&session.node);
        let id = session.id.as_str();
        self.touch([Topic::Sessions, Topic::Session(id.into()), Topic::NodeSessions(node.clone())]);
        let output = format!("Session '{id}' {news}");
        let followers: Vec<_> = (self.state.catalog.checks_following(&node, &session.name))
            .map(|check| Check { status, output: output.clone(), ..Check::clone(check) })
            .collect();
        followers.into_iter().map(|check| self.store_check(&node, check)).collect()
    }
}
