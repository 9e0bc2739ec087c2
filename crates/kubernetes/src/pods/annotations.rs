//! Reads annotations by their names without the prefix, and collects all that is wrong with them.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use tribune_gostyle::flags::parse_bool;

use crate::PREFIX;

const META: &str = "service-meta-";

#[derive(Default)]
pub struct Annotations {
    own: BTreeMap<String, String>,
    /// From the pod's namespace, or else the chart.
    inherited: BTreeMap<String, String>,
    known: BTreeSet<String>,
    pub mistakes: Vec<String>,
    pub warnings: Vec<String>,
}

impl Annotations {
    pub fn new(own: BTreeMap<String, String>, inherited: BTreeMap<String, String>) -> Self {
        Self { own, inherited, ..Self::default() }
    }

    /// `None` if it is absent, blank or mistaken.
    pub fn read<T>(
        &mut self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Option<T> {
        self.known.insert(key.into());
        let given = [self.own.get(key), self.inherited.get(key)].into_iter().flatten();
        let parsed = parse(given.map(|it| it.trim()).find(|it| !it.is_empty())?);
        parsed.map_err(|fault| self.refuse(key, fault)).ok()
    }

    pub fn switch(&mut self, key: &str) -> Option<bool> {
        self.read(key, parse_bool)
    }

    pub fn is_own(&mut self, key: &str) -> bool {
        self.known.insert(key.into());
        self.own.get(key).is_some_and(|value| !value.trim().is_empty())
    }

    pub fn meta_keys(&self) -> Vec<String> {
        self.own.keys().filter_map(|key| key.strip_prefix(META)).map(String::from).collect()
    }

    pub fn refuse(&mut self, key: &str, fault: impl std::fmt::Display) {
        let origin =
            if self.is_own(key) { "" } else { ", which it has from its namespace or the chart" };
        self.mistakes.push(format!("{PREFIX}{key}{origin}: {fault}"));
    }

    /// Warns of it, if the pod has it.
    pub fn ignore(&mut self, key: &str, reason: &str) {
        if self.is_own(key) {
            self.warnings.push(format!("{PREFIX}{key} has no effect: {reason}"));
        }
    }

    /// Of each that nothing has read.
    pub fn warn_of_unknown(&mut self) {
        for key in self.own.keys().filter(|key| !self.known.contains(*key)) {
            let closest =
                self.known.iter().map(|it| (strsim::damerau_levenshtein(it, key), it)).min();
            let hint = closest
                .filter(|(distance, _)| *distance <= 3)
                .map(|(_, it)| format!(": did you mean {it}?"));
            self.warnings
                .push(format!("{PREFIX}{key} has no effect on a pod{}", hint.unwrap_or_default()));
        }
    }
}

pub fn text(text: &str) -> Result<String, String> {
    Ok(text.into())
}

pub fn number<T: FromStr>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("{text:.40?} is not a whole number that it can take"))
}

/// Items with commas between them.
pub fn list<T>(
    item: impl Fn(&str) -> Result<T, String>,
) -> impl Fn(&str) -> Result<Vec<T>, String> {
    move |text| text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(&item).collect()
}
