//! Checks a comparison against a type: the selector must exist, and the operator and value must suit it.

use crate::parser::{Comparison, Operator, Text, join};
use crate::predicate::{Predicate, Test};
use crate::selectable::{Field, Shape, Step};
use crate::{Fault, MAX_PATTERNS, pattern};

#[derive(Clone, Debug)]
pub(crate) struct Condition {
    pub path: Vec<Step>,
    pub test: Test,
}

pub(crate) struct Resolver {
    root: fn() -> Shape,
    patterns: usize,
}

impl Resolver {
    pub(crate) fn new(root: fn() -> Shape) -> Self {
        Self { root, patterns: 0 }
    }

    pub(crate) fn resolve(&mut self, comparison: Comparison) -> Result<Condition, Fault> {
        let Comparison { selector, operator, negated } = comparison;
        let (path, shape) = follow((self.root)(), &selector)?;
        let name = join(&selector);
        let predicate = match (operator, &shape) {
            (Operator::Equals(value), shape) if is_scalar(shape) => equals(value, shape, &name)?,
            (Operator::IsEmpty, Shape::Text | Shape::List(_) | Shape::Map(_)) => Predicate::Empty,
            (Operator::Contains(value), Shape::Text) => Predicate::Substring(value.text),
            (Operator::Contains(value), Shape::Map(_)) => Predicate::Key(value.text),
            (Operator::Contains(value), Shape::List(element)) if is_scalar(&element()) => {
                Predicate::Element(Box::new(Test {
                    predicate: equals(value, &element(), &name)?,
                    negated: false,
                }))
            }
            (Operator::Matches(value), Shape::Text) => self.pattern(&value)?,
            _ => {
                let message =
                    format!("Invalid match operator for selector {name:?}: {}", usage(&shape));
                return Err(Fault::new(selector.first().map_or(0, |first| first.offset), message));
            }
        };
        Ok(Condition { path, test: Test { predicate, negated } })
    }

    fn pattern(&mut self, value: &Text) -> Result<Predicate, Fault> {
        self.patterns += 1;
        if self.patterns > MAX_PATTERNS {
            let message = format!("a filter may hold at most {MAX_PATTERNS} regular expressions");
            return Err(Fault::new(value.offset, message));
        }
        pattern::compile(&value.text)
            .map(Predicate::Pattern)
            .map_err(|message| Fault::new(value.offset, message))
    }
}

fn follow(mut shape: Shape, selector: &[Text]) -> Result<(Vec<Step>, Shape), Fault> {
    let mut path = Vec::with_capacity(selector.len());
    for (depth, name) in selector.iter().enumerate() {
        let invalid = |advice: String| {
            Fault::new(
                name.offset,
                format!("Selector {:?} is not valid: {advice}", join(&selector[..=depth])),
            )
        };
        let mut inner = &shape;
        let mut element;
        while let Shape::List(element_shape) = *inner {
            element = element_shape();
            inner = &element;
        }
        let (step, next) = match inner {
            Shape::Map(value) => (Step::Key(name.text.clone()), value()),
            Shape::Record(fields) => {
                match fields.iter().position(|field| field.name == name.text) {
                    Some(position) => (Step::Field(position), (fields[position].shape)()),
                    None => return Err(invalid(suggest(&name.text, fields))),
                }
            }
            _ => {
                return Err(invalid(format!(
                    "{:?} has no fields; {}",
                    join(&selector[..depth]),
                    usage(&shape)
                )));
            }
        };
        path.push(step);
        shape = next;
    }
    Ok((path, shape))
}

fn suggest(unknown: &str, fields: &[Field]) -> String {
    let unknown = unknown.to_lowercase();
    let distance = |field: &Field| strsim::osa_distance(&unknown, &field.name.to_lowercase());
    match fields.iter().min_by_key(|field| distance(field)) {
        Some(nearest) if distance(nearest) <= nearest.name.len() / 3 => {
            format!("did you mean {:?}?", nearest.name)
        }
        _ => format!("choose from {}", names(fields)),
    }
}

fn names(fields: &[Field]) -> String {
    fields.iter().map(|field| field.name).collect::<Vec<_>>().join(", ")
}

fn is_scalar(shape: &Shape) -> bool {
    matches!(shape, Shape::Text | Shape::Bool | Shape::Integer | Shape::Float)
}

/// What can be done with a value of this shape.
fn usage(shape: &Shape) -> String {
    match shape {
        Shape::Text => {
            "it is text, which takes `==`, `!=`, `in`, `contains`, `matches` and `is empty`"
                .to_owned()
        }
        Shape::Bool => "it is true or false, which takes `==` and `!=`".to_owned(),
        Shape::Integer | Shape::Float => "it is a number, which takes `==` and `!=`".to_owned(),
        Shape::Map(_) => {
            "it is a map; select a key, or use `in`, `contains` or `is empty`".to_owned()
        }
        Shape::Record(fields) => format!("select one of its fields: {}", names(fields)),
        Shape::List(element) => match element() {
            Shape::Record(fields) => {
                format!("use `is empty`, or select a field of its elements: {}", names(&fields))
            }
            element if is_scalar(&element) => {
                "it is a list, which takes `in`, `contains` and `is empty`".to_owned()
            }
            _ => "it is a list, which takes `is empty`".to_owned(),
        },
    }
}

fn equals(value: Text, shape: &Shape, selector: &str) -> Result<Predicate, Fault> {
    let Text { offset, text } = value;
    let (predicate, wanted) = match shape {
        Shape::Bool => (boolean(&text).map(Predicate::Bool), "true or false"),
        Shape::Integer => (integer(&text).map(Predicate::Integer), "a whole number"),
        Shape::Float => (text.parse().ok().map(Predicate::Float), "a number"),
        _ => return Ok(Predicate::Text(text)),
    };
    predicate.ok_or_else(|| {
        Fault::new(
            offset,
            format!(
                "Failed to coerce value {text:?} for selector {selector:?}: it must be {wanted}"
            ),
        )
    })
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "t" | "true" => Some(true),
        "0" | "f" | "false" => Some(false),
        _ => None,
    }
}

/// A whole number, with Go's prefixes for other bases.
fn integer(text: &str) -> Option<i128> {
    let (sign, magnitude) = text.strip_prefix('-').map_or((1, text), |magnitude| (-1, magnitude));
    let (radix, digits) = match magnitude.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &magnitude[2..]),
        [b'0', b'o' | b'O', ..] => (8, &magnitude[2..]),
        [b'0', b'b' | b'B', ..] => (2, &magnitude[2..]),
        [b'0', ..] => (8, magnitude),
        _ => (10, magnitude),
    };
    u64::from_str_radix(digits, radix).ok().map(|magnitude| sign * i128::from(magnitude))
}
