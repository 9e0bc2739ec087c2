//! Counting a request's values before decoding it: one byte of MessagePack can be a whole record.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use tribune_model::{Error, Result};

use crate::message::MAX_DEPTH;

/// What a request may grow to in memory, by the estimates below. The largest body that the HTTP
/// API takes by default stays well under it.
const BUDGET: usize = 64 << 20;
const RECORD_BYTES: usize = 512;
const VALUE_BYTES: usize = 32;

pub(crate) fn check(request: &[u8]) -> Result<()> {
    let mut left = Some(BUDGET);
    if request.len() > BUDGET / RECORD_BYTES {
        let mut decoder = rmp_serde::Deserializer::from_read_ref(request);
        decoder.set_max_depth(MAX_DEPTH);
        // Any other fault is for the real decoding to describe.
        Census(&mut left).deserialize(&mut decoder).ok();
    }
    left.map(drop)
        .ok_or_else(|| Error::TooLarge("The request has too many values: split it".into()))
}

/// What is left of the budget.
struct Census<'a>(&'a mut Option<usize>);

impl Census<'_> {
    fn spend<E: de::Error>(&mut self, bytes: usize) -> Result<(), E> {
        *self.0 = self.0.and_then(|left| left.checked_sub(bytes));
        self.0.map(drop).ok_or_else(|| E::custom("over budget"))
    }
}

impl<'de> DeserializeSeed<'de> for Census<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(mut self, deserializer: D) -> Result<(), D::Error> {
        self.spend(VALUE_BYTES)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident($($kind:ty)?))+) => {$(
        fn $visit<E>(self $(, _: $kind)?) -> Result<(), E> {
            Ok(())
        }
    )+};
}

impl<'de> Visitor<'de> for Census<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    scalars!(visit_unit() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str) visit_bytes(&[u8]));

    /// An extension type, which no request has.
    fn visit_newtype_struct<D: Deserializer<'de>>(mut self, _: D) -> Result<(), D::Error> {
        self.spend(usize::MAX)
    }

    /// A record can be written as a list of its fields, too.
    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        self.spend(RECORD_BYTES)?;
        while items.next_element_seed(Census(self.0))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<(), A::Error> {
        self.spend(RECORD_BYTES)?;
        while fields.next_key_seed(Census(self.0))?.is_some() {
            fields.next_value_seed(Census(self.0))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::message::encode;

    #[test]
    fn many_tiny_records_are_refused_and_large_values_are_not() {
        let records = vec![BTreeMap::<u8, u8>::new(); 200_000];
        assert!(matches!(
            check(&encode(&(1.5, -1, (), records)).unwrap()),
            Err(Error::TooLarge(_))
        ));
        check(&encode(&(bytes::Bytes::from(vec![0x80; 8 << 20]), vec!["tag"; 200_000])).unwrap())
            .unwrap();
    }
}
