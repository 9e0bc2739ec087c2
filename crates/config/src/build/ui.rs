//! The web UI.

use std::path::PathBuf;

use super::Builder;
use crate::UiConfig;

const PATH: &str = "ui_config.content_path";

impl Builder<'_> {
    pub(super) fn ui(&mut self) -> Option<UiConfig> {
        let settings = self.settings;
        let directory = settings.text("ui_config.dir").map(PathBuf::from);
        if directory.is_none() && !settings.bool("ui_config.enabled").unwrap_or(self.dev) {
            self.unused(&[PATH], "`ui_config.enabled` is off");
            return None;
        }
        if let Some(missing) =
            directory.as_ref().filter(|it| self.host.is_dir(&it.join("index.html")).is_err())
        {
            self.findings.warn(
                settings.at("ui_config.dir"),
                format!("{} has no index.html to serve as the web UI", missing.display()),
                "remove `ui_config.dir`, and set `ui_config { enabled = true }` for the built-in one",
            );
        }
        let name = settings.text(PATH).unwrap_or("ui").trim_matches('/');
        let is_plain = |segment: &str| {
            !segment.is_empty()
                && segment.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        };
        if !name.split('/').all(is_plain) || name.split('/').next() == Some("v1") {
            self.findings.error(
                settings.at(PATH),
                format!("the web UI cannot be served at {:?}", settings.string(PATH)),
                "write a path outside /v1 in letters, digits, dashes and underscores, like \"/consul/\"",
            );
        }
        Some(UiConfig { path: format!("/{name}/"), directory })
    }
}
