//! `raft/peers.json`: the servers that an operator names to carry on after a loss of quorum.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tribune_gostyle::json::{self, Unknown};
use tribune_model::is_uuid;
use tribune_server::RecoveredPeer;

#[derive(Deserialize)]
struct Entry {
    id: String,
    address: SocketAddr,
    #[serde(default)]
    non_voter: bool,
}

/// `None` if there is no such file, as is usual.
pub fn read(path: &Path) -> Result<Option<Vec<RecoveredPeer>>> {
    let peers = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(anyhow::Error::from).and_then(|bytes| parse(&bytes)),
    };
    peers.map(Some).with_context(|| {
        format!(
            "cannot recover from {path:?}, which must list each surviving server as in \
             [{{\"id\": \"<its node-id>\", \"address\": \"10.0.0.1:8300\"}}]"
        )
    })
}

fn parse(bytes: &[u8]) -> Result<Vec<RecoveredPeer>> {
    let entries: Vec<Entry> = json::from_slice(bytes, Unknown::Refuse)?;
    ensure!(entries.iter().any(|entry| !entry.non_voter), "it names no voter");
    let mut ids = HashSet::new();
    let convert = |Entry { id, address, non_voter }| {
        let id = id.trim().to_lowercase();
        ensure!(is_uuid(&id), "{id:?} is not a node ID");
        ensure!(ids.insert(id.clone()), "it names {id} twice");
        Ok(RecoveredPeer { id, address: address.to_string(), voter: !non_voter })
    };
    entries.into_iter().map(convert).collect()
}

/// Left in place, the file would force its membership again at some later start.
pub fn finish(path: &Path) -> Result<()> {
    fs::remove_file(path)
        .with_context(|| format!("recovered, but cannot delete {path:?}: delete it"))?;
    tracing::warn!("recovered Raft's membership from peers.json, and deleted that file");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "adf4238a-882b-9ddc-4a9d-5b6758e4159e";

    #[test]
    fn a_file_is_read_however_it_was_saved() {
        let text = format!(
            "\u{feff}[\r\n {{\"ID\": \"{}\", \"Address\": \"[::1]:8300\"}}\r\n]\r\n",
            ID.to_uppercase()
        );
        let peers = parse(text.as_bytes()).unwrap();
        assert_eq!((&*peers[0].id, &*peers[0].address, peers[0].voter), (ID, "[::1]:8300", true));
    }

    #[test]
    fn a_file_that_could_not_give_a_cluster_is_refused() {
        let entry = format!(r#"{{"id": "{ID}", "address": "10.0.0.1:8300"}}"#);
        for (text, cause) in [
            ("[]".into(), "no voter"),
            (r#"["10.0.0.1:8300"]"#.into(), "string"),
            (format!("[{}]", entry.replace(":8300", "")), "address"),
            (format!("[{}]", entry.replace(ID, "server-1")), "not a node ID"),
            (format!("[{entry}, {entry}]"), "twice"),
        ] {
            let error = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
