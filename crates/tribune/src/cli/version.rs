//! `version`

use clap::Args;
use serde_json::json;
use tribune_model::{CONSUL_VERSION, VERSION};

use super::output::{self, FormatFlag};
use super::{Outcome, SUCCESS, program_name};

const TRIBUNE_VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Args)]
pub struct Version {
    #[command(flatten)]
    format: FormatFlag,
}

impl Version {
    pub fn run(self) -> Outcome {
        if self.format.is_json() {
            output::json(&json!({
                "Version": VERSION,
                "Revision": "",
                "Prerelease": "",
                "Tribune": TRIBUNE_VERSION,
            }))?;
        } else if program_name() == "consul" {
            // Scripts take the version from the first line.
            output::line(format_args!(
                "Consul v{CONSUL_VERSION}\nProvided by tribune v{TRIBUNE_VERSION}"
            ))?;
        } else {
            output::line(format_args!(
                "tribune v{TRIBUNE_VERSION}\nCompatible with Consul v{CONSUL_VERSION}"
            ))?;
        }
        SUCCESS
    }
}
