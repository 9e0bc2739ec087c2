//! The tokens that were set over HTTP, in a JSON file that only the agent's user can read.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use tribune_model::{Error, Result};

use crate::tokens::Secrets;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Saved {
    format: u32,
    tokens: Secrets,
}

/// All that can be relied on in a file of any format.
#[derive(Deserialize)]
struct Header {
    format: u32,
}

pub(crate) fn read(path: &Path) -> Result<Secrets> {
    let failure = |cause: String| Error::Failed(format!("cannot read {}: {cause}", path.display()));
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Secrets::new()),
        read => read.map_err(|error| failure(error.to_string()))?,
    };
    match (serde_json::from_slice(&bytes), serde_json::from_slice(&bytes)) {
        (Ok(Header { format }), _) if format > FORMAT => Err(failure(format!(
            "it has format {format}, and this tribune reads format {FORMAT}: a newer version wrote \
             it, so upgrade this one"
        ))),
        (_, Ok(Saved { tokens, .. })) => Ok(tokens),
        // The parser's own message may quote a secret.
        (_, Err(error)) => Err(failure(format!(
            "it is damaged at line {}, column {}: restore it, or delete it and set the tokens again",
            error.line(),
            error.column()
        ))),
    }
}

pub(crate) fn write(path: &Path, tokens: Secrets) -> Result<()> {
    let directory = path.parent().unwrap_or(path);
    let write = || {
        // Made with mode 0600.
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(&serde_json::to_vec(&Saved { format: FORMAT, tokens })?)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(directory)?.sync_all()
    };
    write().map_err(|error| Error::Failed(format!("cannot write {}: {error}", path.display())))
}
