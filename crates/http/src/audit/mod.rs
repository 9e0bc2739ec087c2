//! The audit log: a line of JSON for every write and every refusal.

mod sink;

use std::net::IpAddr;
use std::sync::Arc;

use http::{Method, StatusCode};
use parking_lot::Mutex;
use serde::Serialize;
use tribune_model::Timestamp;
use tribune_seam::Token;

pub use sink::AuditLog;

use crate::exchange::Exchange;
use crate::{Inner, redact};

const FORMAT_VERSION: u32 = 1;
/// Of each text in a line, so that a bound on lines is a bound on memory.
const MAX_TEXT_CHARS: usize = 512;

#[derive(Serialize)]
struct Line {
    version: u32,
    /// When the request arrived.
    time: Timestamp,
    /// `None` if the token is unknown, or ACLs are off.
    accessor_id: Option<String>,
    /// `None` on a unix socket.
    client: Option<IpAddr>,
    method: String,
    path: String,
    /// What the body named or the request made, which the path does not say.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    subjects: Vec<String>,
    /// `None` if the client left first. The write may have been made all the same.
    status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

/// One request's line. It is written when dropped, so that hanging up does not evade it.
pub(crate) struct Entry {
    api: Arc<Inner>,
    line: Mutex<Line>,
}

impl Entry {
    pub fn new(api: &Arc<Inner>, client: Option<IpAddr>, method: &Method, path: &str) -> Arc<Self> {
        let line = Line {
            version: FORMAT_VERSION,
            time: Timestamp::now(),
            accessor_id: None,
            client,
            method: clip(method.as_str()),
            path: clip(path),
            subjects: Vec::new(),
            status: None,
            reason: None,
        };
        Arc::new(Self { api: api.clone(), line: Mutex::new(line) })
    }

    pub async fn attribute_to(&self, token: &Token) {
        let principal = self.api.backend.guard.identify(token).await.ok().flatten();
        self.line.lock().accessor_id = principal.map(|it| it.accessor_id.clone());
    }

    pub fn refuse(&self, reason: &str) {
        self.line.lock().reason = Some(clip(reason));
    }

    pub fn finish(&self, path: &str, status: StatusCode) {
        let mut line = self.line.lock();
        (line.path, line.status) = (clip(path), Some(status.as_u16()));
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if let Some(log) = &self.api.settings.load().audit {
            log.append(self.line.get_mut());
        }
    }
}

impl Exchange {
    pub fn audit_subject(&self, kind: impl std::fmt::Display, name: &str) {
        if let Some(entry) = &self.audit {
            entry.line.lock().subjects.push(clip(&format!("{kind} {name}")));
        }
    }
}

fn clip(text: &str) -> String {
    redact::stray_tokens(&format!("{text:.MAX_TEXT_CHARS$}"))
}
