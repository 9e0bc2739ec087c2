//! JSON as Go decodes it: field names match in any case, and `null` means absent.
//!
//! Keys of maps are the user's data and keep their case. `#[serde(flatten)]` and untagged enums
//! hide a struct's field list from this adapter, so request types must not use them.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::{Error, Value};

/// What to do with a field that the type does not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unknown {
    Refuse,
    /// For what a Go program stored, which has every field that it knows.
    RefuseUnlessZero,
    Ignore,
}

/// Whether it is what Go has in a field that was never set.
pub fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(set) => !set,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_zero),
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct JsonError(String);

pub fn from_slice<T: DeserializeOwned>(json: &[u8], unknown: Unknown) -> Result<T, JsonError> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    let value = serde_json::from_slice(json).map_err(|error| JsonError(error.to_string()))?;
    from_value(value, unknown)
}

pub fn from_value<T: DeserializeOwned>(value: Value, unknown: Unknown) -> Result<T, JsonError> {
    Folding { value, rules: Rules { unknown, loose: false } }.decode()
}

/// For what may have been HCL. Names also match whatever their underscores, a block and a list of
/// blocks stand for each other, and a number or a boolean may be in quotes.
pub fn from_document<T: DeserializeOwned>(value: Value, unknown: Unknown) -> Result<T, JsonError> {
    Folding { value, rules: Rules { unknown, loose: true } }.decode()
}

struct Folding {
    value: Value,
    rules: Rules,
}

#[derive(Clone, Copy)]
struct Rules {
    unknown: Unknown,
    loose: bool,
}

impl Rules {
    fn matches(self, field: &str, key: &str) -> bool {
        field.eq_ignore_ascii_case(key) || (self.loose && fold(field) == fold(key))
    }
}

impl Folding {
    fn decode<T: DeserializeOwned>(self) -> Result<T, JsonError> {
        serde_path_to_error::deserialize(self).map_err(|error| JsonError(error.to_string()))
    }

    fn merging_blocks(self) -> Self {
        match self.value {
            Value::Array(blocks) if self.rules.loose && blocks.iter().all(Value::is_object) => {
                let fields = blocks.into_iter().flat_map(|mut block| {
                    block.as_object_mut().map(std::mem::take).unwrap_or_default()
                });
                Self { value: fields.collect(), ..self }
            }
            _ => self,
        }
    }

    fn unquoted(self) -> Self {
        let text = self.value.as_str().filter(|_| self.rules.loose);
        let inner = text.and_then(|text| text.parse::<Value>().ok());
        match inner {
            Some(value @ (Value::Number(_) | Value::Bool(_))) => Self { value, ..self },
            _ => self,
        }
    }
}

macro_rules! unquoting {
    ($($method:ident)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.unquoted().deserialize_any(visitor)
        }
    )+};
}

impl<'de> Deserializer<'de> for Folding {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let rules = self.rules;
        match self.value {
            Value::Array(items) => {
                let items = items.into_iter().map(|value| Self { value, rules });
                SeqDeserializer::new(items).deserialize_any(visitor)
            }
            Value::Object(entries) => {
                let entries = entries.into_iter().map(|(key, value)| (key, Self { value, rules }));
                MapDeserializer::new(entries).deserialize_any(visitor)
            }
            scalar => scalar.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let rules = self.rules;
        let entries = match self.merging_blocks().value {
            Value::Object(entries) => entries,
            Value::Null => serde_json::Map::new(),
            other => {
                return Err(Error::custom(format!("expected an object, not {}", kind(&other))));
            }
        };
        let mut matched = Vec::with_capacity(entries.len().min(fields.len()));
        for (key, value) in entries {
            match fields.iter().find(|field| rules.matches(field, &key)) {
                Some(field) if !value.is_null() => matched.push((*field, Self { value, rules })),
                None if rules.unknown == Unknown::Refuse => {
                    return Err(unknown_field(&key, fields));
                }
                None if rules.unknown == Unknown::RefuseUnlessZero && !is_zero(&value) => {
                    return Err(Error::custom(format!("tribune has no setting {key:.80?}")));
                }
                _ => {}
            }
        }
        visitor.visit_map(MapDeserializer::new(matched.into_iter()))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    /// A `null` among a map's values or a list's items is Go's zero value.
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_null() { visitor.visit_str("") } else { self.deserialize_any(visitor) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.value.deserialize_enum(name, variants, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.merging_blocks().deserialize_any(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Error> {
        if self.rules.loose && self.value.is_object() {
            self.value = Value::Array(vec![self.value]);
        }
        self.deserialize_any(visitor)
    }

    unquoting!(deserialize_bool deserialize_u16 deserialize_u32 deserialize_u64);

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 f32 f64 char str bytes byte_buf unit unit_struct tuple tuple_struct
        identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Folding {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}

fn fold(name: &str) -> String {
    name.to_ascii_lowercase().replace('_', "")
}

fn unknown_field(key: &str, fields: &[&str]) -> Error {
    let key: String = key.chars().take(80).collect();
    let folded = fold(&key);
    let nearest = fields
        .iter()
        .map(|field| (strsim::damerau_levenshtein(&folded, &fold(field)), field))
        .min()
        .filter(|(distance, _)| *distance <= folded.len().div_ceil(4));
    Error::custom(match nearest {
        Some((_, field)) => format!("json: unknown field {key:?}; did you mean {field:?}?"),
        None => format!("json: unknown field {key:?}; the fields are {}", fields.join(", ")),
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;

    use super::*;

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(default, rename_all = "PascalCase")]
    struct Sample {
        port: u16,
        #[serde(alias = "node_meta")]
        meta: BTreeMap<String, String>,
        children: Vec<Sample>,
    }

    fn strict(json: &str) -> Result<Sample, String> {
        from_slice(json.as_bytes(), Unknown::Refuse).map_err(|error| error.to_string())
    }

    #[test]
    fn fields_fold_at_every_depth_and_map_keys_do_not() {
        let read = strict("\u{feff}{\"children\":[{\"PORT\":1,\"Node_Meta\":{\"Ab\":null}}]}");
        let meta = BTreeMap::from([("Ab".into(), String::new())]);
        assert_eq!(read.unwrap().children, [Sample { port: 1, meta, children: vec![] }]);
    }

    #[test]
    fn null_is_absent() {
        assert_eq!(strict(r#"{"port":null,"meta":null}"#), Ok(Sample::default()));
    }

    #[test]
    fn errors_name_the_field() {
        let error = strict(r#"{"Children":[{"Port":"80"}]}"#).unwrap_err();
        assert!(error.starts_with("Children[0].Port: invalid type: string"), "{error}");
        assert!(strict(r#"{"Prot":80}"#).unwrap_err().ends_with("did you mean \"Port\"?"));
        assert_eq!(strict("[1]").unwrap_err(), "expected an object, not a list");
        assert!(strict(r#"{"port":1,"Port":2}"#).unwrap_err().contains("duplicate field"));
    }

    #[test]
    fn unknown_fields_can_be_ignored() {
        assert_eq!(from_slice(br#"{"Colour":1}"#, Unknown::Ignore), Ok(Sample::default()));
    }

    #[test]
    fn a_document_may_have_the_shapes_that_hcl_gives() {
        let written =
            serde_json::json!({"children": {"p_ort": "80", "meta": [{"a": "1"}, {"b": "2"}]}});
        let expected = strict(r#"{"Children": [{"Port": 80, "Meta": {"a": "1", "b": "2"}}]}"#);
        assert_eq!(from_document(written, Unknown::Refuse).ok(), expected.ok());
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert!(strict(&"[".repeat(100_000)).unwrap_err().contains("recursion limit"));
    }
}
