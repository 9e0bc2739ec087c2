//! Gauges of the process, under the names that dashboards made for Consul expect.

use super::Registry;

impl Registry {
    pub(crate) fn measure_process(&self) {
        metrics::with_local_recorder(self, || {
            if let Some(bytes) = resident_bytes() {
                metrics::gauge!("runtime.alloc_bytes").set(bytes);
                metrics::gauge!("runtime.sys_bytes").set(bytes);
            }
            let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
            metrics::gauge!("runtime.num_goroutines").set(tasks as f64);
        });
    }
}

fn resident_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"))?;
    Some(kibibytes.trim().parse::<f64>().ok()? * 1024.0)
}
