//! Where the process spends its time, by sampling its stacks.

use std::sync::mpsc;
use std::time::Duration;

use pprof::{Frames, ProfilerGuardBuilder, Symbol};
use tribune_model::Result;

use crate::{failed, format, under_way};

const SAMPLES_PER_SECOND: i32 = 100;
const NANOSECONDS_PER_SAMPLE: i64 = 1_000_000_000 / SAMPLES_PER_SECOND as i64;
/// To unwind from within these can deadlock, so the time in them, and in system calls, is not seen.
const SKIPPED_LIBRARIES: [&str; 4] = ["libc", "libgcc", "pthread", "vdso"];

pub async fn sample(length: Duration) -> Result<Vec<u8>> {
    let (_waiting, caller) = mpsc::channel::<()>();
    let sample = move || {
        let profiler = ProfilerGuardBuilder::default().frequency(SAMPLES_PER_SECOND);
        let profiler =
            profiler.blocklist(&SKIPPED_LIBRARIES).build().map_err(|error| match error {
                pprof::Error::Running => under_way("A CPU profile"),
                error => failed(format!("{error}; it needs a writable TMPDIR")),
            })?;
        // Cut short if the caller goes away.
        caller.recv_timeout(length).ok();
        let report = profiler.report().build().map_err(failed)?;
        let samples = (report.data.iter())
            .map(|(frames, count)| (stack(frames), *count as i64 * NANOSECONDS_PER_SAMPLE));
        Ok(format::encode("cpu", "nanoseconds", samples))
    };
    tokio::task::spawn_blocking(sample).await.map_err(failed)?
}

fn stack(frames: &Frames) -> Vec<String> {
    frames.frames.iter().flatten().map(Symbol::name).chain([frames.thread_name_or_id()]).collect()
}
