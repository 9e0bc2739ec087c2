//! The next thing to do for one resource, given its entry.

use k8s_openapi::jiff::Timestamp;
use tribune_model::{ConfigEntry, Index, Meta, ServiceName};

use crate::endpoints::CLUSTER;
use crate::mirror::Key;

pub const FINALIZER: &str = "finalizers.consul.hashicorp.com";
const SOURCE: &str = "consul.hashicorp.com/source-datacenter";

/// An entry's meta names it, or two clusters would undo each other's writes for ever.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub datacenter: &'a str,
    pub cluster: &'a str,
}

#[derive(Clone, PartialEq)]
pub struct Resource {
    pub version: String,
    pub generation: i64,
    pub created: Timestamp,
    pub finalizers: Vec<String>,
    pub is_deleted: bool,
    pub migrates: bool,
    pub name: ServiceName,
    pub entry: Result<ConfigEntry, String>,
    /// What its status says, if that is of this generation.
    pub verdict: Option<Verdict>,
    /// Whether it has written its entry. A writer that drops the entry's meta does not end that.
    pub is_owner: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// Empty if it is synced.
    pub reason: String,
    pub message: String,
    pub is_owner: bool,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    AddFinalizer,
    /// If the entry is still at this index.
    Write(Box<ConfigEntry>, Index),
    Delete(Index),
    RemoveFinalizer,
    Report(Verdict),
}

impl Owner<'_> {
    pub fn meta(self) -> Meta {
        Meta::from([
            ("external-source".into(), "kubernetes".into()),
            (SOURCE.into(), self.datacenter.into()),
            (CLUSTER.into(), self.cluster.into()),
        ])
    }
}

impl Resource {
    pub fn failure(&self, reason: &str, message: String) -> Verdict {
        Verdict { reason: reason.into(), message, is_owner: self.is_owner }
    }
}

/// `rival` is an older resource for the same entry.
pub fn next_step(
    resource: &Resource,
    found: Option<&ConfigEntry>,
    rival: Option<&Key>,
    owner: Owner,
) -> Option<Step> {
    let [source, cluster] = [SOURCE, CLUSTER].map(|key| found?.meta.get(key));
    let is_ours = source.map_or(resource.is_owner, |it| it == owner.datacenter)
        && cluster.is_none_or(|it| it == owner.cluster);
    let has_finalizer = resource.finalizers.iter().any(|it| it == FINALIZER);
    let step = match found {
        _ if resource.is_deleted && !has_finalizer => return None,
        Some(found) if resource.is_deleted && is_ours && rival.is_none() => {
            Step::Delete(found.modify_index)
        }
        _ if resource.is_deleted => Step::RemoveFinalizer,
        _ if !has_finalizer => Step::AddFinalizer,
        _ => match (&resource.entry, rival) {
            (Err(fault), _) => Step::Report(resource.failure("InvalidSpec", fault.clone())),
            (_, Some(rival)) => Step::Report(resource.failure(
                "DuplicateEntry",
                format!("{rival} is for the same entry: merge this into it"),
            )),
            (Ok(entry), None) => sync(resource, entry, found, is_ours, owner),
        },
    };
    Some(step)
        .filter(|step| !matches!(step, Step::Report(it) if Some(it) == resource.verdict.as_ref()))
}

fn sync(
    resource: &Resource,
    entry: &ConfigEntry,
    found: Option<&ConfigEntry>,
    is_ours: bool,
    owner: Owner,
) -> Step {
    let meta = owner.meta();
    let write =
        |index| Step::Write(Box::new(ConfigEntry { meta: meta.clone(), ..entry.clone() }), index);
    let report = |reason: &str, message: &str, is_owner| {
        Step::Report(Verdict { reason: reason.into(), message: message.into(), is_owner })
    };
    let Some(found) = found else { return write(0) };
    match (found.body == entry.body, is_ours, resource.migrates) {
        (true, true, _) if found.meta == meta => report("", "", true),
        (_, true, _) | (true, false, true) => write(found.modify_index),
        (true, false, false) => report(
            "",
            "The entry is the same, but is managed elsewhere: the annotation consul.hashicorp.com/migrate-entry adopts it",
            false,
        ),
        (false, false, true) => report(
            "MigrationFailedError",
            "The entry that is there differs: make this the same as `config read` shows it, and change it afterwards",
            false,
        ),
        (false, false, false) => report(
            "ExternallyManagedConfigError",
            "Another entry of this name is managed elsewhere: delete it, or make this the same and annotate it with consul.hashicorp.com/migrate-entry: \"true\"",
            false,
        ),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(protocol: &str, source: Option<&str>) -> ConfigEntry {
        let meta =
            source.map(|it| json!({"external-source": "kubernetes", SOURCE: it, CLUSTER: "ours"}));
        let document =
            json!({"Kind": "service-defaults", "Name": "web", "Protocol": protocol, "Meta": meta});
        ConfigEntry::from_document(serde_json::from_value(document).unwrap()).unwrap()
    }

    fn step(change: fn(&mut Resource), found: Option<ConfigEntry>) -> String {
        let mut resource = Resource {
            version: String::new(),
            generation: 1,
            created: Timestamp::UNIX_EPOCH,
            finalizers: vec![FINALIZER.into()],
            is_deleted: false,
            migrates: false,
            name: ServiceName::new("web"),
            entry: Ok(entry("http", None)),
            verdict: None,
            is_owner: false,
        };
        change(&mut resource);
        match next_step(
            &resource,
            found.as_ref(),
            None,
            Owner { datacenter: "dc1", cluster: "ours" },
        ) {
            Some(Step::Report(it)) => format!("Report {} {}", it.reason, it.is_owner),
            Some(Step::Write(..)) => "Write".into(),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn only_its_own_entry_is_changed_or_removed() {
        assert_eq!(step(|it| it.finalizers.clear(), None), "Some(AddFinalizer)");
        assert_eq!(step(|_| (), None), "Write");
        assert_eq!(step(|_| (), Some(entry("http", Some("dc1")))), "Report  true");
        assert_eq!(step(|_| (), Some(entry("tcp", Some("dc1")))), "Write");
        assert_eq!(step(|it| it.is_owner = true, Some(entry("tcp", None))), "Write");
        assert_eq!(
            step(|it| it.is_owner = true, Some(entry("tcp", Some("dc2")))),
            "Report ExternallyManagedConfigError false"
        );
        assert_eq!(
            step(|_| (), Some(entry("tcp", None))),
            "Report ExternallyManagedConfigError false"
        );
        let mut foreign = entry("tcp", Some("dc1"));
        foreign.meta.insert(CLUSTER.into(), "theirs".into());
        assert_eq!(step(|_| (), Some(foreign)), "Report ExternallyManagedConfigError false");
        assert_eq!(step(|_| (), Some(entry("http", None))), "Report  false");
        assert_eq!(step(|it| it.migrates = true, Some(entry("http", None))), "Write");
        assert_eq!(
            step(|it| it.migrates = true, Some(entry("tcp", None))),
            "Report MigrationFailedError false"
        );
        assert_eq!(
            step(|it| it.is_deleted = true, Some(entry("http", Some("dc1")))),
            "Some(Delete(0))"
        );
        assert_eq!(
            step(|it| it.is_deleted = true, Some(entry("http", None))),
            "Some(RemoveFinalizer)"
        );
    }
}
