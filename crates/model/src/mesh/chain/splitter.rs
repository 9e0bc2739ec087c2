//! `service-splitter`: what share of a service's requests goes where.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use crate::encoding::{records, schema};
use crate::mesh::{at, check_reference};
use crate::{DefaultTenant, HeaderChanges, ServiceName};

records! {
    pub struct ServiceSplitter {
        pub splits: Vec<Split>,
    }

    pub struct Split {
        pub weight: Percentage,
        /// Empty is the splitter's own.
        pub service: String,
        pub service_subset: String,
        pub request_headers: HeaderChanges,
        pub response_headers: HeaderChanges,
        pub namespace: DefaultTenant,
        pub partition: DefaultTenant,
    }
}

/// From 0 to 100, to two decimal places.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Percentage {
    hundredths: u16,
}

impl Percentage {
    const WHOLE: u64 = 10_000;

    /// Rounded to the nearest.
    pub fn of(self, amount: u32) -> u32 {
        let part = (u64::from(amount) * u64::from(self.hundredths) + Self::WHOLE / 2) / Self::WHOLE;
        part.try_into().unwrap_or(amount)
    }
}

schema!(Percentage, {"type": "number"});

impl Serialize for Percentage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(f64::from(self.hundredths) / 100.0)
    }
}

impl<'de> Deserialize<'de> for Percentage {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        match number.filter(|number| (0.0..=100.0).contains(number)) {
            Some(number) => Ok(Self { hundredths: (number * 100.0).round() as u16 }),
            None => Err(de::Error::custom("a weight is a number from 0 to 100")),
        }
    }
}

impl ServiceSplitter {
    pub(crate) fn validate(&self, own: &str) -> Result<(), String> {
        let mut destinations = BTreeSet::new();
        for (position, split) in self.splits.iter().enumerate() {
            split.validate().map_err(at("Splits", position))?;
            let service = if split.service.is_empty() { own } else { &split.service };
            if !destinations.insert((ServiceName::new(service), &split.service_subset)) {
                return Err(format!(
                    "a split destination occurs more than once: service {service:?}, subset \
                     {:.80?}; add their weights",
                    split.service_subset
                ));
            }
        }
        match self.splits.iter().map(|split| u64::from(split.weight.hundredths)).sum() {
            Percentage::WHOLE => Ok(()),
            sum => {
                Err(format!("the sum of all split weights must be 100, not {}", sum as f64 / 100.0))
            }
        }
    }
}

impl Split {
    fn validate(&self) -> Result<(), String> {
        check_reference(&self.service)?;
        self.request_headers.validate().and(self.response_headers.validate())
    }
}
