use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use tribune_access::AgentGuard;
use tribune_model::{AgentTokens, Result, Secret};
use tribune_seam::AgentToken::{self, Agent, ConfigFileRegistration, Dns, Recovery};
use tribune_seam::Guard;

use crate::servers::Servers;
use crate::settings;

const ALL: [AgentToken; 5] = [AgentToken::Default, Agent, Dns, ConfigFileRegistration, Recovery];
const FORMAT_1: &str = include_str!("../fixtures/format-1.json");

fn configured() -> AgentTokens {
    AgentTokens {
        default: Some(Secret("D".into())),
        agent: Some(Secret("A".into())),
        ..AgentTokens::default()
    }
}

fn start(file: &Path, persist: bool) -> Result<AgentGuard> {
    let settings = settings(|acl, tokens| (acl.persist_tokens, *tokens) = (persist, configured()));
    AgentGuard::new(&settings, "here", Some(file), Arc::new(Servers::default()))
}

fn all(guard: &AgentGuard) -> String {
    ALL.map(|purpose| guard.token(purpose).0.unwrap_or("-".into())).join(" ")
}

async fn set(guard: &AgentGuard, purpose: AgentToken, secret: &str) {
    guard.set_token(purpose, Secret(secret.into())).await.unwrap();
}

#[tokio::test]
async fn without_persistence_a_reload_brings_back_what_is_configured() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("tokens");
    fs::write(&file, FORMAT_1).unwrap();
    let guard = start(&file, false).unwrap();
    assert_eq!(all(&guard), "D A D D -");
    let changes = guard.token_changes();
    set(&guard, Agent, "a").await;
    set(&guard, Dns, "n").await;
    set(&guard, AgentToken::Default, "").await;
    assert_eq!(all(&guard), "- a n - -");
    assert!(changes.has_changed().unwrap());
    guard.reload(&configured());
    assert_eq!(all(&guard), "D A n D -");
    assert_eq!(fs::read_to_string(file).unwrap(), FORMAT_1);
}

#[tokio::test]
async fn persisted_tokens_win_until_they_are_unset() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("tokens");
    let guard = start(&file, true).unwrap();
    for (purpose, secret) in ALL.into_iter().zip(["d", "a", "n", "c", "r"]) {
        set(&guard, purpose, secret).await;
    }
    assert_eq!(fs::read_to_string(&file).unwrap(), FORMAT_1);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let guard = start(&file, true).unwrap();
    guard.reload(&configured());
    assert_eq!(all(&guard), "d a n c r");
    set(&guard, Agent, "").await;
    assert_eq!(all(&guard), "d d n c r");
    assert_eq!(all(&start(&file, true).unwrap()), "d A n c r");

    drop(directory);
    assert!(guard.set_token(Dns, Secret("unsaved".into())).await.is_err());
    assert_eq!(all(&guard), "d d n c r");
}

#[tokio::test]
async fn a_newer_or_damaged_file_is_refused_without_being_quoted() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (text, cause) in [
        (r#"{"format":2,"tokens":"hunter2"}"#, "has format 2"),
        (r#"{"format":1,"tokens":"hunter2"}"#, "damaged at line 1"),
    ] {
        fs::write(&file, text).unwrap();
        let error = start(file.path(), true).err().unwrap().to_string();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}
