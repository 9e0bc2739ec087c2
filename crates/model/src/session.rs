//! Sessions: what holds a lock, for as long as its node, its checks and its TTL last.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::encoding::{null_if_empty, word_enum};
use crate::{DefaultTenant, Index};

pub const DEFAULT_LOCK_DELAY: Duration = Duration::from_secs(15);
pub const MAX_LOCK_DELAY: Duration = Duration::from_secs(60);
pub const MAX_SESSION_TTL: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Session {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    pub node: String,
    #[serde(rename = "LockDelay")]
    pub lock_delay_nanos: u64,
    pub behavior: SessionBehavior,
    /// As the client wrote it; empty for none.
    #[serde(rename = "TTL")]
    pub ttl: String,
    pub node_checks: Vec<String>,
    #[serde(with = "null_if_empty")]
    pub service_checks: Vec<SessionCheck>,
    pub create_index: Index,
    pub modify_index: Index,
}

impl Session {
    pub fn check_ids(&self) -> impl Iterator<Item = &str> {
        let service_checks = self.service_checks.iter().map(|check| &check.id);
        self.node_checks.iter().chain(service_checks).map(String::as_str)
    }

    pub fn lock_delay(&self) -> Duration {
        Duration::from_nanos(self.lock_delay_nanos).min(MAX_LOCK_DELAY)
    }

    pub fn time_to_live(&self) -> Option<Duration> {
        tribune_gostyle::duration::parse(&self.ttl).ok().filter(|ttl| !ttl.is_zero())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct SessionCheck {
    #[serde(rename = "ID")]
    pub id: String,
    #[serde(skip_serializing)]
    pub namespace: DefaultTenant,
}

word_enum! {
    /// What becomes of a session's keys when it ends.
    #[derive(Default)]
    SessionBehavior, "Behavior setting" {
        #[default]
        Release = "release" | "",
        Delete = "delete",
    }
}
