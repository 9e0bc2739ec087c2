//! `/v1/agent/host`: the machine that the agent runs on, under Consul's names.

use std::time::SystemTime;
use std::{fs, io};

use nix::libc::fsblkcnt_t;
use nix::sys::statvfs::statvfs;
use nix::sys::utsname::uname;
use serde_json::{Value, json};
use tribune_model::Error;

use crate::exchange::Exchange;
use crate::response::Handled;

pub async fn describe(x: Exchange) -> Handled {
    let facts = tokio::task::spawn_blocking(collect).await;
    x.json(&facts.map_err(|error| Error::Failed(error.to_string()))?)
}

/// A section that cannot be read is `null`, and its cause is in `Errors`.
fn collect() -> Value {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let mut facts = json!({"CollectionTime": u64::try_from(now.as_nanos()).unwrap_or(u64::MAX)});
    let mut errors = Vec::new();
    for (name, section) in [
        ("Memory", fs::read_to_string("/proc/meminfo").map(|text| memory(&text))),
        ("CPU", fs::read_to_string("/proc/cpuinfo").map(|text| processors(&text))),
        ("Host", system()),
        ("Disk", disk("/")),
    ] {
        facts[name] = json!(section.map_err(|error| errors.push(format!("{name}: {error}"))).ok());
    }
    facts["Errors"] = json!((!errors.is_empty()).then_some(errors));
    facts
}

fn memory(meminfo: &str) -> Value {
    let bytes = |name| {
        let kibibytes = field(meminfo, name).trim_end_matches(" kB");
        kibibytes.parse::<u64>().unwrap_or_default() * 1024
    };
    let (total, available) = (bytes("MemTotal"), bytes("MemAvailable"));
    let used = total.saturating_sub(available);
    json!({
        "total": total,
        "available": available,
        "used": used,
        "usedPercent": percent(used, total),
        "free": bytes("MemFree"),
        "swapTotal": bytes("SwapTotal"),
        "swapFree": bytes("SwapFree"),
    })
}

fn processors(cpuinfo: &str) -> Value {
    let describe = |block| {
        Some(json!({
            "cpu": field(block, "processor").parse::<u32>().ok()?,
            "vendorId": field(block, "vendor_id"),
            "modelName": field(block, "model name"),
            "cores": 1,
            "mhz": field(block, "cpu MHz").parse::<f64>().unwrap_or_default(),
        }))
    };
    cpuinfo.split("\n\n").filter_map(describe).collect()
}

fn system() -> io::Result<Value> {
    let names = uname()?;
    Ok(json!({
        "hostname": names.nodename().to_string_lossy(),
        "os": std::env::consts::OS,
        "kernelVersion": names.release().to_string_lossy(),
        "kernelArch": names.machine().to_string_lossy(),
    }))
}

#[allow(clippy::unnecessary_cast, reason = "the types are narrower on some systems")]
fn disk(path: &str) -> io::Result<Value> {
    let usage = statvfs(path)?;
    let bytes = |blocks: fsblkcnt_t| blocks as u64 * usage.fragment_size() as u64;
    let used = bytes(usage.blocks().saturating_sub(usage.blocks_free()));
    let free = bytes(usage.blocks_available());
    Ok(json!({
        "path": path,
        "total": bytes(usage.blocks()),
        "free": free,
        "used": used,
        "usedPercent": percent(used, used + free),
    }))
}

/// The value on the line `name : value`, or nothing.
fn field<'a>(text: &'a str, name: &str) -> &'a str {
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(key, _)| key.trim() == name).map_or("", |(_, value)| value.trim())
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_that_can_be_reclaimed_is_not_used() {
        let shown = memory("MemTotal:    8 kB\nMemFree:  1 kB\nMemAvailable:   6 kB\n");
        assert_eq!([&shown["total"], &shown["free"], &shown["used"]], [8192, 1024, 2048]);
        assert_eq!(shown["usedPercent"], 25.0);
    }

    #[test]
    fn each_processor_is_listed_and_the_board_is_not() {
        let shown =
            processors("processor\t: 0\n\nprocessor\t: 1\nmodel name\t: B\n\nModel\t: Pi\n");
        assert_eq!(shown.as_array().unwrap().len(), 2);
        assert_eq!((&shown[1]["cpu"], &shown[1]["modelName"]), (&json!(1), &json!("B")));
    }
}
