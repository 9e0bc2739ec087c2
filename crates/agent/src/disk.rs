//! What the agent keeps across restarts, as JSON files named by the hash of an ID.
//!
//! `definitions/` holds what came over the API. A service shares one file with its checks, so a
//! crash cannot bring it back without them. Their removals take their place there until the catalog
//! confirms them. `results/` holds each check's last result. Only the agent's user can read the files.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::time::Instant;
use tribune_model::{CheckSpec, Error, Result, Secret, Service, Status};

use crate::health::Health;
use crate::registry::{Edit, Entry, Registry, Removal, Source};
use crate::state::LocalState;

const FORMAT: u32 = 1;
/// Starts the name of a file that is still being written.
const UNFINISHED: &str = ".tmp";

pub(crate) struct Disk {
    definitions: PathBuf,
    results: PathBuf,
    /// Held from reading a result in memory to writing it, so an older one never lands last.
    saving_results: Mutex<()>,
}

#[derive(Default)]
pub(crate) struct Saved {
    pub definitions: Vec<Definitions>,
    pub results: HashMap<String, Health>,
}

/// A service with its checks, the API's checks of a configured service, or one check of the node.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Definitions {
    pub service: Option<Service>,
    /// Whether it came as another service's `sidecar_service`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_sidecar: bool,
    /// The service's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<Secret>,
    pub checks: Vec<CheckSpec>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removals: Vec<Arc<Removal>>,
}

#[derive(Serialize, Deserialize)]
struct CheckResult {
    id: String,
    status: Status,
    output: String,
    /// Since the Unix epoch, because a TTL also runs out while the agent is down.
    expires_at: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    content: T,
}

/// All that can be relied on in a file of any format.
#[derive(Deserialize)]
struct Header {
    format: u32,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Owner {
    Service(String),
    NodeCheck(String),
}

impl Owner {
    fn of(service_id: &str, check_id: &str) -> Self {
        match service_id {
            "" => Self::NodeCheck(check_id.into()),
            service => Self::Service(service.into()),
        }
    }
}

/// The files that an edit changes, with what each should hold.
pub(crate) fn changed_files(before: &Registry, edit: &Edit) -> Vec<(Owner, Definitions)> {
    let versions =
        |id| [before, &edit.registry].into_iter().filter_map(move |at| at.checks.get(id));
    let checks = edit.checks.iter().flat_map(versions);
    let owners: BTreeSet<_> = (edit.services.iter().cloned().map(Owner::Service))
        .chain(checks.map(|check| Owner::of(&check.value.service_id, &check.value.id)))
        .chain(edit.settled.iter().map(|it| Owner::of(&it.service_id, &it.check_id)))
        .collect();
    let changed = |owner| {
        let now = definitions_of(&edit.registry, &owner);
        (now != definitions_of(before, &owner)).then_some((owner, now))
    };
    owners.into_iter().filter_map(changed).collect()
}

fn definitions_of(registry: &Registry, owner: &Owner) -> Definitions {
    fn from_api<T: Clone>(entry: &Entry<T>) -> Option<T> {
        (entry.source == Source::Api).then(|| T::clone(&entry.value))
    }
    match owner {
        Owner::Service(id) => {
            let service = registry.services.get(id).filter(|entry| entry.source == Source::Api);
            Definitions {
                service: service.and_then(from_api),
                is_sidecar: service.is_some() && registry.sidecars.contains(id),
                token: service.and_then(|entry| entry.token.clone()),
                checks: registry.checks_of(id).filter_map(from_api).collect(),
                removals: registry.removals_of(id).cloned().collect(),
            }
        }
        Owner::NodeCheck(id) => {
            let check = registry.checks.get(id).filter(|check| check.value.service_id.is_empty());
            Definitions {
                checks: check.and_then(from_api).into_iter().collect(),
                removals: Vec::from_iter(
                    registry.removals.get(&(String::new(), id.clone())).cloned(),
                ),
                ..Definitions::default()
            }
        }
    }
}

impl Disk {
    pub fn open(directory: &Path) -> Result<Self> {
        let [definitions, results] = ["definitions", "results"].map(|name| directory.join(name));
        for path in [&definitions, &results] {
            fs::create_dir_all(path).map_err(|error| failure("create", path, error))?;
            let is_unfinished = |name: &str| name.starts_with(UNFINISHED);
            files_in(path, is_unfinished)?.iter().try_for_each(|leftover| remove(leftover))?;
        }
        sync_directory(directory)?;
        sync_directory(&directory.join(".."))?;
        Ok(Self { definitions, results, saving_results: Mutex::default() })
    }

    pub fn load(&self) -> Result<Saved> {
        let mut saved = Saved::default();
        let is_json = |name: &str| name.ends_with(".json");
        for path in files_in(&self.definitions, is_json)? {
            saved.definitions.push(read(&path)?.map_err(|error| {
                Error::Failed(format!(
                    "cannot read the registration in {}: {error}; restore the file, or delete it \
                     and register what it held again",
                    path.display()
                ))
            })?);
        }
        let (now, wall_clock) = (Instant::now(), since_epoch());
        for path in files_in(&self.results, is_json)? {
            match read(&path)? {
                Ok(CheckResult { id, status, output, expires_at }) => {
                    let mut health = Health::new(status, output, now);
                    health.expires_at =
                        expires_at.and_then(|at| now.checked_add(at.saturating_sub(wall_clock)));
                    saved.results.insert(id, health);
                }
                // Results are not flushed, so a power cut can damage one. Its check starts over.
                Err(error) => {
                    tracing::warn!(file = %path.display(), %error, "discarding a damaged check result");
                    remove(&path)?;
                }
            }
        }
        Ok(saved)
    }

    pub fn save_definitions(&self, files: Vec<(Owner, Definitions)>) -> Result<()> {
        for (owner, definitions) in &files {
            let name = match owner {
                Owner::Service(id) => file_name("service", id),
                Owner::NodeCheck(id) => file_name("check", id),
            };
            let content = Some(definitions).filter(|held| **held != Definitions::default());
            replace(&self.definitions.join(name), content, File::sync_all)?;
        }
        if files.is_empty() { Ok(()) } else { sync_directory(&self.definitions) }
    }

    /// Results reach the operating system, and so survive a crash of the agent, but are not
    /// flushed: a TTL check may report in many times a second.
    pub fn save_results(&self, state: &Mutex<LocalState>) -> Result<()> {
        let _in_order = self.saving_results.lock();
        let mut unsaved = std::mem::take(&mut state.lock().unsaved);
        while let Some(id) = unsaved.pop_first() {
            let result = state.lock().health.get(&id).map(|health| CheckResult {
                id: id.clone(),
                status: health.status,
                output: health.output.clone(),
                expires_at: health.expires_at.map(|at| since_epoch() + (at - Instant::now())),
            });
            if let Err(error) =
                replace(&self.results.join(file_name("check", &id)), result, |_| Ok(()))
            {
                state.lock().unsaved.extend(unsaved.into_iter().chain([id]));
                return Err(error);
            }
        }
        Ok(())
    }
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn file_name(kind: &str, id: &str) -> String {
    format!("{kind}-{}.json", hex::encode(Sha256::digest(id)))
}

fn files_in(directory: &Path, wanted: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
    let list =
        || fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
    let mut paths = list().map_err(|error| failure("list", directory, error))?;
    paths.retain(|path| path.file_name().is_some_and(|name| wanted(&name.to_string_lossy())));
    paths.sort();
    Ok(paths)
}

/// The inner error is damage. The outer one is a file that may be sound, and must be left alone.
fn read<T: DeserializeOwned>(path: &Path) -> Result<serde_json::Result<T>> {
    let bytes = fs::read(path).map_err(|error| failure("read", path, error))?;
    match serde_json::from_slice(&bytes) {
        Ok(Header { format }) if format > FORMAT => Err(Error::Failed(format!(
            "{} has format {format}, and this tribune reads format {FORMAT}: a newer version \
             wrote it, so upgrade this one",
            path.display()
        ))),
        _ => Ok(serde_json::from_slice(&bytes).map(|Versioned { content, .. }| content)),
    }
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(failure("remove", path, error))
        }
        _ => Ok(()),
    }
}

/// Replaces a file in one step, or removes it if there is no `content`.
fn replace(
    path: &Path,
    content: Option<impl Serialize>,
    flush: fn(&File) -> io::Result<()>,
) -> Result<()> {
    let Some(content) = content else { return remove(path) };
    let write = || {
        let mut file =
            tempfile::NamedTempFile::with_prefix_in(UNFINISHED, path.parent().unwrap_or(path))?;
        file.write_all(&serde_json::to_vec(&Versioned { format: FORMAT, content })?)?;
        flush(file.as_file())?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    write().map_err(|error| failure("write", path, error))
}

fn sync_directory(path: &Path) -> Result<()> {
    File::open(path)
        .and_then(|directory| directory.sync_all())
        .map_err(|error| failure("flush", path, error))
}

fn failure(action: &str, path: &Path, error: io::Error) -> Error {
    Error::Failed(format!("cannot {action} {}: {error}", path.display()))
}
