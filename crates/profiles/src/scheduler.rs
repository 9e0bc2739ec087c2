//! How busy the runtime is over time, as counters in the Trace Event format.

use std::time::Duration;

use serde_json::json;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};

const INTERVAL: Duration = Duration::from_millis(50);

pub async fn trace(length: Duration) -> Vec<u8> {
    let (runtime, start) = (Handle::current().metrics(), Instant::now());
    let workers = 0..runtime.num_workers();
    let busy =
        || workers.clone().map(|it| runtime.worker_total_busy_duration(it)).sum::<Duration>();
    let (mut events, mut was_busy) = (Vec::new(), busy());
    while start.elapsed() < length {
        let asleep = Instant::now();
        sleep(INTERVAL).await;
        let (slept, is_busy) = (asleep.elapsed(), busy());
        let counters = json!({
            "busy workers": (is_busy - was_busy).div_duration_f64(slept),
            "timer lateness (ms)": slept.saturating_sub(INTERVAL).as_secs_f64() * 1e3,
            "tasks": runtime.num_alive_tasks(),
            "tasks queued for any worker": runtime.global_queue_depth(),
        });
        let (at, pid) = (start.elapsed().as_micros(), std::process::id());
        let event = json!({"name": "runtime", "ph": "C", "pid": pid, "ts": at, "args": counters});
        events.push(event.to_string());
        was_busy = is_busy;
    }
    format!("[{}]", events.join(",\n")).into()
}
