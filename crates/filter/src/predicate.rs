//! What is asked of the value that a selector reaches.

use regex::Regex;

/// An operator with its value, already converted to the type that it is compared with.
#[derive(Clone, Debug)]
pub struct Test {
    pub(crate) predicate: Predicate,
    /// Applied at each value, so `Checks.Status != passing` asks whether any check is not passing.
    pub(crate) negated: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Predicate {
    Text(String),
    Bool(bool),
    Integer(i128),
    Float(f64),
    Empty,
    Substring(String),
    Pattern(Regex),
    Key(String),
    Element(Box<Test>),
}

impl Test {
    pub fn on_text(&self, text: &str) -> bool {
        self.decide(match &self.predicate {
            Predicate::Text(wanted) => text == wanted,
            Predicate::Empty => text.is_empty(),
            Predicate::Substring(part) => text.contains(part.as_str()),
            Predicate::Pattern(pattern) => pattern.is_match(text),
            _ => false,
        })
    }

    pub fn on_bool(&self, value: bool) -> bool {
        self.decide(matches!(self.predicate, Predicate::Bool(wanted) if wanted == value))
    }

    pub fn on_integer(&self, value: i128) -> bool {
        self.decide(matches!(self.predicate, Predicate::Integer(wanted) if wanted == value))
    }

    pub fn on_float(&self, value: f64) -> bool {
        self.decide(matches!(self.predicate, Predicate::Float(wanted) if wanted == value))
    }

    /// A missing map key or unset value is empty, and equals, contains and matches nothing.
    pub fn on_absent(&self) -> bool {
        self.decide(matches!(self.predicate, Predicate::Empty))
    }

    pub(crate) fn decide(&self, holds: bool) -> bool {
        holds != self.negated
    }
}
