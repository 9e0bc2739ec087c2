//! Prometheus's text format, version 0.0.4.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::Registry;
use super::series::{Kind, Series};

const RANKS: [f64; 3] = [0.5, 0.9, 0.99];

impl Registry {
    /// `None` if the format is turned off.
    pub(crate) fn prometheus(&self) -> Option<String> {
        if self.retention.is_zero() {
            return None;
        }
        let mut families: BTreeMap<String, (Kind, String)> = BTreeMap::new();
        for series in self.visible() {
            let mut name = identifier(&series.name);
            // One name with two types would make the whole page invalid.
            if families.get(&name).is_some_and(|(kind, _)| *kind != series.kind) {
                name = format!("{name}_{}", type_name(series.kind));
            }
            let (_, text) = families.entry(name.clone()).or_insert_with(|| {
                (
                    series.kind,
                    format!("# HELP {name} {name}\n# TYPE {name} {}\n", type_name(series.kind)),
                )
            });
            write_series(text, &name, &series);
        }
        Some(families.into_values().map(|(_, text)| text).collect())
    }
}

fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Gauge => "gauge",
        Kind::Counter => "counter",
        Kind::Histogram => "summary",
    }
}

fn write_series(text: &mut String, name: &str, series: &Series) {
    let (value, count, quantiles) = {
        let state = series.state.lock();
        (state.value, state.count, state.quantiles.as_ref().map(|quantiles| quantiles.at(RANKS)))
    };
    let labels: Vec<_> = series.labels.iter().map(|(key, value)| label(key, value)).collect();
    let mut line = |suffix: &str, extra: Option<String>, value: f64| {
        let labels = labels.iter().cloned().chain(extra).collect::<Vec<_>>().join(",");
        let labels = if labels.is_empty() { labels } else { format!("{{{labels}}}") };
        let _ = writeln!(text, "{name}{suffix}{labels} {value}");
    };
    let Some(quantiles) = quantiles else { return line("", None, value) };
    for (rank, quantile) in RANKS.into_iter().zip(quantiles) {
        line("", Some(label("quantile", &rank.to_string())), quantile);
    }
    line("_sum", None, value);
    line("_count", None, count as f64);
}

fn label(key: &str, value: &str) -> String {
    format!(
        "{}=\"{}\"",
        identifier(key),
        value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
    )
}

fn identifier(name: &str) -> String {
    let lead = if name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
    lead.to_owned() + &name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
