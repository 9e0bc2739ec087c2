use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;

use tribune_gossip::{Key, KeyError, KeyOp, generate_key};

use crate::*;

const KEY_16: &str = "AAECAwQFBgcICQoLDA0ODw==";
const KEY_24: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYX";

fn key(text: &str) -> Key {
    text.parse().expect("key")
}

pub fn keyed(name: &str, text: &str) -> Options {
    Options { key: Some(key(text)), ..options(name) }
}

#[test]
fn only_aes_keys_parse() {
    assert_eq!(key(&format!(" {KEY_16}\r\n")), key(KEY_16));
    for bad in ["", "not base64", "AAECAwQFBgcICQoLDA0O"] {
        assert_eq!(bad.parse::<Key>(), Err(KeyError::Malformed));
    }
    assert!(!format!("{:?}", keyed("a", KEY_16)).contains(KEY_16));
}

#[tokio::test]
async fn keys_rotate_on_every_member_and_survive_a_restart() {
    let directory = tempfile::tempdir().unwrap();
    let c = || Options { directory: Some(directory.path().into()), ..keyed("c", KEY_16) };
    let [a, b, old] = cluster([keyed("a", KEY_16), keyed("b", KEY_16), c()]).await;
    let everywhere = |text: &str| BTreeMap::from([(text.to_string(), 3)]);

    let early = a.keyring(KeyOp::Use(key(KEY_24))).await.unwrap();
    assert_eq!(early.messages["c"], KeyError::NotInstalled.to_string());
    let primary = a.keyring(KeyOp::Remove(key(KEY_16))).await.unwrap();
    assert_eq!(primary.messages.len(), 3);

    for op in [KeyOp::Install(key(KEY_24)), KeyOp::Use(key(KEY_24))] {
        assert_eq!(a.keyring(op).await.unwrap().messages, BTreeMap::new());
    }
    let path = directory.path().join("local.keyring");
    assert_eq!(std::fs::read_to_string(&path).unwrap(), format!(r#"["{KEY_24}","{KEY_16}"]"#));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    b.keyring(KeyOp::Remove(key(KEY_16))).await.unwrap();
    let report = old.keyring(KeyOp::List).await.unwrap();
    assert_eq!((report.keys, report.primary_keys), (everywhere(KEY_24), everywhere(KEY_24)));

    old.shutdown().await;
    let new = start(c()).await;
    new.join(a.local().address).await.unwrap();
}

#[tokio::test]
async fn encryption_is_turned_on_in_steps() {
    let secret = generate_key();
    let step = |name, encrypt_verify_outgoing| Options {
        encrypt_verify_incoming: false,
        encrypt_verify_outgoing,
        ..keyed(name, &secret)
    };
    let [plain, first] = cluster([options("plain"), step("first", false)]).await;
    assert_eq!(plain.keyring(KeyOp::List).await, Err(KeyError::NotEncrypted));
    let report = first.keyring(KeyOp::List).await.unwrap();
    assert_eq!((report.num_nodes, report.keys[&secret]), (2, 1));
    assert!(report.messages["plain"].contains("one agent encrypts gossip"));

    cluster([step("first", false), step("second", true)]).await;
    cluster([step("second", true), keyed("third", &secret)]).await;
}
