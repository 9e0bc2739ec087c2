//! `/v1/connect/intentions`

use std::collections::BTreeMap;

use serde::Deserialize;
use tribune_model::Intention;

use crate::{Client, Error, Indexed, Request};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Source,
    Destination,
}

#[derive(Deserialize)]
struct Verdict {
    allowed: bool,
}

#[derive(Deserialize)]
struct Created {
    id: String,
}

fn between<'a>(request: Request<'a>, source: &str, destination: &str) -> Request<'a> {
    request.param("source", source).param("destination", destination)
}

pub(crate) async fn matching(
    request: Request<'_>,
    end: End,
    service: &str,
) -> Result<Indexed<Vec<Intention>>, Error> {
    let by = if end == End::Source { "source" } else { "destination" };
    let request = request.param("by", by).param("name", service);
    let matches: Indexed<BTreeMap<String, Vec<Intention>>> = request.indexed().await?;
    Ok(matches.map(|matches| matches.into_values().flatten().collect()))
}

fn body(intention: &Intention) -> Vec<u8> {
    serde_json::to_vec(intention).expect("an intention is plain data")
}

impl Client {
    pub async fn intentions(&self) -> Result<Vec<Intention>, Error> {
        self.get("connect/intentions").json().await
    }

    /// In order of precedence.
    pub async fn intentions_at(&self, end: End, service: &str) -> Result<Vec<Intention>, Error> {
        Ok(matching(self.get("connect/intentions/match"), end, service).await?.value)
    }

    pub async fn intention_with_id(&self, id: &str) -> Result<Option<Intention>, Error> {
        Ok(self.get(format!("connect/intentions/{id}")).optional().await?.value)
    }

    pub async fn intention(
        &self,
        source: &str,
        destination: &str,
    ) -> Result<Option<Intention>, Error> {
        Ok(between(self.get("connect/intentions/exact"), source, destination)
            .optional()
            .await?
            .value)
    }

    pub async fn is_allowed(&self, source: &str, destination: &str) -> Result<bool, Error> {
        let request = between(self.get("connect/intentions/check"), source, destination);
        Ok(request.json::<Verdict>().await?.allowed)
    }

    /// Returns its ID.
    pub async fn create_intention(&self, intention: &Intention) -> Result<String, Error> {
        Ok(self.post("connect/intentions").body(body(intention)).json::<Created>().await?.id)
    }

    /// By its ID if it has one, and otherwise by its names.
    pub async fn set_intention(&self, intention: &Intention) -> Result<(), Error> {
        let Intention { id, source_name, destination_name, .. } = intention;
        let request = match id.as_str() {
            "" => between(self.put("connect/intentions/exact"), source_name, destination_name),
            id => self.put(format!("connect/intentions/{id}")),
        };
        request.body(body(intention)).send().await
    }

    pub async fn delete_intention(&self, source: &str, destination: &str) -> Result<(), Error> {
        between(self.delete("connect/intentions/exact"), source, destination).send().await
    }
}
