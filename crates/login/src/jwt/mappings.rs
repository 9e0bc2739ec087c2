//! Which claims binding rules see, and under what names.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::Identity;
use crate::identity::Claims;

/// From a claim's name, or a JSON pointer to it, to its name in rules.
type Mapping = BTreeMap<String, String>;

pub(crate) struct Mappings {
    values: Mapping,
    lists: Mapping,
}

impl Mappings {
    pub fn new(values: Mapping, lists: Mapping) -> Result<Self, String> {
        for (setting, mapping) in [("ClaimMappings", &values), ("ListClaimMappings", &lists)] {
            let mut seen = BTreeSet::new();
            if let Some(name) = mapping.values().find(|&name| !seen.insert(name)) {
                return Err(format!("{setting} maps two claims to {name:?}; rename one"));
            }
        }
        Ok(Self { values, lists })
    }

    pub fn apply(&self, claims: &Value) -> Result<Identity, String> {
        let mut mapped = Claims::default();
        for (claim, name, value) in present(&self.values, claims) {
            let fix = if value.is_array() { "use ListClaimMappings" } else { "point inside it" };
            let text = text(value)
                .ok_or_else(|| format!("the claim {claim:?} is not a single value; {fix}"))?;
            mapped.values.insert(name.clone(), text);
        }
        for (claim, name, value) in present(&self.lists, claims) {
            // Providers send a list of one as its only item.
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let texts: Option<Vec<_>> = items.iter().map(text).collect();
            let mut texts = texts
                .ok_or_else(|| format!("the claim {claim:?} is not a list of plain values"))?;
            texts.retain(|text| !text.is_empty());
            mapped.lists.insert(name.clone(), texts);
        }
        Ok(Identity::of_claims(mapped, self.values.values()))
    }

    /// An identity that has `value` for every variable.
    pub fn sample(&self, value: &str) -> Identity {
        let values = self.values.values().map(|name| (name.clone(), value.to_owned())).collect();
        Identity::of_claims(Claims { values, ..Claims::default() }, self.values.values())
    }
}

fn present<'a>(
    mapping: &'a Mapping,
    claims: &'a Value,
) -> impl Iterator<Item = (&'a String, &'a String, &'a Value)> {
    mapping.iter().filter_map(|(claim, name)| {
        let value = if claim.starts_with('/') { claims.pointer(claim) } else { claims.get(claim) };
        Some((claim, name, value.filter(|value| !value.is_null())?))
    })
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        // Consul drops a fraction.
        Value::Number(number) if number.is_f64() => Some(number.as_f64()?.trunc().to_string()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
