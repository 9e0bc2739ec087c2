//! `/v1/config`

use http::HeaderValue;
use tribune_model::{
    Answer, ConfigEntry, EntryBody, EntryKind, Error, MeshQuery, MeshRequest, Outcome, Query,
    Request, Result, ServiceName, WARNING_HEADER,
};

use crate::exchange::Exchange;
use crate::response::Handled;
use crate::views::Shape;

/// Of one entry, or they would outgrow what clients allow a reply's headers.
const MAX_WARNINGS: usize = 8;

pub async fn set(mut x: Exchange) -> Handled {
    let entry = ConfigEntry::from_document(x.strict_json().await?)?;
    x.audit_subject(entry.kind().as_str(), &entry.name);
    if let EntryBody::InlineCertificate(pair) = &entry.body {
        let verdict = tribune_tls::files::check_pair(&pair.certificate, &pair.private_key.0);
        verdict.map_err(|fault| Error::Rejected(format!("Invalid {entry}: {fault}")))?;
    }
    let warnings = entry.warnings(&x.backend().datacenter);
    let request = MeshRequest::SetEntry { entry, expected: x.params.number("cas")? };
    let mut response = x.json(&write(&x, request).await?)?;
    for warning in warnings.into_iter().take(MAX_WARNINGS) {
        if let Ok(value) = HeaderValue::from_bytes(warning.as_bytes()) {
            response.headers_mut().append(WARNING_HEADER, value);
        }
        x.api.warnings.once(warning);
    }
    Ok(response)
}

/// One entry, or all of a kind.
pub async fn get(mut x: Exchange) -> Handled {
    let (word, name) = kind_and_name(&x)?;
    let (missing, name) =
        (format!("Config entry not found for {word:?} / {name:?}"), ServiceName::new(name));
    match (EntryKind::find(word)?, name.as_str()) {
        (None, "") => {
            // For an index to block on, or a watcher of this kind would spin.
            let reply = x.read(&Query::Mesh(MeshQuery::Defaults([].into()))).await?;
            Ok(x.with_origin(x.json(&[(); 0])?, &reply))
        }
        (None, _) => Err(Error::NotFound(missing)),
        (Some(kind), "") => {
            let filter = x.params.text("filter").into();
            x.answer(Query::Mesh(MeshQuery::Entries { kind, filter })).await
        }
        (Some(kind), _) => {
            let reply = x.read(&Query::Mesh(MeshQuery::Entry(kind, name))).await?;
            match reply.answer() {
                Answer::ConfigEntries(found) if found.is_empty() => Ok(x.absent(&reply, &missing)),
                _ => x.show(&reply, Shape::OneRecord),
            }
        }
    }
}

pub async fn delete(x: Exchange) -> Handled {
    let ((word, name), expected) = (kind_and_name(&x)?, x.params.number("cas")?);
    if name.is_empty() {
        return Err(Error::NotFound("Must provide both a kind and name to delete".into()));
    }
    let deleted = match EntryKind::find(word)? {
        Some(kind) => {
            let name = ServiceName::new(name);
            write(&x, MeshRequest::DeleteEntry { kind, name, expected }).await?
        }
        None => expected.is_none_or(|index| index == 0),
    };
    match expected {
        Some(_) => x.json(&deleted),
        None => x.json(&serde_json::Map::new()),
    }
}

fn kind_and_name(x: &Exchange) -> Result<(&str, &str)> {
    let path = x.name("config entry kind")?;
    Ok(path.split_once('/').unwrap_or((path, "")))
}

/// Whether it had its way.
async fn write(x: &Exchange, request: MeshRequest) -> Result<bool> {
    Ok(x.write(Request::Mesh(Box::new(request))).await? != Outcome::Declined)
}
