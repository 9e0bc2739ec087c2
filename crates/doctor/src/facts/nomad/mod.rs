//! Nomad, from its files, its API and its process.

mod api;
mod files;
mod process;

use std::path::PathBuf;

pub use self::api::{Api, Node};
pub use self::files::Written;
pub use self::process::Process;
use super::Known;

pub struct NomadSource {
    pub config_paths: Vec<PathBuf>,
    /// `None` tries the usual one.
    pub address: Option<String>,
    pub token: Option<String>,
    pub tls: tribune_client::TlsSettings,
}

pub struct Nomad {
    /// `None` if no file was named.
    pub files: Option<Known<Written>>,
    pub api: Known<Api>,
    /// Whether its address was given.
    pub is_named: bool,
    /// The agents on this machine, if the Nomad in question is here.
    pub processes: Known<Vec<Process>>,
}

impl Nomad {
    pub async fn read(source: &NomadSource) -> Self {
        let files = (!source.config_paths.is_empty()).then(|| files::read(&source.config_paths));
        let api = api::read(source).await;
        let is_here = files.is_some() || api.as_ref().is_ok_and(Api::is_on_this_machine);
        let processes = match is_here {
            true => process::find(),
            false => Err("Nomad is on another machine: run the doctor there".into()),
        };
        Self { files, api, is_named: source.address.is_some(), processes }
    }
}
