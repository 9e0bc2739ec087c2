//! Consul's endpoints that tribune does not have. Each says so, instead of looking like a typo.

use tribune_model::Error;

use crate::exchange::Exchange;
use crate::response::Handled;

pub async fn peering(_: Exchange) -> Handled {
    lacks("cluster peering")
}

pub async fn other(_: Exchange) -> Handled {
    lacks("this endpoint")
}

pub async fn ui(x: Exchange) -> Handled {
    Err(Error::NotFound(match &x.settings.ui {
        Some(ui) => format!("The web UI is at {}", ui.path),
        None => "The web UI is off: set ui_config { enabled = true }, and reload the agent".into(),
    }))
}

fn lacks(what: &str) -> Handled {
    Err(Error::Unsupported(format!(
        "This version of tribune does not have {what}: docs/compatibility.md lists what it has"
    )))
}
