//! The parsed document.

use serde_json::{Map, Value as Json};

/// Byte offsets into the text that was parsed.
pub type Span = std::ops::Range<usize>;

/// One `key = value`, block or JSON member.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub key: String,
    pub key_span: Span,
    pub node: Node,
}

/// A value and where it was written.
#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    pub value: Value,
    pub span: Span,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    /// Only JSON has it.
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    String(String),
    List(Vec<Node>),
    Object(Vec<Entry>),
}

impl Value {
    fn to_json(&self) -> Json {
        match self {
            Value::Null => Json::Null,
            Value::Bool(value) => (*value).into(),
            Value::Int(value) => (*value).into(),
            Value::Float(value) => (*value).into(),
            Value::String(text) => text.as_str().into(),
            Value::List(nodes) => nodes.iter().map(|node| node.value.to_json()).collect(),
            Value::Object(entries) => to_json(entries).into(),
        }
    }

    /// The kind of value, worded to follow "found".
    pub fn kind(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Int(_) => "a number",
            Value::Float(_) => "a fraction",
            Value::String(_) => "a string",
            Value::List(_) => "a list",
            Value::Object(_) => "a block",
        }
    }
}

/// For what has no schema to say what repetition means: repeated blocks and lists become one
/// list, and any other repeated key keeps its last value.
pub fn to_json(entries: &[Entry]) -> Map<String, Json> {
    let mut fields = Map::new();
    for Entry { key, node, .. } in entries {
        let value = match (fields.remove(key), node.value.to_json()) {
            (Some(first), next) if is_collection(&first) && is_collection(&next) => {
                let mut all = items(first);
                all.extend(items(next));
                all.into()
            }
            (_, value) => value,
        };
        fields.insert(key.clone(), value);
    }
    fields
}

fn is_collection(value: &Json) -> bool {
    value.is_array() || value.is_object()
}

fn items(collection: Json) -> Vec<Json> {
    match collection {
        Json::Array(items) => items,
        block => vec![block],
    }
}
