//! Reading. Nothing here judges, and nothing here writes.

pub mod agent;
pub mod cluster;
pub mod files;
pub mod instance;
pub mod nomad;
pub mod probe;

use serde::de::DeserializeOwned;
use tribune_client::Request;

/// A fact, or why it could not be had.
pub type Known<T> = Result<T, String>;

/// Go sends `null` for an empty list or map.
pub async fn ask<T: DeserializeOwned + Default>(request: Request<'_>) -> Known<T> {
    let answer = request.json::<Option<T>>().await;
    answer.map(Option::unwrap_or_default).map_err(|error| error.to_string())
}
