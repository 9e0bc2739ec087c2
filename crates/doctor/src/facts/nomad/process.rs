//! The Nomad agents that run on this machine. Only `/proc` tells which `PATH` they were given.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::facts::Known;

pub struct Process {
    pub id: u32,
    /// An error if it is another user's.
    pub path: Known<String>,
    pub finds_consul: bool,
}

pub fn find() -> Known<Vec<Process>> {
    let all = fs::read_dir("/proc").map_err(|error| format!("/proc: {error}"))?;
    let ids = all.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let found = Vec::from_iter(ids.filter(|id| is_agent(*id)).map(describe));
    if found.is_empty() { Err("no Nomad agent runs on this machine".into()) } else { Ok(found) }
}

fn words(id: u32, file: &str) -> std::io::Result<Vec<String>> {
    let bytes = fs::read(format!("/proc/{id}/{file}"))?;
    Ok(String::from_utf8_lossy(&bytes).split('\0').map(String::from).collect())
}

fn is_agent(id: u32) -> bool {
    matches!(&words(id, "cmdline").unwrap_or_default()[..],
        [program, command, ..] if PathBuf::from(program).ends_with("nomad") && command == "agent")
}

fn describe(id: u32) -> Process {
    let path = match words(id, "environ") {
        Ok(all) => {
            Ok(all.iter().find_map(|it| it.strip_prefix("PATH=")).unwrap_or_default().into())
        }
        Err(error) => Err(format!("/proc/{id}/environ: {error}; run the doctor as Nomad's user")),
    };
    let has_consul = |directory: &str| {
        // Through its own root, in case it runs in a container.
        let file = fs::metadata(format!("/proc/{id}/root/{directory}/consul"));
        file.is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    let finds_consul = path.as_deref().is_ok_and(|path: &str| path.split(':').any(has_consul));
    Process { id, path, finds_consul }
}
