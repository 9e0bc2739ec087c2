//! Profiles of the running process, in the places of those of Go's runtime.

mod cpu;
mod format;
mod process;
mod scheduler;

use tokio::sync::Mutex;
use tribune_model::{Error, Result};
use tribune_seam::Profile;

pub async fn take(profile: Profile) -> Result<Vec<u8>> {
    match profile {
        Profile::Cpu(length) => cpu::sample(length).await,
        Profile::Scheduler(length) => {
            static TURN: Mutex<()> = Mutex::const_new(());
            let _turn = TURN.try_lock().map_err(|_| under_way("A trace"))?;
            Ok(scheduler::trace(length).await)
        }
        Profile::Memory => process::memory().map_err(failed),
        Profile::Tasks => process::tasks().map_err(failed),
    }
}

fn under_way(what: &str) -> Error {
    Error::Rejected(format!("{what} is being taken already: ask again when it is over"))
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::Failed(format!("Cannot take the profile: {cause}"))
}
