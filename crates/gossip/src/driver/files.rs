//! What outlives the process: the keyring, and some members to rejoin.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::shared::Shared;
use crate::keyring::Keyring;
use crate::{Options, StartError, Status};

const KEYRING_FILE: &str = "local.keyring";
const MEMBERS_FILE: &str = "members.json";
const MEMBERS_VERSION: u32 = 1;
/// One that answers is enough.
const MEMBERS_KEPT: usize = 32;

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct MembersFile {
    version: u32,
    left: bool,
    members: Vec<Remembered>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Remembered {
    pub name: String,
    pub address: SocketAddr,
}

pub fn load_keyring(options: &Options) -> Result<Keyring, StartError> {
    let configured = Keyring(options.key.iter().cloned().collect());
    let Some(path) = keyring_path(options) else { return Ok(configured) };
    let fail = |cause| StartError::File { path: path.clone(), cause };
    let advice = "restore it, or delete it to start again from `encrypt`";
    let saved = read::<Keyring>(&path).map_err(|error| match error.kind() {
        // The parser's own words could quote a key.
        io::ErrorKind::InvalidData => fail(format!("it is not a JSON list of keys; {advice}")),
        _ => fail(format!("{error}; {advice}")),
    })?;
    match saved {
        Some(saved) if saved.0.is_empty() => Err(fail(format!("it holds no key; {advice}"))),
        Some(saved) => {
            if options.key.as_ref().is_some_and(|key| !saved.0.contains(key)) {
                tracing::warn!(
                    "`encrypt` is ignored, because the keyring {} exists and does not hold that \
                     key: update the setting, or delete the file to use it",
                    path.display()
                );
            }
            Ok(saved)
        }
        None if configured.0.is_empty() => Ok(configured),
        None => {
            write(&path, &configured).map_err(|error| fail(error.to_string()))?;
            Ok(configured)
        }
    }
}

pub fn save_keyring(options: &Options, keyring: &Keyring) -> io::Result<()> {
    keyring_path(options).map_or(Ok(()), |path| write(&path, keyring))
}

fn keyring_path(options: &Options) -> Option<PathBuf> {
    let directory = options.directory.as_ref().filter(|_| !options.disable_keyring_file)?;
    Some(directory.join(KEYRING_FILE))
}

pub fn load_members(options: &Options) -> Result<Vec<Remembered>, StartError> {
    let Some(directory) = &options.directory else { return Ok(Vec::new()) };
    let path = directory.join(MEMBERS_FILE);
    let fail = |cause| StartError::File { path: path.clone(), cause };
    let damaged = |error| fail(format!("{error}; delete it, and join the cluster again"));
    let Some(saved) = read::<Value>(&path).map_err(damaged)? else { return Ok(Vec::new()) };
    // All that can be relied on in a file of any version.
    if let Some(version) = saved["version"].as_u64().filter(|it| *it > MEMBERS_VERSION.into()) {
        return Err(fail(format!(
            "its format {version} is from a newer tribune; upgrade, or delete it"
        )));
    }
    let file = MembersFile::deserialize(saved).map_err(|error| damaged(error.into()))?;
    Ok(if file.left && !options.rejoin_after_leave { Vec::new() } else { file.members })
}

pub async fn keep_members(shared: Arc<Shared>) {
    let mut members = shared.members.subscribe();
    loop {
        save_members(&shared).await;
        tokio::time::sleep(shared.options.tuning.probe_interval).await;
        if members.changed().await.is_err() {
            return;
        }
    }
}

pub async fn save_members(shared: &Arc<Shared>) {
    let Some(directory) = &shared.options.directory else { return };
    let (shared, path) = (shared.clone(), directory.join(MEMBERS_FILE));
    let save = move || {
        if let Err(error) = update_members(&shared, &path) {
            tracing::warn!(
                "cannot write {}, needed to rejoin after a restart: {error}",
                path.display()
            );
        }
    };
    let _ = tokio::task::spawn_blocking(save).await;
}

fn update_members(shared: &Shared, path: &Path) -> io::Result<()> {
    let _writing = shared.writing.lock();
    let all = shared.members.borrow().clone();
    let ours = &shared.options.name;
    let left = all.get(ours).is_some_and(|local| local.status != Status::Alive);
    // Failed members count too: it may be this one that is cut off.
    let with =
        |status| all.values().filter(move |peer| peer.status == status && peer.name != *ours);
    let members = with(Status::Alive).chain(with(Status::Failed)).take(MEMBERS_KEPT);
    let members = members.map(|peer| Remembered { name: peer.name.clone(), address: peer.address });
    let mut new = MembersFile { version: MEMBERS_VERSION, left, members: members.collect() };
    let old = read::<MembersFile>(path).ok().flatten().unwrap_or_default();
    if all.len() == 1 {
        // Nobody has been met in this run, so what the last one knew still stands.
        if old.left || !left {
            return Ok(());
        }
        new.members = old.members;
    } else if new == old {
        return Ok(());
    }
    write(path, &new)
}

fn read<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// All or nothing, and with the temporary file's mode, 0600.
fn write(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let directory = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(&serde_json::to_vec(value)?)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(directory)?.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "AAECAwQFBgcICQoLDA0ODw==";

    fn with_file(name: &str, text: &str) -> (Options, tempfile::TempDir) {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join(name), text).unwrap();
        let mut options = Options::new("a", "id", "dc1", ([127, 0, 0, 1], 0).into());
        options.directory = Some(directory.path().into());
        (options, directory)
    }

    #[test]
    fn members_are_forgotten_after_a_leave_unless_asked_for() {
        let text = r#"{"version":1,"left":true,"members":[{"name":"b","address":"[::1]:8301"}]}"#;
        let (mut options, _directory) = with_file(MEMBERS_FILE, text);
        assert!(load_members(&options).unwrap().is_empty());
        options.rejoin_after_leave = true;
        assert_eq!(load_members(&options).unwrap()[0].name, "b");
    }

    #[test]
    fn a_newer_list_of_members_is_known_whatever_its_shape() {
        let (options, _directory) = with_file(MEMBERS_FILE, r#"{"members":7,"version":2}"#);
        assert!(load_members(&options).err().unwrap().to_string().contains("newer tribune"));
    }

    #[test]
    fn a_keyring_is_read_as_an_editor_may_have_saved_it() {
        let text = format!("\u{feff}[\r\n  \"{KEY}\"\r\n]\r\n");
        let (mut options, _directory) = with_file(KEYRING_FILE, &text);
        assert_eq!(load_keyring(&options).unwrap().0, [KEY.parse().unwrap()]);
        options.disable_keyring_file = true;
        assert!(load_keyring(&options).unwrap().0.is_empty());
    }

    #[test]
    fn a_damaged_keyring_stops_the_start_without_showing_a_key() {
        for text in ["", "[]", r#"["short"]"#, &format!("\"{KEY}\"")] {
            let (options, _directory) = with_file(KEYRING_FILE, text);
            let error = load_keyring(&options).unwrap_err().to_string();
            assert!(error.contains("restore it") && !error.contains(KEY), "{error}");
        }
    }
}
