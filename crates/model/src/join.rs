//! The `provider=…` entries of `retry_join`.

use std::str::FromStr;

use tribune_gostyle::flags::parse_bool;

/// `provider=k8s`
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodSearch {
    pub kubeconfig: Option<String>,
    pub namespace: String,
    pub label_selector: String,
    pub field_selector: String,
    /// Whether a pod is reached at its node's address.
    pub host_network: bool,
}

impl PodSearch {
    pub const PROVIDER: &str = "k8s";
}

impl FromStr for PodSearch {
    type Err = String;

    fn from_str(entry: &str) -> Result<Self, String> {
        let mut search = Self { namespace: "default".into(), ..Self::default() };
        for word in shlex::split(entry).ok_or("close its quotes")? {
            let (key, value) = word.split_once('=').unwrap_or((&word, ""));
            match key.to_ascii_lowercase().as_str() {
                "provider" => {}
                "kubeconfig" => search.kubeconfig = Some(value.into()),
                "namespace" => search.namespace = value.into(),
                "label_selector" => search.label_selector = value.into(),
                "field_selector" => search.field_selector = value.into(),
                "host_network" => search.host_network = parse_bool(value)?,
                _ => Err(format!(
                    "replace {key:.40?} with one of kubeconfig, namespace, label_selector, \
                     field_selector and host_network, and quote any value that has a space"
                ))?,
            }
        }
        Ok(search)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_may_be_quoted() {
        let entry = r#" provider=k8s  host_network=True label_selector="app in (a, b),tier=1" "#;
        let search: PodSearch = entry.parse().unwrap();
        assert_eq!((search.host_network, &*search.label_selector), (true, "app in (a, b),tier=1"));
        let fault = |entry: &str| entry.parse::<PodSearch>().unwrap_err();
        assert!(fault("provider=k8s labels=a").starts_with("replace \"labels\""));
        assert_eq!(fault("provider=k8s namespace=\"a"), "close its quotes");
    }
}
