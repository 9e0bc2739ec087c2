//! Converts one written value to its key's type, or says how to write it.

use tribune_gostyle::duration;
use tribune_hcl::Value as Written;

use crate::schema::Kind;
use crate::settings::Value;
use crate::suggest;

pub(crate) struct Mismatch {
    /// Worded to follow the key's name.
    pub problem: String,
    pub fix: String,
}

pub(crate) fn convert(kind: Kind, written: &Written) -> Result<Value, Mismatch> {
    match (kind, written) {
        (Kind::Bool, Written::Bool(value)) => Ok(Value::Bool(*value)),
        (Kind::Int(least, most), Written::Int(value)) => within(*value, least, most),
        (Kind::Port, Written::Int(value)) => within((*value).max(-1), -1, u16::MAX.into()),
        // JSON writers that hold every number as a float give `8500.0`.
        (Kind::Int(..) | Kind::Port, Written::Float(value)) if value.fract() == 0.0 => {
            convert(kind, &Written::Int(*value as i64))
        }
        (Kind::Float, Written::Float(value)) => Ok(Value::Float(*value)),
        (Kind::Float, Written::Int(value)) => Ok(Value::Float(*value as f64)),
        (Kind::Text, Written::String(text)) => Ok(Value::Text(text.clone())),
        (Kind::Choice(choices), Written::String(text)) => choose(text, choices),
        (Kind::Duration, Written::String(text)) => {
            duration::parse(text.trim()).map(Value::Duration).map_err(|error| Mismatch {
                problem: "is not a valid duration".into(),
                fix: error.to_string(),
            })
        }
        _ => Err(wrong_type(kind, written)),
    }
}

fn within(value: i64, least: i64, most: i64) -> Result<Value, Mismatch> {
    if (least..=most).contains(&value) {
        return Ok(Value::Int(value));
    }
    let bound = if value < least { format!("at least {least}") } else { format!("at most {most}") };
    Err(Mismatch { problem: format!("cannot be {value}"), fix: format!("make it {bound}") })
}

fn choose(text: &str, choices: &[&str]) -> Result<Value, Mismatch> {
    let word = text.trim().to_lowercase();
    if word.is_empty() || choices.contains(&word.as_str()) {
        return Ok(Value::Text(word));
    }
    let fix = match suggest::nearest(&word, choices.iter().copied()) {
        Some(choice) => format!("did you mean \"{choice}\"?"),
        None => format!("use one of {}", choices.join(", ")),
    };
    Err(Mismatch { problem: format!("cannot be {text:?}"), fix })
}

fn wrong_type(kind: Kind, written: &Written) -> Mismatch {
    let (wanted, fix) = match (kind, written) {
        (Kind::Bool, _) => ("true or false", "write true or false, without quotes"),
        (Kind::Int(..) | Kind::Port, _) => ("a whole number", "write only digits, without quotes"),
        (Kind::Float, _) => ("a number", "write it without quotes"),
        (Kind::Duration, _) => ("a duration", "write it in quotes with a unit, like \"30s\""),
        (Kind::List(_), _) => ("a list", "put it in brackets, like [\"a\", \"b\"]"),
        (_, Written::List(_) | Written::Object(_)) => ("a string", "write one value, in quotes"),
        _ => ("a string", "put it in quotes"),
    };
    Mismatch { problem: format!("takes {wanted}, not {}", written.kind()), fix: fix.into() }
}
