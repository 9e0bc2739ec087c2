//! How a pod's metrics are served.

use k8s_openapi::api::core::v1::Pod;

use super::path;
use crate::pods::{
    Annotations, Listing, Merged, Metrics, MetricsTls, containers, port_among, text,
};

const MERGING: &str = "enable-metrics-merging";

pub fn read(
    given: &mut Annotations,
    pod: &Pod,
    listing: &Listing,
    is_envoy: bool,
) -> Option<Metrics> {
    let port = |text: &str| port_among(containers(pod), text);
    let own_port = given.read("service-metrics-port", port).or(listing.ports.first().copied());
    let own_path = given.read("service-metrics-path", path).unwrap_or("/metrics".into());
    let merged = Merged {
        port: given.read("merged-metrics-port", port).unwrap_or(20100),
        url: format!("http://127.0.0.1:{}{own_path}", own_port.unwrap_or_default()),
    };
    let mut merges = given.switch(MERGING) == Some(true);
    if merges && listing.scrape_port.is_none() {
        given.ignore(MERGING, "set enable-metrics too");
    } else if merges && own_port == Some(0) {
        given.ignore(MERGING, "the pod has no port: give service-metrics-port");
        merges = false;
    }
    let metrics = Metrics {
        path: given.read("prometheus-scrape-path", path).unwrap_or("/metrics".into()),
        tls: tls(given, is_envoy),
        merged: merges.then_some(merged),
    };
    listing.scrape_port.map(|_| metrics)
}

fn tls(given: &mut Annotations, is_envoy: bool) -> Option<MetricsTls> {
    let keys = ["ca-file", "ca-path", "cert-file", "key-file"].map(|it| format!("prometheus-{it}"));
    let files = keys.each_ref().map(|key| given.read(key, text));
    let first = &keys[files.iter().position(Option::is_some)?];
    match files {
        _ if !is_envoy => given
            .refuse(first, "only Envoy serves metrics over TLS: set sidecar-proxy-type to envoy"),
        [ca_file, ca_path, Some(certificate_file), Some(key_file)]
            if ca_file.is_some() || ca_path.is_some() =>
        {
            return Some(MetricsTls { ca_file, ca_path, certificate_file, key_file });
        }
        _ => given.refuse(
            first,
            "TLS needs prometheus-cert-file, prometheus-key-file and prometheus-ca-file",
        ),
    }
    None
}
