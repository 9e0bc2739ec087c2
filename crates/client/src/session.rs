//! `/v1/session`: what holds a lock.

use std::time::Duration;

use http::StatusCode;
use serde::Deserialize;
use serde_json::json;
use tribune_gostyle::GoDuration;
use tribune_model::SessionBehavior;

use crate::{Client, Error};

#[derive(Deserialize)]
struct Created {
    #[serde(rename = "ID")]
    id: String,
}

impl Client {
    /// Returns the new session's ID.
    pub async fn create_session(
        &self,
        name: &str,
        ttl: Duration,
        behavior: SessionBehavior,
    ) -> Result<String, Error> {
        let body = json!({"Name": name, "TTL": GoDuration(ttl), "Behavior": behavior});
        let created: Created = self.put("session/create").body(body.to_string()).json().await?;
        Ok(created.id)
    }

    /// Returns whether the session still exists.
    pub async fn renew_session(&self, id: &str) -> Result<bool, Error> {
        match self.put(format!("session/renew/{id}")).send().await {
            Err(Error::Status { status: StatusCode::NOT_FOUND, .. }) => Ok(false),
            result => result.map(|()| true),
        }
    }

    pub async fn destroy_session(&self, id: &str) -> Result<(), Error> {
        self.put(format!("session/destroy/{id}")).send().await
    }
}
