//! Where Envoy sends its statistics, and the tags by which Consul's dashboards group them.

use std::collections::BTreeMap;
use std::ops::Range;

use regex::{Captures, Regex};
use serde_json::{Value, json};
use tribune_model::LocalAddress;

use super::address;
use super::options::Options;

const PART: &str = "[^.]+";

/// An upstream's cluster is named for these, in order, after a prefix and a subset if it has them.
const CLUSTER: [&str; 6] = [PART, PART, PART, "(?:internal|query)", PART, "consul"];
const CLUSTER_TAGS: [(&str, Range<usize>); 5] = [
    ("service", 0..1),
    ("namespace", 1..2),
    ("datacenter", 2..3),
    ("routing_type", 3..4),
    ("trust_domain", 4..5),
];
const PREFIX: &str = "(?:[^.~]+~)?";
/// As is its listener for these.
const LISTENER_TAGS: [&str; 4] = ["service", "namespace", "partition", "datacenter"];

pub fn config(service: &str, datacenter: &str, options: &Options, omit_deprecated: bool) -> Value {
    let mut tags = BTreeMap::new();
    let prefixes = [Some("consul.destination"), (!omit_deprecated).then_some("consul")];
    for (name, regex) in cluster_tags() {
        tags.extend(
            prefixes.iter().flatten().map(|it| (format!("{it}.{name}"), ("regex", regex.clone()))),
        );
    }
    for (at, name) in LISTENER_TAGS.into_iter().enumerate() {
        let regex = extractor(r"(?:tcp|http)\.upstream\.", "", &[PART; 4], at..at + 1);
        tags.insert(format!("consul.upstream.{name}"), ("regex", regex));
    }
    let own = [
        ("local_cluster", service),
        ("consul.source.service", service),
        ("consul.source.namespace", "default"),
        ("consul.source.partition", "default"),
        ("consul.source.datacenter", datacenter),
    ];
    let given = options.stats_tags.iter().map(|tag| tag.split_once('=').unwrap_or((tag, "1")));
    for (name, value) in own.into_iter().chain(given) {
        tags.insert(name.to_lowercase(), ("fixed_value", value.into()));
    }
    let tags = tags.into_iter().map(|(name, (kind, value))| json!({"tag_name": name, kind: value}));
    json!({"stats_tags": tags.collect::<Vec<_>>(), "use_all_default_tags": true})
}

fn cluster_tags() -> impl Iterator<Item = (&'static str, String)> {
    let (start, any_subset) = (r"cluster\.", format!(r"(?:{PART}\.)?"));
    let of_part = move |(name, parts)| {
        (name, extractor(start, &format!("{PREFIX}{any_subset}"), &CLUSTER, parts))
    };
    let (first, mut whole) = (format!(r"(?:{PART}\.)?{PART}"), CLUSTER);
    whole[0] = &first;
    let with_subset = [
        ("service_subset", extractor(start, PREFIX, &[&[PART], CLUSTER.as_slice()].concat(), 0..1)),
        ("target", extractor(start, PREFIX, &whole, 0..3)),
        ("full_target", extractor(start, PREFIX, &whole, 0..5)),
    ];
    CLUSTER_TAGS.into_iter().map(of_part).chain(with_subset)
}

/// Envoy cuts the first group out of a name, and takes the second as the tag's value.
fn extractor(start: &str, prefix: &str, parts: &[&str], wanted: Range<usize>) -> String {
    let dotted = |parts: &[&str]| parts.iter().map(|part| format!(r"{part}\.")).collect::<String>();
    let (before, after) = (dotted(&parts[..wanted.start]), dotted(&parts[wanted.end..]));
    format!(r"^{start}({prefix}{before}({})\.{after})", parts[wanted].join(r"\."))
}

pub fn sinks(
    options: &Options,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Vec<Value>, String> {
    let given = [
        ("statsd_url", &options.statsd_url, "statsd", "StatsdSink"),
        ("dogstatsd_url", &options.dogstatsd_url, "dog_statsd", "DogStatsdSink"),
    ];
    let mut sinks = Vec::new();
    for (key, url, name, kind) in given.into_iter().filter(|(_, url, ..)| !url.is_empty()) {
        let to = expand(url, &variable).and_then(|url| sink_address(&url));
        let to = to.map_err(|fault| format!("Config.envoy_{key}: {fault}"))?;
        let kind = format!("type.googleapis.com/envoy.config.metrics.v3.{kind}");
        sinks.push(json!({
            "name": format!("envoy.stat_sinks.{name}"),
            "typed_config": {"@type": kind, "address": address(&to)},
        }));
    }
    Ok([sinks, options.extra_sinks()?].concat())
}

/// `$NAME` as the whole text, or `${HOST_IP}` within it. Any other would let whoever may change a
/// registration send the environment to themselves.
fn expand(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut unset = None;
    let pattern = Regex::new(r"^\$(\w+)$|\$\{(HOST_IP)\}").expect("a valid pattern");
    let expanded = pattern.replace_all(text, |found: &Captures| {
        let (_, [name]) = found.extract();
        variable(name).unwrap_or_else(|| unset.insert(name.to_owned()).clone())
    });
    unset.map_or(Ok(expanded.into()), |name| Err(format!("the variable {name} is not set")))
}

/// The fault does not quote `url`, which may have come from the environment.
fn sink_address(url: &str) -> Result<LocalAddress, String> {
    let address = match url.trim().split_once("://") {
        Some(("udp", to)) => {
            to.replace("localhost", "127.0.0.1").parse().ok().map(LocalAddress::Tcp)
        }
        Some(("unix", path)) => Some(LocalAddress::Unix { path: path.into(), mode: None }),
        _ => None,
    };
    address.ok_or_else(|| "write it as udp://IP:PORT or unix:///PATH".into())
}
