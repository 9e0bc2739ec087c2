//! `/debug/pprof`: profiles of the agent.

use std::time::Duration;

use tribune_model::Error;
use tribune_seam::Profile;

use crate::exchange::Exchange;
use crate::response::{Format, Handled, Payload};

const MAX_SECONDS: u64 = 300;

pub async fn profile(x: Exchange) -> Handled {
    if x.params.number::<u8>("debug")?.is_some_and(|level| level > 0) {
        let fix = "Profiles have no form as text: leave ?debug out, and open the reply in pprof";
        return Err(Error::Invalid(fix.into()));
    }
    // Go's client sends 0 for the default.
    let length = |default| match x.params.number("seconds")?.filter(|seconds| *seconds > 0) {
        Some(seconds) if seconds > MAX_SECONDS => {
            Err(Error::Invalid(format!("?seconds is {seconds}: ask for {MAX_SECONDS} or fewer")))
        }
        seconds => Ok(Duration::from_secs(seconds.unwrap_or(default))),
    };
    let profile = match x.operand.as_str() {
        "profile" => Profile::Cpu(length(30)?),
        "trace" => Profile::Scheduler(length(1)?),
        "heap" => Profile::Memory,
        "goroutine" => Profile::Tasks,
        _ => {
            let known = "Under /debug/pprof/, tribune has profile, heap, goroutine and trace";
            return Err(Error::NotFound(known.into()));
        }
    };
    let bytes = x.backend().control.profile(profile).await?;
    Ok(Payload::new("application/octet-stream", bytes.into(), Format::PLAIN)?.into_response())
}
